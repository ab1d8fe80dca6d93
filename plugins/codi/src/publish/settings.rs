//! The writable properties of `codipublish`.

use std::path::PathBuf;

use crate::properties::{self, Properties};

#[derive(Clone)]
pub(crate) struct Settings {
    pub location: Option<PathBuf>,
    pub mqtt_uri: Option<String>,
    pub mqtt_password_file: Option<PathBuf>,
    pub mqtt_ca_file: Option<PathBuf>,
    pub mqtt_cert_file: Option<PathBuf>,
    pub mqtt_key_file: Option<PathBuf>,
    pub mqtt_client_id: Option<String>,
    pub discovery_prefix: Option<String>,
    pub metrics_address: Option<String>,
    pub max_queue_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            location: None,
            mqtt_uri: None,
            mqtt_password_file: None,
            mqtt_ca_file: None,
            mqtt_cert_file: None,
            mqtt_key_file: None,
            mqtt_client_id: None,
            discovery_prefix: Some("homeassistant".into()),
            metrics_address: None,
            max_queue_bytes: 4 << 20,
        }
    }
}

type Property = properties::Property<Settings>;

impl Properties for Settings {
    const TABLE: &[Property] = &[
        Property::ready("location", "Location", "JSON Lines file to append to", |s| {
            &mut s.location
        }),
        Property::ready(
            "mqtt-uri",
            "MQTT URI",
            "The broker: mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// for TLS",
            |s| &mut s.mqtt_uri,
        ),
        Property::ready(
            "mqtt-password-file",
            "MQTT password file",
            "File that holds the password, to keep it out of the URI",
            |s| &mut s.mqtt_password_file,
        ),
        Property::ready(
            "mqtt-ca-file",
            "MQTT CA file",
            "PEM certificates to trust with mqtts:// (default: the system's)",
            |s| &mut s.mqtt_ca_file,
        ),
        Property::ready(
            "mqtt-cert-file",
            "MQTT certificate file",
            "PEM client certificate, for a broker that asks for one",
            |s| &mut s.mqtt_cert_file,
        ),
        Property::ready(
            "mqtt-key-file",
            "MQTT key file",
            "PEM private key of the client certificate (default: in mqtt-cert-file)",
            |s| &mut s.mqtt_key_file,
        ),
        Property::ready(
            "mqtt-client-id",
            "MQTT client id",
            "Client id, in which {source} stands for the source's name (default: a random one)",
            |s| &mut s.mqtt_client_id,
        ),
        Property::ready(
            "discovery-prefix",
            "Discovery prefix",
            "Topic prefix of Home Assistant's MQTT discovery (empty = no discovery)",
            |s| &mut s.discovery_prefix,
        ),
        Property::ready(
            "metrics-address",
            "Metrics address",
            "Where to serve /metrics for Prometheus: HOST:PORT, or a PORT on loopback",
            |s| &mut s.metrics_address,
        ),
        Property::ready(
            "max-queue-bytes",
            "Maximum queue size",
            "Bytes queued for each source and output; then a file waits, and a live source drops",
            |s| &mut s.max_queue_bytes,
        ),
    ];
}
