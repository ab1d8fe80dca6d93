//! Finds the JPEGs in a stream of bytes by their own markers. Cameras get the boundaries and the
//! lengths of `multipart/x-mixed-replace` wrong in many ways, and some send none.

pub(super) const START: [u8; 3] = [0xff, 0xd8, 0xff];

#[derive(Default)]
pub(super) struct Splitter {
    /// From the start of a picture, once one has been found.
    bytes: Vec<u8>,
    /// How far the picture has been walked; 0 while none has begun.
    position: usize,
}

impl Splitter {
    pub(super) fn pending(&self) -> usize {
        self.bytes.len()
    }

    /// The pictures that `bytes` complete. One that is cut short is passed over.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.bytes.extend_from_slice(bytes);
        std::iter::from_fn(|| self.next_picture()).collect()
    }

    fn next_picture(&mut self) -> Option<Vec<u8>> {
        loop {
            if self.position == 0 {
                let start = self.bytes.windows(START.len()).position(|bytes| bytes == START);
                self.bytes.drain(..start.unwrap_or(self.bytes.len().saturating_sub(START.len())));
                self.position = start.map(|_| 2)?;
            }
            let rest = self.bytes.get(self.position..)?;
            let data = rest.iter().position(|&byte| byte == 0xff).unwrap_or(rest.len());
            self.position += data;
            match rest[data..] {
                [_, 0xd9, ..] => {
                    let end = std::mem::take(&mut self.position) + 2;
                    return Some(self.bytes.drain(..end).collect());
                }
                [_, 0xd8, ..] => drop(self.bytes.drain(..std::mem::take(&mut self.position))),
                // A stuffed byte, a restart marker or padding.
                [_, ..0xc0 | 0xd0..=0xd7 | 0xff, ..] => self.position += 1,
                // A segment is skipped whole, since a thumbnail or a table may hold markers.
                [_, _, high, low, ..] => {
                    self.position += 2 + usize::from(u16::from_be_bytes([high, low]));
                }
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Splitter;

    #[test]
    fn whole_pictures_are_found_however_the_bytes_come() {
        let plain: &[u8] = include_bytes!("../../../examples/lot.jpg");
        let thumbnail = [0xff, 0xe1, 0, 8, 0xff, 0xd8, 0xff, 0xd9, 0, 0];
        let with_thumbnail = [&plain[..2], &thumbnail, &plain[2..]].concat();
        let cut = &plain[..plain.len() / 2];
        let stream = [b"--a\r\n\r\n", plain, b"\r\n--b\xff", cut, &with_thumbnail, plain].concat();
        for size in [1, 7, 4096, stream.len()] {
            let mut splitter = Splitter::default();
            let found: Vec<_> = stream.chunks(size).flat_map(|part| splitter.push(part)).collect();
            assert!(found == [plain, &with_thumbnail, plain], "in parts of {size} bytes");
        }
    }
}
