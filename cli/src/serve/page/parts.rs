//! Pieces that both pages show.

use std::{
    fmt::Display,
    time::{SystemTime, UNIX_EPOCH},
};

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    serve::status::{CameraState, Condition, Status},
    time,
};

pub(super) fn in_url(name: &str) -> impl Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

/// A number, or a question mark.
pub(super) fn figure(value: Option<impl Display>) -> Markup {
    html! {
        @match value {
            Some(value) => strong { (value.to_string()) },
            None => strong.faint title="unknown" { "?" },
        }
    }
}

/// A large number under its label.
pub(super) fn tile(label: &str, value: Markup, below: Markup) -> Markup {
    html! { div.tile { h2 { (label) } p.value { (value) } (below) } }
}

/// How much of the capacity is taken. It is empty while that is unknown.
pub(super) fn meter(free: Option<u32>, capacity: u32) -> Markup {
    const NEARLY_FULL: f64 = 90.0;
    let taken = free
        .map(|free| 100.0 * f64::from(capacity.saturating_sub(free)) / f64::from(capacity.max(1)));
    html! {
        span.meter title=[taken.map(|taken| format!("{taken:.0}% taken"))] {
            @if let Some(taken) = taken {
                span.full[taken >= NEARLY_FULL] style=(format!("width:{taken:.1}%")) {}
            }
        }
    }
}

/// `live.js` loads it at the size that it is shown in, while it is in view.
pub(super) fn picture(name: &str, state: &CameraState) -> Markup {
    html! {
        div.view {
            @if state.counted().is_some() {
                img data-src={ "snapshots/" (in_url(name)) ".jpg" } alt="The counted frame";
            } @else {
                span.faint { "No picture" }
            }
        }
    }
}

/// Whether the camera is counted. If not, why not and since when.
pub(super) fn condition(camera: &Status, state: &CameraState) -> Markup {
    let cause = state.problem.as_deref().or(state.unknown().map(|reason| reason.description()));
    let failure = |class, label| {
        let since = camera.unknown_since();
        html! {
            span class={ "state " (class) } { (label) }
            span.faint { " since " (clock(since)) " (" (age(since)) ")" }
            span.cause title=[cause] { (cause.unwrap_or_default()) }
        }
    };
    html! {
        p.condition {
            @match state.condition() {
                Condition::Counting => {
                    span.state.good { "Counting" }
                    @if let Some(time) = state.known().and_then(|report| report.time) {
                        span.faint { " " (age(time)) " ago" }
                    }
                }
                Condition::Starting => span.state.faint { "Starting" },
                Condition::PartlyUnknown => (failure("warn", "Partly unknown")),
                Condition::Failed => (failure("bad", "No count")),
            }
        }
    }
}

/// `live.js` rewrites it for the viewer's time zone.
fn clock(time: SystemTime) -> Markup {
    let text = time::in_utc(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64());
    html! { time datetime=(text) { (text) } }
}

fn age(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
