//! A drawing, stored as the runs of samples that it covers in each plane of a frame.

use std::{ops::Range, sync::Arc};

use cairo::Context;
use gst_video::{VideoFrameExt, VideoFrameRef};
use kurbo::Rect;

use super::{
    Result, Target,
    planes::{Component, Plane, Planes, Word},
};

/// Samples that are blended at once, as one vector.
const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
struct Chunk {
    /// Premultiplied.
    level: [u8; LANES],
    alpha: [u8; LANES],
}

#[derive(Clone)]
struct Run {
    row: u32,
    first_sample: u32,
    chunks: Range<u32>,
}

pub(super) struct Sprite {
    /// Of its top left pixel, from where it is stamped.
    pub offset: [i32; 2],
    pub size: [i32; 2],
    /// For each plane.
    runs: Vec<Vec<Run>>,
    /// Equal rows share theirs, so the inside of a zone takes next to no memory.
    chunks: Vec<Chunk>,
}

/// A sprite at a pixel that starts a block.
#[derive(Clone)]
pub(super) struct Stamp {
    pub sprite: Arc<Sprite>,
    pub at: [i32; 2],
}

impl Stamp {
    pub(super) fn corner(&self) -> [i32; 2] {
        [0, 1].map(|axis| self.at[axis] + self.sprite.offset[axis])
    }
}

impl Sprite {
    /// What `draw` puts within `bounds`, which are in pixels. Its context is in square units.
    pub(super) fn render(
        bounds: Rect,
        target: &Target,
        draw: impl FnOnce(&Context) -> Result<()>,
    ) -> Result<Self> {
        let span = |axis: usize, start: f64, end: f64| {
            let (block, frame) =
                (f64::from(target.planes.block[axis]), f64::from(target.pixels[axis]));
            let [start, end] = [start, end].map(|at| at.clamp(-frame, frame + block) / block);
            [start.floor(), (end.ceil() - start.floor()).max(1.0)].map(|at| (at * block) as i32)
        };
        let ([left, width], [top, height]) =
            (span(0, bounds.x0, bounds.x1), span(1, bounds.y0, bounds.y1));
        let surface = cairo::ImageSurface::create(cairo::Format::ARgb32, width, height)?;
        {
            let context = Context::new(&surface)?;
            context.translate((-left).into(), (-top).into());
            context.scale(target.pixel_aspect.recip(), 1.0);
            draw(&context)?;
        }
        let mut sprite = Self {
            offset: [left, top],
            size: [width, height],
            runs: Vec::new(),
            chunks: Vec::new(),
        };
        let data = surface.take_data()?;
        for plane in &target.planes.planes {
            sprite.add_plane(data.as_chunks().0, plane);
        }
        sprite.chunks.shrink_to_fit();
        Ok(sprite)
    }

    /// `pixels` are Cairo's: premultiplied ARGB words.
    fn add_plane(&mut self, pixels: &[[u8; 4]], plane: &Plane) {
        let width = self.size[0] as usize;
        let (mut runs, mut last) = (Vec::<Run>::new(), (&pixels[..0], 0..0));
        let mut chunks = vec![Chunk::default(); plane.samples(width).div_ceil(LANES)];
        for (row, pixels) in (0..).zip(pixels.chunks_exact(width * plane.rows)) {
            let first = runs.len();
            if pixels.as_flattened() == last.0.as_flattened() {
                runs.extend_from_within(last.1);
                runs[first..].iter_mut().for_each(|run| run.row = row);
            } else {
                convert(pixels, plane, &mut chunks);
                for (index, chunk) in chunks.iter().enumerate() {
                    if chunk.alpha == [0; LANES] {
                        continue;
                    }
                    if index == 0 || chunks[index - 1].alpha == [0; LANES] {
                        let (first_sample, start) =
                            ((index * LANES) as u32, self.chunks.len() as u32);
                        runs.push(Run { row, first_sample, chunks: start..start });
                    }
                    self.chunks.push(*chunk);
                    runs.last_mut().into_iter().for_each(|run| run.chunks.end += 1);
                }
            }
            last = (pixels, first..runs.len());
        }
        self.runs.push(runs);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.chunks)
            + self.runs.iter().map(|runs| size_of_val(&**runs)).sum::<usize>()
    }
}

/// One row of a plane, from the rows of pixels that it stands for.
fn convert(pixels: &[[u8; 4]], plane: &Plane, chunks: &mut [Chunk]) {
    let width = pixels.len() / plane.rows;
    // A block has at most two rows and two columns. Where it has one, that is taken twice.
    let (upper, lower) = (&pixels[..width], &pixels[pixels.len() - width..]);
    chunks.fill(Chunk::default());
    for &Component { offset, step, columns, weights } in &plane.components {
        let (mut last, mut level, mut alpha) = (0, 0, 0);
        for index in 0..width / columns {
            let (left, right) = (index * columns, (index + 1) * columns - 1);
            let sum = widened(upper[left])
                + widened(upper[right])
                + widened(lower[left])
                + widened(lower[right]);
            if sum == 0 {
                continue;
            }
            if sum != last {
                let mean = |shift: u32| f32::from((sum >> shift) as u16) / 4.0;
                let colour = weights[1] * mean(16) + weights[2] * mean(32) + weights[3] * mean(0);
                (last, level, alpha) =
                    (sum, (weights[0] * mean(48) + colour + 0.5) as u8, (mean(48) + 0.5) as u8);
            }
            let sample = offset + index * step;
            let chunk = &mut chunks[sample / LANES];
            (chunk.level[sample % LANES], chunk.alpha[sample % LANES]) = (level, alpha);
        }
    }
}

/// Blue, red, green and alpha in 16 bits each, from the lowest, so that pixels can be added whole.
#[inline]
fn widened(pixel: [u8; 4]) -> u64 {
    let word = u64::from(u32::from_ne_bytes(pixel));
    (word | word << 24) & 0x00ff_00ff_00ff_00ff
}

/// Blends `stamps` into `frame`, whose format is that of `planes`.
pub(super) fn blend(
    stamps: &[Stamp],
    planes: &Planes,
    frame: &mut VideoFrameRef<&mut gst::BufferRef>,
) -> Result<()> {
    let (width, height) = (frame.width() as usize, frame.height() as usize);
    for (index, plane) in planes.planes.iter().enumerate() {
        let mut rows = Rows {
            stride: usize::try_from(frame.plane_stride()[index])?,
            bytes: frame.plane_data_mut(index as u32)?,
            samples: plane.samples(width),
            count: height.div_ceil(plane.rows),
        };
        for stamp in stamps {
            let ([left, top], Sprite { runs, chunks, .. }) = (stamp.corner(), &*stamp.sprite);
            let corner =
                [left / planes.block[0] * plane.block_samples as i32, top / plane.rows as i32];
            match planes.word {
                None => rows.blend(&runs[index], chunks, corner, Byte),
                Some(word) => rows.blend(&runs[index], chunks, corner, word),
            }
        }
    }
    Ok(())
}

/// One plane of a frame.
struct Rows<'a> {
    bytes: &'a mut [u8],
    stride: usize,
    /// In a row.
    samples: usize,
    count: usize,
}

impl Rows<'_> {
    fn blend<const N: usize>(
        &mut self,
        runs: &[Run],
        chunks: &[Chunk],
        [left, top]: [i32; 2],
        sample: impl Sample<N>,
    ) {
        let sample_bytes = N / LANES;
        for run in runs {
            let y = usize::try_from(top + run.row as i32).ok().filter(|&y| y < self.count);
            let row = y.and_then(|y| {
                self.bytes.get_mut(y * self.stride..)?.get_mut(..self.samples * sample_bytes)
            });
            let Some(row) = row else { continue };
            let mut start = (left + run.first_sample as i32) as isize * sample_bytes as isize;
            for chunk in &chunks[run.chunks.start as usize..run.chunks.end as usize] {
                let rest = usize::try_from(start).ok().and_then(|start| row.get_mut(start..));
                match rest.and_then(<[u8]>::first_chunk_mut) {
                    Some(under) => sample.over(chunk, under),
                    None => over_edge(row, start, |under| sample.over(chunk, under)),
                }
                start += N as isize;
            }
        }
    }
}

/// For the `N` bytes from `start`, which are not all in `row`.
#[cold]
fn over_edge<const N: usize>(row: &mut [u8], start: isize, over: impl Fn(&mut [u8; N])) {
    let [first, end] =
        [start, start + N as isize].map(|at| at.clamp(0, row.len() as isize) as usize);
    if first < end {
        let (mut padded, skipped) = ([0; N], (first as isize - start) as usize);
        let inside = skipped..skipped + end - first;
        padded[inside.clone()].copy_from_slice(&row[first..end]);
        over(&mut padded);
        row[first..end].copy_from_slice(&padded[inside]);
    }
}

/// What `alpha` lets through, in 256ths. It is exact where `alpha` is 0 or 255.
#[inline]
fn transmission(alpha: u8) -> u16 {
    256 - u16::from(alpha) - u16::from(alpha >> 7)
}

/// A kind of sample, of which a chunk covers `N` bytes.
trait Sample<const N: usize>: Copy {
    fn over(self, chunk: &Chunk, under: &mut [u8; N]);
}

#[derive(Clone, Copy)]
struct Byte;

impl Sample<LANES> for Byte {
    #[inline]
    fn over(self, chunk: &Chunk, under: &mut [u8; LANES]) {
        // On copies, which cannot overlap, so that the loop becomes vector instructions.
        let (Chunk { level, alpha }, mut samples) = (*chunk, *under);
        for lane in 0..LANES {
            let kept = (u16::from(samples[lane]) * transmission(alpha[lane]) + 128) >> 8;
            samples[lane] = level[lane].saturating_add(kept as u8);
        }
        *under = samples;
    }
}

impl Sample<{ 2 * LANES }> for Word {
    fn over(self, chunk: &Chunk, under: &mut [u8; 2 * LANES]) {
        let ordered =
            |sample: u16| if self.is_little_endian { sample } else { sample.swap_bytes() };
        let samples = under.as_chunks_mut().0.iter_mut();
        for ((bytes, level), alpha) in samples.zip(chunk.level).zip(chunk.alpha) {
            if alpha > 0 {
                let old = u32::from(ordered(u16::from_le_bytes(*bytes))) >> self.shift;
                let new = (u32::from(level) << (self.depth - 8))
                    + ((old * u32::from(transmission(alpha)) + 128) >> 8);
                *bytes =
                    ordered((new.min((1 << self.depth) - 1) << self.shift) as u16).to_le_bytes();
            }
        }
    }
}
