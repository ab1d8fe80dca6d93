//! Faults of a whole frame that show without its being matched to the reference.

use image::RgbImage;

use super::{
    blind::MIN_CONTRAST,
    blocks::Blocks,
    detail::Detail,
    grid::{Grid, quantile},
    reference::{CELL, Reference, resized},
};
use crate::{Picture, Rect, Result, frame::Luma};

/// With no exemplar to compare with, an object has at least this contrast.
const MIN_OBJECT_CONTRAST: f32 = 0.012;
/// The share of a "no signal" card that is one flat colour, or of a test card that is flat.
const MIN_CARD_SHARE: f32 = 0.7;
/// How far a channel's share of a background's colour may differ.
const MAX_TINT: f32 = 0.05;

/// Whether nothing at all can be seen in the frame: it is flat, a blur or noise.
pub(super) fn is_blank(
    luma: &Luma,
    blocks: &Blocks,
    picture: &Picture,
    reference: Option<&Reference>,
) -> Result<bool> {
    let size = match reference {
        Some(reference) => reference.luma.size(),
        None => [0, 1].map(|axis| (picture.size()[axis] as usize / CELL).clamp(1, 48) * CELL),
    };
    let copy = resized(luma, size)?;
    let detail = Detail::new(&copy, CELL);
    // One object is enough, and has a few cells.
    let cells = detail.contrast.values.len() as f32;
    let strongest = quantile(detail.contrast.values.iter().copied(), 1.0 - (2.0 / cells).min(0.01));
    let needed =
        reference.map_or(MIN_OBJECT_CONTRAST, |reference| MIN_CONTRAST * reference.object_contrast);
    Ok(strongest < needed || is_snow(&copy, blocks))
}

/// Noise of any grain: strong, and yet the same all over once it is averaged.
fn is_snow(luma: &Grid<f32>, blocks: &Blocks) -> bool {
    let deviation = |grid: &Grid<f32>| {
        let mean = grid.values.iter().sum::<f32>() / grid.values.len() as f32;
        (grid.values.iter().map(|value| (value - mean).powi(2)).sum::<f32>()
            / grid.values.len() as f32)
            .sqrt()
    };
    let [pixels, pairs, cells] = [1, 2, 2 * CELL].map(|side| deviation(&luma.shrunk(side)));
    // A fine pattern of objects evens out too, but its neighbouring pixels are alike.
    let is_fine = cells < 0.17 * pixels && pairs < 0.82 * pixels;
    let grain = quantile(blocks.values.iter().map(|block| block.grain()), 0.1);
    let is_coarse = pixels > 25.0 && cells < 0.25 * pixels && grain > 1.3 * pixels;
    (is_fine || is_coarse) && luma.width.min(luma.height) >= 8 * CELL
}

/// Whether a good part of the frame has the colour of the reference's background, at most
/// `max_ratio` times brighter or darker.
pub(super) fn has_background_of(
    picture: &Picture,
    reference: &Reference,
    max_ratio: f32,
) -> Result<bool> {
    let size = reference.objects.size().map(|side| side as u32);
    let [now, before] =
        [picture, &reference.picture].map(|picture| picture.resized(Rect::WHOLE, size));
    let (now, before) = (now?, before?);
    let is_background = reference.objects.values.iter().map(|is_object| !is_object);
    let pairs = now
        .pixels()
        .zip(before.pixels())
        .zip(is_background)
        .filter(|(_, is_background)| *is_background);
    let alike: Vec<_> =
        pairs.map(|((now, before), _)| is_same_surface(now.0, before.0, max_ratio)).collect();
    Ok(3 * alike.iter().filter(|&&is_alike| is_alike).count() > alike.len())
}

/// Whether `a` could be `b` in other light. A white-out could be anything, so it is not.
fn is_same_surface(a: [u8; 3], b: [u8; 3], max_ratio: f32) -> bool {
    let [a, b] = [a, b].map(|colour| colour.map(|level| f32::from(level) + 12.0));
    let [sum_a, sum_b] = [a, b].map(|colour| colour.iter().sum::<f32>());
    let is_clipped = |sum: f32| sum > 3.0 * (251.0 + 12.0);
    (sum_a / sum_b).ln().abs() < max_ratio.ln()
        && (0..3).all(|channel| (a[channel] / sum_a - b[channel] / sum_b).abs() < MAX_TINT)
        && (!is_clipped(sum_a) || sum_a - sum_b < 45.0)
}

/// Whether the frame is what a recorder shows for a lost camera: colour bars, or a few lines of
/// text on one colour.
pub(super) fn is_card(blocks: &Blocks, picture: &Picture) -> Result<bool> {
    if blocks.map(|block| block.is_flat() || block.is_streaked()).share() < MIN_CARD_SHARE {
        return Ok(false);
    }
    let copy = picture.resized(Rect::WHOLE, [192, 108])?;
    Ok(has_bars(&copy) || has_only_text(&copy))
}

/// Over its top half, columns of at least four strong colours.
fn has_bars(copy: &RgbImage) -> bool {
    let is_column =
        |x: &u32| (1..copy.height() / 2).all(|y| distance(copy[(*x, y)].0, copy[(*x, 0)].0) < 12);
    let strong = |colour: [u8; 3]| colour.map(|level| level > 110);
    let mut hues: Vec<_> =
        (0..copy.width()).filter(is_column).map(|x| strong(copy[(x, 0)].0)).collect();
    let columns = hues.len() as u32;
    hues.sort_unstable();
    hues.dedup();
    10 * columns >= 8 * copy.width() && hues.len() >= 4
}

/// Text is marks that stand closer than they are high, in lines that leave most rows bare.
fn has_only_text(copy: &RgbImage) -> bool {
    let backdrop = [0, 1, 2]
        .map(|channel| quantile(copy.pixels().map(|pixel| pixel[channel].into()), 0.5) as u8);
    let size = [copy.width(), copy.height()].map(|side| side as usize);
    let is_ink =
        Grid::from_fn(size, |[x, y]| distance(copy[(x as u32, y as u32)].0, backdrop) > 24);
    let inked_rows = (0..is_ink.height).filter(|&y| is_ink.row(y).contains(&true)).count();
    // Strokes are thin, and objects have a body.
    let body = is_ink.eroded(2).count();
    is_ink.count() > 0
        && is_ink.share() < 0.15
        && 2 * inked_rows < is_ink.height
        && 20 * body < is_ink.count()
        && {
            let words = is_ink.dilated(2);
            let is_line = |cells: &[[usize; 2]]| {
                let span = |axis: usize| {
                    let values = || cells.iter().map(|at| at[axis]);
                    values().max().unwrap_or(0) - values().min().unwrap_or(0)
                };
                span(0) >= 2 * span(1)
            };
            2 * words.regions_where(is_line).count() > words.count()
        }
}

fn distance(a: [u8; 3], b: [u8; 3]) -> u8 {
    (0..3).map(|channel| a[channel].abs_diff(b[channel])).max().unwrap_or(0)
}

/// Whether the picture has no colour, as by infrared light.
pub(super) fn is_grey(picture: &Picture) -> bool {
    let is_grey = |pixel: &&image::Rgb<u8>| distance(pixel.0, [pixel[1]; 3]) < 8;
    picture
        .resized(Rect::WHOLE, [32, 32])
        .is_ok_and(|copy| copy.pixels().filter(is_grey).count() > 1000)
}
