//! Frames and harnesses for the elements' tests.

#![allow(dead_code, reason = "each test file uses a part")]

#[path = "../../../../tests/common/mod.rs"]
pub mod scene;

use std::sync::Once;

use gst::prelude::*;
use gst_check::Harness;
use gst_video::{
    VideoConverter, VideoFormat, VideoFormat::*, VideoFrameExt, VideoFrameRef, VideoInfo, VideoMeta,
};
use image::RgbImage;

pub const FORMATS: [VideoFormat; 13] =
    [I420, Nv12, Yuy2, Rgb, Bgr, Rgbx, Bgrx, Xrgb, Xbgr, Rgba, Bgra, Argb, Abgr];

/// How long a test waits for what must come, on any machine.
pub const TIMEOUT: gst::ClockTime = gst::ClockTime::from_seconds(120);

/// For `GST_PLUGIN_PATH`. Cargo leaves the plugin among files that GStreamer must not scan.
pub fn plugin_folder() -> tempfile::TempDir {
    let (folder, name) = (tempfile::tempdir().unwrap(), "libgstcodi.so");
    std::os::unix::fs::symlink(
        std::env::current_exe().unwrap().with_file_name(name),
        folder.path().join(name),
    )
    .unwrap();
    folder
}

pub fn init() {
    static READY: Once = Once::new();
    READY.call_once(|| {
        gst::init().unwrap();
        gstcodi::plugin_register_static().unwrap();
    });
}

pub fn info(format: VideoFormat) -> VideoInfo {
    info_with(format, "")
}

/// Frames of the scene's size, but for the caps fields in `fields`.
pub fn info_with(format: VideoFormat, fields: &str) -> VideoInfo {
    init();
    let (width, height) = (scene::WIDTH, scene::HEIGHT);
    let caps = format!("video/x-raw,format={format},width={width},height={height}{fields}");
    VideoInfo::from_caps(&caps.parse::<gst::Caps>().unwrap()).unwrap()
}

fn convert(buffer: &gst::BufferRef, from: &VideoInfo, out: &mut gst::BufferRef, to: &VideoInfo) {
    VideoConverter::new(from, to, None).unwrap().frame_ref(
        &VideoFrameRef::from_buffer_ref_readable(buffer, from).unwrap(),
        &mut VideoFrameRef::from_buffer_ref_writable(out, to).unwrap(),
    );
}

fn with_layout(
    bytes: Vec<u8>,
    info: &VideoInfo,
    offsets: &[usize],
    strides: &[i32],
) -> gst::Buffer {
    let (mut buffer, flags) =
        (gst::Buffer::from_mut_slice(bytes), gst_video::VideoFrameFlags::empty());
    VideoMeta::add_full(
        buffer.make_mut(),
        flags,
        info.format(),
        info.width(),
        info.height(),
        offsets,
        strides,
    )
    .unwrap();
    buffer
}

/// `image` as a frame of `info`, with longer rows than the caps imply.
pub fn frame(image: &RgbImage, info: &VideoInfo) -> gst::Buffer {
    let source = VideoInfo::builder(Rgb, image.width(), image.height()).build().unwrap();
    let mut bytes = image.to_vec();
    bytes.resize(source.size(), 0);
    let rgb = with_layout(bytes, &source, &[0], &[3 * image.width() as i32]);

    let strides: Vec<i32> = info.stride().iter().map(|stride| stride + 52).collect();
    let plane = strides[0] as usize * (info.height() as usize + 1);
    let offsets: Vec<usize> = (0..strides.len()).map(|index| index * plane).collect();
    let mut buffer = with_layout(vec![0xaa; plane * strides.len()], info, &offsets, &strides);
    convert(&rgb, &source, buffer.make_mut(), info);
    buffer
}

pub fn image_of(buffer: &gst::BufferRef, info: &VideoInfo) -> RgbImage {
    let to = VideoInfo::builder(Rgb, info.width(), info.height()).build().unwrap();
    let mut rgb = gst::Buffer::with_size(to.size()).unwrap();
    convert(buffer, info, rgb.make_mut(), &to);
    let frame = VideoFrameRef::from_buffer_ref_readable(&rgb, &to).unwrap();
    let rows = frame.plane_data(0).unwrap().chunks(frame.plane_stride()[0] as usize);
    let tight = rows.flat_map(|row| &row[..3 * info.width() as usize]).copied().collect();
    RgbImage::from_raw(info.width(), info.height(), tight).unwrap()
}

/// An element in a harness, and the bus that it posts on.
pub struct Rig {
    pub harness: Harness,
    pub element: gst::Element,
    pub bus: gst::Bus,
}

fn on_a_bus(description: &str) -> (gst::Element, gst::Bus) {
    init();
    let (element, bus) = (gst::parse::launch(description).unwrap(), gst::Bus::new());
    element.set_bus(Some(&bus));
    (element, bus)
}

/// The error that comes before any frame does.
pub fn start_error(description: &str) -> String {
    let (element, bus) = on_a_bus(description);
    let _ = element.set_state(gst::State::Paused);
    let message = bus.timed_pop_filtered(TIMEOUT, &[gst::MessageType::Error]).expect(description);
    element.set_state(gst::State::Null).unwrap();
    bus.post(message).unwrap();
    problems(&bus).concat()
}

/// The text of the errors and warnings so far. Other messages are dropped.
pub fn problems(bus: &gst::Bus) -> Vec<String> {
    let text = |message: gst::Message| match message.view() {
        gst::MessageView::Error(error) => Some(error.error().to_string()),
        gst::MessageView::Warning(warning) => Some(warning.error().to_string()),
        _ => None,
    };
    bus.iter().filter_map(text).collect()
}

impl Rig {
    pub fn new(description: &str, info: &VideoInfo) -> Self {
        let (element, bus) = on_a_bus(description);
        let mut harness = Harness::with_element(&element, Some("sink"), Some("src"));
        harness.set_live(false);
        let mut rig = Self { harness, element, bus };
        rig.set_caps(info);
        rig
    }

    pub fn set_caps(&mut self, info: &VideoInfo) {
        self.harness.set_src_caps(info.to_caps().unwrap());
    }

    pub fn pass(&mut self, buffer: gst::Buffer) -> gst::Buffer {
        self.harness.push_and_pull(buffer).unwrap()
    }
}
