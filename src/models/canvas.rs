//! The canvas: a picture at the scale that a model was trained on.

use std::ops::Range;

use candle_core::Tensor;

use crate::{Picture, Rect, frame::covered_area, layers::Span};

/// On fewer tiles a side than this, a model sees too little of the surroundings.
pub(crate) const MIN_TILES: usize = 8;

/// Rows and columns of tiles.
pub(crate) type Tiles = [Range<usize>; 2];

/// A model's input.
#[derive(Clone)]
pub(crate) struct Canvas {
    /// (height, width, 3): bytes, or floats in [0, 1].
    pub pixels: Tensor,
    /// Their rows and their columns on the whole canvas.
    pub spans: [Span; 2],
}

impl Canvas {
    pub(super) fn whole(pixels: Tensor) -> candle_core::Result<Self> {
        Ok(Self { spans: [pixels.dim(0)?.into(), pixels.dim(1)?.into()], pixels })
    }
}

/// How a camera's pictures are resized, so that objects keep the size that the exemplars had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub size: CanvasSize,
    /// The side, in pixels, of the tiles that crops are made of.
    pub tile: u32,
    pub cropping: Cropping,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CanvasSize {
    /// About so many tiles, in the picture's aspect ratio.
    Tiles(f64),
    /// A square of this side, whatever the picture's shape.
    Square(u32),
}

/// How far a model can work on less than the whole canvas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cropping {
    Never,
    /// It can leave out what lies beyond the zones.
    Window,
    /// Its scores are local too, so those of a crop can be merged into those of the whole.
    Local,
}

impl Scale {
    /// In tiles.
    pub(crate) fn area(self) -> f64 {
        match self.size {
            CanvasSize::Tiles(tiles) => tiles,
            CanvasSize::Square(side) => (f64::from(side) / f64::from(self.tile)).powi(2),
        }
    }

    /// A square canvas keeps its size.
    pub(crate) fn with_area(self, tiles: f64) -> Self {
        match self.size {
            CanvasSize::Tiles(_) => Self { size: CanvasSize::Tiles(tiles), ..self },
            CanvasSize::Square(_) => self,
        }
    }

    /// The geometric mean of the canvas's sides, in pixels.
    pub(crate) fn side(self) -> f64 {
        self.area().sqrt() * f64::from(self.tile)
    }

    /// The whole tiles of the canvas that cover `window`, which is in fractions of its sides.
    pub(crate) fn view(self, picture: &Picture, window: Rect) -> View {
        let [width, height] = match self.size {
            CanvasSize::Tiles(tiles) => grid(picture.aspect(), tiles).map(|n| n * self.tile),
            CanvasSize::Square(side) => [side; 2],
        };
        let tile = self.tile as usize;
        let span = |start: f64, length: f64, whole: usize| {
            if !whole.is_multiple_of(tile) || self.cropping == Cropping::Never {
                return whole.into();
            }
            let tiles = (whole / tile) as f64;
            let run = (start * tiles) as usize..((start + length) * tiles).ceil() as usize;
            let run = widened(run, MIN_TILES, whole / tile);
            Span { whole, part: run.start * tile..run.end * tile }
        };
        let rows = span(window.y, window.height, height as usize);
        View { tile, spans: [rows, span(window.x, window.width, width as usize)] }
    }
}

/// A run of at least `min` of `length` places, as nearly centred on `run` as fits.
pub(crate) fn widened(run: Range<usize>, min: usize, length: usize) -> Range<usize> {
    let count = run.len().max(min).min(length);
    let first = ((run.start + run.end).saturating_sub(count) / 2).min(length - count);
    first..first + count
}

/// Columns and rows that make about `cells` cells, even for a sliver of a picture.
fn grid(aspect: f64, cells: f64) -> [u32; 2] {
    [cells * aspect, cells / aspect].map(|square| square.sqrt().min(cells).round().max(1.0) as u32)
}

/// A crop of a canvas, or all of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct View {
    pub tile: usize,
    /// Rows and columns of pixels.
    pub spans: [Span; 2],
}

impl View {
    /// In fractions of the picture's sides.
    pub(crate) fn area(&self) -> Rect {
        covered_area(&self.spans)
    }

    /// `tiles` are counted from this view's corner.
    pub(crate) fn crop(&self, tiles: &Tiles) -> Self {
        let spans = [0, 1].map(|axis| {
            let Span { whole, ref part } = self.spans[axis];
            let at = |tile: usize| part.start + tile * self.tile;
            Span { whole, part: at(tiles[axis].start)..at(tiles[axis].end) }
        });
        Self { spans, ..*self }
    }

    /// The longer side, in tiles, of a box whose size is in fractions of the picture's sides.
    pub(crate) fn tiles_across(&self, [width, height]: [f64; 2]) -> usize {
        let [rows, columns] = self.spans.each_ref().map(|span| span.whole as f64);
        ((width * columns).max(height * rows) / self.tile as f64).round() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_is_whole_tiles_round_its_window() {
        let window = Rect { x: 0.26, y: 0.99, width: 0.48, height: 0.01 };
        let scale = Scale { size: CanvasSize::Tiles(512.0), tile: 10, cropping: Cropping::Local };
        let view = scale.view(&Picture::from_rgb(2, 1, 6, &[0; 6]).unwrap(), window);
        assert_eq!(view.area(), Rect { x: 0.25, y: 0.5, width: 0.5, height: 0.5 });
        assert_eq!(view.crop(&[1..2, 2..4]).spans.map(|span| span.part), [90..100, 100..120]);
    }

    #[test]
    fn grid_keeps_the_aspect_and_bounds_the_cost() {
        assert_eq!(grid(16.0 / 9.0, 576.0), [32, 18]);
        assert_eq!(grid(16_384.0, 800.0), [800, 1]);
        assert_eq!(grid(1e-6, 800.0), [1, 800]);
    }
}
