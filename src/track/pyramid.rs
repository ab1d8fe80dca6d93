//! A frame's brightness at halving sizes, which is all that objects are followed in.

use crate::{Picture, Plane};

/// A frame with more pixels than this is halved first.
const MAX_AREA: usize = 1 << 20;
/// One with more than this is halved too, if its objects are large enough.
const MAX_CHEAP_AREA: usize = 400_000;
/// The side that an object keeps then, in pixels. It doubles after the first halving, since later
/// ones skip pixels.
const MIN_OBJECT_SIDE: f64 = 16.0;
const MIN_LEVEL_SIDE: usize = 8;
/// The distance between the samples that show a change, in pixels of the finest level.
const PROBE_PITCH: usize = 4;
/// A sample that differs by no more than this has not changed.
const MAX_NOISE: u8 = 8;

/// The pixels of a video frame, borrowed.
#[derive(Clone, Copy)]
pub struct LumaFrame<'a> {
    size: [usize; 2],
    /// Their mean stands for the brightness: luma four times, or red, green, green and blue.
    planes: [Plane<'a>; 4],
}

impl<'a> LumaFrame<'a> {
    /// `None` if the plane does not hold a frame of this size.
    pub fn from_luma(size: [u32; 2], luma: Plane<'a>) -> Option<Self> {
        Self::from_rgb(size, [luma; 3])
    }

    /// As [`Self::from_luma`], for red, green and blue.
    pub fn from_rgb(size: [u32; 2], [red, green, blue]: [Plane<'a>; 3]) -> Option<Self> {
        let size @ [width, height] = size.map(|side| side as usize);
        let holds = |plane: &Plane| {
            let row = height.checked_sub(1)?.checked_mul(plane.stride)?;
            let last = row.checked_add(width.checked_sub(1)?.checked_mul(plane.step)?)?;
            (plane.step > 0 && last < plane.bytes.len()).then_some(())
        };
        let planes = [red, green, green, blue];
        planes.iter().try_for_each(holds).map(|()| Self { size, planes })
    }

    pub(crate) fn of_picture(picture: &'a Picture) -> Option<Self> {
        let (bytes, step) = picture.samples();
        let stride = step * picture.width() as usize;
        let plane = |channel| Plane { bytes: &bytes[channel % step..], stride, step };
        Self::from_rgb(picture.size(), [0, 1, 2].map(plane))
    }

    /// By how much it is reduced, for objects with this share of its area.
    pub(super) fn reduction(&self, object_area: Option<f64>) -> usize {
        let [width, height] = self.size;
        let side = object_area.map_or(0.0, |share| (share * (width * height) as f64).sqrt());
        let mut reduction = 1;
        loop {
            let area = width * height / (reduction * reduction);
            let keeps_detail = side / (2 * reduction) as f64
                >= MIN_OBJECT_SIDE * if reduction == 1 { 1.0 } else { 2.0 };
            if !(area > MAX_AREA || (area > MAX_CHEAP_AREA && keeps_detail)) {
                return reduction;
            }
            reduction *= 2;
        }
    }

    /// Each pixel is the mean of four samples, spread over the square that it stands for.
    fn reduced(&self, reduction: usize) -> Level {
        let [width, height] = self.size.map(|side| side / reduction);
        if let [Plane { bytes, stride, step: 1 }, .., last] = self.planes
            && std::ptr::eq(bytes, last.bytes)
            && reduction <= 2
        {
            if reduction == 2 {
                return Level::halved(bytes, stride, [width, height]);
            }
            let rows: Vec<_> = (0..height).map(|y| &bytes[y * stride..][..width]).collect();
            return Level { width, height, pixels: rows.concat() };
        }
        let (near, far) = (reduction / 4, reduction * 3 / 4);
        let offsets = [[near, near], [far, near], [near, far], [far, far]];
        let mut pixels = vec![0; width * height];
        for (y, row) in pixels.chunks_exact_mut(width).enumerate() {
            let [a, b, c, d] = [0, 1, 2, 3].map(|index| {
                let (Plane { bytes, stride, step }, [dx, dy]) =
                    (self.planes[index], offsets[index]);
                (&bytes[(y * reduction + dy) * stride + dx * step..], step * reduction)
            });
            for (x, pixel) in row.iter_mut().enumerate() {
                let at = |(samples, step): (&[u8], usize)| u16::from(samples[x * step]);
                *pixel = ((at(a) + at(b) + at(c) + at(d) + 2) / 4) as u8;
            }
        }
        Level { width, height, pixels }
    }

    /// A sparse grid of its samples. Each row takes the next plane, so that every colour shows.
    fn probes(&self, reduction: usize) -> Vec<u8> {
        let ([width, height], pitch) = (self.size, PROBE_PITCH * reduction);
        let mut probes = Vec::with_capacity(width.div_ceil(pitch) * height.div_ceil(pitch));
        for (y, plane) in (0..height).step_by(pitch).zip(self.planes.iter().cycle()) {
            let row = &plane.bytes[y * plane.stride..];
            probes.extend((0..width.div_ceil(pitch)).map(|x| row[x * pitch * plane.step]));
        }
        probes
    }
}

pub(super) struct Level {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u8>,
}

impl Level {
    /// `[width, height]` are those of the result.
    fn halved(source: &[u8], stride: usize, [width, height]: [usize; 2]) -> Self {
        // As one word, so that it vectorises.
        let sum = |pair: &[u8; 2]| {
            let word = u16::from_le_bytes(*pair);
            (word & 0xff) + (word >> 8)
        };
        let mut pixels = Vec::with_capacity(width * height);
        for y in 0..height {
            let row = |y: usize| source[y * stride..][..2 * width].as_chunks::<2>().0;
            let pairs = row(2 * y).iter().zip(row(2 * y + 1));
            pixels.extend(pairs.map(|(above, below)| ((sum(above) + sum(below) + 2) / 4) as u8));
        }
        Self { width, height, pixels }
    }
}

pub(super) struct Pyramid {
    frame_size: [usize; 2],
    reduction: usize,
    /// The finest first. Never empty.
    levels: Vec<Level>,
    probes: Vec<u8>,
}

impl Pyramid {
    /// `None` if the frame is too small to follow anything in.
    pub(super) fn new(frame: &LumaFrame, reduction: usize) -> Option<Self> {
        if frame.size.iter().any(|side| side / reduction < MIN_LEVEL_SIDE) {
            return None;
        }
        let mut levels = vec![frame.reduced(reduction)];
        while let Some(Level { width, height, pixels }) =
            levels.last().filter(|last| last.width.min(last.height) >= 2 * MIN_LEVEL_SIDE)
        {
            levels.push(Level::halved(pixels, *width, [width / 2, height / 2]));
        }
        Some(Self { frame_size: frame.size, reduction, levels, probes: frame.probes(reduction) })
    }

    /// Whether `frame` differs from this by noise at most.
    pub(super) fn shows(&self, frame: &LumaFrame, reduction: usize) -> bool {
        (self.frame_size, self.reduction) == (frame.size, reduction)
            && is_noise(&frame.probes(reduction), &self.probes)
    }

    /// The level for samples that each stand for this share of the frame's area, and the frame's
    /// size in its pixels.
    pub(super) fn level(&self, sample_area: f64) -> (&Level, [f64; 2]) {
        let [width, height] = self.frame_size.map(|side| side as f64 / self.reduction as f64);
        let halvings = (2.0 * sample_area * width * height).log2() / 2.0;
        let index = (halvings as usize).min(self.levels.len() - 1);
        (&self.levels[index], [width, height].map(|side| side / f64::from(1 << index)))
    }

    pub(super) fn bytes(&self) -> usize {
        self.levels.iter().map(|level| level.pixels.len()).sum::<usize>() + self.probes.len()
    }
}

/// Whether the difference between two sets of samples is no more than noise.
pub(super) fn is_noise(a: &[u8], b: &[u8]) -> bool {
    let differences = a.iter().zip(b).map(|(a, b)| a.abs_diff(*b));
    a.len() == b.len() && differences.fold(0, u8::max) <= MAX_NOISE
}
