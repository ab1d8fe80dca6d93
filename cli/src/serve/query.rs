//! The parameters of a request.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use axum::http::Uri;
use codi::text;

use super::history::{Key, Quantity, Reader};
use crate::time;

/// A camera, a zone or a line that is not there.
#[derive(Debug)]
pub struct NotFound(String);

impl NotFound {
    pub fn error(what: &str, name: &str) -> anyhow::Error {
        anyhow!(Self(format!("there is no {what} {name:?}")))
    }
}

impl std::fmt::Display for NotFound {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The item of this name. Letter case and outer spaces matter only if they tell two apart.
pub fn named<'a, T>(name: &str, items: &'a [T], name_of: impl Fn(&T) -> &String) -> Option<&'a T> {
    let lower = name.trim().to_lowercase();
    let exact = items.iter().find(|item| name_of(item) == name);
    exact.or_else(|| items.iter().find(|item| name_of(item).to_lowercase() == lower))
}

/// One that is empty counts as absent.
pub struct Query(HashMap<String, String>);

impl Query {
    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let pairs = pairs.filter(|(_, value)| !value.trim().is_empty());
        Self(pairs.map(|(key, value)| (text::normalised(&key), value.into())).collect())
    }

    /// A mistyped key would otherwise give other numbers than were asked for.
    pub fn allow(&self, keys: &[&str]) -> Result<()> {
        match self.0.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => bail!("{key:?} is none of the parameters: {}", keys.join(", ")),
            None => Ok(()),
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Result<Option<i32>> {
        let parse =
            |text: &str| text.trim().parse().with_context(|| format!("{key} is a whole number"));
        self.text(key).map(parse).transpose()
    }

    /// In whole seconds.
    pub fn length(&self, key: &str) -> Result<Option<f64>> {
        let parse = |text: &str| {
            let seconds =
                text.trim().parse::<u32>().map(f64::from).ok().or_else(|| time::seconds(text));
            let seconds = seconds.filter(|&seconds| seconds >= 1.0 && seconds.fract() == 0.0);
            seconds
                .with_context(|| format!("{key} is whole seconds, or a time such as 15min or 1d"))
        };
        self.text(key).map(parse).transpose()
    }

    /// In seconds since 1970.
    pub fn time(&self, key: &str) -> Result<Option<f64>> {
        /// The year 5138. A larger number is in milliseconds, by mistake.
        const MAX_SECONDS: f64 = 1e11;
        let parse = |text: &str| {
            let moment = time::moment(text).map(|moment| moment.time.as_second() as f64);
            let number =
                text.trim().parse().ok().filter(|seconds| (0.0..MAX_SECONDS).contains(seconds));
            let ago =
                time::seconds(text).or(text.trim().eq_ignore_ascii_case("now").then_some(0.0));
            let other = number.or(ago.map(|ago| time::now() - ago.abs())).map(f64::floor);
            moment.or_else(|form| {
                other.with_context(|| {
                    format!("{key}: {form}; or seconds since 1970; or how long ago, such as 7d")
                })
            })
        };
        self.text(key).map(parse).transpose()
    }

    /// The camera's name as the history spells it. `running` may have no records yet.
    pub fn camera(&self, reader: &Reader, running: &[String]) -> Result<String> {
        let name = self.text("camera").context("name a camera, as in ?camera=north")?;
        if running.iter().any(|running| running == name) {
            return Ok(name.into());
        }
        let names = [running, &reader.cameras()?].concat();
        named(name, &names, |name| name).cloned().ok_or_else(|| NotFound::error("camera", name))
    }

    /// The zone or the line that the parameter `key` names, or nothing for the whole camera.
    pub fn place(&self, key: &str, series: &[Key]) -> Result<String> {
        let Some(name) = self.text(key) else { return Ok(String::new()) };
        let is_line = |series: &Key| matches!(series.quantity, Quantity::In | Quantity::Out);
        let places: Vec<_> =
            series.iter().filter(|series| is_line(series) == (key == "line")).collect();
        let found = named(name, &places, |series| &series.place);
        found
            .map(|series| series.place.clone())
            .ok_or_else(|| NotFound::error(&format!("record of the {key}"), name))
    }
}
