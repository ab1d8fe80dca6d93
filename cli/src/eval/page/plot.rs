//! The plot of predicted against true counts.

use maud::{Markup, html};

use super::Entry;

const PLOT_SIDE: f64 = 400.0;

/// The axes are logarithmic, since a few images hold thousands.
pub fn plot(entries: &[Entry]) -> Markup {
    let max_count = entries
        .iter()
        .map(|entry| entry.outcome.predicted.max(entry.outcome.found.len() as f64))
        .fold(5.0, f64::max);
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
            @for entry @ Entry { id, sample, outcome } in entries {
                circle data-opens=(id) cx=(place(sample.objects.len() as f64)) cy=(PLOT_SIDE - place(outcome.predicted)) r="4" {
                    title { (entry.caption()) }
                }
            }
        }
    }
}
