//! Reads a camera list. `docs/serve.md` has the format.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use codi::text::{self, Document, Mistake, Names};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::settings::Settings;
use crate::pipeline;

const VERSION: i64 = 1;
const MAX_CAMERAS: usize = 4096;
/// Replaces `codicount`'s default of 0, which would keep every core busy.
const DEFAULT_PERIOD: &str = "2s";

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
        defaults
            .read(&counter, "inference-period", &DEFAULT_PERIOD.into(), self.path)
            .map_err(anyhow::Error::msg)?;
        self.fill(&mut defaults, &counter, &contents.defaults, &[])?;
        self.fill(&mut publish, &publisher, &contents.publish, &[])?;
        let mut names = Names::default();
        let entry = |table: &Spanned<Table>| {
            let mut settings = defaults.clone();
            self.fill(&mut settings, &counter, table.get_ref(), &["name", "uri"])?;
            let name = self.text(table, "name", |text| match text.contains("://") {
                true => Err("a name is shown to everyone, so it cannot be a URI".into()),
                false => names.add(text),
            })?;
            let uri = self.text(table, "uri", |text| self.uri(text))?;
            Ok(Entry { name, uri, settings })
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

    fn uri(&self, text: &str) -> Result<String, String> {
        let is_uri = text.contains("://");
        if text.is_empty() || (is_uri && text.contains(char::is_control)) {
            return Err("uri is one line of text".into());
        }
        match text::beside(self.path, text)? {
            _ if is_uri => Ok(text.into()),
            path if text.contains([':', '@']) && !path.exists() => {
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
