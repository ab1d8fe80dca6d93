//! `GstCodiCountMeta`, a custom meta that any language can read, and the bus message that has
//! the same fields. `docs/results.md` lists them.

use std::sync::Once;

use codi::{Point, Report};
use gst::{meta::CustomMeta, prelude::*};

/// The meta's name.
pub const META_NAME: &str = "GstCodiCountMeta";
/// The name of the structure in `codicount`'s element messages.
pub const MESSAGE_NAME: &str = "codicount";

pub(crate) fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // Another copy of the plugin may have done it.
        if !CustomMeta::is_registered(META_NAME) {
            // With any other tag, videoconvert and videoscale would drop the meta.
            CustomMeta::register(META_NAME, &["video"]);
        }
    });
}

/// What the meta and the message hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Count {
    /// The result, in pixels of the frame that was counted.
    pub report: Report,
    /// Of the frame that was counted.
    pub pixel_aspect: gst::Fraction,
    /// Whether that was an earlier frame than the one that carries this.
    pub held: bool,
}

impl Count {
    /// The result for the frame that will carry it.
    pub fn new(report: Report, pixel_aspect: gst::Fraction) -> Self {
        Self { report, pixel_aspect, held: false }
    }

    /// The buffer's count, if it has one.
    pub fn of_buffer(buffer: &gst::BufferRef) -> Option<Self> {
        Self::read(CustomMeta::from_buffer(buffer, META_NAME).ok()?.structure())
    }

    /// The count in a message from `codicount`; `None` for any other message.
    pub fn of_message(message: &gst::MessageRef) -> Option<Self> {
        Self::read(message.structure().filter(|fields| fields.has_name(MESSAGE_NAME))?)
    }

    /// Replaces any count that the buffer has.
    pub fn attach(&self, buffer: &mut gst::BufferRef) -> Result<(), gst::glib::BoolError> {
        register();
        if let Ok(mut earlier) = CustomMeta::from_mut_buffer(buffer, META_NAME) {
            self.write(earlier.mut_structure());
        } else {
            self.write(CustomMeta::add(buffer, META_NAME)?.mut_structure());
        }
        Ok(())
    }

    pub(crate) fn to_message(&self, element: &gst::Element) -> gst::Message {
        let mut fields = gst::Structure::new_empty(MESSAGE_NAME);
        self.write(&mut fields);
        gst::message::Element::builder(fields).src(element).build()
    }

    fn write(&self, fields: &mut gst::StructureRef) {
        let report = &self.report;
        // Fractions of the frame stay right when it is scaled.
        let points = report.points.iter().map(|point| {
            gst::Structure::builder("point")
                .field("x", f64::from(point.x) / f64::from(report.width))
                .field("y", f64::from(point.y) / f64::from(report.height))
                .field("score", f64::from(point.score))
                .build()
                .to_send_value()
        });
        // GStreamer's strings end at a NUL.
        fields.set("source", report.source.replace('\0', ""));
        fields.set("frame", report.frame);
        fields.set("pts", report.pts.unwrap_or(gst::ffi::GST_CLOCK_TIME_NONE));
        fields.set("width", report.width);
        fields.set("height", report.height);
        fields.set("pixel-aspect-ratio", self.pixel_aspect);
        fields.set("held", self.held);
        fields.set("count", report.count);
        match report.estimate {
            Some(estimate) => fields.set("estimate", estimate),
            None => fields.remove_field("estimate"),
        }
        fields.set("points", gst::Array::from_values(points));
    }

    fn read(fields: &gst::StructureRef) -> Option<Self> {
        let (width, height) = (fields.get::<u32>("width").ok()?, fields.get::<u32>("height").ok()?);
        let point = |value: &gst::glib::SendValue| {
            let point = value.get::<&gst::StructureRef>().ok()?;
            let [x, y, score] = ["x", "y", "score"].map(|name| point.get::<f64>(name).ok());
            Some(Point::new(
                (x? * f64::from(width)) as f32,
                (y? * f64::from(height)) as f32,
                score? as f32,
            ))
        };
        let points = fields
            .get::<gst::ArrayRef>("points")
            .ok()?
            .iter()
            .map(point)
            .collect::<Option<Vec<_>>>()?;
        let mut report = Report::new(fields.get::<&str>("source").ok()?, width, height, points);
        report.frame = fields.get("frame").ok()?;
        report.pts =
            fields.get::<Option<gst::ClockTime>>("pts").ok()?.map(gst::ClockTime::nseconds);
        report.count = fields.get("count").ok()?;
        report.estimate = fields.get("estimate").ok();
        Some(Self {
            report,
            pixel_aspect: fields.get("pixel-aspect-ratio").ok()?,
            held: fields.get("held").ok()?,
        })
    }
}
