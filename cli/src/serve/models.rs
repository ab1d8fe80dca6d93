//! Keeps the listed models loaded. Cameras' counters come and go, and each would otherwise load
//! its model again.

use anyhow::Result;
use gst::prelude::*;

use super::{list::Entry, settings::Settings};

#[derive(Default)]
pub struct Models(Vec<Holder>);

/// A `codicount` that gets no frames. Any fault of its model is left for the cameras to report.
struct Holder {
    settings: Settings,
    counter: gst::Element,
}

impl Models {
    pub fn hold_for(&mut self, cameras: &[Entry]) -> Result<()> {
        let make = || gst::ElementFactory::make("codicount").build();
        let (template, mut earlier) = (make()?, std::mem::take(&mut self.0));
        for camera in cameras {
            let settings = camera.settings.fixed_while_playing(&template);
            if let Some(index) = earlier.iter().position(|holder| holder.settings == settings) {
                self.0.push(earlier.swap_remove(index));
            } else if self.0.iter().all(|holder| holder.settings != settings) {
                let counter = make()?;
                settings.apply(&counter);
                let _ = counter.set_state(gst::State::Paused);
                self.0.push(Holder { settings, counter });
            }
        }
        Ok(())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // Going down cannot be refused.
        let _ = self.counter.set_state(gst::State::Null);
    }
}
