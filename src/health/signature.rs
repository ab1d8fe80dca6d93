//! Tells, for next to nothing, that a frame is as the last one that was checked.

use crate::Picture;

/// The side of a square that is summed, in pixels. Every fourth row of it is read.
const SIDE: usize = 16;
/// A square has changed when its mean level, or its mean step between pixels, has moved by these
/// levels plus this share.
const LEVELS: [f32; 2] = [5.0, 1.5];
const SHARE: [f32; 2] = [0.05, 0.35];
/// A smaller share of the squares is a clock or a passer-by.
const MIN_CHANGED_SHARE: f32 = 0.004;

pub(super) struct Signature {
    size: [u32; 2],
    squares: Vec<[f32; 2]>,
}

impl Signature {
    pub(super) fn new(picture: &Picture) -> Self {
        let (samples, channels) = picture.samples();
        let (row, run) = (picture.width() as usize * channels, SIDE * channels);
        let mut squares = Vec::new();
        for band in samples.chunks_exact(SIDE * row) {
            let mut sums = vec![[0u32; 2]; (row - channels) / run];
            for line in band.chunks_exact(row).step_by(4) {
                let runs = line.chunks_exact(run).zip(line[channels..].chunks_exact(run));
                for ([level, steps], (run, next)) in sums.iter_mut().zip(runs) {
                    for (run, next) in
                        run.as_chunks::<SIDE>().0.iter().zip(next.as_chunks::<SIDE>().0)
                    {
                        *level += run.iter().map(|&sample| u32::from(sample)).sum::<u32>();
                        *steps += run
                            .iter()
                            .zip(next)
                            .map(|(a, b)| u32::from(a.abs_diff(*b)))
                            .sum::<u32>();
                    }
                }
            }
            squares.extend(
                sums.iter().map(|sums| sums.map(|sum| sum as f32 / (run * SIDE / 4) as f32)),
            );
        }
        Self { size: picture.size(), squares }
    }

    /// Whether no square has changed.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.size == other.size && !self.squares.is_empty() && self.changes(other) == 0
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.size == other.size
            && (self.changes(other) as f32) < MIN_CHANGED_SHARE * self.squares.len() as f32
    }

    fn changes(&self, other: &Self) -> usize {
        let has_changed = |(a, b): &(&[f32; 2], &[f32; 2])| {
            (0..2).any(|index| {
                (a[index] - b[index]).abs() > LEVELS[index] + SHARE[index] * a[index].min(b[index])
            })
        };
        self.squares.iter().zip(&other.squares).filter(has_changed).count()
    }
}
