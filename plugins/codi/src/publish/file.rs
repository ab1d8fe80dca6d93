//! A JSON Lines file that is appended to, one whole line at a time.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::{
    output::{Opened, Output, Sender},
    queue::{Queue, SourceQueues},
    settings::Settings,
};
use crate::lock;

/// How every result begins.
const LINE_PREFIX: &[u8] = br#"{"source":"#;
const MAX_LINE_BYTES: u64 = 16 << 20;

pub(super) struct JsonLines {
    path: PathBuf,
    /// For a pipe or a device. It is opened at the first line, since opening may block. A regular
    /// file is reopened for each line, so that it can be rotated.
    stream: Option<Mutex<Option<File>>>,
}

impl Output for JsonLines {
    fn add_source(self: Arc<Self>, _: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender> {
        queues.add(Self::QUEUE, format!("{:?}", self.path), async move |queue| {
            self.write_all(queue).await
        })
    }
}

impl JsonLines {
    pub(super) const QUEUE: &str = "file";

    pub(super) fn open(settings: &Settings) -> Opened {
        Some(Self::new(settings.location.as_ref()?).map(|file| Arc::new(file) as _))
    }

    fn new(location: &Path) -> Result<Self, String> {
        let is_stream = fs::metadata(location).is_ok_and(|kind| !kind.is_file() && !kind.is_dir());
        let lines = Self { path: location.into(), stream: is_stream.then(Mutex::default) };
        match (!is_stream).then(|| lines.file()) {
            // A full disk may yet be freed.
            Some(Err(error)) if error.kind() != io::ErrorKind::StorageFull => {
                Err(format!("Cannot write to {location:?}: {error}"))
            }
            _ => Ok(lines),
        }
    }

    async fn write_all(&self, queue: &Queue) {
        while queue.has_more().await {
            let written = queue.take(1).iter().try_for_each(|line| self.write(line));
            queue.settle(written.map_err(|error| error.to_string()));
        }
    }

    fn file(&self) -> io::Result<File> {
        File::options().create(true).read(true).append(true).open(&self.path)
    }

    fn write(&self, line: &[u8]) -> io::Result<()> {
        if let Some(mut stream) = self.stream.as_ref().map(lock) {
            let open = || File::options().append(true).open(&self.path);
            let file = stream.take().map_or_else(open, Ok)?;
            return stream.insert(file).write_all(line);
        }
        let mut file = self.file()?;
        // Do not repair a line that another process is writing. Not every file system has locks.
        let _ = file.lock();
        repair_last_line(&mut file)?;
        file.write_all(line).or_else(|error| repair_last_line(&mut file).and(Err(error)))
    }
}

/// Removes a result that a crash or a full disk has truncated. Any other last line gets its newline.
fn repair_last_line(file: &mut File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let mut last = |count: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(count)))?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    if matches!(last(1)?[..], [] | [b'\n']) {
        return Ok(());
    }
    let tail = last(MAX_LINE_BYTES)?;
    let line = tail.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_ours = line.iter().zip(LINE_PREFIX).all(|(byte, expected)| byte == expected);
    match is_ours && serde_json::from_slice::<serde_json::Value>(line).is_err() {
        true => file.set_len(length.saturating_sub(line.len() as u64)),
        false => file.write_all(b"\n"),
    }
}
