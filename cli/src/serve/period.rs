//! A camera's `inference-period`. Unless the list gives one it depends on the scene, which may be
//! edited at any time.

use std::{sync::Mutex, time::Duration};

use gst::prelude::*;

use super::settings::Settings;
use crate::lock;

pub const KEY: &str = "inference-period";
/// Replaces `codicount`'s default of 0, which would keep every core busy.
pub const DEFAULT: Duration = Duration::from_secs(2);
/// An object that passes between two counts is never found.
const DEFAULT_WITH_LINES: Duration = Duration::from_millis(500);

pub struct Period {
    counter: gst::Element,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    given: Option<Duration>,
    has_lines: bool,
}

impl State {
    fn period(&self) -> Duration {
        self.given.unwrap_or(if self.has_lines { DEFAULT_WITH_LINES } else { DEFAULT })
    }
}

impl Period {
    pub fn new(counter: &gst::Element, settings: &Settings) -> Self {
        let period = Self { counter: counter.clone(), state: Mutex::default() };
        period.set_from(settings);
        period
    }

    pub fn get(&self) -> Duration {
        lock(&self.state).period()
    }

    pub fn set_from(&self, settings: &Settings) {
        self.change(|state| state.given = settings.time(KEY));
    }

    /// Whether the scene has lines, which objects can be seen to cross only on every frame.
    pub fn has_lines(&self) -> bool {
        lock(&self.state).has_lines
    }

    pub fn set_has_lines(&self, has_lines: bool) {
        if has_lines != self.has_lines() {
            self.change(|state| state.has_lines = has_lines);
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.counter.set_property(KEY, state.period().as_nanos() as u64);
    }
}
