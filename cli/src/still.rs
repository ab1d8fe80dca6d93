//! Takes one picture from any input.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use codi::Picture;
use gst::{ClockTime, SeekFlags, prelude::*};
use gst_app::AppSink;
use gst_video::{VideoFormat, VideoFrameExt, VideoFrameRef, VideoInfo};
use image::RgbImage;

use crate::{
    input::{Input, Place},
    pipeline::{self, Pipeline},
    source::Source,
};

pub const SQUARE_RGB: &str = "video/x-raw,format=RGB,pixel-aspect-ratio=1/1";
pub const SINK: &str = "appsink name=sink sync=false max-buffers=1";

/// A frame of any input, upright and with square pixels.
pub fn frame_of(input: &Input, number: u64) -> Result<Picture> {
    if let (Place::Image(path), 0) = (&input.place, number) {
        return Ok(Picture::open(path)?);
    }
    let (pipeline, sink) = play(input)?;
    picture_in(&pull_frame(&pipeline, &sink, number)?)
}

/// The frame at `time`, or the last frame, and the video's duration. A live source has no
/// duration, and gives its next frame.
pub fn frame_at(input: &Input, time: Duration) -> Result<(Picture, Option<Duration>)> {
    /// Some files end a little before the length that they state.
    const END_MARGINS: [u64; 4] = [1, 100, 1000, 10_000];
    if input.is_picture() {
        return Ok((frame_of(input, 0)?, None));
    }
    let (pipeline, sink) = play(input)?;
    let mut frame = pull_frame(&pipeline, &sink, 0);
    let length = pipeline.query_duration::<ClockTime>().filter(|length| !length.is_zero());
    if let Some(length) = length.filter(|_| frame.is_ok() && !time.is_zero()) {
        let time = ClockTime::try_from(time)?;
        for last in
            END_MARGINS.map(|margin| length.saturating_sub(ClockTime::from_mseconds(margin)))
        {
            let flags = SeekFlags::FLUSH | SeekFlags::ACCURATE;
            pipeline.seek_simple(flags, time.min(last)).context("cannot seek in it")?;
            frame = pull_frame(&pipeline, &sink, 0);
            if frame.is_ok() {
                break;
            }
        }
    }
    Ok((picture_in(&frame?)?, length.map(Into::into)))
}

fn play(input: &Input) -> Result<(Pipeline, AppSink)> {
    let pipeline = Source::new(input)?.decoding(&format!("videoscale ! {SQUARE_RGB} ! {SINK}"))?;
    let sink = pipeline.element("sink")?;
    pipeline.play().map(|()| (pipeline, sink))
}

fn pull_frame(pipeline: &Pipeline, sink: &AppSink, number: u64) -> Result<gst::Sample> {
    let mut frames = 0;
    while let Some(sample) = pipeline.pull(sink)? {
        // As when a camera is joined between keyframes.
        let is_damaged =
            |frame: &gst::BufferRef| frame.flags().contains(gst::BufferFlags::CORRUPTED);
        if frames >= number && !sample.buffer().is_some_and(is_damaged) {
            return Ok(sample);
        }
        frames += 1;
    }
    bail!("there is no frame {number}: it has {frames}, counted from 0")
}

/// `picture` as a frame of RGB video.
pub fn video_frame(picture: &Picture) -> Result<(gst::Caps, gst::Buffer)> {
    pipeline::init()?;
    let info = VideoInfo::builder(VideoFormat::Rgb, picture.width(), picture.height()).build()?;
    let (row, mut bytes) = (3 * picture.width() as usize, vec![0; info.size()]);
    for (padded, line) in bytes.chunks_mut(info.stride()[0] as usize).zip(picture.rgb().chunks(row))
    {
        padded[..row].copy_from_slice(line);
    }
    Ok((info.to_caps()?, gst::Buffer::from_mut_slice(bytes)))
}

pub fn to_image(picture: &Picture) -> Result<RgbImage> {
    RgbImage::from_raw(picture.width(), picture.height(), picture.rgb().to_vec())
        .context("the picture lacks pixels")
}

pub fn picture_in(sample: &gst::Sample) -> Result<Picture> {
    let (caps, buffer) = sample.caps().zip(sample.buffer()).context("the frame is empty")?;
    let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &VideoInfo::from_caps(caps)?)?;
    let stride = frame.plane_stride()[0] as usize;
    Ok(Picture::from_rgb(frame.width(), frame.height(), stride, frame.plane_data(0)?)?)
}
