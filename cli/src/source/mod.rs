//! Opens an input as video: a file, a stream, or a camera with its password and its certificate.

mod credentials;
mod http;
mod jpeg;
mod rtsp;
mod tls;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use gst::{glib, prelude::*};

use credentials::Credentials;
pub use rtsp::Transport;
use tls::Trust;

use crate::{input::Input, pipeline::Pipeline};

/// An input that is ready to be opened, any number of times.
#[derive(Clone)]
pub struct Source {
    uri: String,
    credentials: Option<Credentials>,
    trust: Option<Trust>,
    /// Whether its bytes may be a picture or Motion JPEG.
    may_be_pictures: bool,
    pub transport: Transport,
    findings: Arc<Findings>,
}

/// What the last connection has shown.
#[derive(Default)]
pub struct Findings {
    is_motion_jpeg: AtomicBool,
    is_still: AtomicBool,
    has_rtsp_video: AtomicBool,
}

impl Findings {
    pub fn is_motion_jpeg(&self) -> bool {
        self.is_motion_jpeg.load(Ordering::Relaxed)
    }
}

impl Source {
    pub fn new(input: &Input) -> Result<Self> {
        let uri = input.uri()?;
        let scheme = uri.split(':').next().unwrap_or_default().to_lowercase();
        let is_http = matches!(scheme.as_str(), "http" | "https");
        let (uri, credentials) = match is_http || scheme.starts_with("rtsp") {
            true => credentials::escaped(&uri),
            false => (uri, None),
        };
        let uses_tls = scheme == "https" || scheme.starts_with("rtsps");
        Ok(Self {
            uri,
            credentials,
            trust: if uses_tls { Trust::new(input.tls_ca_file.as_deref())? } else { None },
            may_be_pictures: is_http || (input.path().is_none() && input.is_picture()),
            transport: Transport::Any,
            findings: input.findings.clone(),
        })
    }

    /// A pipeline that hands the video, upright, to `rest`.
    pub fn decoding(&self, rest: &str) -> Result<Pipeline> {
        let Findings { is_motion_jpeg, is_still, has_rtsp_video } = &*self.findings;
        for finding in [is_motion_jpeg, is_still, has_rtsp_video] {
            finding.store(false, Ordering::Relaxed);
        }
        let (pipeline, source) = (Pipeline::decoding(&self.uri, rest)?, self.clone());
        let set_up = move |values: &[glib::Value]| {
            source.set_up(&values.get(1)?.get().ok()?);
            None
        };
        pipeline.element::<gst::Element>("source")?.connect("source-setup", false, set_up);
        Ok(pipeline)
    }

    pub fn is_rtsp(&self) -> bool {
        self.uri.starts_with("rtsp")
    }

    pub fn is_rtsp_over_tcp(&self) -> bool {
        let is_scheme = |scheme: &str| self.uri.starts_with(scheme);
        (is_scheme("rtsp://") && self.transport == Transport::Tcp) || is_scheme("rtsps://")
    }

    /// Whether the last connection gave a single picture, in place of a stream.
    pub fn is_still(&self) -> bool {
        self.findings.is_still.load(Ordering::Relaxed)
    }

    /// Whether the camera has offered video, which may come over UDP if it does not over TCP.
    pub fn may_need_udp(&self) -> bool {
        self.is_rtsp_over_tcp()
            && self.uri.starts_with("rtsp://")
            && self.findings.has_rtsp_video.load(Ordering::Relaxed)
    }

    fn set_up(&self, element: &gst::Element) {
        self.credentials.iter().for_each(|credentials| credentials.apply(element));
        self.trust.iter().for_each(|trust| trust.apply(element));
        if is_made_by(element, "rtspsrc") {
            rtsp::set_up(element, self);
        } else if self.may_be_pictures {
            http::set_up(element, self);
        }
    }
}

fn is_made_by(element: &gst::Element, factory: &str) -> bool {
    element.factory().is_some_and(|made_by| made_by.name() == factory)
}

/// The cause of a network source's error, where its own words do not give it.
pub fn explain(message: &gst::message::Error) -> Option<String> {
    let (element, error) = (message.src()?.downcast_ref::<gst::Element>()?, message.error());
    let is_rtsp = is_made_by(element, "rtspsrc");
    if !is_rtsp && !is_made_by(element, "souphttpsrc") {
        return None;
    }
    if error.matches(gst::ResourceError::NotAuthorized) {
        // Unlike rtspsrc, souphttpsrc tries only one reading of a password.
        let has_escape = !is_rtsp && element.property::<Option<String>>("user-pw").is_some();
        let hint = if has_escape {
            "; if the % in the password is no escape, write it as %25"
        } else {
            ""
        };
        return Some(format!("it refuses the user or the password, or needs them{hint}"));
    }
    if is_rtsp { rtsp::explain(message) } else { http::explain(element, &error) }
}
