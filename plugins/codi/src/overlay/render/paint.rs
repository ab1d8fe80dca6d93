//! Cairo operations that figures and outlines share.

use cairo::{Context, Error};
use kurbo::{Point, Vec2};

use crate::overlay::colours::BLACK;

pub(super) fn set_colour(context: &Context, colour: u32, opacity: f64) {
    let [_, red, green, blue] = colour.to_be_bytes().map(|part| f64::from(part) / 255.0);
    context.set_source_rgba(red, green, blue, opacity);
}

pub(super) fn fill(context: &Context, colour: u32, opacity: f64) -> Result<(), Error> {
    set_colour(context, colour, opacity);
    context.fill()
}

pub(super) fn trace(context: &Context, points: &[Point]) {
    context.new_sub_path();
    points.iter().for_each(|point| context.line_to(point.x, point.y));
}

/// Edged in black, to show on any background.
pub(super) fn stroke(context: &Context, colour: u32, width: f64) -> Result<(), Error> {
    context.set_line_join(cairo::LineJoin::Round);
    context.set_line_cap(cairo::LineCap::Round);
    for (colour, opacity, width) in
        [(BLACK, 0.35, width + (0.5 * width).max(1.5)), (colour, 1.0, width)]
    {
        set_colour(context, colour, opacity);
        context.set_line_width(width);
        context.stroke_preserve()?;
    }
    context.new_path();
    Ok(())
}

/// Traces an arrow from `tail` to `tail + reach`.
pub(super) fn trace_arrow(context: &Context, tail: Point, reach: Vec2) {
    let outline = [
        (0.0, 0.11),
        (0.5, 0.11),
        (0.5, 0.38),
        (1.0, 0.0),
        (0.5, -0.38),
        (0.5, -0.11),
        (0.0, -0.11),
    ];
    trace(context, &outline.map(|(along, across)| tail + along * reach + across * reach.turn_90()));
    context.close_path();
}
