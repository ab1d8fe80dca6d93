//! The topics of one source, and what the broker retains under them.

use std::collections::BTreeMap;

use codi::Report;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

pub(super) const ONLINE: &str = "online";
pub(super) const OFFLINE: &str = "offline";

/// Topics and their payloads.
pub(super) type Retained = BTreeMap<String, String>;

pub(super) struct Topics<'a> {
    pub source: &'a str,
    pub discovery_prefix: Option<&'a str>,
}

/// Of the whole frame, a class or a zone.
struct Counts<'a> {
    /// Such as `["zone", "north row"]`.
    path: &'a [&'a str],
    count: Option<u32>,
    steady: Option<u32>,
    /// If it has a capacity.
    free: Option<Option<u32>>,
}

impl Topics<'_> {
    pub(super) fn topic(&self, path: &[&str]) -> String {
        let levels = ["codi", self.source].into_iter().chain(path.iter().copied());
        levels.map(level).collect::<Vec<_>>().join("/")
    }

    pub(super) fn availability(&self) -> String {
        self.topic(&["availability"])
    }

    /// They cover every topic of [`Self::retained`] that a scene may lack.
    pub(super) fn filters(&self) -> Vec<String> {
        let counts = ["free", "class", "zone"].map(|key| self.topic(&[key]) + "/#");
        counts.into_iter().chain(self.sensors().map(|sensors| sensors + "/#")).collect()
    }

    fn device(&self) -> String {
        format!("codi-{}", identifier(self.source))
    }

    fn sensors(&self) -> Option<String> {
        Some(format!("{}/sensor/{}", self.discovery_prefix?, self.device()))
    }

    pub(super) fn retained(&self, report: &Report, earlier: &Retained) -> Retained {
        let (mut retained, &Report { count, steady, .. }) = (Retained::new(), report);
        // A scene that could not be read has not lost its zones: they are unknown.
        if count.is_none() && report.classes.is_empty() {
            retained.clone_from(earlier);
            let counts = retained.iter_mut().filter(|(topic, _)| !topic.ends_with("/config"));
            counts.for_each(|(_, payload)| *payload = "null".into());
        }
        let free = report.capacity.map(|_| report.free);
        self.add(&mut retained, Counts { path: &[], count, steady, free });
        for class in &report.classes {
            let (path, count, steady) = (&["class", &class.name], class.count, class.steady);
            self.add(&mut retained, Counts { path, count, steady, free: None });
        }
        for zone in &report.zones {
            let (path, free) = (&["zone", &zone.name], zone.capacity.map(|_| zone.free));
            self.add(&mut retained, Counts { path, count: zone.count, steady: zone.steady, free });
        }
        retained
    }

    fn add(&self, retained: &mut Retained, Counts { path, count, steady, free }: Counts) {
        let name = path.last().copied();
        let free_name = name.map_or("Free spaces".into(), |name| format!("{name} free spaces"));
        let values = [
            ("count", Some(count), None),
            ("steady", Some(steady), Some(name.unwrap_or("Count"))),
            ("free", free, Some(free_name.as_str())),
        ];
        for (key, value, sensor) in values {
            let Some(value) = value else { continue };
            let path = [path, &[key]].concat();
            retained.insert(self.topic(&path), json!(value).to_string());
            retained.extend(sensor.and_then(|name| self.discovery(&path, name)));
        }
    }

    /// The Home Assistant discovery message for the value under `path`.
    fn discovery(&self, path: &[&str], name: &str) -> Option<(String, String)> {
        let (sensors, device) = (self.sensors()?, self.device());
        let sensor = path.iter().copied().map(identifier).collect::<Vec<_>>().join("-");
        let config = json!({
            "name": name,
            "unique_id": format!("{device}-{sensor}"),
            "state_topic": self.topic(path),
            // It makes "None" of null, which is how Home Assistant spells unknown.
            "value_template": "{{ value_json }}",
            "state_class": "measurement",
            "availability_topic": self.availability(),
            "icon": "mdi:counter",
            "device": {"identifiers": [&device], "name": self.source, "model": "gst-codi"},
            "origin": {"name": "gst-codi", "sw_version": env!("CARGO_PKG_VERSION")},
        });
        Some((format!("{sensors}/{sensor}/config"), config.to_string()))
    }
}

/// `text` as one level of a topic. What MQTT forbids or gives a meaning is percent-encoded.
fn level(text: &str) -> String {
    let encoded = |letter: char| {
        let is_noncharacter =
            matches!(letter, '\u{fdd0}'..='\u{fdef}') || u32::from(letter) & 0xfffe == 0xfffe;
        match letter.is_control() || is_noncharacter || "/+#%".contains(letter) {
            true => utf8_percent_encode(&letter.to_string(), NON_ALPHANUMERIC).to_string(),
            false => letter.to_string(),
        }
    };
    text.chars().map(encoded).collect()
}

/// `text` in the letters, digits and `_` that Home Assistant allows. It is injective.
fn identifier(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace('%', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_one_level_and_stay_apart() {
        assert_eq!(level("Süd 1/+#%\n\u{ffff}"), "Süd 1%2F%2B%23%25%0A%EF%BF%BF");
        assert_eq!(["a b", "a_20b", "a-b"].map(identifier), ["a_20b", "a_5F20b", "a_2Db"]);
    }
}
