//! The overview: the site's totals, and a list of its cameras.

use codi::Report;
use maud::{Markup, html};

use super::{
    Page,
    parts::{condition, figure, in_url, meter, picture, tile},
};
use crate::serve::{
    site_status::SiteStatus,
    status::{CameraState, Condition, Status},
};

pub fn overview(site: &SiteStatus) -> String {
    let cameras = site.cameras();
    let states: Vec<_> = cameras.iter().map(|camera| camera.state().clone()).collect();
    let body = html! {
        section #totals.tiles data-live { (totals(&states)) }
        div.toolbar {
            input #search type="search" placeholder="Filter" aria-label="Filter by name";
            div.choice role="group" aria-label="Show" {
                button data-show="all" { "All" }
                button data-show="failed" { "Failed" }
            }
            div.choice role="group" aria-label="Layout" {
                button data-layout="list" { "List" }
                button data-layout="pictures" { "Pictures" }
            }
        }
        section #list {
            div #columns role="group" aria-label="Sort by" {
                @for (key, label) in [("name", "Camera"), ("count", "Count"), ("free", "Free"), ("taken", "Taken")] {
                    button class=(key) data-sort=(key) { (label) }
                }
            }
            div #cameras data-live {
                @for (camera, state) in cameras.iter().zip(&states) { (row(camera, state)) }
            }
            p #none.faint hidden { "No camera matches." }
        }
    };
    let (style, script) = (include_str!("overview.css"), include_str!("overview.js"));
    Page { camera: None, style, script, body }.render(site)
}

/// A sum over cameras, some of which may be unknown.
struct Sum {
    known: Option<u64>,
    unknown_cameras: usize,
}

impl Sum {
    fn of(values: impl Iterator<Item = Option<u32>> + Clone) -> Self {
        let unknown_cameras = values.clone().filter(Option::is_none).count();
        Self { known: values.flatten().map(u64::from).reduce(|a, b| a + b), unknown_cameras }
    }

    fn figure(&self) -> Markup {
        html! {
            @if self.known.is_some() && self.unknown_cameras > 0 { small { "at least " } }
            (figure(self.known))
        }
    }

    fn caveat(&self) -> Markup {
        html! {
            @match self.unknown_cameras {
                0 => {}
                1 => p.faint { "1 camera is unknown" },
                cameras => p.faint { (cameras) " cameras are unknown" },
            }
        }
    }
}

fn totals(states: &[CameraState]) -> Markup {
    let reports = || states.iter().map(|state| state.report.as_deref());
    // Until its counter has given a result, nothing says that a camera has no spaces.
    let may_have_spaces = |report: &Option<&Report>| {
        report.is_none_or(|report| report.capacity.is_some() || report.total.is_none())
    };
    let free = Sum::of(reports().filter(may_have_spaces).map(|report| report?.free));
    let capacity = Sum::of(reports().map(|report| report?.capacity)).known;
    let count = Sum::of(reports().map(|report| report?.steady));
    let with = |condition| states.iter().filter(|state| state.condition() == condition).count();
    let others = [
        (with(Condition::Failed), "bad", "failed"),
        (with(Condition::PartlyUnknown), "warn", "partly unknown"),
        (with(Condition::Starting), "faint", "starting"),
    ];
    html! {
        @if let Some(capacity) = capacity {
            (tile("Free spaces", html! { (free.figure()) small { " of " (capacity) } }, html! {
                @match (free.known, free.unknown_cameras) {
                    (Some(free), 0) => (meter(free.try_into().ok(), capacity.try_into().unwrap_or(u32::MAX))),
                    _ => (free.caveat()),
                }
            }))
        }
        (tile("Count", count.figure(), html! { p.faint { "on all cameras" } }))
        (tile(
            "Cameras counting",
            html! { (figure(Some(with(Condition::Counting)))) small { " of " (states.len()) } },
            html! {
                p.others {
                    @for (number, class, label) in others {
                        @if number > 0 { span class=(class) { (number) " " (label) } " " }
                    }
                }
            },
        ))
    }
}

fn row(camera: &Status, state: &CameraState) -> Markup {
    let report = state.report.as_deref();
    let (count, free, capacity) = report
        .map_or_else(Default::default, |report| (report.steady, report.free, report.capacity));
    let taken = free.zip(capacity).map(|(free, capacity)| {
        100 * u64::from(capacity.saturating_sub(free)) / u64::from(capacity.max(1))
    });
    let lines =
        report.filter(|report| report.total.is_some()).map_or(&[][..], |report| &report.lines);
    let rank = match state.condition() {
        Condition::Failed => 0,
        Condition::PartlyUnknown => 1,
        Condition::Starting | Condition::Counting => 2,
    };
    html! {
        article.failed[rank < 2] data-key=(camera.name) data-rank=(rank) data-count=[count] data-free=[free] data-taken=[taken] {
            (picture(&camera.name, state))
            div.name {
                h2 { a href={ "camera?name=" (in_url(&camera.name)) } { (camera.name) } }
                (condition(camera, state))
            }
            p.lines.faint {
                @if let [line, others @ ..] = lines {
                    (line.name) ": " b { (line.r#in) } " in, " b { (line.out) } " out"
                    @if !others.is_empty() { ", and " (others.len()) " more" }
                }
            }
            p.count { span.label { "Count " } (figure(count)) }
            p.free {
                @if let Some(capacity) = capacity {
                    span.label { "Free " } (figure(free)) span.faint { " of " (capacity) }
                }
            }
            p.taken {
                @if let (Some(capacity), Some(taken)) = (capacity, taken) {
                    (meter(free, capacity)) span { (taken) "%" span.label { " taken" } }
                }
            }
        }
    }
}
