//! How to reach the broker. No message here repeats the URI, which may hold a password.

use std::{io, path::Path, sync::Arc};

use percent_encoding::percent_decode_str;
use rumqttc::tokio_rustls::client::TlsStream;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    sync::{Mutex, Semaphore},
};
use url::Url;

use super::{tls::Tls, topics};
use crate::publish::{
    Reporter, destination::Destination, output::Opened, settings::Settings, shared::Shared,
};

const MAX_CLIENT_ID_BYTES: usize = 1024;
/// Each lookup of a host name takes a thread.
const MAX_LOOKUPS: usize = 2;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn socket(&self) -> &TcpStream {
        self.get_ref().0
    }
}

pub(in crate::publish) struct Broker {
    pub(super) destination: Arc<Destination>,
    pub(super) discovery_prefix: Option<String>,
    pub(super) credentials: Option<[String; 2]>,
    /// A source that was removed goes offline before the next of its name comes online.
    pub(super) turns: Shared<String, Mutex<()>>,
    host: String,
    port: u16,
    client_id: Option<String>,
    tls: Option<Tls>,
}

/// No other source of this process gets the same `text` while this lives.
pub(super) struct ClientId {
    pub text: String,
    _owner: Option<Arc<String>>,
}

impl Broker {
    pub(in crate::publish) const QUEUE: &str = "mqtt";

    pub(in crate::publish) fn open(settings: &Settings, reporter: &Reporter) -> Opened {
        let broker = Self::new(settings.mqtt_uri.as_ref()?, settings, reporter);
        Some(broker.map(|broker| Arc::new(broker) as _))
    }

    fn new(uri: &str, settings: &Settings, reporter: &Reporter) -> Result<Self, String> {
        let invalid = |cause: &str| {
            format!(
                "Invalid mqtt-uri: {cause}. Write mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// \
                 for TLS, with %2F, %3F, %23 and %25 for /, ?, # and % in a password"
            )
        };
        let scheme = if uri.contains("://") { "" } else { "mqtt://" };
        let uri = Url::parse(&format!("{scheme}{}", uri.trim()))
            .map_err(|error| invalid(&error.to_string()))?;
        let (is_tls, default_port) = match uri.scheme() {
            "mqtts" | "ssl" => (true, 8883),
            "mqtt" | "tcp" => (false, 1883),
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
        let client_id = settings.mqtt_client_id.as_deref().map(str::trim);
        if client_id
            .is_some_and(|id| id.len() > MAX_CLIENT_ID_BYTES || id.contains(char::is_control))
        {
            return Err(format!("mqtt-client-id is one line of up to {MAX_CLIENT_ID_BYTES} bytes"));
        }
        let address = format!("{}://{host}:{port}", uri.scheme());
        // A URI has an IPv6 address in brackets.
        let host = host.trim_matches(['[', ']']);
        Ok(Self {
            destination: Destination::new(Self::QUEUE, address, reporter),
            discovery_prefix: prefix.map(Into::into),
            credentials: credentials(&uri, settings.mqtt_password_file.as_deref())?,
            turns: Shared::new(),
            host: host.into(),
            port,
            client_id: client_id.map(Into::into),
            tls: Tls::new(is_tls, host, settings)?,
        })
    }

    /// A broker closes a connection when another comes with the same id. So the default is random,
    /// and an id that another source has gets this source's name added.
    pub(super) fn client_id(&self, source: &str) -> io::Result<ClientId> {
        static OWNERS: Shared<[String; 2], String> = Shared::new();
        let Some(pattern) = &self.client_id else {
            let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
            return Ok(ClientId { text: format!("codi{number:016x}"), _owner: None });
        };
        let name = topics::level(source);
        let text = pattern.replace("{source}", &name);
        let owner =
            OWNERS.get_or([self.destination.address.clone(), text.clone()], || name.clone());
        Ok(match *owner == name {
            true => ClientId { text, _owner: Some(owner) },
            false => ClientId { text: format!("{text}-{name}"), _owner: None },
        })
    }

    pub(super) fn has_fixed_client_id(&self) -> bool {
        self.client_id.is_some()
    }

    pub(super) fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) async fn open_stream(&self) -> io::Result<Box<dyn Stream>> {
        static LOOKUPS: Semaphore = Semaphore::const_new(MAX_LOOKUPS);
        let addresses: Vec<_> = match self.host.parse::<std::net::IpAddr>() {
            Ok(address) => vec![(address, self.port).into()],
            Err(_) => {
                let (permit, host) = (LOOKUPS.acquire().await, (self.host.clone(), self.port));
                // A task of its own, since a lookup that times out goes on holding its thread.
                let lookup = async move { (lookup_host(host).await, permit).0 };
                tokio::spawn(lookup).await??.collect()
            }
        };
        let socket = TcpStream::connect(&addresses[..]).await?;
        socket.set_nodelay(true)?;
        Ok(match &self.tls {
            Some(tls) => Box::new(tls.connect(socket).await?),
            None => Box::new(socket),
        })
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
