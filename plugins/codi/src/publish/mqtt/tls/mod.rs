//! TLS to the broker, with a client certificate if there is one.

mod certificate;
mod verifier;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rumqttc::tokio_rustls::{TlsConnector, client::TlsStream};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, Error, SignatureScheme,
    client::ResolvesClientCert,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    sign::CertifiedKey,
};
use tokio::net::TcpStream;

use certificate::Certificate;
use verifier::Verifier;

use crate::publish::settings::Settings;

pub(super) struct Tls {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Tls {
    pub(super) fn new(
        is_on: bool,
        host: &str,
        settings: &Settings,
    ) -> Result<Option<Self>, String> {
        let Settings { mqtt_ca_file, mqtt_cert_file, mqtt_key_file, .. } = settings;
        if !is_on {
            let files = [("ca", mqtt_ca_file), ("cert", mqtt_cert_file), ("key", mqtt_key_file)];
            let unused = files.iter().find(|(_, path)| path.is_some());
            let refuse = |(name, _): &_| Err(format!("mqtt-{name}-file needs an mqtts:// URI"));
            return unused.map_or(Ok(None), refuse);
        }
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let trusted = mqtt_ca_file.as_deref().map(|path| certificates("mqtt-ca-file", path));
        let verifier = Verifier::new(trusted.transpose()?, &provider)?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (mqtt_cert_file.clone(), mqtt_key_file.clone()) {
            (None, None) => builder.with_no_client_auth(),
            (None, Some(_)) => return Err("mqtt-key-file needs an mqtt-cert-file".into()),
            (Some(cert_file), key_file) => {
                let files = IdentityFiles { cert_file, key_file, provider };
                builder
                    .with_client_cert_resolver(Arc::new(Identity { first: files.read()?, files }))
            }
        };
        let host = ServerName::try_from(host.to_owned())
            .map_err(|_| "Invalid mqtt-uri: no certificate can have its host's name")?;
        Ok(Some(Self { connector: Arc::new(config).into(), host }))
    }

    pub(super) async fn connect(&self, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        self.connector.connect(self.host.clone(), socket).await.map_err(|error| {
            match super::connection::is_closed(&error) {
                true => io::Error::other("it closes the connection: the port may not be for TLS"),
                false => error,
            }
        })
    }
}

#[derive(Debug)]
struct IdentityFiles {
    cert_file: PathBuf,
    key_file: Option<PathBuf>,
    provider: Arc<CryptoProvider>,
}

impl IdentityFiles {
    /// rustls's own check that the two belong together refuses a certificate of X.509 version 1.
    fn read(&self) -> Result<Arc<CertifiedKey>, String> {
        let chain = certificates("mqtt-cert-file", &self.cert_file)?;
        let (property, path) = match &self.key_file {
            Some(path) => ("mqtt-key-file", path),
            None => ("mqtt-cert-file", &self.cert_file),
        };
        let text = read(property, path)?;
        let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| {
            let fault = match (text.contains("ENCRYPTED"), &self.key_file) {
                (true, _) => "has an encrypted key: decrypt it with `openssl pkey`",
                (false, Some(_)) => "has no private key in PEM format",
                (false, None) => "has no private key: set mqtt-key-file",
            };
            format!("{property} {path:?} {fault}")
        })?;
        let key = self.provider.key_provider.load_private_key(key).map_err(|_| {
            format!(
                "The key in {path:?} is not RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519"
            )
        })?;
        let certificate = chain.first().and_then(|first| Certificate::parse(first));
        if certificate.zip(key.public_key()).is_some_and(|(named, own)| named.key_info != &*own) {
            return Err(format!("The key in {path:?} is not that of mqtt-cert-file"));
        }
        Ok(Arc::new(CertifiedKey::new(chain, key)))
    }
}

/// The files are read for each connection, since a certificate is renewed while a site runs.
#[derive(Debug)]
struct Identity {
    files: IdentityFiles,
    first: Arc<CertifiedKey>,
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        // A pipe can be read only once.
        let is_file =
            self.files.key_file.iter().chain([&self.files.cert_file]).all(|path| path.is_file());
        is_file.then(|| self.files.read().ok()).flatten().or_else(|| Some(self.first.clone()))
    }

    fn has_certs(&self) -> bool {
        true
    }
}

fn read(property: &str, path: &Path) -> Result<String, String> {
    codi::text::read(path)
        .map_err(|error| format!("Cannot read {property} {path:?} as PEM: {error}"))
}

fn certificates(property: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read(property, path)?.as_bytes()).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{property} {path:?} has no certificate in PEM format"))
}

/// The text holds no time, so that a fault that lasts has one cause.
pub(super) fn describe(error: &Error) -> String {
    use AlertDescription as Alert;
    use CertificateError as Fault;
    let text = match error {
        Error::InvalidCertificate(Fault::UnknownIssuer | Fault::BadSignature) => {
            "its certificate is not trusted: put it, or the one that signed it, in mqtt-ca-file"
        }
        Error::InvalidCertificate(Fault::Expired | Fault::ExpiredContext { .. }) => {
            "its certificate, or the one that signed it, has expired"
        }
        Error::InvalidCertificate(Fault::NotValidYet | Fault::NotValidYetContext { .. }) => {
            "its certificate is not valid yet: check this machine's clock"
        }
        Error::InvalidCertificate(Fault::NotValidForName) => {
            "its certificate does not name the host in mqtt-uri"
        }
        Error::InvalidCertificate(fault) => return format!("its certificate is refused: {fault}"),
        Error::AlertReceived(Alert::CertificateRequired) => {
            "it needs a client certificate: set mqtt-cert-file and mqtt-key-file"
        }
        Error::AlertReceived(Alert::CertificateExpired) => "mqtt-cert-file has expired",
        Error::AlertReceived(
            Alert::UnknownCA
            | Alert::BadCertificate
            | Alert::CertificateUnknown
            | Alert::CertificateRevoked
            | Alert::UnsupportedCertificate
            | Alert::DecryptError,
        ) => "it refuses the client certificate in mqtt-cert-file",
        Error::AlertReceived(Alert::HandshakeFailure) => {
            "it refuses the TLS handshake: it may need a client certificate, or have a P-521 key"
        }
        Error::InvalidMessage(_) => "it does not speak TLS on this port",
        _ => return format!("TLS failed: {error}"),
    };
    text.into()
}
