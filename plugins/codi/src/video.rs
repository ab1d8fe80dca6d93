//! What the elements share about pads and raw video.

use std::sync::LazyLock;

use gst_video::VideoFormat::*;

const FORMATS: [gst_video::VideoFormat; 13] =
    [I420, Nv12, Yuy2, Rgb, Bgr, Rgbx, Bgrx, Xrgb, Xbgr, Rgba, Bgra, Argb, Abgr];

pub(crate) fn raw_pad_templates() -> &'static [gst::PadTemplate] {
    static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| {
        let sides = || 1..=codi::Picture::MAX_SIDE as i32;
        let caps = gst_video::VideoCapsBuilder::new().format_list(FORMATS);
        pad_templates(&caps.width_range(sides()).height_range(sides()).build())
    });
    &TEMPLATES
}

/// A sink and a source pad that always exist.
pub(crate) fn pad_templates(caps: &gst::Caps) -> Vec<gst::PadTemplate> {
    [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)]
        .into_iter()
        .filter_map(|(name, direction)| {
            gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps).ok()
        })
        .collect()
}

/// Makes upstream do its own cropping, so that a frame is all and only what will be seen.
pub(crate) fn refuse_crop_meta(query: &mut gst::query::Allocation) {
    while let Some(index) = query.find_allocation_meta::<gst_video::VideoCropMeta>() {
        query.remove_nth_allocation_meta(index);
    }
}

/// Pixels of an unknown shape (0/1) are taken to be square.
pub(crate) fn ratio(pixel_aspect: gst::Fraction) -> f64 {
    match (pixel_aspect.numer(), pixel_aspect.denom()) {
        (width @ 1.., height @ 1..) => f64::from(width) / f64::from(height),
        _ => 1.0,
    }
}
