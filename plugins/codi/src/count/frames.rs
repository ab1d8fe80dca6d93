//! Turns frames of any supported format into the library's pictures.

use std::error::Error;

use codi::{Picture, Plane, Yuv, unstable::LumaFrame};
use gst::glib;
use gst_video::{
    VideoColorRange, VideoConverter, VideoFormat, VideoFrameExt, VideoFrameRef, VideoInfo,
};

use crate::video;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) struct Converter {
    pub input: VideoInfo,
    route: Route,
}

enum Route {
    /// The library reads the planes itself. The values are Kr and Kb.
    Yuv([f64; 2]),
    /// The library finds how many of the 16 bits are used.
    Gray16,
    /// The converter applies the input's matrix, range and chroma siting.
    Rgb(VideoConverter, VideoInfo),
}

impl Converter {
    pub(super) fn new(input: VideoInfo) -> std::result::Result<Self, glib::BoolError> {
        use VideoFormat::{Gray16Be, Gray16Le, I420, Nv12, Nv21, Yv12};
        if matches!(input.format(), Gray16Le | Gray16Be) {
            return Ok(Self { input, route: Route::Gray16 });
        }
        let is_420 = matches!(input.format(), I420 | Yv12 | Nv12 | Nv21);
        if is_420
            && !input.is_interlaced()
            && let Ok(shares) = input.colorimetry().matrix().kr_kb()
        {
            return Ok(Self { input, route: Route::Yuv(shares.into()) });
        }
        // The converter refuses to change the rate or the interlacing.
        let output = VideoInfo::builder(VideoFormat::Rgb, input.width(), input.height())
            .fps(input.fps())
            .interlace_mode(input.interlace_mode())
            .build()?;
        Ok(Self { route: Route::Rgb(VideoConverter::new(&input, &output, None)?, output), input })
    }

    pub(super) fn picture(&self, buffer: &gst::BufferRef) -> Result<Picture> {
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.input).map_err(|_| {
            format!(
                "a buffer of {} bytes does not hold the frame that its caps describe",
                buffer.size()
            )
        })?;
        let (width, height) = (frame.width(), frame.height());
        let picture = match &self.route {
            &Route::Yuv(luma_shares) => {
                let planes = [plane(&frame, 0)?, plane(&frame, 1)?, plane(&frame, 2)?];
                let full_range = self.input.colorimetry().range() == VideoColorRange::Range0_255;
                Picture::from_yuv(width, height, &Yuv { planes, luma_shares, full_range })?
            }
            Route::Gray16 => {
                Picture::from_gray16(width, height, video::deep_luma(&frame).unwrap_or_default())?
            }
            Route::Rgb(converter, output) => {
                let mut rgb = gst::Buffer::with_size(output.size())?;
                let mut rgb = VideoFrameRef::from_buffer_ref_writable(rgb.make_mut(), output)?;
                converter.frame_ref(&frame, &mut rgb);
                Picture::from_rgb(
                    width,
                    height,
                    rgb.plane_stride()[0] as usize,
                    rgb.plane_data(0)?,
                )?
            }
        };
        Ok(picture.with_pixel_aspect(video::ratio(self.input.par()))?)
    }
}

/// The brightness of a frame in any supported format, with no copy unless it has over 8 bits. Then
/// `copy` holds it.
pub(super) fn luma<'a>(
    frame: &'a VideoFrameRef<&gst::BufferRef>,
    copy: &'a mut Vec<u8>,
) -> Option<LumaFrame<'a>> {
    let (size, plane) = ([frame.width(), frame.height()], |component| plane(frame, component).ok());
    if let Some(levels) = video::luma_in_8_bits(frame) {
        *copy = levels;
        return LumaFrame::from_luma(
            size,
            Plane { bytes: copy, stride: size[0] as usize, step: 1 },
        );
    }
    match frame.format_info().is_rgb() {
        true => LumaFrame::from_rgb(size, [plane(0)?, plane(1)?, plane(2)?]),
        false => LumaFrame::from_luma(size, plane(0)?),
    }
}

fn plane<'a>(frame: &'a VideoFrameRef<&gst::BufferRef>, component: u32) -> Result<Plane<'a>> {
    let bytes = frame.plane_data(frame.comp_plane(component))?;
    Ok(Plane {
        bytes: bytes.get(frame.comp_poffset(component) as usize..).unwrap_or_default(),
        stride: frame.comp_stride(component).try_into()?,
        step: frame.comp_pstride(component).try_into()?,
    })
}
