//! The canvas: a picture at the scale that the model was trained on.

use std::ops::Range;

use candle_core::{Device, IndexOp, Tensor};
use image::{DynamicImage, RgbImage};

use crate::{
    Picture, Rect, Result,
    frame::resized_floats,
    layers::{Interpolation, Span},
    models::{Canvas, CanvasRule, FittedLimits},
};

/// The largest canvas, which bounds a count's memory: a little over 4K at its own size.
const MOST_PIXELS: f64 = 4096.0 * 2304.0;
/// Objects shrink to this share of the side that the model wants, before a canvas grows large.
const SMALLEST_SIDE: f64 = 0.65;
/// The paper doubles its canvas when the exemplars' mean area is at most this share of it.
const SMALL_EXEMPLARS: f64 = 1250.0 / (512.0 * 512.0);
/// Kinds share a canvas when the areas that they want differ by no more than this factor.
const SHARED_AREA_RATIO: f64 = 2.25;
/// On fewer tiles a side than this, a model sees too little of the surroundings.
pub(super) const FEWEST_TILES: usize = 8;
/// A multiple of what any UNet of the paper's needs.
const SQUARE_TILE: u32 = 64;
/// Cells of the thumbnail on a side of a tile. A cell is far smaller than an object, and large
/// enough for a camera's noise to cancel.
pub(super) const CELLS_PER_TILE: usize = 4;

/// Rows and columns of tiles.
pub(super) type Tiles = [Range<usize>; 2];

/// How the pictures of one view are drawn, so that objects keep the size that the exemplars had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    /// About so many square tiles of `tile` pixels a side.
    Fitted {
        tiles: f64,
        tile: u32,
    },
    Square {
        side: u32,
        doubled: bool,
    },
    Sampled {
        side: u32,
    },
}

impl Scale {
    /// `boxes` are in fractions of the picture's sides, and it has so many `pixels`.
    pub(crate) fn new(rule: CanvasRule, boxes: &[Rect], pixels: f64) -> Self {
        let areas = boxes.iter().map(|rect| rect.width * rect.height);
        match rule {
            CanvasRule::Fitted { limits, patch, multiple } => {
                let sides: Vec<f64> = areas.filter(|&area| area > 0.0).map(f64::sqrt).collect();
                // The harmonic mean leans to the small ones, which are the first to be missed.
                let side = sides.len() as f64 / sides.iter().map(|side| side.recip()).sum::<f64>();
                let patches = patches(limits, patch, side, pixels);
                Self::Fitted { tiles: patches / f64::from(multiple.pow(2)), tile: patch * multiple }
            }
            CanvasRule::Square { side } => {
                let mean = areas.sum::<f64>() / boxes.len() as f64;
                Self::Square { side, doubled: !boxes.is_empty() && mean <= SMALL_EXEMPLARS }
            }
            CanvasRule::Sampled { side } => Self::Sampled { side },
        }
    }

    /// Groups kinds of about one size, given the boxes of each.
    pub(crate) fn shared(
        rule: CanvasRule,
        kinds: &[Vec<Rect>],
        pixels: f64,
    ) -> Vec<(Self, Vec<usize>)> {
        let area = |kind: usize| Self::new(rule, &kinds[kind], pixels).area();
        let mut order: Vec<_> = (0..kinds.len()).collect();
        order.sort_by(|&a, &b| area(a).total_cmp(&area(b)));
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for kind in order {
            match groups.last_mut() {
                Some(group) if area(kind) <= SHARED_AREA_RATIO * area(group[0]) => group.push(kind),
                _ => groups.push(vec![kind]),
            }
        }
        let boxes = |group: &[usize]| {
            group.iter().flat_map(|&kind| kinds[kind].clone()).collect::<Vec<_>>()
        };
        groups.into_iter().map(|group| (Self::new(rule, &boxes(&group), pixels), group)).collect()
    }

    /// To compare with that of another scale of the same model.
    pub(super) fn area(self) -> f64 {
        match self {
            Self::Fitted { tiles, .. } => tiles,
            Self::Square { doubled: true, .. } => 4.0,
            Self::Square { doubled: false, .. } | Self::Sampled { .. } => 1.0,
        }
    }

    /// Whether a part of the canvas can be counted by itself. The other models look at it all.
    pub(super) fn has_parts(self) -> bool {
        matches!(self, Self::Fitted { .. })
    }

    /// The whole tiles of the canvas that cover `window`, which is in fractions of its sides.
    pub(crate) fn view(self, picture: &Picture, window: Rect) -> View {
        let (tile, [width, height]) = match self {
            Self::Fitted { tiles, tile } => (tile, grid(picture.aspect(), tiles).map(|n| n * tile)),
            Self::Square { side, doubled } => (SQUARE_TILE, [side << u32::from(doubled); 2]),
            Self::Sampled { side } => (SQUARE_TILE, [side; 2]),
        };
        let tile = tile as usize;
        let span = |start: f64, length: f64, whole: usize| {
            if !whole.is_multiple_of(tile) || matches!(self, Self::Sampled { .. }) {
                return whole.into();
            }
            let tiles = (whole / tile) as f64;
            let run = (start * tiles) as usize..((start + length) * tiles).ceil() as usize;
            let run = widened(run, FEWEST_TILES, whole / tile);
            Span { whole, part: run.start * tile..run.end * tile }
        };
        let rows = span(window.y, window.height, height as usize);
        View { scale: self, tile, spans: [rows, span(window.x, window.width, width as usize)] }
    }
}

/// A run of at least `fewest` of `length` places, as nearly centred on `run` as fits.
pub(super) fn widened(run: Range<usize>, fewest: usize, length: usize) -> Range<usize> {
    let count = run.len().max(fewest).min(length);
    let first = ((run.start + run.end).saturating_sub(count) / 2).min(length - count);
    first..first + count
}

/// A part of a canvas, or all of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct View {
    scale: Scale,
    tile: usize,
    /// Rows and columns of pixels.
    pub spans: [Span; 2],
}

impl View {
    /// In fractions of the picture's sides.
    pub(super) fn area(&self) -> Rect {
        let [[y, height], [x, width]] = self.spans.each_ref().map(|Span { whole, part }| {
            [part.start, part.len()].map(|pixels| pixels as f64 / *whole as f64)
        });
        Rect { x, y, width, height }
    }

    /// `tiles` are counted from this view's corner.
    pub(super) fn part(&self, tiles: &Tiles) -> Self {
        let spans = [0, 1].map(|axis| {
            let Span { whole, ref part } = self.spans[axis];
            let at = |tile: usize| part.start + tile * self.tile;
            Span { whole, part: at(tiles[axis].start)..at(tiles[axis].end) }
        });
        Self { spans, ..*self }
    }

    /// The longer side, in tiles, of a box whose size is in fractions of the picture's sides.
    pub(super) fn tiles_across(&self, [width, height]: [f64; 2]) -> usize {
        let [rows, columns] = self.spans.each_ref().map(|span| span.whole as f64);
        ((width * columns).max(height * rows) / self.tile as f64).round() as usize
    }

    pub(super) fn thumbnail(&self, picture: &Picture) -> Result<RgbImage> {
        let cells = |span: &Span| (span.part.len().div_ceil(self.tile) * CELLS_PER_TILE) as u32;
        picture.resized(self.area(), [cells(&self.spans[1]), cells(&self.spans[0])])
    }

    pub(crate) fn draw(&self, picture: &Picture, device: &Device) -> Result<Canvas> {
        let pixels = match self.scale {
            Scale::Sampled { .. } => {
                let shape = (picture.height() as usize, picture.width() as usize, 3);
                let bytes = Tensor::from_slice(picture.rgb(), shape, device)?;
                Interpolation::Bilinear.resize(&Canvas::unit(&bytes)?, &self.spans)?
            }
            _ if device.is_cpu() => self.on_host(picture)?,
            _ => self.on_device(picture, device)?,
        };
        match self.scale {
            Scale::Fitted { .. } | Scale::Sampled { .. } => {
                Ok(Canvas { pixels, spans: self.spans.clone() })
            }
            // The authors enlarge the canvas rather than the picture.
            Scale::Square { side, .. } => {
                let [rows, columns] = &self.spans;
                let pixels = match rows.whole == side as usize {
                    true => pixels.i((rows.part.clone(), columns.part.clone()))?.contiguous()?,
                    false => Interpolation::Bilinear.resize(&pixels, &self.spans)?,
                };
                Ok(Canvas::whole(pixels)?)
            }
        }
    }

    fn on_host(&self, picture: &Picture) -> Result<Tensor> {
        let [height, width] = self.spans.each_ref().map(|span| span.part.len());
        Ok(match self.scale {
            Scale::Fitted { .. } | Scale::Sampled { .. } => {
                let bytes = picture.resized(self.area(), [width as u32, height as u32])?;
                Tensor::from_vec(bytes.into_raw(), (height, width, 3), &Device::Cpu)?
            }
            // In floating point, as the authors do.
            Scale::Square { side, .. } => {
                let floats = DynamicImage::from(picture.pixels().clone()).into_rgb32f();
                let floats = resized_floats(&floats, [side; 2])?.into_raw();
                Tensor::from_vec(floats, (side as usize, side as usize, 3), &Device::Cpu)?
            }
        })
    }

    fn on_device(&self, picture: &Picture, device: &Device) -> Result<Tensor> {
        let spans = match self.scale {
            Scale::Fitted { .. } | Scale::Sampled { .. } => self.spans.clone(),
            Scale::Square { side, .. } => [side as usize; 2].map(Span::from),
        };
        Ok(picture.resized_on(device, &spans)?)
    }
}

/// The canvas's area in patches, for exemplars whose mean side is this share of the picture's.
/// Past the model's limit it grows only as far as objects need to be told apart, and never beyond
/// the picture's own `pixels`.
fn patches(limits: FittedLimits, patch: u32, mean_side: f64, pixels: f64) -> f64 {
    let patches = (limits.exemplar_side / mean_side / f64::from(patch)).powi(2);
    let own = pixels.min(MOST_PIXELS) / f64::from(patch).powi(2);
    let most = (patches * SMALLEST_SIDE.powi(2)).min(own).max(limits.max_patches.into());
    patches.min(most).max(limits.min_patches.into())
}

/// Columns and rows that make about `cells` cells, even for a sliver of a picture.
fn grid(aspect: f64, cells: f64) -> [u32; 2] {
    [cells * aspect, cells / aspect].map(|square| square.sqrt().min(cells).round().max(1.0) as u32)
}

#[cfg(test)]
mod tests;
