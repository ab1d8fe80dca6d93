//! The HTML report: one self-contained file.

mod figure;
mod plot;

use std::cmp::Reverse;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Run,
    metrics::{Figures, IOU, Outcome, UNDEFINED, median},
    sets::Sample,
};

/// How many pictures of a run are shown at once, and stored at `MAX_PIXELS`.
const WORST: usize = 12;
const MAX_PIXELS: usize = 1920 * 1080;
/// Of the other pictures together. As JPEG in Base64, that is about 50 MB.
const MAX_PAGE_PIXELS: usize = 250_000_000;

/// One sample of one run.
struct Entry<'a> {
    /// Unique in the page.
    id: String,
    sample: &'a Sample,
    outcome: &'a Outcome,
}

impl Entry<'_> {
    fn counted(&self) -> f64 {
        (self.outcome.predicted * 10.0).round() / 10.0
    }

    /// The count's error would hide those that cancel.
    fn mistakes(&self) -> usize {
        self.outcome.missed() + self.outcome.false_points()
    }

    fn caption(&self) -> String {
        format!(
            "{}: counted {}, true {}; {} missed, {} false",
            self.sample.name,
            self.counted(),
            self.sample.objects.len(),
            self.outcome.missed(),
            self.outcome.false_points()
        )
    }
}

/// `settings` says in a line what was scored.
pub fn render(settings: &str, runs: &[Run]) -> Result<String> {
    let pictures: usize = runs.iter().map(|run| run.outcomes.len()).sum();
    let pixels = (MAX_PAGE_PIXELS / pictures.max(1)).min(MAX_PIXELS);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { "codi eval" }
            style { (PreEscaped(include_str!("style.css"))) }
            h1 { "codi eval" }
            p { (settings) }
            div.scrolls {
                table {
                    tr { th { "Set" } th { "Images" } @for name in Figures::names() { th { (name) } } }
                    @for (index, run) in runs.iter().enumerate() {
                        tr {
                            td { a href={ "#run" (index) } { (run.title()) } }
                            td { (run.outcomes.len()) }
                            @for figure in Figures::summary(&run.figures) { td { (figure) } }
                        }
                    }
                }
            }
            @for (index, run) in runs.iter().enumerate() { (section(index, run, pixels)?) }
            dialog aria-label="The picture, enlarged" {
                nav {
                    button data-step="-1" { "← Previous" }
                    button data-step="1" { "Next →" }
                    (figure::key())
                    form method="dialog" { button { "Close" } }
                }
                div.stage {}
            }
            script { (PreEscaped(include_str!("script.js"))) }
        }
    };
    Ok(page.into_string())
}

/// The pictures that are not among the worst are stored with at most this many `pixels`.
fn section(index: usize, run: &Run, pixels: usize) -> Result<Markup> {
    let samples = run.split.samples.iter().zip(&run.outcomes).enumerate();
    let mut entries: Vec<_> = samples
        .map(|(number, (sample, outcome))| Entry {
            id: format!("p{index}-{number}"),
            sample,
            outcome,
        })
        .collect();
    entries.sort_by_cached_key(|entry| {
        Reverse((entry.mistakes(), entry.outcome.error().abs() as u64))
    });
    let (worst, others) = entries.split_at(WORST.min(entries.len()));
    Ok(html! {
        h2 id={ "run" (index) } { (run.title()) }
        (plot::plot(&entries))
        h3 { "The worst images, by missed objects plus false points" }
        (figure::key())
        div.gallery {
            @for entry in worst {
                button id=(entry.id) data-opens=(entry.id) { (figure::figure(entry, run.shots, MAX_PIXELS)?) }
            }
        }
        h3 { "Every image" }
        (list(&entries))
        @for entry in others { template id=(entry.id) { (figure::figure(entry, run.shots, pixels)?) } }
    })
}

fn list(entries: &[Entry]) -> Markup {
    let columns = ["Image", "True", "Counted", "Missed", "False", "Missed + false", IOU];
    html! {
        div.scrolls {
            table.images {
                thead { tr { @for name in columns { th { button data-sorts { (name) } } } } }
                tbody {
                    @for entry @ Entry { id, sample, outcome } in entries {
                        tr {
                            td { button data-opens=(id) { (sample.name) } }
                            td { (sample.objects.len()) }
                            td { (entry.counted()) }
                            td { (outcome.missed()) }
                            td { (outcome.false_points()) }
                            td { (entry.mistakes()) }
                            td { (median(outcome.ious.clone()).map_or(UNDEFINED.into(), |iou| format!("{iou:.2}"))) }
                        }
                    }
                }
            }
        }
    }
}
