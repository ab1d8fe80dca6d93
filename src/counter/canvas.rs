//! The canvas: a picture at the scale that the model was trained on.

use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::{F32x3, U8x3},
};
use image::{DynamicImage, ImageBuffer, Pixel, Rgb32FImage, imageops};

use crate::{
    Error, Picture, Rect, Result,
    models::{CanvasRule, FittedLimits},
};

/// The paper doubles its canvas when the exemplars' mean area is at most this share of it.
const SMALL_EXEMPLARS: f64 = 1250.0 / (512.0 * 512.0);
/// Kinds share a canvas when the areas that they want differ by no more than this factor.
const SHARED_AREA_RATIO: f64 = 2.25;
/// On fewer tiles a side than this, a model sees too little of the surroundings.
const FEWEST_TILES: u32 = 8;
/// A multiple of what any UNet of the paper's needs.
const SQUARE_TILE: u32 = 64;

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
}

impl Scale {
    /// `boxes` are in fractions of the picture's sides.
    pub(crate) fn new(rule: CanvasRule, boxes: &[Rect]) -> Self {
        let areas = boxes.iter().map(|rect| rect.width * rect.height);
        match rule {
            CanvasRule::Fitted { limits, patch, multiple } => {
                let sides: Vec<f64> = areas.filter(|&area| area > 0.0).map(f64::sqrt).collect();
                let patches =
                    patches(limits, patch, sides.iter().sum::<f64>() / sides.len() as f64);
                Self::Fitted { tiles: patches / f64::from(multiple.pow(2)), tile: patch * multiple }
            }
            CanvasRule::Square { side } => {
                let mean = areas.sum::<f64>() / boxes.len() as f64;
                Self::Square { side, doubled: !boxes.is_empty() && mean <= SMALL_EXEMPLARS }
            }
        }
    }

    /// Groups kinds of about one size, given the boxes of each.
    pub(crate) fn shared(rule: CanvasRule, kinds: &[Vec<Rect>]) -> Vec<(Self, Vec<usize>)> {
        let area = |kind: usize| match Self::new(rule, &kinds[kind]) {
            Self::Fitted { tiles, .. } => tiles,
            Self::Square { doubled, .. } => {
                if doubled {
                    4.0
                } else {
                    1.0
                }
            }
        };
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
        groups.into_iter().map(|group| (Self::new(rule, &boxes(&group)), group)).collect()
    }

    /// The whole tiles of `canvas` that cover `window`, and their place. Both are in fractions of
    /// its sides.
    pub(crate) fn crop(self, canvas: Rgb32FImage, window: Rect) -> (Rgb32FImage, Rect) {
        let tile = if let Self::Fitted { tile, .. } = self { tile } else { SQUARE_TILE };
        let span = |start: f64, length: f64, pixels: u32| {
            let tiles = pixels / tile;
            if !pixels.is_multiple_of(tile) || tiles <= FEWEST_TILES {
                return (0, pixels);
            }
            let (first, end) = (
                (start * f64::from(tiles)) as u32,
                ((start + length) * f64::from(tiles)).ceil() as u32,
            );
            let count = end.saturating_sub(first).clamp(FEWEST_TILES, tiles);
            (((first + end).saturating_sub(count) / 2).min(tiles - count) * tile, count * tile)
        };
        let (x, width) = span(window.x, window.width, canvas.width());
        let (y, height) = span(window.y, window.height, canvas.height());
        if (width, height) == canvas.dimensions() {
            return (canvas, Rect::WHOLE);
        }
        let part = Rect { x: x.into(), y: y.into(), width: width.into(), height: height.into() };
        let place =
            part.scaled(f64::from(canvas.width()).recip(), f64::from(canvas.height()).recip());
        (imageops::crop_imm(&canvas, x, y, width, height).to_image(), place)
    }

    pub(crate) fn draw(self, picture: &Picture) -> Result<Rgb32FImage> {
        match self {
            Self::Fitted { tiles, tile } => {
                let [columns, rows] = grid(picture.aspect(), tiles);
                let canvas = resized::<_, U8x3>(picture.pixels(), columns * tile, rows * tile)?;
                Ok(DynamicImage::from(canvas).into_rgb32f())
            }
            // The authors resize in floating point, and enlarge the canvas rather than the picture.
            Self::Square { side, doubled } => {
                let pixels = DynamicImage::from(picture.pixels().clone()).into_rgb32f();
                let canvas = resized::<_, F32x3>(&pixels, side, side)?;
                if doubled { resized::<_, F32x3>(&canvas, 2 * side, 2 * side) } else { Ok(canvas) }
            }
        }
    }
}

type Pixels<P> = ImageBuffer<P, Vec<<P as Pixel>::Subpixel>>;

/// Bilinear, and antialiased when it shrinks. `Same` is the resizer's name for `P`: left to find
/// that out, it is compiled for every kind of pixel, which takes minutes.
fn resized<P: Pixel, Same: PixelTrait>(
    source: &Pixels<P>,
    width: u32,
    height: u32,
) -> Result<Pixels<P>>
where
    P::Subpixel: bytemuck::Pod,
{
    let mut target = Pixels::<P>::new(width, height);
    let mut resize = || -> Result<(), Box<dyn std::error::Error>> {
        let (from, to) = (bytemuck::cast_slice(source), bytemuck::cast_slice_mut(&mut target));
        let from = TypedImageRef::<Same>::from_buffer(source.width(), source.height(), from)?;
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        Ok(Resizer::new().resize_typed(
            &from,
            &mut TypedImage::from_buffer(width, height, to)?,
            &options,
        )?)
    };
    resize().map_err(|error| Error::invalid("canvas size", format!("{width}×{height}"), error))?;
    Ok(target)
}

/// The canvas's area in patches, for exemplars whose mean side is this share of the picture's.
fn patches(limits: FittedLimits, patch: u32, mean_side: f64) -> f64 {
    let patches = (limits.exemplar_side / mean_side / f64::from(patch)).powi(2);
    patches.min(limits.max_patches.into()).max(limits.min_patches.into())
}

/// Columns and rows that make about `cells` cells, even for a sliver of a picture.
fn grid(aspect: f64, cells: f64) -> [u32; 2] {
    [cells * aspect, cells / aspect].map(|square| square.sqrt().min(cells).round().max(1.0) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn area_follows_the_exemplars_within_limits() {
        let limits = FittedLimits { exemplar_side: 42.0, min_patches: 576, max_patches: 3200 };
        let area = |side| patches(limits, 14, side);
        assert_eq!([area(0.5), area(0.1).round(), area(0.001)], [576.0, 900.0, 3200.0]);
    }

    #[test]
    fn kinds_of_about_one_size_share_a_canvas() {
        let limits = FittedLimits { exemplar_side: 42.0, min_patches: 576, max_patches: 3200 };
        let kinds = [0.12, 0.05, 0.1, 0.5].map(|side| vec![Rect::WHOLE.scaled(side, side)]);
        let groups = Scale::shared(CanvasRule::Fitted { limits, patch: 14, multiple: 2 }, &kinds);
        assert_eq!(
            groups.into_iter().map(|(_, kinds)| kinds).collect::<Vec<_>>(),
            [vec![3, 0, 2], vec![1]]
        );
    }

    #[test]
    fn a_crop_is_whole_tiles_round_its_window() {
        let scale = Scale::Fitted { tiles: 0.0, tile: 10 };
        let (part, place) = scale
            .crop(Rgb32FImage::new(320, 160), Rect { x: 0.26, y: 0.99, width: 0.48, height: 0.01 });
        assert_eq!(
            (part.dimensions(), place),
            ((160, 80), Rect { x: 0.25, y: 0.5, width: 0.5, height: 0.5 })
        );
    }

    #[test]
    fn grid_keeps_the_aspect_and_bounds_the_cost() {
        assert_eq!(grid(16.0 / 9.0, 576.0), [32, 18]);
        assert_eq!(grid(16_384.0, 800.0), [800, 1]);
        assert_eq!(grid(1e-6, 800.0), [1, 800]);
    }

    #[test]
    fn the_square_doubles_up_to_a_mean_area_of_1250() {
        let doubles = |heights: &[f64]| {
            let rect =
                |height: &f64| Rect { x: 0.0, y: 0.0, width: 50.0 / 512.0, height: height / 512.0 };
            let boxes: Vec<_> = heights.iter().map(rect).collect();
            Scale::new(CanvasRule::Square { side: 512 }, &boxes)
                == Scale::Square { side: 512, doubled: true }
        };
        assert!(doubles(&[25.0]) && doubles(&[50.0, 0.0]));
        assert!(!doubles(&[25.1]) && !doubles(&[]));
    }
}
