//! A picture file that a camera rewrites, as by FTP.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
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

struct Version {
    /// Its inode, length and change time.
    identity: (u64, u64, [i64; 2]),
    modified: SystemTime,
    /// On our own clock, since the writer's may be wrong.
    first_seen: Instant,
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
        if let Some(current) = self.current.as_ref().filter(|it| it.identity == identity) {
            let lifetime = max_age.unwrap_or(self.lifetime);
            ensure!(
                current.first_seen.elapsed() <= lifetime,
                "the file has not been rewritten for {} s",
                lifetime.as_secs()
            );
            return Ok(current.frame.clone());
        }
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
        let first_seen = Instant::now();
        self.current = Some(Version { identity, modified, first_seen, frame: frame.clone() });
        Ok(frame)
    }
}
