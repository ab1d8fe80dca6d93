//! The frames that the page has been shown.

use std::{collections::BTreeMap, path::Path, sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use codi::Picture;
use image::{ImageFormat, imageops};

use crate::{input::Input, lock, output, still};

/// Beside those that boxes have been drawn on, which an undo may come back to.
const RECENT: usize = 8;

pub type FrameId = usize;

pub struct Frames {
    pub input: Input,
    /// Of a video that can be sought in.
    pub duration: Option<Duration>,
    /// Every frame is brought to it: that of the scene's exemplar image, whose pixels its boxes
    /// and zones are in.
    pub size: [u32; 2],
    /// With whether each is kept for good.
    held: Mutex<BTreeMap<FrameId, (Picture, bool)>>,
}

impl Frames {
    pub const EXEMPLAR_IMAGE: FrameId = 0;
    pub const FIRST: FrameId = 1;

    pub fn open(input: Input, exemplar_image: Option<&Path>) -> Result<Self> {
        let (first, duration) = still::frame_at(&input, Duration::ZERO)?;
        let drawn_on = exemplar_image.map(Picture::open).transpose()?;
        let model = drawn_on.as_ref().unwrap_or(&first);
        let size = [model.width(), model.height()];
        let mut held = BTreeMap::from([(Self::FIRST, (resized(first, size)?, true))]);
        held.extend(drawn_on.map(|own| (Self::EXEMPLAR_IMAGE, (own, true))));
        Ok(Self { input, duration, size, held: held.into() })
    }

    /// The frame at that time of a video, or a camera's next.
    pub fn take(&self, seconds: f64) -> Result<FrameId> {
        let (picture, _) = still::frame_at(&self.input, Duration::try_from_secs_f64(seconds)?)?;
        let (picture, mut held) = (resized(picture, self.size)?, lock(&self.held));
        let id = held.last_key_value().map_or(0, |(id, _)| id + 1);
        held.retain(|own, (_, is_kept)| *is_kept || own + RECENT > id);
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
