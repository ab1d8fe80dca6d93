use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex},
};

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::subclass::{BaseTransformMode, prelude::*};

use super::lines::Lines;
use crate::{lock, meta::Count, video};

#[derive(Clone, Default)]
struct Settings {
    location: Option<String>,
    append: bool,
}

struct State {
    lines: Lines,
    /// For each source, the serial of the last result that was written.
    written: HashMap<String, u64>,
}

impl State {
    /// Not by `held`: on the way here the counted frame may be dropped or repeated, and an event
    /// may overtake it.
    fn is_new(&self, source: &str, serial: u64) -> bool {
        self.written.get(source).is_none_or(|&last| serial > last)
    }
}

#[derive(Default)]
pub struct CodiPublish {
    settings: Mutex<Settings>,
    state: Mutex<Option<State>>,
}

#[glib::object_subclass]
impl ObjectSubclass for CodiPublish {
    const NAME: &'static str = "GstCodiPublish";
    type Type = super::CodiPublish;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiPublish {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            vec![
                glib::ParamSpecString::builder("location")
                    .nick("Location")
                    .blurb("The JSON Lines file to write")
                    .mutable_ready()
                    .build(),
                glib::ParamSpecBoolean::builder("append")
                    .nick("Append")
                    .blurb("Keep the lines that the file already has")
                    .mutable_ready()
                    .build(),
            ]
        });
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        let mut settings = lock(&self.settings);
        match pspec.name() {
            "location" => settings.location = value.get().unwrap_or_default(),
            "append" => settings.append = value.get().unwrap_or_default(),
            _ => {}
        }
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        let settings = lock(&self.settings);
        match pspec.name() {
            "location" => settings.location.to_value(),
            "append" => settings.append.to_value(),
            _ => pspec.default_value().clone(),
        }
    }
}

impl GstObjectImpl for CodiPublish {}

impl ElementImpl for CodiPublish {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Count publisher",
                "Filter/Metadata/Video",
                "Writes the results from codicount as JSON Lines",
                crate::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> =
            LazyLock::new(|| video::pad_templates(&gst::Caps::new_any(), &gst::Caps::new_any()));
        &TEMPLATES
    }
}

impl BaseTransformImpl for CodiPublish {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = true;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = true;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let Settings { location, append } = lock(&self.settings).clone();
        let location = location.ok_or_else(|| {
            gst::error_msg!(
                gst::ResourceError::Settings,
                ("Set location to the file that the results go to")
            )
        })?;
        let lines = Lines::open(&location, append).map_err(|error| {
            gst::error_msg!(
                gst::ResourceError::OpenWrite,
                ("Cannot write to {location:?}: {error}")
            )
        })?;
        *lock(&self.state) = Some(State { lines, written: HashMap::new() });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        Count::of_event(&event).is_none_or(|count| self.write(&count).is_ok())
            && self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.publish(buffer)
    }

    fn transform_ip_passthrough(
        &self,
        buffer: &gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.publish(buffer)
    }
}

impl CodiPublish {
    fn publish(&self, buffer: &gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let is_new = |source: &str, serial| {
            lock(&self.state).as_ref().is_some_and(|state| state.is_new(source, serial))
        };
        Count::of_buffer_if(buffer, is_new)
            .map_or(Ok(gst::FlowSuccess::Ok), |count| self.write(&count))
    }

    fn write(
        &self,
        Count { report, serial, .. }: &Count,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let written = match lock(&self.state).as_mut() {
            Some(state) if state.is_new(&report.source, *serial) => {
                state.written.insert(report.source.clone(), *serial);
                state.lines.write(report)
            }
            _ => Ok(()),
        };
        written.map(|()| gst::FlowSuccess::Ok).map_err(|error| {
            let location = lock(&self.settings).location.clone().unwrap_or_default();
            gst::element_imp_error!(
                self,
                gst::ResourceError::Write,
                ("Cannot write to {location:?}: {error}")
            );
            gst::FlowError::Error
        })
    }
}
