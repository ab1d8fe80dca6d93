//! What the elements share about pads and raw video.

use gst_video::{VideoFormat::*, VideoFrameExt, VideoFrameRef, VideoInfo};

/// In the order of preference.
const FORMATS: [gst_video::VideoFormat; 26] = [
    I420, Nv12, Yuy2, Rgb, Bgr, Rgbx, Bgrx, Xrgb, Xbgr, Rgba, Bgra, Argb, Abgr, Yv12, Nv21, Uyvy,
    Yvyu, Y42b, Nv16, Y444, I42010le, I42010be, P01010le, Gray8, Gray16Le, Gray16Be,
];

/// Of any size, so that [`info_within_limits`] can say why one is refused.
pub(crate) fn raw_caps() -> gst::Caps {
    gst_video::VideoCapsBuilder::new().format_list(FORMATS).build()
}

/// Posts an error for frames that are too large.
pub(crate) fn info_within_limits(
    element: &gst::Element,
    caps: &gst::Caps,
) -> Result<VideoInfo, gst::LoggableError> {
    let (info, max_side) = (VideoInfo::from_caps(caps)?, codi::Picture::MAX_SIDE);
    let (width, height) = (info.width(), info.height());
    if width.max(height) > max_side {
        gst::element_error!(
            element,
            gst::StreamError::Format,
            ("Frames of {width}×{height} are too large: a side may have {max_side} pixels. Scale them down first")
        );
        return Err(gst::loggable_error!(gst::CAT_RUST, "The frames are too large"));
    }
    Ok(info)
}

/// A sink and a source pad that always exist.
pub(crate) fn pad_templates(sink: &gst::Caps, src: &gst::Caps) -> Vec<gst::PadTemplate> {
    [("sink", gst::PadDirection::Sink, sink), ("src", gst::PadDirection::Src, src)]
        .into_iter()
        .filter_map(|(name, direction, caps)| {
            gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps).ok()
        })
        .collect()
}

/// Makes upstream apply any crop, so that a buffer holds exactly the visible frame.
pub(crate) fn refuse_crop_meta(query: &mut gst::query::Allocation) {
    while let Some(index) = query.find_allocation_meta::<gst_video::VideoCropMeta>() {
        query.remove_nth_allocation_meta(index);
    }
}

/// The luma of a format with more than 8 bits, row by row. `None` for the others.
pub(crate) fn deep_luma(frame: &VideoFrameRef<&gst::BufferRef>) -> Option<Vec<u16>> {
    let format = frame.format_info();
    if format.bits() <= 8 {
        return None;
    }
    let level = if format.is_le() { u16::from_le_bytes } else { u16::from_be_bytes };
    let stride = usize::try_from(frame.comp_stride(0)).ok().filter(|&stride| stride > 0)?;
    let (width, height) = (frame.width() as usize, frame.height() as usize);
    let rows = frame.plane_data(0).ok()?.chunks(stride).take(height);
    let mut levels = Vec::with_capacity(width * height);
    for row in rows {
        levels.extend(row.as_chunks().0.iter().take(width).map(|&bytes| level(bytes)));
    }
    Some(levels)
}

/// [`deep_luma`], by the highest 8 bits that the frame uses.
pub(crate) fn luma_in_8_bits(frame: &VideoFrameRef<&gst::BufferRef>) -> Option<Vec<u8>> {
    let levels = deep_luma(frame)?;
    let format = frame.format_info();
    let bits = match format.is_gray() {
        true => codi::Picture::bits_in_use(&levels),
        false => format.depth()[0] + format.shift()[0],
    };
    Some(levels.iter().map(|level| (level >> (bits - 8)).min(255) as u8).collect())
}

/// Pixels of an unknown shape (0/1) are taken to be square.
pub(crate) fn ratio(pixel_aspect: gst::Fraction) -> f64 {
    match (pixel_aspect.numer(), pixel_aspect.denom()) {
        (width @ 1.., height @ 1..) => f64::from(width) / f64::from(height),
        _ => 1.0,
    }
}
