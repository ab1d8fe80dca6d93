//! The frames that the page has been shown.

use std::{collections::BTreeMap, path::Path, sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use codi::Picture;
use image::{ImageFormat, imageops};

use crate::{input::Input, lock, output, still};

/// Frames with boxes are kept as well, since an undo may return to them.
const MAX_RECENT: usize = 8;

pub type FrameId = usize;

pub struct Frames {
    pub input: Input,
    /// Set for a seekable video.
    pub duration: Option<Duration>,
    /// Every frame is resized to this: the size of the exemplar image, which boxes and zones
    /// refer to.
    pub size: [u32; 2],
    /// Each frame, and whether it is exempt from eviction.
    held: Mutex<BTreeMap<FrameId, (Picture, bool)>>,
}

impl Frames {
    pub const EXEMPLAR_IMAGE: FrameId = 0;
    pub const FIRST: FrameId = 1;

    pub fn open(input: Input, exemplar_image: Option<&Path>) -> Result<Self> {
        let (first, duration) = still::frame_at(&input, Duration::ZERO)?;
        let drawn_on = exemplar_image.map(Picture::open).transpose()?;
        let reference = drawn_on.as_ref().unwrap_or(&first);
        let size = [reference.width(), reference.height()];
        let mut held = BTreeMap::from([(Self::FIRST, (resized(first, size)?, true))]);
        held.extend(drawn_on.map(|picture| (Self::EXEMPLAR_IMAGE, (picture, true))));
        Ok(Self { input, duration, size, held: held.into() })
    }

    /// The frame at that time of a video, or a camera's next.
    pub fn take(&self, seconds: f64) -> Result<FrameId> {
        let (picture, _) = still::frame_at(&self.input, Duration::try_from_secs_f64(seconds)?)?;
        let (picture, mut held) = (resized(picture, self.size)?, lock(&self.held));
        let id = held.last_key_value().map_or(0, |(id, _)| id + 1);
        held.retain(|older, (_, is_kept)| *is_kept || older + MAX_RECENT > id);
        held.insert(id, (picture, false));
        Ok(id)
    }

    pub fn get(&self, id: FrameId) -> Result<Picture> {
        let picture = lock(&self.held).get(&id).map(|(picture, _)| picture.clone());
        picture.context("that frame is gone: choose it again")
    }

    pub fn keep(&self, id: FrameId) -> Result<Picture> {
        lock(&self.held).entry(id).and_modify(|(_, is_kept)| *is_kept = true);
        self.get(id)
    }

    pub fn jpeg(&self, id: FrameId) -> Result<Vec<u8>> {
        output::encoded(&still::to_image(&self.get(id)?)?, ImageFormat::Jpeg)
    }
}

fn resized(picture: Picture, [width, height]: [u32; 2]) -> Result<Picture> {
    if (picture.width(), picture.height()) == (width, height) {
        return Ok(picture);
    }
    let image = imageops::resize(&still::to_image(&picture)?, width, height, imageops::Triangle);
    Ok(Picture::from_rgb(width, height, 3 * width as usize, &image)?)
}
