//! The environment variables that `huggingface_hub` reads, with the same meanings.

use std::{env, ffi::OsString, fs, path::PathBuf, time::Duration};

use super::proxy::Proxies;

pub(super) const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// A year. A deadline much further away would overflow the clock.
const MAX_TIMEOUT_SECONDS: f64 = 365.0 * 86_400.0;

/// Not `Debug`, since it holds secrets.
#[derive(Clone)]
pub(super) struct Settings {
    pub cache: PathBuf,
    /// Without a final slash.
    pub endpoint: String,
    pub token: Option<String>,
    pub offline: bool,
    /// For each stage of a request, and for each read of the body.
    pub timeout: Duration,
    pub proxies: Proxies,
}

impl Settings {
    pub(super) fn from_environment() -> Self {
        Self::read(&|name| env::var_os(name))
    }

    /// An empty variable counts as unset.
    pub(super) fn read(variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let text = |name: &str| non_blank(variable(name)?.to_str()?);
        let flag = |name: &str| {
            text(name)
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
        };
        let user = variable("HOME")
            .map(PathBuf::from)
            .or_else(env::home_dir)
            .unwrap_or_else(env::temp_dir);
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            Some(path.strip_prefix("~").map_or(path.clone(), |rest| user.join(rest)))
        };
        let either_case = |name: &str| text(&name.to_uppercase()).or_else(|| text(name));
        let proxy = |name: &str| either_case(name).or_else(|| either_case("all_proxy"));

        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let token_file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
        let token =
            || text("HF_TOKEN").or_else(|| non_blank(&fs::read_to_string(token_file).ok()?));
        let seconds = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|value| value.parse::<f64>().ok());
        Self {
            cache: cache.unwrap_or_else(|| home.join("hub")),
            endpoint: text("HF_ENDPOINT")
                .as_deref()
                .unwrap_or(DEFAULT_ENDPOINT)
                .trim_end_matches('/')
                .into(),
            token: (!flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then(token).flatten(),
            offline: flag("HF_HUB_OFFLINE"),
            timeout: seconds.filter(|&seconds| seconds > 0.0).map_or(DEFAULT_TIMEOUT, |seconds| {
                Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS))
            }),
            proxies: Proxies {
                http: proxy("http_proxy"),
                https: proxy("https_proxy"),
                exempt: either_case("no_proxy").unwrap_or_default(),
            },
        }
    }

    /// The endpoint without a user name or password.
    pub(super) fn public_endpoint(&self) -> String {
        let Some((credentials, host)) = self.endpoint.rsplit_once('@') else {
            return self.endpoint.clone();
        };
        credentials
            .split_once("://")
            .map_or(host.into(), |(scheme, _)| format!("{scheme}://{host}"))
    }

    /// For a message that may quote a server's answer.
    pub(super) fn without_token(&self, message: &str) -> String {
        self.token.as_ref().map_or(message.into(), |token| message.replace(token, "<token>"))
    }
}

fn non_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
