//! Brings a file into the cache: lock, receive, verify, link.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread,
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::{
    HubFile,
    cache::Cache,
    client::{Client, Metadata},
    hex, is_commit, is_hex, is_safe_part,
    progress::{DownloadStage, report},
    settings::Settings,
};
use crate::interrupt;

/// How often a wait checks for an interrupt.
const POLL: Duration = Duration::from_millis(50);
/// The pause before each retry, in polls.
const RETRY_PAUSES: [u32; 2] = [5, 20];
const CHUNK_BYTES: usize = 1 << 17;
const MAX_QUEUED_CHUNKS: usize = 16;

#[derive(Debug)]
pub(super) enum Failure {
    Interrupted,
    /// Worth a retry.
    Transient(String),
    Permanent(String),
}

/// From the network thread: `Start`, any number of `Chunk`s, and `End`.
enum Message {
    Start(Metadata),
    Chunk(Vec<u8>),
    End,
}

type Messages = Receiver<Result<Message, Failure>>;

pub(super) fn fetch(file: &HubFile, settings: &Settings) -> Result<PathBuf, Failure> {
    let cache = Cache::new(&settings.cache, file);
    if let Some(path) = cache.find() {
        return Ok(path);
    }
    let download = Download { file, settings, cache };
    let identical = download.identical_blob();
    if settings.offline && identical.is_none() {
        return Err(Failure::Permanent(
            "HF_HUB_OFFLINE is set, and forbids it until it is unset".into(),
        ));
    }
    let _lock = download.lock()?;
    if let Some(path) = download.cache.find() {
        return Ok(path);
    }
    if let Some(etag) = identical {
        return download.cache.link(&file.revision, etag).map_err(download.unwritable());
    }
    report(file, DownloadStage::Started);
    let outcome = download.with_retries();
    report(file, DownloadStage::Ended);
    outcome
}

struct Download<'a> {
    file: &'a HubFile,
    settings: &'a Settings,
    cache: Cache<'a>,
}

impl<'a> Download<'a> {
    /// The ETag under which the cache has the pinned contents already, from another commit.
    fn identical_blob(&self) -> Option<&'a str> {
        let checksum = self.file.checksum().filter(|_| is_commit(&self.file.revision))?;
        let blob = fs::metadata(self.cache.blob(&checksum.sha256)).ok()?;
        (blob.len() == checksum.bytes).then_some(&checksum.sha256)
    }

    /// The wait has no timeout, since the holder's download has.
    fn lock(&self) -> Result<File, Failure> {
        let lock = self.cache.open_lock().map_err(self.unwritable())?;
        let mut has_waited = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(self.unwritable()(error)),
                Err(TryLockError::WouldBlock) if has_waited => pause(1)?,
                Err(TryLockError::WouldBlock) => {
                    report(self.file, DownloadStage::Waiting);
                    has_waited = true;
                }
            }
        }
    }

    fn with_retries(&self) -> Result<PathBuf, Failure> {
        let partial = self.cache.partial().map_err(self.unwritable())?;
        let client = Client::new(self.settings);
        let mut pauses = RETRY_PAUSES.into_iter();
        let outcome = loop {
            let outcome =
                self.request(&client).and_then(|messages| self.store(&messages, &partial));
            match (&outcome, pauses.next()) {
                (Err(Failure::Transient(_)), Some(polls)) if pause(polls).is_ok() => {}
                _ => break outcome,
            }
        };
        client.shut_down();
        let _ = fs::remove_file(partial);
        outcome.or_else(|failure| check_interrupt().and(Err(failure)))
    }

    /// The request runs on a separate thread, so that an interrupt need not wait for a timeout.
    fn request(&self, client: &Client) -> Result<Messages, Failure> {
        check_interrupt()?;
        let (client, url) = (client.clone(), self.file.url_at(&self.settings.endpoint));
        let (sender, messages) = mpsc::sync_channel(MAX_QUEUED_CHUNKS);
        let thread = thread::Builder::new().name("codi-download".into()).spawn(move || {
            let _ = sender.send(transfer(&client, &url, &sender).map(|()| Message::End));
        });
        thread.map(|_| messages).map_err(|error| Failure::Permanent(error.to_string()))
    }

    fn store(&self, messages: &Messages, partial: &Path) -> Result<PathBuf, Failure> {
        let mut out = File::create(partial).map_err(self.unwritable())?;
        let (mut metadata, mut hasher, mut bytes) = (Metadata::default(), Sha256::new(), 0);
        let pinned = self.file.checksum();
        let total = |metadata: &Metadata| pinned.map(|checksum| checksum.bytes).or(metadata.bytes);
        loop {
            match receive(messages)? {
                Message::Start(stated) => metadata = stated,
                Message::Chunk(chunk) => {
                    bytes += chunk.len() as u64;
                    if let Some(total) = total(&metadata).filter(|&total| bytes > total) {
                        return Err(wrong_file(format!("more than {total} bytes")));
                    }
                    hasher.update(&chunk);
                    out.write_all(&chunk).map_err(self.unwritable())?;
                }
                Message::End => break,
            }
            report(self.file, DownloadStage::Receiving { bytes, total: total(&metadata) });
        }
        if let Some(total) = total(&metadata).filter(|&total| bytes != total) {
            return Err(wrong_file(format!("{bytes} bytes instead of {total}")));
        }

        let sha256 = hex(&hasher.finalize());
        let etag = metadata.etag.as_deref().filter(|etag| is_safe_part(etag)).unwrap_or(&sha256);
        let expected =
            pinned.map(|checksum| &*checksum.sha256).or(is_hex(etag, 64).then_some(etag));
        if let Some(expected) = expected.filter(|&expected| expected != sha256) {
            return Err(wrong_file(format!("the SHA-256 {sha256} instead of {expected}")));
        }
        let commits = [Some(&*self.file.revision), metadata.commit.as_deref()];
        let commit =
            commits.into_iter().flatten().find(|commit| is_commit(commit)).ok_or_else(|| {
                Failure::Permanent(
                    "the answer names no commit, so it is not from a Hugging Face hub".into(),
                )
            })?;
        let stored = out.sync_all().and_then(|()| fs::rename(partial, self.cache.blob(etag)));
        stored.and_then(|()| self.cache.link(commit, etag)).map_err(self.unwritable())
    }

    fn unwritable(&self) -> impl Fn(io::Error) -> Failure {
        let cache = &self.settings.cache;
        move |error| Failure::Permanent(format!("cannot write to {cache:?} ({error}); set HF_HOME"))
    }
}

/// Runs on the network thread, and ends early if the receiver has gone.
fn transfer(
    client: &Client,
    url: &str,
    sender: &SyncSender<Result<Message, Failure>>,
) -> Result<(), Failure> {
    let send = |message| sender.send(Ok(message)).map_err(|_| Failure::Interrupted);
    let (metadata, body) = client.get(url)?;
    send(Message::Start(metadata))?;
    let (mut body, mut buffer) = (body.into_reader(), vec![0; CHUNK_BYTES]);
    loop {
        match body.read(&mut buffer).map_err(|error| client.explain(error.into()))? {
            0 => return Ok(()),
            length => send(Message::Chunk(buffer[..length].to_vec()))?,
        }
    }
}

fn receive(messages: &Messages) -> Result<Message, Failure> {
    loop {
        check_interrupt()?;
        match messages.recv_timeout(POLL) {
            Ok(message) => return message,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::Permanent("the download thread stopped".into()));
            }
        }
    }
}

fn wrong_file(difference: String) -> Failure {
    Failure::Permanent(format!("the server sent a wrong or damaged file, with {difference}"))
}

fn pause(polls: u32) -> Result<(), Failure> {
    (0..polls).try_for_each(|_| check_interrupt().map(|()| thread::sleep(POLL)))
}

fn check_interrupt() -> Result<(), Failure> {
    interrupt::check().map_err(|_| Failure::Interrupted)
}
