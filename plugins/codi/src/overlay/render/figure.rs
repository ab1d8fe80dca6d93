//! The small things that the overlay is made of. Two that are equal look the same.

use std::f64::consts::{FRAC_PI_2, TAU};

use cairo::Context;
use kurbo::{Affine, Point, Rect, Vec2};
use pango::{FontDescription, prelude::*};

use super::{
    Result, Target,
    paint::{fill, set_colour, trace, trace_arrow},
    sprite::Sprite,
};
use crate::overlay::colours::BLACK;

const PLATE_OPACITY: f64 = 0.84;
/// Of a dot's black edge, relative to its radius.
const DOT_EDGE: f64 = 1.3;

/// Rounded to a quarter of a unit, so that it can be part of a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::overlay) struct Length(i32);

impl From<f64> for Length {
    fn from(units: f64) -> Self {
        Self((4.0 * units).round() as i32)
    }
}

impl Length {
    fn units(self) -> f64 {
        f64::from(self.0) / 4.0
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::overlay) enum Figure {
    /// Put by its centre.
    Dot { radius: Length, colour: u32, is_ring: bool },
    /// Put by its centre. It points `degrees` clockwise from the right.
    Arrow { length: Length, degrees: i32, colour: u32 },
    /// A stroke to the pixel that is `reach` away.
    Segment { reach: [i32; 2], width: Length, colour: u32 },
    /// Whole pixels, put by the top left one.
    Bar { pixels: [i32; 2], colour: u32 },
    /// What text stands on, put by its top left corner.
    Plate { size: [Length; 2], radius: Length, colour: u32 },
    /// Put by the start of its baseline.
    Text { text: String, size: Length, colour: u32 },
}

impl Figure {
    /// At the pixel `phase`.
    pub(super) fn render(
        &self,
        phase: [i32; 2],
        font: &FontDescription,
        target: &Target,
    ) -> Result<Sprite> {
        let in_units = |[x, y]: [i32; 2]| Vec2::new(f64::from(x) * target.pixel_aspect, y.into());
        let centre = (in_units([1, 1]) / 2.0).to_point();
        let around_centre = |radius: f64| Rect::from_points(centre, centre).inflate(radius, radius);
        let sprite = |bounds: Rect, draw: &dyn Fn(&Context) -> Result<()>| {
            let (shift, to_pixels) =
                (in_units(phase), Affine::scale_non_uniform(target.pixel_aspect.recip(), 1.0));
            Sprite::render(to_pixels.transform_rect_bbox(bounds + shift), target, |context| {
                context.translate(shift.x, shift.y);
                draw(context)
            })
        };
        match *self {
            Self::Dot { radius, colour, is_ring } => {
                let discs = [(DOT_EDGE, BLACK), (1.0, colour), (0.6, BLACK)];
                sprite(around_centre(DOT_EDGE * radius.units()), &|context| {
                    for &(share, colour) in &discs[..if is_ring { 3 } else { 2 }] {
                        context.arc(centre.x, centre.y, share * radius.units(), 0.0, TAU);
                        fill(context, colour, 1.0)?;
                    }
                    Ok(())
                })
            }
            Self::Arrow { length, degrees, colour } => {
                let reach = length.units() * Vec2::from_angle(f64::from(degrees).to_radians());
                sprite(around_centre(0.6 * length.units()), &|context| {
                    trace_arrow(context, centre - reach / 2.0, reach);
                    Ok(fill(context, colour, 1.0)?)
                })
            }
            Self::Segment { reach, width, colour } => {
                let (end, radius) = (centre + in_units(reach), width.units() / 2.0);
                sprite(Rect::from_points(centre, end).inflate(radius, radius), &|context| {
                    trace(context, &[centre, end]);
                    set_colour(context, colour, 1.0);
                    context.set_line_width(width.units());
                    context.set_line_cap(cairo::LineCap::Round);
                    Ok(context.stroke()?)
                })
            }
            Self::Bar { pixels, colour } => {
                let size = in_units(pixels).to_size();
                sprite(size.to_rect(), &|context| {
                    context.rectangle(0.0, 0.0, size.width, size.height);
                    Ok(fill(context, colour, 1.0)?)
                })
            }
            Self::Plate { size: [width, height], radius, colour } => {
                let (bounds, radius) =
                    (Rect::new(0.0, 0.0, width.units(), height.units()), radius.units());
                let Rect { x0, y0, x1, y1 } = bounds.inflate(-radius, -radius);
                sprite(bounds, &|context| {
                    for (quarter, (x, y)) in
                        (0..).map(f64::from).zip([(x1, y1), (x0, y1), (x0, y0), (x1, y0)])
                    {
                        context.arc(x, y, radius, quarter * FRAC_PI_2, (quarter + 1.0) * FRAC_PI_2);
                    }
                    Ok(fill(context, colour, PLATE_OPACITY)?)
                })
            }
            Self::Text { ref text, size, colour } => {
                let layout = layout(font, text, size)?;
                let (ink, top) =
                    (layout.pixel_extents().0, -f64::from(layout.baseline() / pango::SCALE));
                let corner = Point::new(ink.x().into(), top + f64::from(ink.y()));
                let bounds = Rect::from_origin_size(
                    corner,
                    (f64::from(ink.width()), f64::from(ink.height())),
                );
                sprite(bounds.inflate(1.0, 1.0), &|context| {
                    context.move_to(0.0, top);
                    set_colour(context, colour, 1.0);
                    pangocairo::functions::show_layout(context, &layout);
                    Ok(context.status()?)
                })
            }
        }
    }
}

/// On square pixels: on others, the letters would be spaced wrongly.
pub(super) fn layout(font: &FontDescription, text: &str, size: Length) -> Result<pango::Layout> {
    let (context, mut font) = (pangocairo::FontMap::default().create_context(), font.clone());
    let mut options = cairo::FontOptions::new()?;
    // A desktop's subpixel smoothing would leave coloured fringes in the video.
    options.set_antialias(cairo::Antialias::Gray);
    pangocairo::functions::context_set_font_options(&context, Some(&options));
    font.set_absolute_size(size.units() * f64::from(pango::SCALE));
    let layout = pango::Layout::new(&context);
    layout.set_font_description(Some(&font));
    layout.set_single_paragraph_mode(true);
    layout.set_text(text);
    Ok(layout)
}
