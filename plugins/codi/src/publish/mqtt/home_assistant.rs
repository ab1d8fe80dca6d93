//! The discovery messages that make Home Assistant's sensors.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::topics::Topics;

/// What kind of number a sensor has.
#[derive(Clone, Copy)]
pub(super) enum StateClass {
    Measurement,
    /// Home Assistant takes a fall for a reset, and goes on adding up.
    TotalIncreasing,
}

fn device(source: &str) -> String {
    format!("codi-{}", identifier(source))
}

/// The topic that has all of a source's sensors under it.
pub(super) fn sensors(topics: &Topics) -> Option<String> {
    Some(format!("{}/sensor/{}", topics.discovery_prefix?, device(topics.source)))
}

pub(super) fn is_config(topic: &str) -> bool {
    topic.ends_with("/config")
}

/// The topic and the payload for the value under `path`.
pub(super) fn config(
    topics: &Topics,
    path: &[&str],
    name: &str,
    class: StateClass,
) -> Option<(String, String)> {
    let (sensors, device) = (sensors(topics)?, device(topics.source));
    let sensor = path.iter().copied().map(identifier).collect::<Vec<_>>().join("-");
    let (state_class, icon) = match class {
        StateClass::Measurement => ("measurement", "mdi:counter"),
        StateClass::TotalIncreasing => ("total_increasing", "mdi:sigma"),
    };
    let config = json!({
        "name": name,
        "unique_id": format!("{device}-{sensor}"),
        "state_topic": topics.topic(path),
        // Both null and a cleared topic become "None", which is how Home Assistant spells unknown.
        "value_template": "{{ value_json | default(none) }}",
        "state_class": state_class,
        "availability_topic": topics.availability(),
        "icon": icon,
        "device": {"identifiers": [&device], "name": topics.source, "model": "gst-codi"},
        "origin": {"name": "gst-codi", "sw_version": env!("CARGO_PKG_VERSION")},
    });
    Some((format!("{sensors}/{sensor}/config"), config.to_string()))
}

/// `text` in the letters, digits and `_` that Home Assistant allows. It is injective.
fn identifier(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace('%', "_")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_apart() {
        assert_eq!(["a b", "a_20b", "a-b"].map(super::identifier), ["a_20b", "a_5F20b", "a_2Db"]);
    }
}
