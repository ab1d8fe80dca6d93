//! Draws a count on one picture, with `codioverlay`.

use anyhow::{Context, Result};
use codi::{Picture, Report};
use gst_app::AppSrc;
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;
use image::RgbImage;

use crate::{
    pipeline::{self, Pipeline},
    still::{SINK, SQUARE_RGB, picture_in, to_image},
};

pub fn picture(picture: &Picture, report: Report) -> Result<RgbImage> {
    pipeline::init()?;
    let info = VideoInfo::builder(VideoFormat::Rgb, picture.width(), picture.height()).build()?;
    let (row, mut bytes) = (3 * picture.width() as usize, vec![0; info.size()]);
    for (padded, line) in bytes.chunks_mut(info.stride()[0] as usize).zip(picture.rgb().chunks(row))
    {
        padded[..row].copy_from_slice(line);
    }
    let mut buffer = gst::Buffer::from_mut_slice(bytes);
    Count::new(report, info.par()).attach(buffer.make_mut())?;
    let sample = gst::Sample::builder().buffer(&buffer).caps(&info.to_caps()?).build();
    frame(&sample, picture.width())
}

/// A frame that carries a count, at this width and with the count drawn on it.
pub fn frame(frame: &gst::Sample, width: u32) -> Result<RgbImage> {
    let pipeline = Pipeline::new(&format!(
        "appsrc name=source format=time ! videoscale ! videoconvert ! {SQUARE_RGB},width={width} \
         ! codioverlay ! {SINK}"
    ))?;
    pipeline.play()?;
    let source: AppSrc = pipeline.element("source")?;
    source.push_sample(frame)?;
    source.end_of_stream()?;
    let sample = pipeline.pull(&pipeline.element("sink")?)?.context("the overlay gave no frame")?;
    to_image(&picture_in(&sample)?)
}
