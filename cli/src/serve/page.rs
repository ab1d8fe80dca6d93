//! The status page.

use std::{sync::Arc, time::Duration};

use codi::Report;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::status::{REMEMBERED, Seen, Status};
use crate::shard::Shard;

const STYLE: &str = concat!(include_str!("../theme.css"), include_str!("page.css"));
const SHORTEST_PLOT: Duration = Duration::from_secs(60);

pub fn render(cameras: &[Arc<Status>], shard: Shard) -> String {
    let seen: Vec<Seen> = cameras.iter().map(|camera| camera.seen().clone()).collect();
    let known = seen.iter().filter_map(Seen::known).count();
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
                main { @for (camera, seen) in cameras.iter().zip(&seen) { (card(&camera.name, seen)) } }
            }
            script type="module" { (PreEscaped(include_str!("page.js"))) }
        }
    };
    page.into_string()
}

fn card(name: &str, seen: &Seen) -> Markup {
    let reason = seen.report.as_ref().and_then(|report| report.unknown).map(codi::Unknown::name);
    html! {
        article {
            @if let Some(report) = seen.known() {
                @let file = utf8_percent_encode(name, NON_ALPHANUMERIC);
                img.view src={ "snapshots/" (file) ".jpg?" (report.frame) } alt="The latest frame";
            } @else {
                p.view.bad[seen.problem.is_some()] { (seen.problem.as_deref().unwrap_or("Waiting for a count")) }
            }
            div.figures {
                h2 { (name) }
                @if let (Some(report), Some(age)) = (seen.known(), seen.age()) {
                    strong { (report.steady.unwrap_or_default()) }
                    p.faint { (details(report)) (age.as_secs()) " s ago" }
                } @else {
                    strong.faint { "?" }
                    p.faint { "unknown: " (reason.unwrap_or("starting")) }
                }
            }
            (plot(seen))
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
fn plot(seen: &Seen) -> Markup {
    let ages = seen.changes.iter().map(|(time, _)| time.elapsed());
    let span = ages.clone().next().unwrap_or_default().clamp(SHORTEST_PLOT, REMEMBERED);
    let starts: Vec<f64> =
        ages.map(|age| 100.0 * (1.0 - age.div_duration_f64(span)).max(0.0)).collect();
    let top = seen.changes.iter().filter_map(|&(_, steady)| steady).max().unwrap_or(0).max(1);
    let (mut line, mut gaps, mut is_joined) = (String::new(), String::new(), false);
    for (index, &(_, steady)) in seen.changes.iter().enumerate() {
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
