//! Detects a truncated video file, which GStreamer's demuxers treat as a normal end of stream.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use anyhow::{Result, ensure};

const MATROSKA: [u8; 4] = [0x1a, 0x45, 0xdf, 0xa3];
const MATROSKA_SEGMENT: [u8; 4] = [0x18, 0x53, 0x80, 0x67];
/// A day of MP4 in fragments of a second has 172,800.
const MAX_CHUNKS: usize = 1 << 20;

type Header = [u8; 16];

/// The top-level chunks of an MP4, Matroska or AVI file. Empty for other containers.
#[derive(Default)]
pub struct Layout {
    length: u64,
    /// Where the last chunk ends. Files that were written as streams state no more than a header.
    stated: u64,
    lacks_index: bool,
}

impl Layout {
    pub fn of(path: &Path) -> Self {
        // Opening a pipe would wait for its writer, and take its bytes.
        let regular = path.metadata().ok().filter(|metadata| metadata.is_file());
        let opened = regular.and_then(|metadata| Some((File::open(path).ok()?, metadata.len())));
        opened.and_then(|(file, length)| Self::read(&file, length)).unwrap_or_default()
    }

    fn read(file: &File, length: u64) -> Option<Self> {
        let header_at = |offset| {
            let mut header = Header::default();
            file.read_exact_at(&mut header, offset).ok().map(|()| header)
        };
        let (chunk_length, is_mp4): (fn(&Header) -> _, _) = match header_at(0)? {
            header if header.starts_with(&MATROSKA) => (matroska_element, false),
            header if header.starts_with(b"RIFF") => (avi_chunk, false),
            header if &header[4..8] == b"ftyp" => (mp4_box, true),
            _ => return None,
        };
        let (mut stated, mut has_index, mut is_all_read) = (0, false, true);
        for _ in 0..MAX_CHUNKS {
            let Some(header) = header_at(stated) else { break };
            has_index |= &header[4..8] == b"moov";
            let Some(chunk) = chunk_length(&header) else {
                // Until a recording is finished, its data has no length.
                is_all_read = &header[4..8] == b"mdat";
                break;
            };
            stated = stated.saturating_add(chunk);
        }
        Some(Self { length, stated, lacks_index: is_mp4 && is_all_read && !has_index })
    }

    /// Call this before playing: `decodebin` may lose the demuxer's error, and wait for ever.
    pub fn check_playable(&self) -> Result<()> {
        ensure!(
            !self.lacks_index,
            "it is cut short, or its recording was not finished: this MP4 has no index"
        );
        Ok(())
    }

    pub fn check_whole(&self) -> Result<()> {
        let Self { length, stated, .. } = self;
        ensure!(stated <= length, "it is cut short: it has {length} bytes of at least {stated}");
        Ok(())
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Phones and dashcams append proprietary trailers, so only standard boxes are trusted.
fn mp4_box(header: &Header) -> Option<u64> {
    let known = ["ftyp", "moov", "moof", "mdat", "free", "skip", "wide", "uuid", "sidx", "meta"];
    known.iter().find(|name| name.as_bytes() == &header[4..8])?;
    let length = match big_endian(&header[..4]) {
        1 => big_endian(&header[8..]),
        short => short,
    };
    (length >= 8).then_some(length)
}

fn matroska_element(header: &Header) -> Option<u64> {
    [MATROSKA, MATROSKA_SEGMENT].iter().find(|id| header.starts_with(*id))?;
    // The leading zeros say how many bytes the number has. All ones is "unknown".
    let bytes = 1 + header[4].checked_ilog2().map(|top| 7 - top as usize)?;
    let unknown = (1 << (7 * bytes)) - 1;
    let length = big_endian(&header[4..4 + bytes]) & unknown;
    (length != unknown).then_some(4 + bytes as u64 + length)
}

fn avi_chunk(header: &Header) -> Option<u64> {
    let length = u32::from_le_bytes(*header.strip_prefix(b"RIFF")?.first_chunk()?);
    (length != u32::MAX).then_some(8 + u64::from(length))
}
