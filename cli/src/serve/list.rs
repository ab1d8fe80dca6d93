//! Reads a camera list. `docs/serve.md` has the format.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::settings::{Settings, beside};
use crate::pipeline;

const VERSION: i64 = 1;
const MAX_CAMERAS: usize = 4096;
const MAX_NAME_LENGTH: usize = 64;
/// In place of `codicount`'s own, with which no core would ever rest.
const PERIOD: &str = "2s";

type Table = BTreeMap<Spanned<String>, Value>;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    publish: Table,
    #[serde(default)]
    defaults: Table,
    #[serde(default)]
    camera: Vec<Spanned<Table>>,
}

pub struct List {
    /// For each camera's `codipublish`.
    pub publish: Settings,
    pub cameras: Vec<Entry>,
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    /// Or a path. It is never shown, since any part of it may be a password.
    pub uri: String,
    /// For its `codicount`.
    pub settings: Settings,
}

/// A key or a choice, however it was typed.
pub fn normalised(text: &str) -> String {
    text.trim().to_lowercase().replace(['_', ' '], "-")
}

impl List {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            pipeline::init()?;
            let (text, folder) = (&codi::read_text(path)?, path.parent().unwrap_or(path));
            Reader { text, folder }.list()
        };
        read().with_context(|| format!("cannot use the camera list {path:?}"))
    }
}

struct Reader<'a> {
    text: &'a str,
    folder: &'a Path,
}

impl Reader<'_> {
    fn list(&self) -> Result<List> {
        // Read alone first, since a later version may have keys that this one lacks.
        let version = self.parse::<Versioned>()?.version.and_then(|own| own.as_integer());
        let version = version
            .with_context(|| format!("it must begin with version = {VERSION}, without quotes"))?;
        ensure!(version == VERSION, "this release reads only version = {VERSION}");
        let document: Document = self.parse()?;
        ensure!(!document.camera.is_empty(), "it has no [[camera]], with a name and a uri");
        ensure!(document.camera.len() <= MAX_CAMERAS, "it has more than {MAX_CAMERAS} cameras");

        let make = |name| gst::ElementFactory::make(name).build();
        let (counter, publisher) = (make("codicount")?, make("codipublish")?);
        let (mut defaults, mut publish) = (Settings::default(), Settings::default());
        defaults
            .read(&counter, "inference-period", &PERIOD.into(), self.folder)
            .map_err(anyhow::Error::msg)?;
        self.fill(&mut defaults, &counter, &document.defaults, &[])?;
        self.fill(&mut publish, &publisher, &document.publish, &[])?;
        let mut names = HashSet::new();
        let entry = |table: &Spanned<Table>| {
            let mut settings = defaults.clone();
            self.fill(&mut settings, &counter, table.get_ref(), &["name", "uri"])?;
            let name = self.text(table, "name", |text| name(text, &mut names))?;
            let uri = self.text(table, "uri", |text| self.uri(text))?;
            Ok(Entry { name, uri, settings })
        };
        Ok(List { publish, cameras: document.camera.iter().map(entry).collect::<Result<_>>()? })
    }

    fn fill(
        &self,
        settings: &mut Settings,
        element: &gst::Element,
        table: &Table,
        others: &[&str],
    ) -> Result<()> {
        let mut seen = HashSet::new();
        table.iter().try_for_each(|(key, value)| {
            let name = normalised(key.get_ref());
            let outcome = match seen.insert(name.clone()) {
                false => Err(format!("{name} is given twice")),
                true if others.contains(&&*name) => Ok(()),
                true => settings.read(element, &name, value, self.folder),
            };
            outcome.map_err(|cause| self.refuse(key.span().start, &cause))
        })
    }

    fn text(
        &self,
        table: &Spanned<Table>,
        name: &str,
        read: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<String> {
        let found = table.get_ref().iter().find(|(key, _)| normalised(key.get_ref()) == name);
        let (key, value) = found
            .ok_or_else(|| self.refuse(table.span().start, &format!("a camera needs a {name}")))?;
        let text = value.as_str().ok_or(format!("{name} is text in quotes"));
        text.and_then(|text| read(text.trim()))
            .map_err(|cause| self.refuse(key.span().start, &cause))
    }

    fn uri(&self, text: &str) -> Result<String, String> {
        let path = beside(self.folder, text);
        match text.contains("://") {
            _ if text.is_empty() || text.contains(char::is_control) => {
                Err("uri is one line of text")
            }
            true => Ok(text.into()),
            false if text.contains([':', '@']) && !Path::new(&path).exists() => {
                Err("uri must begin with its scheme, such as rtsp://")
            }
            false => Ok(path),
        }
        .map_err(Into::into)
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            // The message would quote a value, and the error's own text the whole line.
            let cause = match error.message() {
                message if message.starts_with("invalid type") => {
                    "write [publish], [defaults] and [[camera]] so, each above its keys"
                }
                message => message,
            };
            self.refuse(error.span().unwrap_or_default().start, cause)
        })
    }

    fn refuse(&self, offset: usize, cause: &str) -> anyhow::Error {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        anyhow!("line {line}: {cause}")
    }
}

fn name(text: &str, taken: &mut HashSet<String>) -> Result<String, String> {
    let is_fit = (1..=MAX_NAME_LENGTH).contains(&text.chars().count())
        && !text.contains(char::is_control)
        && !text.contains("://");
    match (is_fit, taken.insert(text.to_lowercase())) {
        (false, _) => {
            Err(format!("a name has 1 to {MAX_NAME_LENGTH} characters on one line, and is no URI"))
        }
        (_, false) => Err(format!("the name {text:?} is used twice")),
        _ => Ok(text.into()),
    }
}
