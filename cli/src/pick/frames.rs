//! The frames that the page has been shown.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use codi::Picture;
use image::{ImageFormat, imageops};
use serde::Serialize;

use crate::{input::Input, lock, output, still};

/// Frames with boxes are kept as well, since an undo may return to them.
const MAX_RECENT: usize = 8;

pub type FrameId = usize;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "source", rename_all = "lowercase")]
pub enum Source {
    /// An exemplar image from an earlier run. Its time is not known.
    Saved,
    Still,
    /// Both in seconds.
    Video {
        time: f64,
        duration: f64,
    },
    /// In milliseconds since 1970.
    Camera {
        time: i64,
    },
}

#[derive(Serialize)]
pub struct FrameInfo {
    id: FrameId,
    #[serde(flatten)]
    source: Source,
}

struct Frame {
    picture: Picture,
    source: Source,
    /// Whether it is exempt from eviction.
    is_kept: bool,
}

pub struct Frames {
    pub input: Input,
    first: OnceLock<FrameId>,
    held: Mutex<BTreeMap<FrameId, Frame>>,
}

impl Frames {
    pub fn new(input: Input) -> Self {
        Self { input, first: OnceLock::new(), held: Mutex::default() }
    }

    /// The input's first frame, which is read when it is first needed.
    pub fn first(&self) -> Result<FrameId> {
        if let Some(&id) = self.first.get() {
            return Ok(id);
        }
        let id = self.take(0.0).with_context(|| self.input.name.clone())?.id;
        self.keep(id)?;
        Ok(*self.first.get_or_init(|| id))
    }

    /// The frame at that time of a video, or a camera's next.
    pub fn take(&self, seconds: f64) -> Result<FrameInfo> {
        let time = Duration::try_from_secs_f64(seconds)?;
        let (picture, duration) = still::frame_at(&self.input, time)?;
        let source = match duration.map(|duration| duration.as_secs_f64()) {
            Some(duration) => Source::Video { time: seconds.min(duration), duration },
            None if self.input.is_picture() && self.input.path().is_some() => Source::Still,
            None => Source::Camera { time: jiff::Timestamp::now().as_millisecond() },
        };
        Ok(FrameInfo { id: self.insert(Frame { picture, source, is_kept: false }), source })
    }

    /// A picture that is held already keeps its id, and so its time.
    pub fn add_saved(&self, picture: Picture) -> FrameId {
        let is_it = |(_, frame): &(_, &Frame)| frame.is_kept && is_same(&frame.picture, &picture);
        let held = lock(&self.held).iter().find(is_it).map(|(&id, _)| id);
        held.unwrap_or_else(|| self.insert(Frame { picture, source: Source::Saved, is_kept: true }))
    }

    fn insert(&self, frame: Frame) -> FrameId {
        let mut held = lock(&self.held);
        let id = held.last_key_value().map_or(1, |(id, _)| id + 1);
        held.retain(|older, frame| frame.is_kept || older + MAX_RECENT > id);
        held.insert(id, frame);
        id
    }

    pub fn list(&self) -> Vec<FrameInfo> {
        lock(&self.held).iter().map(|(&id, frame)| FrameInfo { id, source: frame.source }).collect()
    }

    pub fn get(&self, id: FrameId) -> Result<Picture> {
        let picture = lock(&self.held).get(&id).map(|frame| frame.picture.clone());
        picture.context("that frame is gone: choose it again")
    }

    pub fn keep(&self, id: FrameId) -> Result<Picture> {
        lock(&self.held).entry(id).and_modify(|frame| frame.is_kept = true);
        self.get(id)
    }

    pub fn jpeg(&self, id: FrameId) -> Result<Vec<u8>> {
        output::encoded(&still::to_image(&self.get(id)?)?, ImageFormat::Jpeg)
    }
}

pub fn size_of(picture: &Picture) -> [u32; 2] {
    [picture.width(), picture.height()]
}

pub fn is_same(a: &Picture, b: &Picture) -> bool {
    size_of(a) == size_of(b) && a.rgb() == b.rgb()
}

pub fn resized(picture: Picture, size: Option<[u32; 2]>) -> Result<Picture> {
    let Some([width, height]) = size.filter(|&size| size != size_of(&picture)) else {
        return Ok(picture);
    };
    ensure!(width.max(height) <= Picture::MAX_SIDE, "a picture of {width}×{height} is too large");
    let image = imageops::resize(&still::to_image(&picture)?, width, height, imageops::Triangle);
    Ok(Picture::from_rgb(width, height, 3 * width as usize, &image)?)
}
