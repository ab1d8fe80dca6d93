//! A JSON Lines file that is appended to, one whole line at a time.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::Mutex;

use super::{
    Reporter,
    destination::{Destination, Health},
    output::{Opened, Output, Sender},
    queue::{Entry, Queue, SourceQueues},
    settings::Settings,
    shared::Shared,
};

/// How every result begins.
const LINE_PREFIX: &[u8] = br#"{"source":"#;
const MAX_LINE_BYTES: u64 = 16 << 20;

pub(super) struct JsonLines {
    destination: Arc<Destination>,
    /// Sources and elements take turns, so a file costs one thread at most.
    writer: Arc<Mutex<Writer>>,
}

impl Output for JsonLines {
    fn add_source(self: Arc<Self>, _: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender> {
        queues.add(self.destination.clone(), async move |queue| self.write_all(&queue).await)
    }

    fn destination(&self) -> Option<Arc<Destination>> {
        Some(self.destination.clone())
    }
}

impl JsonLines {
    pub(super) const QUEUE: &str = "file";

    pub(super) fn open(settings: &Settings, reporter: &Reporter) -> Opened {
        static WRITERS: Shared<PathBuf, Mutex<Writer>> = Shared::new();
        let location = settings.location.as_ref()?;
        Some(Writer::new(location).map(|writer| {
            let destination = Destination::new(Self::QUEUE, format!("{location:?}"), reporter);
            let writer = WRITERS.get_or(location.clone(), || writer.into());
            Arc::new(Self { destination, writer }) as _
        }))
    }

    async fn write_all(&self, queue: &Queue) {
        while queue.has_more().await {
            for Entry { line, .. } in queue.take(1) {
                let mut writer = self.writer.clone().lock_owned().await;
                let written = tokio::task::spawn_blocking(move || writer.write(&line)).await;
                let error = written.unwrap_or_else(|error| Err(error.into())).err();
                let failure = error.as_ref().map(|error| Health::Down(error.to_string()));
                queue.set_health(failure.unwrap_or(Health::Up));
                queue.settle(error.is_none());
            }
        }
    }
}

struct Writer {
    path: PathBuf,
    /// For a pipe or a device. It is opened at the first line, since opening may block. A regular
    /// file is reopened for each line, so that it can be rotated.
    stream: Option<Option<File>>,
}

impl Writer {
    fn new(location: &Path) -> Result<Self, String> {
        let is_stream = fs::metadata(location).is_ok_and(|kind| !kind.is_file() && !kind.is_dir());
        let writer = Self { path: location.into(), stream: is_stream.then_some(None) };
        match (!is_stream).then(|| writer.file()) {
            // A full disk may yet be freed.
            Some(Err(error)) if error.kind() != io::ErrorKind::StorageFull => {
                Err(format!("Cannot write to {location:?}: {error}"))
            }
            _ => Ok(writer),
        }
    }

    fn file(&self) -> io::Result<File> {
        File::options().create(true).read(true).append(true).open(&self.path)
    }

    fn write(&mut self, line: &[u8]) -> io::Result<()> {
        if let Some(stream) = &mut self.stream {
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
