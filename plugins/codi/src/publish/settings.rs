//! The properties of `codipublish`, and their values.

use gst::{glib, prelude::*};

#[derive(Clone)]
pub(super) struct Settings {
    pub location: Option<String>,
    pub mqtt_uri: Option<String>,
    pub mqtt_password_file: Option<String>,
    pub mqtt_ca_file: Option<String>,
    pub discovery_prefix: Option<String>,
    pub metrics_address: Option<String>,
    pub max_queue_bytes: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            location: None,
            mqtt_uri: None,
            mqtt_password_file: None,
            mqtt_ca_file: None,
            discovery_prefix: Some("homeassistant".into()),
            metrics_address: None,
            max_queue_bytes: 4 << 20,
        }
    }
}

impl Settings {
    pub(super) fn properties() -> Vec<glib::ParamSpec> {
        let text = |name, nick, blurb| {
            glib::ParamSpecString::builder(name)
                .nick(nick)
                .blurb(blurb)
                .default_value(Self::default().text(name).and_then(|own| own.as_deref()))
                .mutable_ready()
                .build()
        };
        vec![
            text("location", "Location", "The JSON Lines file to append to"),
            text(
                "mqtt-uri",
                "MQTT URI",
                "The broker: mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// for TLS",
            ),
            text(
                "mqtt-password-file",
                "MQTT password file",
                "A file that holds the password, to keep it out of the URI",
            ),
            text(
                "mqtt-ca-file",
                "MQTT CA file",
                "The PEM certificates to trust with mqtts:// (default: the system's)",
            ),
            text(
                "discovery-prefix",
                "Discovery prefix",
                "Where Home Assistant looks for sensors on the broker (empty = announce none)",
            ),
            text(
                "metrics-address",
                "Metrics address",
                "Where to serve /metrics for Prometheus: HOST:PORT, or a PORT on loopback",
            ),
            glib::ParamSpecUInt::builder("max-queue-bytes")
                .nick("Maximum queue size")
                .blurb("The bytes of results that may wait for the file, and for the broker, before the oldest are dropped")
                .default_value(Self::default().max_queue_bytes)
                .mutable_ready()
                .build(),
            glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("How many results the file and the broker have been sent, and have missed")
                .read_only()
                .build(),
        ]
    }

    fn text(&mut self, name: &str) -> Option<&mut Option<String>> {
        Some(match name {
            "location" => &mut self.location,
            "mqtt-uri" => &mut self.mqtt_uri,
            "mqtt-password-file" => &mut self.mqtt_password_file,
            "mqtt-ca-file" => &mut self.mqtt_ca_file,
            "discovery-prefix" => &mut self.discovery_prefix,
            "metrics-address" => &mut self.metrics_address,
            _ => return None,
        })
    }

    pub(super) fn set(&mut self, name: &str, value: &glib::Value) {
        match self.text(name) {
            // An empty string unsets, since gst-launch has no other way to.
            Some(text) => *text = value.get().ok().filter(|own: &String| !own.trim().is_empty()),
            None => self.max_queue_bytes = value.get().unwrap_or_default(),
        }
    }

    pub(super) fn get(&mut self, name: &str) -> glib::Value {
        match self.text(name) {
            Some(text) => text.to_value(),
            None => self.max_queue_bytes.to_value(),
        }
    }
}
