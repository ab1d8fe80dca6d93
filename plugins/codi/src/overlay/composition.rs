//! Renders a result as a composition that can be blended into frames.

use std::error::Error;

use gst_video::{
    VideoColorMatrix, VideoConverter, VideoFormat, VideoFrameFlags, VideoFrameRef, VideoInfo,
    VideoMeta, VideoOverlayComposition, VideoOverlayFormatFlags, VideoOverlayRectangle,
};

use super::draw::{Content, draw};
use crate::video;

/// Cairo's ARGB32, which is also the RGB format of compositions.
const NATIVE_ARGB: VideoFormat =
    if cfg!(target_endian = "little") { VideoFormat::Bgra } else { VideoFormat::Argb };

/// If it is to be `blended` by this element, it is converted to the frame's colorimetry.
pub(super) fn render(
    content: &Content,
    frame: &VideoInfo,
    blended: bool,
) -> Result<VideoOverlayComposition, Box<dyn Error>> {
    let (width, height) = (frame.width(), frame.height());
    let mut surface =
        cairo::ImageSurface::create(cairo::Format::ARgb32, width as i32, height as i32)?;
    {
        // Drawn in square units, so that dots are round on the screen.
        let (context, pixel_aspect) = (cairo::Context::new(&surface)?, video::ratio(frame.par()));
        context.scale(pixel_aspect.recip(), 1.0);
        draw(&context, content, [f64::from(width) * pixel_aspect, height.into()])?;
    }
    unpremultiply(&mut surface.data()?);
    let mut pixels = gst::Buffer::from_mut_slice(surface.take_data()?);
    let mut info = VideoInfo::builder(NATIVE_ARGB, width, height).build()?;

    // Blending would convert to YUV as BT.709, whatever the frame's colorimetry.
    if blended && frame.is_yuv() && frame.colorimetry().matrix() != VideoColorMatrix::Rgb {
        let yuv_info = VideoInfo::builder(VideoFormat::Ayuv, width, height)
            .colorimetry(&frame.colorimetry())
            .build()?;
        let mut yuv = gst::Buffer::with_size(yuv_info.size())?;
        VideoConverter::new(&info, &yuv_info, None)?.frame_ref(
            &VideoFrameRef::from_buffer_ref_readable(&pixels, &info)?,
            &mut VideoFrameRef::from_buffer_ref_writable(yuv.make_mut(), &yuv_info)?,
        );
        (pixels, info) = (yuv, yuv_info);
    }
    VideoMeta::add(pixels.make_mut(), VideoFrameFlags::empty(), info.format(), width, height)?;
    let rectangle = VideoOverlayRectangle::new_raw(
        &pixels,
        0,
        0,
        width,
        height,
        VideoOverlayFormatFlags::empty(),
    );
    Ok(VideoOverlayComposition::new([&rectangle])?)
}

fn unpremultiply(pixels: &mut [u8]) {
    for pixel in pixels.as_chunks_mut().0 {
        if let [alpha @ 1..=254, colour @ ..] = u32::from_ne_bytes(*pixel).to_be_bytes() {
            let [red, green, blue] =
                colour.map(|part| (u32::from(part) * 255 / u32::from(alpha)) as u8);
            *pixel = u32::from_be_bytes([alpha, red, green, blue]).to_ne_bytes();
        }
    }
}
