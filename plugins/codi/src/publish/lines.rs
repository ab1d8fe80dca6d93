//! A JSON Lines file that only grows, and only by whole lines.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
    sync::Mutex,
};

use super::outbox::Outbox;
use crate::lock;

/// How every result begins.
const OPENING: &[u8] = br#"{"source":"#;
const LONGEST_LINE: u64 = 16 << 20;

pub(super) struct Lines {
    pub path: PathBuf,
    /// A pipe or a device, which is opened by the first line, since that may wait for a reader. A
    /// file is opened for each line, and so may be rotated.
    stream: Option<Mutex<Option<File>>>,
}

impl Lines {
    pub(super) fn open(location: &str) -> Result<Self, String> {
        let is_stream = fs::metadata(location).is_ok_and(|own| !own.is_file() && !own.is_dir());
        let lines = Self { path: location.into(), stream: is_stream.then(Mutex::default) };
        match (!is_stream).then(|| lines.file()) {
            // A full disk may yet be freed.
            Some(Err(error)) if error.kind() != io::ErrorKind::StorageFull => {
                Err(format!("Cannot write to {location:?}: {error}"))
            }
            _ => Ok(lines),
        }
    }

    pub(super) async fn write_all(&self, outbox: &Outbox) {
        while outbox.has_more().await {
            let written = outbox.take(1).iter().try_for_each(|line| self.write(line));
            outbox.settle(written.map_err(|error| error.to_string()));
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
        // So that no writer mends a line that another is writing. Not every file system has locks.
        let _ = file.lock();
        mend_end(&mut file)?;
        file.write_all(line).or_else(|error| mend_end(&mut file).and(Err(error)))
    }
}

/// Takes away a result that a crash or a full disk has cut short. Any other last line is ended.
fn mend_end(file: &mut File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let mut last = |count: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(count)))?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    if matches!(last(1)?[..], [] | [b'\n']) {
        return Ok(());
    }
    let tail = last(LONGEST_LINE)?;
    let line = tail.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_ours = line.iter().zip(OPENING).all(|(own, ours)| own == ours);
    match is_ours && serde_json::from_slice::<serde_json::Value>(line).is_err() {
        true => file.set_len(length.saturating_sub(line.len() as u64)),
        false => file.write_all(b"\n"),
    }
}
