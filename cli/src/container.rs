//! Tells that a video file is cut short, which GStreamer's demuxers take for an ordinary end.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use anyhow::{Result, bail};

const MATROSKA: [u8; 4] = [0x1a, 0x45, 0xdf, 0xa3];
const MATROSKA_SEGMENT: [u8; 4] = [0x18, 0x53, 0x80, 0x67];
/// A day of MP4 in fragments of a second has 172,800.
const MOST_PARTS: usize = 1 << 20;

type Header = [u8; 16];

/// Fails if an MP4, Matroska or AVI file states more bytes than it has. Other containers, and
/// files that were written as streams, state none.
pub fn check_whole(path: &Path) -> Result<()> {
    let Some(metadata) = path.metadata().ok().filter(|own| own.is_file()) else { return Ok(()) };
    let (file, length) = (File::open(path)?, metadata.len());
    let header_at = |offset| {
        let mut header = Header::default();
        file.read_exact_at(&mut header, offset).ok().map(|()| header)
    };
    let part_length = match header_at(0) {
        Some(header) if header.starts_with(&MATROSKA) => matroska_element,
        Some(header) if header.starts_with(b"RIFF") => avi_chunk,
        Some(header) if &header[4..8] == b"ftyp" => mp4_box,
        _ => return Ok(()),
    };
    let next = |&offset: &u64| offset.checked_add(part_length(&header_at(offset)?)?);
    match std::iter::successors(Some(0), next).take(MOST_PARTS).last() {
        Some(stated) if stated > length => {
            bail!("it is cut short: it has {length} bytes of at least {stated}")
        }
        _ => Ok(()),
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Phones and dashcams add trailers of their own, so only the standard's boxes are believed.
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
