//! `GstCodiCountMeta`, a custom meta that any language can read, and the bus message and the event
//! that have the same fields. `docs/results.md` lists them.

mod fields;
mod fingerprint;

use std::sync::{
    Arc, Once,
    atomic::{AtomicU64, Ordering},
};

use codi::Report;
use gst::{ClockTime, meta::CustomMeta};

pub(crate) use fingerprint::{Fingerprint, FingerprintReader};

/// The meta's name.
pub const META_NAME: &str = "GstCodiCountMeta";
/// The name of the structure in `codicount`'s element messages and events.
pub const MESSAGE_NAME: &str = "codicount";

pub(crate) fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for name in [META_NAME, fingerprint::META_NAME] {
            // Another copy of the plugin may have done it.
            if !CustomMeta::is_registered(name) {
                // With any other tag, videoconvert and videoscale would drop the meta.
                CustomMeta::register(name, &["video"]);
            }
        }
    });
}

fn next_serial() -> u64 {
    static SERIALS: AtomicU64 = AtomicU64::new(1);
    SERIALS.fetch_add(1, Ordering::Relaxed)
}

/// What the meta, the message and the event hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Count {
    /// The result, in pixels of the frame that was counted.
    pub report: Arc<Report>,
    /// Identifies the result, so that it is published once. It is higher for each new one.
    pub serial: u64,
    /// The pixel aspect ratio of the frame that was counted.
    pub pixel_aspect: gst::Fraction,
    /// Whether that was an earlier frame than the one that carries this.
    pub held: bool,
    /// How much earlier. `None` if every count is unknown.
    pub age: Option<ClockTime>,
    /// How long the count took.
    pub count_time: Option<ClockTime>,
    /// Whether the counter is in blocking mode, so that outputs may make the video wait.
    pub blocking: bool,
}

impl Count {
    /// A new result, for the frame that will carry it.
    pub fn new(report: Report, pixel_aspect: gst::Fraction) -> Self {
        Self {
            age: report.has_counts().then_some(ClockTime::ZERO),
            report: report.into(),
            serial: next_serial(),
            pixel_aspect,
            held: false,
            count_time: None,
            blocking: false,
        }
    }

    /// The buffer's count, if it has one.
    pub fn of_buffer(buffer: &gst::BufferRef) -> Option<Self> {
        Self::of_buffer_if(buffer, |_, _| true)
    }

    /// Reads the count only if `wanted` accepts its source and serial. Many frames carry one result.
    pub(crate) fn of_buffer_if(
        buffer: &gst::BufferRef,
        wanted: impl FnOnce(&str, u64) -> bool,
    ) -> Option<Self> {
        let meta = CustomMeta::from_buffer(buffer, META_NAME).ok()?;
        let fields = meta.structure();
        wanted(fields.get("source").ok()?, fields.get("serial").ok()?)
            .then(|| fields::read(fields))?
    }

    /// The count in a message from `codicount`; `None` for any other message.
    pub fn of_message(message: &gst::MessageRef) -> Option<Self> {
        fields::read(message.structure().filter(|fields| fields.has_name(MESSAGE_NAME))?)
    }

    /// The count in an event from `codicount`; `None` for any other event.
    pub fn of_event(event: &gst::EventRef) -> Option<Self> {
        fields::read(event.structure().filter(|fields| fields.has_name(MESSAGE_NAME))?)
    }

    /// Replaces any count that the buffer has.
    pub fn attach(&self, buffer: &mut gst::BufferRef) -> Result<(), gst::glib::BoolError> {
        register();
        // It is of the picture that the earlier count was for.
        Fingerprint::remove(buffer);
        if let Ok(mut earlier) = CustomMeta::from_mut_buffer(buffer, META_NAME) {
            earlier.mut_structure().remove_all_fields();
            fields::write(self, earlier.mut_structure());
        } else {
            fields::write(self, CustomMeta::add(buffer, META_NAME)?.mut_structure());
        }
        Ok(())
    }

    /// The event that `codipublish` takes in place of a buffer.
    pub fn to_event(&self) -> gst::Event {
        gst::event::CustomDownstreamOob::new(self.to_structure())
    }

    pub(crate) fn of_structure(fields: &gst::StructureRef) -> Option<Self> {
        fields::read(fields)
    }

    /// The structure of its message, which `codicount`'s `restore-totals` signal takes.
    pub fn to_structure(&self) -> gst::Structure {
        let mut structure = gst::Structure::new_empty(MESSAGE_NAME);
        fields::write(self, &mut structure);
        structure
    }
}
