//! Stamps as an overlay composition, for a sink that draws it.

use std::{collections::HashMap, slice, sync::Arc};

use gst_video::{
    VideoFormat, VideoFrameFlags, VideoFrameRef, VideoInfo, VideoMeta, VideoOverlayComposition,
    VideoOverlayFormatFlags, VideoOverlayRectangle,
};

use super::{
    Result, Target,
    planes::Planes,
    sprite::{self, Stamp},
};

/// The RGB format of compositions.
const NATIVE_ARGB: VideoFormat =
    if cfg!(target_endian = "little") { VideoFormat::Bgra } else { VideoFormat::Argb };
/// A sink makes a texture of each. More stamps than this are blended into one.
const MAX_RECTANGLES: usize = 512;

pub(super) fn planes() -> Result<Planes> {
    Ok(Planes::of(&VideoInfo::builder(NATIVE_ARGB, 1, 1).build()?))
}

/// The address of a stamp's sprite, and its place.
type Key = (usize, [i32; 2]);

fn key(stamp: &Stamp) -> Key {
    (Arc::as_ptr(&stamp.sprite).addr(), stamp.at)
}

/// Keeps what has not changed since the last frame, so that a sink uploads only the rest.
#[derive(Default)]
pub(super) struct Composer {
    /// Held so that no other sprite gets the address of one of theirs.
    stamps: Vec<Stamp>,
    rectangles: HashMap<Key, VideoOverlayRectangle>,
    composition: Option<VideoOverlayComposition>,
}

impl Composer {
    /// `None` if nothing is in the frame.
    pub(super) fn compose(
        &mut self,
        stamps: Vec<Stamp>,
        target: &Target,
    ) -> Result<Option<VideoOverlayComposition>> {
        if !stamps.iter().map(key).eq(self.stamps.iter().map(key)) {
            let (mut rectangles, mut by_key) = (Vec::new(), HashMap::new());
            if stamps.len() > MAX_RECTANGLES {
                rectangles.extend(rectangle(&stamps, target)?);
            } else {
                for stamp in &stamps {
                    let rectangle = match self.rectangles.remove(&key(stamp)) {
                        None => rectangle(slice::from_ref(stamp), target)?,
                        unchanged => unchanged,
                    };
                    rectangles.extend(rectangle.clone());
                    by_key.extend(rectangle.map(|rectangle| (key(stamp), rectangle)));
                }
            }
            let composition =
                (!rectangles.is_empty()).then(|| VideoOverlayComposition::new(&rectangles));
            *self = Self { stamps, rectangles: by_key, composition: composition.transpose()? };
        }
        Ok(self.composition.clone())
    }
}

/// The part of `stamps` that is in the frame, if any is.
fn rectangle(stamps: &[Stamp], target: &Target) -> Result<Option<VideoOverlayRectangle>> {
    let span = |axis: usize| {
        let start = stamps.iter().map(|stamp| stamp.corner()[axis]).min()?.max(0);
        let end =
            stamps.iter().map(|stamp| stamp.corner()[axis] + stamp.sprite.size[axis]).max()?;
        let length = end.min(target.pixels[axis]) - start;
        (length > 0).then_some((start, length as u32))
    };
    let Some(((left, width), (top, height))) = span(0).zip(span(1)) else { return Ok(None) };
    let info = VideoInfo::builder(NATIVE_ARGB, width, height).build()?;
    let mut pixels = gst::Buffer::from_mut_slice(vec![0; info.size()]);
    VideoMeta::add(pixels.make_mut(), VideoFrameFlags::empty(), NATIVE_ARGB, width, height)?;
    let moved = |Stamp { sprite, at: [x, y] }: &Stamp| Stamp {
        sprite: sprite.clone(),
        at: [x - left, y - top],
    };
    sprite::blend(
        &stamps.iter().map(moved).collect::<Vec<_>>(),
        &target.planes,
        &mut VideoFrameRef::from_buffer_ref_writable(pixels.make_mut(), &info)?,
    )?;
    let flags = VideoOverlayFormatFlags::PREMULTIPLIED_ALPHA;
    Ok(Some(VideoOverlayRectangle::new_raw(&pixels, left, top, width, height, flags)))
}
