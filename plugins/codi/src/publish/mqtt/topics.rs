//! The topics of one source, and what the broker retains under them.

use std::collections::BTreeMap;

use codi::Report;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::home_assistant::{self, StateClass, is_config};

pub(super) const ONLINE: &str = "online";
pub(super) const OFFLINE: &str = "offline";

/// The last level of each topic that has a total.
const TOTALS: [&str; 5] = ["total", "in", "out", "gaps", "downtime"];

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

    /// They cover every topic of [`Self::retained`].
    pub(super) fn filters(&self) -> Vec<String> {
        let keys =
            ["count", "steady", "free", "total", "gaps", "downtime", "class", "zone", "line"];
        let topics = keys.map(|key| self.topic(&[key])).into_iter();
        topics.chain(home_assistant::sensors(self)).map(|topic| topic + "/#").collect()
    }

    /// The counts of `report`, and the totals of `totals`.
    pub(super) fn retained(
        &self,
        report: &Report,
        totals: Option<&Report>,
        earlier: &Retained,
    ) -> Retained {
        let (mut retained, &Report { count, steady, .. }) = (Retained::new(), report);
        // A scene that could not be read has not lost its zones: they are unknown. Totals never
        // are, and stay as they were.
        let keeps_counts = count.is_none() && report.classes.is_empty();
        let keeps_totals = count.is_none() && totals.is_none_or(|totals| totals.classes.is_empty());
        for (topic, payload) in earlier {
            let is_total = is_of_a_total(topic);
            if (is_total && keeps_totals) || (!is_total && keeps_counts) {
                let payload = if is_total || is_config(topic) { payload } else { "null" };
                retained.insert(topic.clone(), payload.into());
            }
        }
        totals.inspect(|totals| self.add_totals(&mut retained, totals));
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
            let config = |name| home_assistant::config(self, &path, name, StateClass::Measurement);
            retained.extend(sensor.and_then(config));
        }
    }

    fn add_totals(&self, retained: &mut Retained, report: &Report) {
        retained.insert(self.topic(&["downtime"]), report.downtime.unwrap_or(0).to_string());
        let mut add = |path: &[&str], name: &str, value: Option<u64>| {
            let Some(value) = value else { return };
            retained.insert(self.topic(path), value.to_string());
            retained.extend(home_assistant::config(self, path, name, StateClass::TotalIncreasing));
        };
        add(&["total"], "Total", report.total);
        add(&["gaps"], "Gaps", report.gaps.or(Some(0)));
        for class in &report.classes {
            add(&["class", &class.name, "total"], &format!("{} total", class.name), class.total);
        }
        for line in &report.lines {
            let mut add_both = |path: &[&str], name: &str, values: [u64; 2]| {
                for (key, value) in ["in", "out"].into_iter().zip(values) {
                    add(&[path, &[key]].concat(), &format!("{name} {key}"), Some(value));
                }
            };
            add_both(&["line", &line.name], &line.name, [line.r#in, line.out]);
            for class in &line.classes {
                let name = format!("{} {}", line.name, class.name);
                add_both(
                    &["line", &line.name, "class", &class.name],
                    &name,
                    [class.r#in, class.out],
                );
            }
        }
    }
}

/// For the topic of a value or of its sensor.
fn is_of_a_total(topic: &str) -> bool {
    let key = topic.trim_end_matches("/config").rsplit(['/', '-']).next();
    key.is_some_and(|key| TOTALS.contains(&key))
}

/// `text` as one level of a topic. What MQTT forbids or gives a meaning is percent-encoded.
pub(super) fn level(text: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_level() {
        assert_eq!(level("Süd 1/+#%\n\u{ffff}"), "Süd 1%2F%2B%23%25%0A%EF%BF%BF");
    }
}
