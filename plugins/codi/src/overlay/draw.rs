//! What the overlay looks like.

use std::f64::consts::{FRAC_PI_2, TAU};

use cairo::{Context, Error};
use codi::Report;

const DOT_COLOUR: (f64, f64, f64) = (0.2, 1.0, 0.25);
const PLATE_OPACITY: f64 = 0.78;
const FONT: &str = "Sans Bold";

/// Sizes follow the frame's, down to what is still legible.
pub(super) fn draw(
    context: &Context,
    report: &Report,
    width: f64,
    height: f64,
) -> Result<(), Error> {
    let side = (width * height).sqrt();
    // In a crowd, dots shrink so that they hide neither each other nor the objects.
    let spacing = side / (report.points.len() as f64).sqrt().max(1.0);
    let radius = (side / 140.0).min(spacing / 8.0).max(2.5);
    for point in &report.points {
        let x = f64::from(point.x) / f64::from(report.width) * width;
        let y = f64::from(point.y) / f64::from(report.height) * height;
        dot(context, x, y, radius)?;
    }
    plate(context, &report.count.to_string(), (side / 20.0).max(14.0))
}

/// Ringed in black, to show on any background.
fn dot(context: &Context, x: f64, y: f64, radius: f64) -> Result<(), Error> {
    for (radius, (red, green, blue)) in [(radius * 1.3, (0.0, 0.0, 0.0)), (radius, DOT_COLOUR)] {
        context.arc(x, y, radius, 0.0, TAU);
        context.set_source_rgb(red, green, blue);
        context.fill()?;
    }
    Ok(())
}

/// A dot as a legend, then `text`, on a dark plate.
fn plate(context: &Context, text: &str, size: f64) -> Result<(), Error> {
    let mut font = pango::FontDescription::from_string(FONT);
    font.set_absolute_size(size * f64::from(pango::SCALE));
    let layout = pangocairo::functions::create_layout(context);
    layout.set_font_description(Some(&font));
    layout.set_text(text);
    let (text_width, text_height) = layout.pixel_size();

    let (margin, corner) = (size * 0.3, size * 0.25);
    let (text_left, bottom) = (margin + size, margin + f64::from(text_height) + size * 0.2);
    let right = text_left + f64::from(text_width) + size * 0.35;
    let (near, far_x, far_y) = (margin + corner, right - corner, bottom - corner);
    for (quarter, (x, y)) in
        (0..).map(f64::from).zip([(far_x, far_y), (near, far_y), (near, near), (far_x, near)])
    {
        context.arc(x, y, corner, quarter * FRAC_PI_2, (quarter + 1.0) * FRAC_PI_2);
    }
    context.set_source_rgba(0.0, 0.0, 0.0, PLATE_OPACITY);
    context.fill()?;

    dot(context, margin + size * 0.52, (margin + bottom) / 2.0, size * 0.2)?;
    context.move_to(text_left, margin + size * 0.1);
    context.set_source_rgb(1.0, 1.0, 1.0);
    pangocairo::functions::show_layout(context, &layout);
    context.status()
}
