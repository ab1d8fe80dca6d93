//! HTTP cameras. Only the response says what an address is, so a probe on the source looks at it:
//!
//! - Motion JPEG goes on as live, timestamped JPEGs. Left to itself, `decodebin` would wait for
//!   more streams from `multipartdemux`, and take the camera for a file.
//! - A single picture is decoded as a file is, since GStreamer's decoders ignore the EXIF
//!   orientation, and fill in a picture that is cut short.
//! - Anything else passes untouched.

use std::{
    sync::{Arc, Mutex, OnceLock, atomic::Ordering},
    time::Instant,
};

use anyhow::{Result, anyhow, ensure};
use codi::Picture;
use gst::{ClockTime, PadProbeData, PadProbeReturn, PadProbeType, event, glib, prelude::*};

use super::{Findings, Source, jpeg, tls};
use crate::{lock, still};

const MAX_PICTURE_BYTES: usize = 256 << 20;
/// Enough for the signature of any format of picture.
const SIGNATURE_BYTES: usize = 16;

pub(super) fn set_up(element: &gst::Element, source: &Source) {
    let Some(pad) = element.static_pad("src") else { return };
    let findings = source.findings.clone();
    let response = Mutex::new(Response {
        name: gstcodi::name_for_uri(&source.uri),
        findings: findings.clone(),
        ..Response::default()
    });
    pad.add_probe(PadProbeType::QUERY_UPSTREAM | PadProbeType::PUSH, move |_, info| {
        match info.query_mut().map(|query| query.view_mut()) {
            Some(gst::QueryViewMut::Latency(latency)) if findings.is_motion_jpeg() => {
                latency.set(true, ClockTime::ZERO, ClockTime::NONE);
                PadProbeReturn::Handled
            }
            _ => PadProbeReturn::Ok,
        }
    });
    pad.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        let (Some(source), Some(peer)) = (pad.parent_element(), pad.peer()) else {
            return PadProbeReturn::Ok;
        };
        let output = Output { source, peer };
        let outcome = match &info.data {
            Some(PadProbeData::Buffer(buffer)) => lock(&response).take(buffer, &output),
            Some(PadProbeData::Event(event)) if event.is_serialized() => {
                lock(&response).note(event, &output)
            }
            _ => Ok(None),
        };
        info.flow_res = match outcome {
            Ok(None) => return PadProbeReturn::Ok,
            Ok(Some(flow)) => flow,
            Err(error) => {
                gst::element_error!(output.source, gst::StreamError::Decode, ("{error}"));
                Err(gst::FlowError::Flushing)
            }
        };
        PadProbeReturn::Handled
    });
}

type Flow = Result<gst::FlowSuccess, gst::FlowError>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Unknown,
    Picture,
    /// A JPEG of no stated length: a second one would make it a stream.
    PictureOrStream,
    Stream,
    /// As a camera gives for its own address, or to ask for a login.
    Page,
    Other,
}

#[derive(Default)]
struct Response {
    name: String,
    /// In lower case.
    content_type: String,
    kind: Kind,
    /// In bytes. It is held back until the body is known to need it.
    segment: Option<gst::Event>,
    /// All of it so far, until it is known to be no single picture.
    body: Vec<u8>,
    splitter: jpeg::Splitter,
    pictures: usize,
    first_frame: OnceLock<Instant>,
    findings: Arc<Findings>,
}

impl Response {
    /// `None` if the buffer is to pass.
    fn take(&mut self, buffer: &gst::Buffer, output: &Output) -> Result<Option<Flow>> {
        if self.kind == Kind::Other {
            return Ok(None);
        }
        let mut bytes = buffer.map_readable()?.to_vec();
        if self.kind != Kind::Stream {
            self.body.extend_from_slice(&bytes);
        }
        if self.kind == Kind::Unknown && self.body.len() >= SIGNATURE_BYTES {
            let length = output.source.query_duration::<gst::format::Bytes>();
            (self.kind, bytes) = (self.kind_of_body(length.is_some()), self.body.clone());
        }
        ensure!(
            self.kind != Kind::Page,
            "it answers with a web page, and not with a picture or a video"
        );
        ensure!(
            self.body.len().max(self.splitter.pending()) <= MAX_PICTURE_BYTES,
            "it is larger than {} MiB",
            MAX_PICTURE_BYTES >> 20
        );
        if let Some(segment) = self.segment.take_if(|_| self.kind == Kind::Other) {
            output.peer.send_event(segment);
        }
        Ok(match self.kind {
            Kind::Other if bytes.len() == buffer.size() => None,
            Kind::Other => Some(output.peer.chain(gst::Buffer::from_slice(bytes))),
            Kind::Unknown | Kind::Picture | Kind::Page => Some(Ok(gst::FlowSuccess::Ok)),
            Kind::PictureOrStream | Kind::Stream => Some(self.split(&bytes, output)),
        })
    }

    fn kind_of_body(&self, has_length: bool) -> Kind {
        let is_named = |extensions: &[&str]| {
            let path = self.name.split('?').next().unwrap_or_default().to_lowercase();
            extensions.iter().any(|extension| path.ends_with(extension))
        };
        let is_jpeg = self.body.starts_with(&jpeg::START);
        if self.content_type.starts_with("multipart/")
            || (!has_length && self.body.trim_ascii_start().starts_with(b"--"))
        {
            Kind::Stream
        } else if self.content_type.starts_with("text/html")
            && self.body.trim_ascii_start().starts_with(b"<")
            && !is_named(&[".mpd"])
        {
            Kind::Page
        } else if is_jpeg && !has_length {
            Kind::PictureOrStream
        } else if is_jpeg && is_named(&[".mjpg", ".mjpeg"]) {
            Kind::Other
        } else if image::guess_format(&self.body).is_ok()
            || is_named(&[".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"])
        {
            Kind::Picture
        } else {
            Kind::Other
        }
    }

    fn split(&mut self, bytes: &[u8], output: &Output) -> Flow {
        for picture in self.splitter.push(bytes) {
            self.pictures += 1;
            if self.kind == Kind::PictureOrStream && self.pictures == 1 {
                continue;
            }
            let first_frame = self.first_frame.get_or_init(|| {
                self.findings.is_motion_jpeg.store(true, Ordering::Relaxed);
                output.begin(&gst::Caps::builder("image/jpeg").field("parsed", true).build());
                Instant::now()
            });
            (self.kind, self.body) = (Kind::Stream, Vec::new());
            let mut frame = gst::Buffer::from_slice(picture);
            frame.make_mut().set_pts(ClockTime::try_from(first_frame.elapsed()).ok());
            output.peer.chain(frame)?;
        }
        Ok(gst::FlowSuccess::Ok)
    }

    /// `None` if the event is to pass.
    fn note(&mut self, event: &gst::Event, output: &Output) -> Result<Option<Flow>> {
        if let Some(content_type) = content_type(event) {
            self.content_type = content_type.trim().to_lowercase();
        }
        match event.type_() {
            gst::EventType::Segment if self.kind != Kind::Other => {
                self.segment = Some(event.clone());
                Ok(Some(Ok(gst::FlowSuccess::Ok)))
            }
            gst::EventType::Eos => self.finish(output).map(|()| None),
            _ => Ok(None),
        }
    }

    fn finish(&self, output: &Output) -> Result<()> {
        match self.kind {
            Kind::Unknown => Err(anyhow!("its answer is empty")),
            Kind::Stream if self.pictures == 0 => Err(anyhow!("it has sent no whole JPEG")),
            Kind::Picture | Kind::PictureOrStream => {
                let picture = Picture::decode(&self.body).map_err(anyhow::Error::msg)?;
                let (caps, mut frame) = still::video_frame(&picture)?;
                frame.make_mut().set_pts(ClockTime::ZERO);
                self.findings.is_still.store(true, Ordering::Relaxed);
                output.begin(&caps);
                // An element that refuses it posts the error.
                let _ = output.peer.chain(frame);
                Ok(())
            }
            Kind::Stream | Kind::Page | Kind::Other => Ok(()),
        }
    }
}

fn content_type(event: &gst::Event) -> Option<String> {
    let headers = event.structure().filter(|structure| structure.has_name("http-headers"))?;
    let headers: gst::Structure = headers.get("response-headers").ok()?;
    let (_, value) = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"))?;
    value.get().ok()
}

struct Output {
    source: gst::Element,
    peer: gst::Pad,
}

impl Output {
    /// Frames follow, in place of bytes.
    fn begin(&self, caps: &gst::Caps) {
        self.peer.send_event(event::Caps::new(caps));
        self.peer.send_event(event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
    }
}

/// With libsoup 3, `souphttpsrc` gives no cause for a connection that fails.
pub(super) fn explain(source: &gst::Element, error: &glib::Error) -> Option<String> {
    let has_answered = source.static_pad("src")?.sticky_event::<event::Segment>(0).is_some();
    if has_answered || !error.matches(gst::StreamError::Failed) {
        return None;
    }
    Some(match source.property::<Option<String>>("location")?.starts_with("https") {
        true => format!(
            "cannot connect to it, or its certificate is not trusted or is for another host: {}",
            tls::ADVICE
        ),
        false => "cannot connect to it".into(),
    })
}
