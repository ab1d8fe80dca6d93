//! Where a video format keeps its components, and how they follow from RGB.

use gst_video::{VideoColorRange, VideoInfo};

/// BT.601's, for frames that name no matrix.
const DEFAULT_KR_KB: (f64, f64) = (0.299, 0.114);

pub(super) struct Planes {
    pub planes: Vec<Plane>,
    /// The width and height of the pixels that share their chroma. Sprites are aligned to it.
    pub block: [i32; 2],
    /// `None` if a sample is a byte.
    pub word: Option<Word>,
}

/// A sample of two bytes.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub is_little_endian: bool,
    pub depth: u32,
    /// The unused low bits.
    pub shift: u32,
}

pub(super) struct Plane {
    pub components: Vec<Component>,
    /// The rows of pixels in one of its rows.
    pub rows: usize,
    /// The samples in the width of a block.
    pub block_samples: usize,
}

pub(super) struct Component {
    /// The index of its first sample in a row, and the distance to the next.
    pub offset: usize,
    pub step: usize,
    /// The columns of pixels in one sample.
    pub columns: usize,
    /// Of alpha and of premultiplied red, green and blue, for a premultiplied 8-bit level.
    pub weights: [f32; 4],
}

impl Planes {
    pub(super) fn of(info: &VideoInfo) -> Self {
        let format = info.format_info();
        let word = (format.depth()[0] > 8).then(|| Word {
            is_little_endian: format.is_le(),
            depth: format.depth()[0],
            shift: format.shift()[0],
        });
        let bytes = if word.is_some() { 2 } else { 1 };
        let indices = 0..format.n_components() as usize;
        let largest =
            |shifts: &[u32]| 1 << indices.clone().map(|index| shifts[index]).max().unwrap_or(0);
        let block: [i32; 2] = [largest(format.w_sub()), largest(format.h_sub())];
        let weights = weights(info);
        let plane = |number| {
            let indices = indices.clone().filter(|&index| format.plane()[index] == number);
            let component = |index: usize| Component {
                // GStreamer 1.22 gives 1 byte for the offset of P010's V.
                offset: (format.poffset()[index] as usize).div_ceil(bytes),
                step: format.pixel_stride()[index] as usize / bytes,
                columns: 1 << format.w_sub()[index],
                weights: weights[index].map(|weight| weight as f32),
            };
            let first = indices.clone().next()?;
            let Component { step, columns, .. } = component(first);
            Some(Plane {
                components: indices.map(component).collect(),
                rows: 1 << format.h_sub()[first],
                block_samples: step * block[0] as usize / columns,
            })
        };
        Self { planes: (0..format.n_planes()).map_while(plane).collect(), block, word }
    }
}

impl Plane {
    /// The samples in a row of `width` pixels.
    pub(super) fn samples(&self, width: usize) -> usize {
        let end = |component: &Component| {
            component.offset + width.saturating_sub(1) / component.columns * component.step + 1
        };
        self.components.iter().map(end).max().unwrap_or(0)
    }
}

/// For each component, in GStreamer's order.
fn weights(info: &VideoInfo) -> [[f64; 4]; 4] {
    let colorimetry = info.colorimetry();
    let (black, luma_range, chroma_range) = match colorimetry.range() {
        VideoColorRange::Range16_235 => (16.0, 219.0, 224.0),
        _ => (0.0, 255.0, 255.0),
    };
    let scaled = |offset: f64, range: f64, [red, green, blue]: [f64; 3]| {
        [offset, range * red, range * green, range * blue].map(|weight| weight / 255.0)
    };
    let level = |rgb| scaled(black, luma_range, rgb);
    let alpha = [1.0, 0.0, 0.0, 0.0];
    if info.is_rgb() {
        return [level([1.0, 0.0, 0.0]), level([0.0, 1.0, 0.0]), level([0.0, 0.0, 1.0]), alpha];
    }
    let (kr, kb) = colorimetry.matrix().kr_kb().unwrap_or(DEFAULT_KR_KB);
    let kg = 1.0 - kr - kb;
    [
        level([kr, kg, kb]),
        scaled(128.0, chroma_range / 2.0 / (1.0 - kb), [-kr, -kg, 1.0 - kb]),
        scaled(128.0, chroma_range / 2.0 / (1.0 - kr), [1.0 - kr, -kg, -kb]),
        alpha,
    ]
}
