//! Draws a count on one picture, with `codioverlay`.

use anyhow::{Context, Result};
use codi::{Picture, Report};
use gst_app::AppSrc;
use gstcodi::meta::Count;
use image::RgbImage;

use crate::{
    args::Overlay,
    pipeline::Pipeline,
    still::{SINK, SQUARE_RGB, picture_in, to_image, video_frame},
};

pub fn picture(picture: &Picture, mut report: Report, overlay: &Overlay) -> Result<RgbImage> {
    // Nothing has passed in a single picture.
    report.total = None;
    let (caps, mut buffer) = video_frame(picture)?;
    Count::new(report, (1, 1).into()).attach(buffer.make_mut())?;
    let sample = gst::Sample::builder().buffer(&buffer).caps(&caps).build();
    frame(&sample, picture.width(), overlay)
}

/// A frame that carries a count, at this width and with the count drawn on it.
pub fn frame(frame: &gst::Sample, width: u32, overlay: &Overlay) -> Result<RgbImage> {
    let pipeline = Pipeline::new(&format!(
        "appsrc name=source format=time ! videoscale ! videoconvert ! {SQUARE_RGB},width={width} \
         ! {} ! {SINK}",
        overlay.element()
    ))?;
    pipeline.play()?;
    let source: AppSrc = pipeline.element("source")?;
    source.push_sample(frame)?;
    source.end_of_stream()?;
    let sample = pipeline.pull(&pipeline.element("sink")?)?.context("the overlay gave no frame")?;
    to_image(&picture_in(&sample)?)
}
