//! The status page.

use std::{sync::Arc, time::Duration};

use codi::{Report, Unknown};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::status::{CameraState, HISTORY_LENGTH, Status};
use crate::{printer::zone_summaries, shard::Shard};

const STYLE: &str = concat!(include_str!("../theme.css"), include_str!("page.css"));
const MIN_PLOT_SPAN: Duration = Duration::from_secs(60);
const MAX_LISTED_ZONES: usize = 12;

pub fn render(cameras: &[Arc<Status>], shard: Shard) -> String {
    let states: Vec<CameraState> = cameras.iter().map(|camera| camera.state().clone()).collect();
    let known = states.iter().filter_map(CameraState::known).count();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            link rel="icon" href="data:,";
            title { "codi serve" }
            style { (PreEscaped(STYLE)) }
            p #lost role="alert" hidden { "The server does not answer. These figures are old." }
            div #site {
                header {
                    h1 { "codi serve" }
                    span.bad[known < cameras.len()] { "Counting " (known) " of " (cameras.len()) " cameras" }
                    @if shard != Shard::ALL { span.faint { "shard " (shard) } }
                }
                main { @for (camera, state) in cameras.iter().zip(&states) { (card(&camera.name, state)) } }
            }
            script type="module" { (PreEscaped(include_str!("page.js"))) }
        }
    };
    page.into_string()
}

fn card(name: &str, state: &CameraState) -> Markup {
    let reason = state.report.as_ref().and_then(|report| report.unknown);
    let reason = reason.unwrap_or(Unknown::Starting);
    html! {
        article {
            @if let Some(report) = state.counted() {
                @let file = utf8_percent_encode(name, NON_ALPHANUMERIC);
                img.view src={ "snapshots/" (file) ".jpg?" (report.frame) } alt="The latest frame";
            } @else {
                p.view.bad[state.problem.is_some()] { (state.problem.as_deref().unwrap_or("Waiting for a count")) }
            }
            div.figures {
                h2 { (name) }
                @if let (Some(report), Some(age)) = (state.known(), state.age()) {
                    strong { (report.steady.unwrap_or_default()) }
                    p.faint { (details(report)) (age.as_secs()) " s ago" }
                } @else {
                    strong.faint { "?" }
                    @if let (Some(report), Some(age)) = (state.counted(), state.age()) {
                        p.faint {
                            span.bad { "partly unknown: " (reason.name()) } " · "
                            @for zone in zone_summaries(report).iter().take(MAX_LISTED_ZONES) { (zone) " · " }
                            (age.as_secs()) " s ago"
                        }
                    } @else {
                        p.faint { "unknown: " (reason.name()) }
                    }
                }
            }
            (plot(state))
        }
    }
}

fn details(report: &Report) -> Markup {
    html! {
        @if let (Some(free), Some(capacity)) = (report.free, report.capacity) {
            (free) " of " (capacity) " free · "
        }
        @for class in report.classes.iter().filter(|_| report.classes.len() > 1) {
            (class.name) " " (class.steady.unwrap_or_default()) " · "
        }
    }
}

/// The steady count as steps, with a shaded gap wherever it was unknown.
fn plot(state: &CameraState) -> Markup {
    let ages = state.changes.iter().map(|(time, _)| time.elapsed());
    let span = ages.clone().next().unwrap_or_default().clamp(MIN_PLOT_SPAN, HISTORY_LENGTH);
    let starts: Vec<f64> =
        ages.map(|age| 100.0 * (1.0 - age.div_duration_f64(span)).max(0.0)).collect();
    let top = state.changes.iter().filter_map(|&(_, steady)| steady).max().unwrap_or(0).max(1);
    let (mut line, mut gaps, mut is_joined) = (String::new(), String::new(), false);
    for (index, &(_, steady)) in state.changes.iter().enumerate() {
        let (from, to) = (starts[index], starts.get(index + 1).unwrap_or(&100.0));
        match steady.map(|count| 95.0 - 85.0 * f64::from(count) / f64::from(top)) {
            Some(y) => {
                line += &format!("{}{from:.2} {y:.1}H{to:.2}", if is_joined { 'L' } else { 'M' })
            }
            None => gaps += &format!("M{from:.2} 0H{to:.2}V100H{from:.2}Z"),
        }
        is_joined = steady.is_some();
    }
    html! {
        figure {
            svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="The recent counts" {
                path.gaps d=(gaps) {}
                path.line d=(line) {}
            }
            figcaption.faint {
                span { (format!("{:.0} min ago", span.as_secs_f64() / 60.0)) }
                span { "0 to " (top) }
                span { "now" }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::printer::tests::partly_blind;

    fn page_of(report: Report) -> String {
        crate::pipeline::init().unwrap();
        let status = Arc::new(Status::new("lot"));
        status.record(&report.into());
        render(&[status], Shard::ALL)
    }

    #[test]
    fn a_partly_blind_camera_shows_its_picture_and_its_good_zones_but_no_total() {
        let mut report = partly_blind();
        let page = page_of(report.clone());
        for text in ["Counting 0 of 1", "<img", ">?<", "partly unknown: blind", "north 7 / 10"] {
            assert!(page.contains(text), "{text} in {page}");
        }
        assert!(page.contains("south unknown") && !page.contains(" free"));
        report.zones.retain(|zone| zone.unknown.is_some());
        let page = page_of(report);
        assert!(page.contains(">unknown: blind") && !page.contains("<img"));
    }
}
