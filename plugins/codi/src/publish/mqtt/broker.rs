//! How to reach the broker. No message here repeats the URI, which may hold a password.

use std::{path::Path, sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use rumqttc::{MqttOptions, TlsConfiguration, Transport};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use url::Url;

use crate::publish::{output::Opened, settings::Settings};

/// The broker sends the last will after one and a half of these without traffic.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const MAX_PACKET_BYTES: usize = 16 << 20;

pub(in crate::publish) struct Broker {
    /// The URI without its credentials.
    pub(super) name: String,
    pub(super) discovery_prefix: Option<String>,
    host: String,
    port: u16,
    credentials: Option<[String; 2]>,
    tls: Option<Arc<ClientConfig>>,
}

impl Broker {
    pub(in crate::publish) const QUEUE: &str = "mqtt";

    pub(in crate::publish) fn open(settings: &Settings) -> Opened {
        Some(Self::new(settings.mqtt_uri.as_ref()?, settings).map(|broker| Arc::new(broker) as _))
    }

    fn new(uri: &str, settings: &Settings) -> Result<Self, String> {
        let invalid = |cause: &str| {
            format!(
                "Invalid mqtt-uri: {cause}. Write mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// \
                 for TLS, with %2F, %3F, %23 and %25 for /, ?, # and % in a password"
            )
        };
        let scheme = if uri.contains("://") { "" } else { "mqtt://" };
        let uri = Url::parse(&format!("{scheme}{}", uri.trim()))
            .map_err(|error| invalid(&error.to_string()))?;
        let (tls, default_port) = match (uri.scheme(), settings.mqtt_ca_file.as_deref()) {
            ("mqtts" | "ssl", ca_file) => (Some(tls(ca_file)?), 8883),
            ("mqtt" | "tcp", None) => (None, 1883),
            ("mqtt" | "tcp", Some(_)) => return Err("mqtt-ca-file needs an mqtts:// URI".into()),
            _ => return Err(invalid("its scheme is unknown")),
        };
        if uri.path().len() > 1 || uri.query().is_some() || uri.fragment().is_some() {
            return Err(invalid("something follows the host and port"));
        }
        let host = uri.host_str().ok_or_else(|| invalid("it has no host"))?;
        let port = uri.port().unwrap_or(default_port);
        let prefix =
            settings.discovery_prefix.as_deref().map(|prefix| prefix.trim().trim_matches('/'));
        if prefix
            .is_some_and(|prefix| prefix.contains(|c: char| c.is_control() || "+#".contains(c)))
        {
            return Err("discovery-prefix is a topic, so it cannot hold + or #".into());
        }
        Ok(Self {
            name: format!("{}://{host}:{port}", uri.scheme()),
            discovery_prefix: prefix.map(Into::into),
            host: host.into(),
            port,
            credentials: credentials(&uri, settings.mqtt_password_file.as_deref())?,
            tls,
        })
    }

    /// With a new client id, so that two processes with one source do not disconnect each other.
    pub(super) fn options(&self) -> Result<MqttOptions, getrandom::Error> {
        let id = format!("codi{:016x}", getrandom::u64()?);
        let mut options = MqttOptions::new(id, &self.host, self.port);
        options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        if let Some([user, password]) = &self.credentials {
            options.set_credentials(user, password);
        }
        if let Some(tls) = &self.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.clone())));
        }
        Ok(options)
    }
}

fn credentials(uri: &Url, password_file: Option<&Path>) -> Result<Option<[String; 2]>, String> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let password = match (uri.password(), password_file) {
        (Some(_), Some(_)) => {
            return Err("Give the password in mqtt-uri or in mqtt-password-file, not both".into());
        }
        (_, Some(path)) => codi::text::read(path)
            .map(|text| Some(text.trim_end_matches(['\r', '\n']).into()))
            .map_err(|error| format!("Cannot read mqtt-password-file {path:?}: {error}"))?,
        (password, None) => password.map(decoded),
    };
    match (uri.username(), password) {
        ("", None) => Ok(None),
        ("", Some(_)) => Err("A password needs a user in mqtt-uri: mqtt://USER@HOST".into()),
        (user, password) => Ok(Some([decoded(user), password.unwrap_or_default()])),
    }
}

fn tls(ca_file: Option<&Path>) -> Result<Arc<ClientConfig>, String> {
    let certificates = match ca_file {
        None => rustls_native_certs::load_native_certs().certs,
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| format!("Cannot read mqtt-ca-file {path:?}: {error}"))?,
    };
    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(certificates).0 == 0 {
        return Err(match ca_file {
            Some(path) => format!("mqtt-ca-file {path:?} has no certificate in PEM format"),
            None => "The system has no certificates to trust: set mqtt-ca-file".into(),
        });
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let provider = rustls::crypto::ring::default_provider().into();
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth().into())
}
