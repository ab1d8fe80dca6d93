//! Turns frames of any supported format into the library's pictures.

use std::error::Error;

use codi::Picture;
use gst::glib;
use gst_video::{VideoConverter, VideoFormat, VideoFrameExt, VideoFrameRef, VideoInfo};

use crate::video;

pub(super) struct ToRgb {
    pub input: VideoInfo,
    output: VideoInfo,
    /// Applies the input's matrix, range and chroma siting.
    converter: VideoConverter,
}

impl ToRgb {
    pub(super) fn new(input: VideoInfo) -> Result<Self, glib::BoolError> {
        // The converter refuses to change the rate or the interlacing.
        let output = VideoInfo::builder(VideoFormat::Rgb, input.width(), input.height())
            .fps(input.fps())
            .interlace_mode(input.interlace_mode())
            .build()?;
        Ok(Self { converter: VideoConverter::new(&input, &output, None)?, input, output })
    }

    pub(super) fn picture(&self, buffer: &gst::BufferRef) -> Result<Picture, Box<dyn Error>> {
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.input).map_err(|_| {
            format!(
                "a buffer of {} bytes does not hold the frame that its caps describe",
                buffer.size()
            )
        })?;
        let mut rgb = gst::Buffer::with_size(self.output.size())?;
        let mut rgb = VideoFrameRef::from_buffer_ref_writable(rgb.make_mut(), &self.output)?;
        self.converter.frame_ref(&frame, &mut rgb);
        let stride = rgb.plane_stride()[0] as usize;
        let picture = Picture::from_rgb(rgb.width(), rgb.height(), stride, rgb.plane_data(0)?)?;
        Ok(picture.with_pixel_aspect(video::ratio(self.input.par()))?)
    }
}
