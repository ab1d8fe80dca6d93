//! Reads a camera list. `docs/serve.md` has the format.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use codi::text::{self, Document, Mistake, Names};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{period, settings::Settings};
use crate::{
    input::{self, Input},
    pipeline, secrets,
};

const VERSION: i64 = 1;
const MAX_CAMERAS: usize = 4096;
const CA_FILE: &str = "tls-ca-file";

type Table = BTreeMap<String, Spanned<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(default)]
    publish: Table,
    #[serde(default)]
    defaults: Table,
    #[serde(default)]
    camera: Vec<Spanned<Table>>,
}

pub struct List {
    /// For `codipublish`.
    pub publish: Settings,
    pub cameras: Vec<Entry>,
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    /// Or a path. It is never shown, since any part of it may be a password.
    pub uri: String,
    pub tls_ca_file: Option<PathBuf>,
    /// For its `codicount`.
    pub settings: Settings,
}

impl Entry {
    pub fn input(&self) -> Input {
        Input::new(self.uri.as_ref()).trusting(self.tls_ca_file.as_deref())
    }

    /// Settings that are each valid, and together cannot be meant.
    pub fn mistake(&self) -> Option<String> {
        let max_age = self.settings.time("max-age").filter(|age| !age.is_zero())?;
        let period = self.settings.time(period::KEY).unwrap_or(period::DEFAULT);
        (max_age <= period).then(|| {
            format!(
                "max-age is {max_age:?} and inference-period is {period:?}, so every count would \
             expire before the next. Make max-age longer, or leave it out"
            )
        })
    }
}

impl List {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            pipeline::init()?;
            Reader { document: Document(&text::read(path)?), path }.list()
        };
        read().with_context(|| format!("cannot use the camera list {path:?}"))
    }
}

struct Reader<'a> {
    document: Document<'a>,
    path: &'a Path,
}

impl Reader<'_> {
    fn list(&self) -> Result<List> {
        let contents: Contents = self.document.parse(VERSION).map_err(without_values)?;
        ensure!(!contents.camera.is_empty(), "it has no [[camera]], with a name and a uri");
        ensure!(contents.camera.len() <= MAX_CAMERAS, "it has more than {MAX_CAMERAS} cameras");

        let make = |name| gst::ElementFactory::make(name).build();
        let (counter, publisher) = (make("codicount")?, make("codipublish")?);
        let (mut defaults, mut publish) = (Settings::default(), Settings::default());
        self.fill(&mut defaults, &counter, &contents.defaults, &[CA_FILE])?;
        self.fill(&mut publish, &publisher, &contents.publish, &[])?;
        let mut names = Names::default();
        let entry = |table: &Spanned<Table>| {
            let mut settings = defaults.clone();
            self.fill(&mut settings, &counter, table.get_ref(), &["name", "uri", CA_FILE])?;
            let name = self.text(table, "name", |text| {
                match text.contains("://") || (secrets::has_password(text) && !text.contains(' ')) {
                    true => Err("a name is shown to everyone, so it cannot be a URI".into()),
                    false => names.add(text),
                }
            })?;
            let uri = self.text(table, "uri", |text| self.uri(text))?;
            let ca_file = table.get_ref().get(CA_FILE).or(contents.defaults.get(CA_FILE));
            let tls_ca_file = ca_file.map(|value| self.ca_file(value)).transpose()?.flatten();
            Ok(Entry { name, uri, tls_ca_file, settings })
        };
        Ok(List { publish, cameras: contents.camera.iter().map(entry).collect::<Result<_>>()? })
    }

    fn fill(
        &self,
        settings: &mut Settings,
        element: &gst::Element,
        table: &Table,
        others: &[&str],
    ) -> Result<(), Mistake> {
        table.iter().filter(|(key, _)| !others.contains(&key.as_str())).try_for_each(
            |(key, value)| {
                self.document.check(value, |value| settings.read(element, key, value, self.path))
            },
        )
    }

    fn text(
        &self,
        table: &Spanned<Table>,
        key: &str,
        read: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<String, Mistake> {
        let missing =
            || self.document.mistake(table.span().start, format!("a camera needs a {key}"));
        self.document.check(table.get_ref().get(key).ok_or_else(missing)?, |value| {
            read(value.as_str().ok_or(format!("{key} is text in quotes"))?.trim())
        })
    }

    /// An empty one stands for the system's authorities.
    fn ca_file(&self, value: &Spanned<Value>) -> Result<Option<PathBuf>, Mistake> {
        self.document.check(value, |value| {
            let name = value.as_str().ok_or(format!("{CA_FILE} is text in quotes"))?;
            (!name.trim().is_empty()).then(|| text::beside(self.path, name)).transpose()
        })
    }

    fn uri(&self, text: &str) -> Result<String, String> {
        let text = secrets::unquoted(text);
        let is_uri = input::is_uri(text);
        if text.is_empty() || (is_uri && text.contains(char::is_control)) {
            return Err("uri is one line of text".into());
        }
        match text::beside(self.path, text)? {
            _ if is_uri => Ok(text.into()),
            path if (text.contains([':', '@']) || secrets::is_address(text)) && !path.exists() => {
                Err("uri must begin with its scheme, such as rtsp://".into())
            }
            path => Ok(path.to_string_lossy().into()),
        }
    }
}

/// A message about a value's type quotes it, and it may be a password.
fn without_values(mut mistake: Mistake) -> Mistake {
    if mistake.cause.starts_with("invalid type") {
        mistake.cause = "write [publish], [defaults] and [[camera]] so, each above its keys".into();
    }
    mistake
}
