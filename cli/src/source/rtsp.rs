//! Sets up `rtspsrc`.

use std::sync::{OnceLock, atomic::Ordering};

use gst::{glib, prelude::*};

use super::{Source, tls};

/// TCP reorders nothing, so the default of two seconds would only delay the first frame.
const TCP_LATENCY_MS: u32 = 200;

/// For `rtsp://`. The other schemes name their transport.
#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// It passes firewalls, loses no packets under load, and shows at once when a camera has gone.
    Tcp,
    /// UDP, or else TCP.
    Any,
}

pub(super) fn set_up(element: &gst::Element, source: &Source) {
    if source.transport == Transport::Tcp && source.uri.starts_with("rtsp://") {
        element.set_property_from_str("protocols", "tcp");
    }
    if source.is_rtsp_over_tcp() {
        element.set_property("latency", TCP_LATENCY_MS);
    }
    let trust = source.trust.clone();
    element.connect("accept-certificate", false, move |values| {
        Some(tls::accept(trust.as_ref(), values).unwrap_or(false).to_value())
    });

    // Sound, metadata and a second video would each take sockets and threads.
    let (findings, first_video) = (source.findings.clone(), OnceLock::new());
    let is_wanted = move |values: &[glib::Value]| {
        let (number, caps) = (values.get(1)?.get::<u32>().ok()?, values.get(2)?);
        let caps = caps.get::<gst::Caps>().ok()?;
        let is_video = caps.structure(0)?.get::<&str>("media").ok()? == "video";
        findings.has_rtsp_video.fetch_or(is_video, Ordering::Relaxed);
        Some(is_video && *first_video.get_or_init(|| number) == number)
    };
    element.connect("select-stream", false, move |values| {
        Some(is_wanted(values).unwrap_or(true).to_value())
    });
}

pub(super) fn explain(message: &gst::message::Error) -> Option<String> {
    let error = message.error();
    if error.matches(gst::StreamError::Format) {
        Some("it offers no video, over any transport that was tried".into())
    } else if error.matches(gst::ResourceError::NotFound) {
        Some("the camera has no stream at that path".into())
    } else {
        // The element's own words are "Unhandled error".
        let status: u32 = message.details()?.get("rtsp-status-code").ok()?;
        Some(format!("the camera refuses, with the RTSP status {status}"))
    }
}
