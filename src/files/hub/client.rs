//! One GET request to the hub, with its redirects. Every stage has a timeout.

use std::{io, sync::Arc};

use ureq::{
    Agent, Body, Proxy,
    http::{Response, StatusCode, Uri},
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::{download::Failure, settings::Settings};

const MAX_REDIRECTS: usize = 10;

/// What the hub says about a file. None of it has been validated.
#[derive(Default)]
pub(super) struct Metadata {
    pub commit: Option<String>,
    pub etag: Option<String>,
    pub bytes: Option<u64>,
}

#[derive(Clone)]
pub(super) struct Client {
    agent: Agent,
    settings: Settings,
}

impl Client {
    pub(super) fn new(settings: &Settings) -> Self {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())));
        let timeout = Some(settings.timeout);
        let config = Agent::config_builder()
            .user_agent(concat!("codi/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .http_status_as_error(false)
            // Followed in `get`: the hub states a file's commit and ETag in the redirect itself.
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_send_request(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout);
        Self { agent: config.build().into(), settings: settings.clone() }
    }

    /// Makes the requests of all clones fail.
    pub(super) fn shut_down(self) {
        self.agent.shutdown();
    }

    pub(super) fn get(&self, url: &str) -> Result<(Metadata, Body), Failure> {
        let hub =
            http_uri(url).ok_or_else(|| permanent("HF_ENDPOINT is not an http or https URL"))?;
        let (mut uri, mut metadata, mut is_hub) = (hub.clone(), Metadata::default(), true);
        for _ in 0..=MAX_REDIRECTS {
            is_hub &= origin(&uri) == origin(&hub);
            let response = self.request(&uri, is_hub)?;
            metadata.add(&response);
            let status = response.status();
            match header(&response, "location") {
                _ if status == StatusCode::OK => return Ok((metadata, response.into_body())),
                Some(location) if status.is_redirection() => uri = redirected(&uri, location)?,
                _ => return Err(refusal(status)),
            }
        }
        Err(permanent("the server redirects in a loop"))
    }

    fn request(&self, uri: &Uri, with_token: bool) -> Result<Response<Body>, Failure> {
        let mut request = self.agent.get(uri).config().proxy(self.proxy(uri)?).build();
        if let Some(token) = self.settings.token.as_ref().filter(|_| with_token) {
            if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(permanent("the token (HF_TOKEN) has a character that no token has"));
            }
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        request.call().map_err(|error| self.explain(error))
    }

    fn proxy(&self, uri: &Uri) -> Result<Option<Proxy>, Failure> {
        let address = self.settings.proxies.choose(is_https(uri), uri.host().unwrap_or_default());
        let proxy = address.map(Proxy::new).transpose();
        proxy.map_err(|_| {
            permanent("the proxy (HTTPS_PROXY, HTTP_PROXY or ALL_PROXY) is not a valid URL")
        })
    }

    pub(super) fn explain(&self, error: ureq::Error) -> Failure {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset, UnexpectedEof};
        match error {
            ureq::Error::Timeout(_) => Failure::Permanent(format!(
                "the server was silent for {} s (HF_HUB_DOWNLOAD_TIMEOUT)",
                self.settings.timeout.as_secs_f64()
            )),
            ureq::Error::Io(error) => match error.kind() {
                ConnectionAborted | ConnectionReset | UnexpectedEof => {
                    Failure::Transient("the connection broke off".into())
                }
                _ => Failure::Permanent(error.to_string()),
            },
            // Its text quotes the URL, which may hold a password or a signature.
            ureq::Error::BadUri(_) => permanent("the address is not valid"),
            error => Failure::Permanent(error.to_string()),
        }
    }
}

impl Metadata {
    /// The first response to state a value decides it. Only the last one has the file as its body.
    fn add(&mut self, response: &Response<Body>) {
        let is_file = response.status() == StatusCode::OK;
        let linked = |name, fallback| {
            header(response, name).or(header(response, fallback).filter(|_| is_file))
        };
        let etag = linked("x-linked-etag", "etag")
            .map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        self.commit = self.commit.take().or(header(response, "x-repo-commit").map(Into::into));
        self.etag = self.etag.take().or(etag.map(Into::into));
        self.bytes = self
            .bytes
            .or(linked("x-linked-size", "content-length").and_then(|bytes| bytes.parse().ok()));
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn permanent(cause: &str) -> Failure {
    Failure::Permanent(cause.into())
}

fn refusal(status: StatusCode) -> Failure {
    let cause = format!("the server answered {status}");
    match status.as_u16() {
        401 | 403 => {
            Failure::Permanent(format!("{cause} (a private or gated model needs a valid HF_TOKEN)"))
        }
        408 | 429 | 500.. => Failure::Transient(cause),
        _ => Failure::Permanent(cause),
    }
}

fn http_uri(url: &str) -> Option<Uri> {
    let uri: Uri = url.parse().ok()?;
    let has_host = uri.host().is_some_and(|host| !host.is_empty());
    (has_host && matches!(uri.scheme_str(), Some("http" | "https"))).then_some(uri)
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn origin(uri: &Uri) -> (bool, Option<String>, u16) {
    let port = uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { 80 });
    (is_https(uri), uri.host().map(str::to_lowercase), port)
}

/// The server resolves any `..` in the path.
pub(super) fn redirected(from: &Uri, location: &str) -> Result<Uri, Failure> {
    let scheme = from.scheme_str().unwrap_or_default();
    let authority = from.authority().map_or("", |authority| authority.as_str());
    let folder = from.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    let url = match location {
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
        _ if location.split(['/', '?']).next().is_some_and(|first| first.contains(':')) => {
            location.into()
        }
        _ => format!("{scheme}://{authority}{folder}/{location}"),
    };
    match http_uri(&url) {
        Some(to) if is_https(from) && !is_https(&to) => {
            Err(permanent("the server redirects from https to http"))
        }
        Some(to) => Ok(to),
        None => Err(permanent("the server redirects to an invalid address")),
    }
}
