//! The HTML report: one self-contained file.

use anyhow::Result;
use base64::prelude::*;
use image::{DynamicImage, codecs::jpeg::JpegEncoder};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Run,
    metrics::{Figures, Outcome},
    sets::Sample,
};
use crate::still;

const WORST: usize = 8;
const THUMBNAIL_SIDE: u32 = 720;
const PLOT_SIDE: f64 = 400.0;

/// `settings` says in a line what was scored.
pub fn render(settings: &str, runs: &[Run]) -> Result<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { "codi eval" }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { "codi eval" }
            p { (settings) }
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
            @for (index, run) in runs.iter().enumerate() {
                h2 id={ "run" (index) } { (run.title()) }
                (plot(run))
                h3 { "The worst images" }
                p.key {
                    span.hit { "● matched point" } span.stray { "● point on no object" }
                    span.missed { "□ missed object" } span.exemplar { "□ exemplar" }
                }
                div.gallery { @for (sample, outcome) in worst(run) { (drawn(sample, outcome, run.shots)?) } }
            }
        }
    };
    Ok(page.into_string())
}

fn worst<'a>(run: &'a Run) -> Vec<(&'a Sample, &'a Outcome)> {
    let mut all: Vec<_> = run.split.samples.iter().zip(&run.outcomes).collect();
    all.sort_by(|a, b| b.1.error().abs().total_cmp(&a.1.error().abs()));
    all.truncate(WORST);
    all
}

/// Predicted against true counts. The axes are logarithmic, since a few images hold thousands.
fn plot(run: &Run) -> Markup {
    let max_count =
        run.outcomes.iter().map(|o| o.predicted.max(o.found.len() as f64)).fold(5.0, f64::max);
    let place = |count: f64| (PLOT_SIDE * count.ln_1p() / max_count.ln_1p()).round();
    let ticks = (0..7).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10f64.powi(power)));
    html! {
        svg.plot viewBox="-60 -15 480 465" role="img" aria-label="Predicted against true counts" {
            @for tick in [0.0].into_iter().chain(ticks).filter(|&tick| tick <= max_count) {
                @let (x, y) = (place(tick), PLOT_SIDE - place(tick));
                path.grid d={ "M" (x) " 0V" (PLOT_SIDE) "M0 " (y) "H" (PLOT_SIDE) } {}
                text x=(x) y=(PLOT_SIDE + 18.0) { (tick) }
                text x="-20" y=(y + 4.0) { (tick) }
            }
            path.ideal d={ "M0 " (PLOT_SIDE) "L" (PLOT_SIDE) " 0" } {}
            text x=(PLOT_SIDE / 2.0) y=(PLOT_SIDE + 40.0) { "true count" }
            text transform="translate(-46 200) rotate(-90)" { "predicted count" }
            @for (sample, outcome) in run.split.samples.iter().zip(&run.outcomes) {
                circle cx=(place(sample.objects.len() as f64)) cy=(PLOT_SIDE - place(outcome.predicted)) r="3.5" {
                    title { (caption(sample, outcome)) }
                }
            }
        }
    }
}

fn caption(sample: &Sample, outcome: &Outcome) -> String {
    format!(
        "{}: counted {}, true {}",
        sample.name,
        (outcome.predicted * 10.0).round() / 10.0,
        sample.objects.len()
    )
}

fn drawn(sample: &Sample, outcome: &Outcome, shots: usize) -> Result<Markup> {
    let picture = DynamicImage::from(still::to_image(&sample.picture()?)?);
    let (width, height, mut jpeg) = (picture.width(), picture.height(), Vec::new());
    let side = width.max(height);
    let thumbnail = picture.thumbnail(side.min(THUMBNAIL_SIDE), side.min(THUMBNAIL_SIDE));
    thumbnail.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 80))?;

    let missed = sample
        .objects
        .iter()
        .zip(&outcome.found)
        .filter(|&(_, found)| !found)
        .map(|(rect, _)| ("missed", rect));
    let exemplars =
        sample.exemplars.iter().take(if sample.exemplar_image.is_none() { shots } else { 0 });
    let short = |value: f64| format!("{value:.1}");
    Ok(html! {
        figure {
            svg viewBox={ "0 0 " (width) " " (height) } {
                image width=(width) height=(height) href={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) } {}
                @for (class, rect) in missed.chain(exemplars.map(|rect| ("exemplar", rect))) {
                    rect class=(class) x=(short(rect.x)) y=(short(rect.y)) width=(short(rect.width)) height=(short(rect.height)) {}
                }
                @for (at, hit) in &outcome.points {
                    circle.hit[*hit].stray[!hit] cx=(short(at.x)) cy=(short(at.y)) r=(short(f64::from(side) / 140.0)) {}
                }
            }
            figcaption { (caption(sample, outcome)) }
        }
    })
}
