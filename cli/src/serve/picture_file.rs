//! A picture file that a camera rewrites, as by FTP.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, anyhow, ensure};
use codi::Picture;

use crate::still;

/// How long a picture stands, until it is known how often the file is rewritten.
const FIRST_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// After that, it stands for three times the last gap between two pictures, within these limits.
const MIN_LIFETIME: Duration = Duration::from_secs(10);
const MAX_LIFETIME: Duration = Duration::from_secs(3 * 3600);

pub struct PictureFile {
    path: PathBuf,
    current: Option<Version>,
    lifetime: Duration,
}

/// A file's inode, length and change time.
type Identity = (u64, u64, [i64; 2]);

struct Version {
    identity: Identity,
    modified: SystemTime,
    first_seen: Instant,
    /// How old it was then. This is from its change time, which the writer's clock cannot set.
    first_age: Duration,
    frame: (gst::Caps, gst::Buffer),
}

impl PictureFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, current: None, lifetime: FIRST_LIFETIME }
    }

    /// Fails once the camera has stopped writing, since its last picture must not stand for ever.
    pub fn read(&mut self, max_age: Option<Duration>) -> Result<(gst::Caps, gst::Buffer)> {
        let metadata = fs::metadata(&self.path).context("cannot open it")?;
        let identity = (metadata.ino(), metadata.len(), [metadata.ctime(), metadata.ctime_nsec()]);
        let current = match self.current.take_if(|current| current.identity == identity) {
            Some(current) => current,
            None => self.open(&metadata, identity)?,
        };
        let current = self.current.insert(current);
        let (age, lifetime) = (current.first_age + current.first_seen.elapsed(), self.lifetime);
        let lifetime = max_age.unwrap_or(lifetime);
        ensure!(age <= lifetime, "the file has not been rewritten for {} s", lifetime.as_secs());
        Ok(current.frame.clone())
    }

    fn open(&mut self, metadata: &fs::Metadata, identity: Identity) -> Result<Version> {
        let picture = Picture::open(&self.path).map_err(|error| match error {
            codi::Error::Picture { cause, .. } => anyhow!(cause),
            error => error.into(),
        })?;
        let (frame, modified) = (still::video_frame(&picture)?, metadata.modified()?);
        if let Some(earlier) = &self.current {
            let stated = modified.duration_since(earlier.modified).unwrap_or_default();
            let gap = stated.max(earlier.first_seen.elapsed());
            self.lifetime = gap.saturating_mul(3).clamp(MIN_LIFETIME, MAX_LIFETIME);
        }
        // One that has been seen to change is new, even on a file server whose clock is wrong.
        let changed = UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().unwrap_or(0));
        let first_age = changed.elapsed().ok().filter(|_| self.current.is_none());
        let (first_seen, first_age) = (Instant::now(), first_age.unwrap_or_default());
        Ok(Version { identity, modified, first_seen, first_age, frame })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_that_was_old_at_the_start_does_not_stand() {
        gst::init().unwrap();
        // It was written before this test was built.
        let read = |max_age| {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/lot.jpg");
            PictureFile::new(path.into()).read(Some(max_age))
        };
        assert!(read(Duration::MAX).is_ok());
        assert!(
            read(Duration::from_secs(1)).unwrap_err().to_string().contains("not been rewritten")
        );
    }
}
