//! The zones and lines. They are kept as tiles, so that a change redraws only those that it touches.

use cairo::{Context, Error, Operator};
use kurbo::{Affine, Point, Rect, Vec2};

use super::{
    Result, Target,
    paint::{fill, set_colour, stroke, trace, trace_arrow},
    sprite::{Sprite, Stamp},
};
use crate::overlay::{colours::BLACK, view::bounds_of};

/// In pixels.
const TILE: [i32; 2] = [256, 128];
const TINT_OPACITY: f64 = 0.11;
/// The distance between stripes, in widths of the outline.
const STRIPE_SPACING: f64 = 9.0;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::overlay) enum Fill {
    Clear,
    Tint,
    /// Grey alone would look like an empty space on asphalt.
    Stripes,
}

#[derive(PartialEq)]
pub(in crate::overlay) enum Outline {
    /// Its fill replaces those of the zones before it.
    Zone {
        corners: Vec<Point>,
        width: f64,
        colour: u32,
        fill: Fill,
    },
    Line {
        points: Vec<Point>,
        width: f64,
        colour: u32,
    },
    Arrow {
        tail: Point,
        reach: Vec2,
        colour: u32,
    },
}

pub(super) struct Backdrop {
    outlines: Vec<Outline>,
    visible: Rect,
    /// Of tiles, across and down.
    counts: [i32; 2],
    /// Row by row. `None` for one that is empty.
    tiles: Vec<Option<Stamp>>,
}

impl Backdrop {
    pub(super) fn new(target: &Target) -> Self {
        let counts = [0, 1].map(|axis| (target.pixels[axis] + TILE[axis] - 1) / TILE[axis]);
        let tiles = vec![None; (counts[0] * counts[1]) as usize];
        Self { outlines: Vec::new(), visible: Rect::ZERO, counts, tiles }
    }

    pub(super) fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.tiles.iter().flatten()
    }

    pub(super) fn update(
        &mut self,
        outlines: Vec<Outline>,
        visible: Rect,
        target: &Target,
    ) -> Result<()> {
        if outlines == self.outlines && visible == self.visible {
            return Ok(());
        }
        let mut is_stale = vec![visible != self.visible; self.tiles.len()];
        let mut contents = vec![Vec::new(); self.tiles.len()];
        for index in 0..outlines.len().max(self.outlines.len()) {
            let (old, new) = (self.outlines.get(index), outlines.get(index));
            for changed in old.into_iter().chain(new).filter(|_| old != new) {
                self.tiles_under(changed, target).for_each(|tile| is_stale[tile] = true);
            }
            if let Some(new) = new {
                self.tiles_under(new, target).for_each(|tile| contents[tile].push(new));
            }
        }
        for (index, content) in contents.iter().enumerate().filter(|&(index, _)| is_stale[index]) {
            let place = [index as i32 % self.counts[0], index as i32 / self.counts[0]];
            let corner = |shift: i32| {
                (f64::from((place[0] + shift) * TILE[0]), f64::from((place[1] + shift) * TILE[1]))
            };
            let bounds = Rect::from_points(corner(0), corner(1));
            let render =
                || Sprite::render(bounds, target, |context| Ok(draw(context, content, visible)?));
            let sprite = (!content.is_empty()).then(render).transpose()?;
            self.tiles[index] = sprite
                .filter(|sprite| !sprite.is_empty())
                .map(|sprite| Stamp { sprite: sprite.into(), at: [0, 0] });
        }
        (self.outlines, self.visible) = (outlines, visible);
        Ok(())
    }

    fn tiles_under(&self, outline: &Outline, target: &Target) -> impl Iterator<Item = usize> {
        let [width, height] = TILE.map(f64::from);
        let to_tiles =
            Affine::scale_non_uniform((width * target.pixel_aspect).recip(), height.recip());
        let (Rect { x0, y0, x1, y1 }, [across, down]) =
            (to_tiles.transform_rect_bbox(outline.bounds()).expand(), self.counts);
        let columns = (x0 as i32).max(0)..(x1 as i32).min(across);
        ((y0 as i32).max(0)..(y1 as i32).min(down)).flat_map(move |row| {
            columns.clone().map(move |column| (row * across + column) as usize)
        })
    }
}

impl Outline {
    pub(in crate::overlay) fn bounds(&self) -> Rect {
        let (bounds, margin) = match self {
            Self::Zone { corners, .. } => (bounds_of(corners), 0.0),
            Self::Line { points, width, .. } => (bounds_of(points), *width + 1.0),
            Self::Arrow { tail, reach, .. } => {
                (Rect::from_points(*tail, *tail + *reach), 0.4 * reach.hypot())
            }
        };
        bounds.inflate(margin, margin)
    }
}

fn draw(context: &Context, outlines: &[&Outline], visible: Rect) -> std::result::Result<(), Error> {
    context.rectangle(visible.x0, visible.y0, visible.width(), visible.height());
    context.clip();
    for outline in outlines {
        if let Outline::Zone { corners, width, colour, fill: kind } = outline {
            trace(context, corners);
            context.set_operator(Operator::Source);
            fill(context, *colour, if *kind == Fill::Clear { 0.0 } else { TINT_OPACITY })?;
            context.set_operator(Operator::Over);
            if *kind == Fill::Stripes {
                within(context, corners, || hatch(context, *colour, *width))?;
            }
        }
    }
    for &outline in outlines {
        match *outline {
            // Only the inner half is drawn, so that neighbours keep their own colours.
            Outline::Zone { ref corners, width, colour, .. } => within(context, corners, || {
                trace(context, corners);
                context.close_path();
                stroke(context, colour, 2.0 * width)
            })?,
            Outline::Line { ref points, width, colour } => {
                trace(context, points);
                stroke(context, colour, width)?;
            }
            Outline::Arrow { tail, reach, colour } => {
                trace_arrow(context, tail, reach);
                set_colour(context, BLACK, 0.6);
                context.set_line_width(0.1 * reach.hypot());
                context.stroke_preserve()?;
                fill(context, colour, 1.0)?;
            }
        }
    }
    Ok(())
}

fn within(
    context: &Context,
    corners: &[Point],
    draw: impl Fn() -> std::result::Result<(), Error>,
) -> std::result::Result<(), Error> {
    context.save()?;
    trace(context, corners);
    context.clip();
    draw()?;
    context.restore()
}

/// Each stripe is where x + y is a multiple of the spacing, so those of all tiles line up.
fn hatch(context: &Context, colour: u32, width: f64) -> std::result::Result<(), Error> {
    let ((x0, y0, x1, y1), spacing) = (context.clip_extents()?, STRIPE_SPACING * width);
    let (top, bottom) = (y0 - spacing, y1 + spacing);
    for stripe in ((x0 + y0) / spacing) as i32..=((x1 + y1) / spacing) as i32 + 1 {
        let sum = f64::from(stripe) * spacing;
        trace(context, &[Point::new(sum - top, top), Point::new(sum - bottom, bottom)]);
    }
    set_colour(context, colour, 0.8);
    context.set_line_width(width);
    context.stroke()
}
