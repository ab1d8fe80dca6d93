//! Downloads from mock hubs on loopback.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{proxy::Proxies, *};
use crate::Interrupt;

const BODY: &str = "the weights";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const TOKEN: &str = "hf_secret";

/// Sends the nth answer to the nth request, and the last one to all later requests. After an
/// answer that ends in `…` the connection stays open and silent.
struct Server {
    url: String,
    requests: Receiver<String>,
}

impl Server {
    fn new(answers: &[&str]) -> Self {
        let answers: Vec<String> = answers.iter().map(|&answer| answer.into()).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for (index, mut stream) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&stream).lines().map_while(io::Result::ok);
                let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = sender.send(lines.join("\n").to_lowercase());
                let answer = &answers[index.min(answers.len() - 1)];
                let _ = stream.write_all(answer.trim_end_matches('…').as_bytes());
                if answer.ends_with('…') {
                    let _ = io::copy(&mut stream, &mut io::sink());
                }
            }
        });
        Self { url, requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

fn answer(status: &str, headers: &[&str], body: &str) -> String {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len())
}

fn ok() -> String {
    answer("200 OK", &[&format!("X-Repo-Commit: {COMMIT}"), "ETag: W/\"blob\""], BODY)
}

fn cut_short() -> String {
    ok().replace("weights", "")
}

fn sha256() -> String {
    hex(&Sha256::digest(BODY))
}

fn pinned() -> HubFile {
    let checksum = Checksum { bytes: BODY.len() as u64, sha256: sha256().into() };
    HubFile::new("backbone", "owner/model", COMMIT, "model.bin", Some(checksum)).unwrap()
}

fn on_branch() -> HubFile {
    HubFile::new("backbone", "owner/model", "main", "model.bin", None).unwrap()
}

fn read_settings(variables: &[(&str, &str)]) -> Settings {
    Settings::read(&|name| {
        variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into())
    })
}

fn settings(endpoint: &str) -> (TempDir, Settings) {
    let home = TempDir::new().unwrap();
    let path = home.path().to_str().unwrap();
    let settings =
        read_settings(&[("HF_HOME", path), ("HF_ENDPOINT", endpoint), ("HF_TOKEN", TOKEN)]);
    (home, settings)
}

fn blobs(settings: &Settings) -> Vec<String> {
    let entries = fs::read_dir(settings.cache.join("models--owner--model/blobs"));
    entries
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// The message, after checking that the cache has kept nothing.
fn failure(file: &HubFile, settings: &Settings) -> String {
    let message = file.fetch(settings).unwrap_err().to_string();
    assert!(blobs(settings).is_empty() && !message.contains(TOKEN), "{message}");
    message
}

#[test]
fn a_download_has_the_hubs_layout_and_is_made_once() {
    let hub = Server::new(&[&ok()]);
    let (_home, mut settings) = settings(&hub.url);
    let path = on_branch().fetch(&settings).unwrap();
    let repository = settings.cache.join("models--owner--model");
    assert_eq!(path, repository.join("snapshots").join(COMMIT).join("model.bin"));
    assert_eq!(fs::read_link(&path).unwrap(), Path::new("../../blobs/blob"));
    assert_eq!(fs::read_to_string(&path).unwrap(), BODY);
    assert_eq!(fs::read_to_string(repository.join("refs/main")).unwrap(), COMMIT);
    assert_eq!(blobs(&settings), ["blob"]);

    for offline in [false, true] {
        settings.offline = offline;
        assert_eq!([on_branch(), pinned()].map(|file| file.fetch(&settings).unwrap()), [&*path; 2]);
    }
    let requests = hub.requests();
    assert_eq!(requests.len(), 1);
    assert!(requests[0].starts_with("get /owner/model/resolve/main/model.bin "));
}

#[test]
fn a_deleted_blob_is_downloaded_again_and_an_identical_one_is_not() {
    let hub = Server::new(&[&answer("200 OK", &[], BODY)]);
    let (_home, settings) = settings(&hub.url);
    fs::remove_file(fs::canonicalize(pinned().fetch(&settings).unwrap()).unwrap()).unwrap();
    let other_commit = HubFile { revision: "f".repeat(40).into(), ..pinned() };
    for file in [pinned(), other_commit] {
        assert_eq!(fs::read_to_string(file.fetch(&settings).unwrap()).unwrap(), BODY);
    }
    assert_eq!((hub.requests().len(), blobs(&settings)), (2, vec![sha256()]));
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let store = Server::new(&[&answer("200 OK", &["ETag: \"other\""], BODY)]);
    let (commit, etag) =
        (format!("X-Repo-Commit: {COMMIT}"), format!("X-Linked-ETag: \"{}\"", sha256()));
    let location = format!("Location: {}/signed?key=1", store.url);
    let hub = Server::new(&[
        &answer("307 Moved", &["Location: /renamed/model.bin"], "moved"),
        &answer("302 Found", &[&commit, &etag, &location], "moved"),
    ]);
    let (_home, settings) = settings(&hub.url);
    assert_eq!(fs::read_to_string(on_branch().fetch(&settings).unwrap()).unwrap(), BODY);
    assert_eq!(blobs(&settings), [sha256()]);
    let has_token = |request: &String| request.contains(&format!("authorization: bearer {TOKEN}"));
    assert_eq!(hub.requests().iter().map(has_token).collect::<Vec<_>>(), [true, true]);
    let request = store.requests().concat();
    assert!(request.starts_with("get /signed?key=1 ") && !request.contains(TOKEN), "{request}");
}

#[test]
fn a_bad_answer_is_explained_and_not_kept() {
    let commit = format!("X-Repo-Commit: {COMMIT}");
    let etag = format!("ETag: {}", sha256());
    let cases = [
        (pinned(), answer("200 OK", &[], "the weighty"), "the SHA-256"),
        (pinned(), answer("200 OK", &[], "log in"), "6 bytes instead of 11"),
        (pinned(), answer("200 OK", &[], "a much longer page"), "more than 11 bytes"),
        (pinned(), answer(&format!("401 {TOKEN}"), &[], TOKEN), "HF_TOKEN"),
        (pinned(), answer("404 Not Found", &[], ""), "404 Not Found"),
        (pinned(), answer("302 Found", &["Location: again"], ""), "in a loop"),
        (pinned(), answer("302 Found", &["Location: file:///weights"], ""), "invalid address"),
        (pinned(), "nonsense\r\n\r\n".into(), "protocol"),
        (on_branch(), answer("200 OK", &[], "log in"), "names no commit"),
        (on_branch(), answer("200 OK", &["X-Repo-Commit: ../up"], BODY), "names no commit"),
        (on_branch(), answer("200 OK", &[&commit, &etag], "the weighty"), "the SHA-256"),
        (on_branch(), cut_short(), "broke off"),
    ];
    for (file, answer, cause) in cases {
        let (_home, settings) = settings(&Server::new(&[&answer]).url);
        let message = failure(&file, &settings);
        assert!(message.contains(cause), "{answer}: {message}");
    }
}

#[test]
fn an_etag_cannot_lead_out_of_the_cache() {
    let (_home, settings) = settings(&Server::new(&[&ok().replace("blob", "../../out")]).url);
    on_branch().fetch(&settings).unwrap();
    assert_eq!(blobs(&settings), [sha256()]);
}

#[test]
fn a_passing_fault_is_retried() {
    let hub = Server::new(&[&answer("503 Busy", &[], ""), &cut_short(), &ok()]);
    let (_home, settings) = settings(&hub.url);
    assert_eq!(fs::read_to_string(pinned().fetch(&settings).unwrap()).unwrap(), BODY);
    assert_eq!(hub.requests().len(), 3);
}

#[test]
fn silence_times_out_at_every_stage() {
    // Never accepted, so a TLS handshake or a proxy's tunnel gets no answer.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let stalls = ["…".into(), "HTTP/1.1 200 OK\r\n…".into(), cut_short() + "…"];
    let hubs = stalls.map(|answer| (Server::new(&[&answer]).url, None));
    let secure = [None, Some(format!("http://{address}"))]
        .map(|proxy| (format!("https://{address}"), proxy));
    for (endpoint, https_proxy) in hubs.into_iter().chain(secure) {
        let (_home, settings) = settings(&endpoint);
        let proxies = Proxies { https: https_proxy, ..settings.proxies };
        let settings = Settings { timeout: Duration::from_millis(200), proxies, ..settings };
        let message = failure(&pinned(), &settings);
        assert!(message.contains("silent for 0.2 s"), "{message}");
    }
}

#[test]
fn an_interrupt_ends_a_stalled_download_and_a_wait_for_it() {
    let hub = Server::new(&[&(cut_short() + "…")]);
    let (_home, settings) = settings(&hub.url);
    let settings = Settings { timeout: Duration::from_secs(86_400), ..settings };
    let fetch = |interrupt: &Interrupt| interrupt.watch(|| pinned().fetch(&settings));
    let (first, second) = (Interrupt::default(), Interrupt::default());
    thread::scope(|scope| {
        let download = scope.spawn(|| fetch(&first));
        hub.requests.recv().unwrap();
        second.raise();
        assert!(matches!(fetch(&second), Err(Error::Interrupted)));
        first.raise();
        assert!(matches!(download.join().unwrap(), Err(Error::Interrupted)));
    });
    assert!(blobs(&settings).is_empty() && hub.requests().is_empty());
}

#[test]
fn offline_mode_makes_no_request_and_no_folder() {
    let hub = Server::new(&[&ok()]);
    let (_home, settings) = settings(&hub.url);
    let settings = Settings { offline: true, ..settings };
    assert!(failure(&pinned(), &settings).contains("HF_HUB_OFFLINE"));
    assert!(hub.requests().is_empty() && !settings.cache.exists());
}

#[test]
fn a_bad_setting_is_named_but_its_secret_is_not_shown() {
    let hub = Server::new(&[&answer("404 Not Found", &[], "")]);
    let (home, good) = settings(&hub.url);
    fs::write(home.path().join("file"), "").unwrap();
    let proxies = read_settings(&[("HTTP_PROXY", "what://user:secret@")]).proxies;
    let endpoint = |endpoint| Settings { endpoint, ..good.clone() };
    let cases = [
        (endpoint(hub.url.replace("//", "//user:secret@")), &*format!("{}/owner/model", hub.url)),
        (endpoint(hub.url.replace("http://", "user:secret@")), "HF_ENDPOINT"),
        (Settings { token: Some("a\nsecret".into()), ..good.clone() }, "HF_TOKEN"),
        (Settings { proxies, ..good.clone() }, "HTTP_PROXY"),
        (Settings { cache: home.path().join("file"), ..good.clone() }, "set HF_HOME"),
    ];
    for (settings, cause) in &cases {
        let message = failure(&pinned(), settings);
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }
}

#[test]
fn variables_have_the_meanings_of_huggingface_hub() {
    let mut variables = vec![("HOME", "/home/me"), ("HF_ENDPOINT", "")];
    assert_eq!(read_settings(&variables).cache, Path::new("/home/me/.cache/huggingface/hub"));
    assert_eq!(read_settings(&variables).endpoint, DEFAULT_ENDPOINT);
    for (name, value, cache) in [
        ("XDG_CACHE_HOME", "/xdg", "/xdg/huggingface/hub"),
        ("HF_HOME", "~/hf", "/home/me/hf/hub"),
        ("HUGGINGFACE_HUB_CACHE", "/old", "/old"),
        ("HF_HUB_CACHE", "/new", "/new"),
    ] {
        variables.push((name, value));
        assert_eq!(read_settings(&variables).cache, Path::new(cache));
    }

    let home = TempDir::new().unwrap();
    fs::write(home.path().join("token"), "stored\n").unwrap();
    let with =
        |name, value| read_settings(&[("HF_HOME", home.path().to_str().unwrap()), (name, value)]);
    assert_eq!(with("HF_TOKEN", "").token.unwrap(), "stored");
    assert_eq!(with("HF_TOKEN", " given ").token.unwrap(), "given");
    assert_eq!(with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").token, None);
    assert_eq!(
        ["1", "True", "0", ""].map(|value| with("HF_HUB_OFFLINE", value).offline),
        [true, true, false, false]
    );
    let timeout = |value| with("HF_HUB_DOWNLOAD_TIMEOUT", value).timeout.as_secs();
    assert_eq!(
        ["5", "0", "-1", "nan", "soon", "1e300"].map(timeout),
        [5, 60, 60, 60, 60, 31_536_000]
    );
    assert_eq!(with("http_proxy", "proxy").proxies.https, None);
    assert_eq!(with("ALL_PROXY", "proxy").proxies.https.unwrap(), "proxy");
}

#[test]
fn a_redirect_keeps_to_https() {
    let from = "https://hub.test/a/b?c".parse().unwrap();
    let to = |location| client::redirected(&from, location).map(|uri| uri.to_string()).ok();
    assert_eq!(to("d?at=http://e").unwrap(), "https://hub.test/a/d?at=http://e");
    assert_eq!(to("//cdn.test/d").unwrap(), "https://cdn.test/d");
    assert_eq!(to("http://hub.test/d"), None);
}

#[test]
fn names_that_could_leave_the_cache_or_change_the_url_are_refused() {
    let long = "a".repeat(MAX_PART_LENGTH + 1);
    for part in
        ["", ".", "..", "../a", "/a", "a/b", "a\\b", "a?b", "a#b", "a%2f", "a b", "a\0", "é", &long]
    {
        let repository = format!("owner/{part}");
        for [repository, revision, name] in
            [[&repository, "v1", "a"], ["o/m", part, "a"], ["o/m", "v1", part]]
        {
            assert!(HubFile::new("backbone", repository, revision, name, None).is_err(), "{part}");
        }
        let checksum = Checksum { bytes: 1, sha256: part.to_owned().into() };
        assert!(HubFile::new("backbone", "o/m", "v1", "a", Some(checksum)).is_err());
    }
    for repository in ["model", "a--b/c"] {
        assert!(HubFile::new("backbone", repository, "v1", "a", None).is_err());
    }
}
