//! Lays the patches of canvases out as one list of tokens, and says which attend to which.
//!
//! On a large canvas patches are grouped in blocks, and a block sees the blocks round it, so that
//! attention costs the same for each patch. Windows overlap, so there are no seams.

use std::ops::Range;

use candle_core::{Device, Result};

use crate::kernels::{RowIndices, Window, Windows, key_blocks};

#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbourhood {
    /// On a canvas of up to so many patches, every one sees every other.
    pub whole_up_to: usize,
    /// The most patches on a side of a block.
    pub block: usize,
    /// Blocks on a side of a window. At the canvas's edge it slides inwards.
    pub window: usize,
}

impl Neighbourhood {
    pub(super) const WHOLE: Self = Self { whole_up_to: usize::MAX, block: 1, window: 1 };

    fn split(self, length: usize) -> Vec<Range<usize>> {
        let count = length.div_ceil(self.block);
        (0..count).map(|index| index * length / count..(index + 1) * length / count).collect()
    }

    fn around(self, index: usize, count: usize) -> Range<usize> {
        let size = self.window.min(count);
        let first = index.saturating_sub(size / 2).min(count - size);
        first..first + size
    }
}

/// What a transformer needs on its device to run a batch of canvases.
pub(super) struct TokenLayout {
    pub windows: Windows,
    /// Each canvas's patches, among the tokens in raster order.
    pub patches: Vec<Range<usize>>,
    /// `None` if the tokens stay in raster order.
    pub permutation: Option<Permutation>,
}

pub(super) struct Permutation {
    /// From raster order to that of the blocks.
    pub forward: RowIndices,
    /// From there to each canvas's patches, by rows.
    pub back: Vec<RowIndices>,
}

impl TokenLayout {
    /// `grids` are each canvas's rows and columns of patches.
    pub(super) fn new(
        prefix: usize,
        grids: &[[usize; 2]],
        rule: Neighbourhood,
        device: &Device,
    ) -> Result<Self> {
        let (mut layout, mut patches) = (Layout::default(), Vec::new());
        for &grid in grids {
            let first = layout.order.len() + prefix;
            layout.add(prefix, grid, rule);
            patches.push(first..layout.order.len());
        }
        let permutation = || -> Result<_> {
            let mut places = vec![0; layout.order.len()];
            layout.order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
            let back = patches.iter().map(|run| RowIndices::new(&places[run.clone()], device));
            Ok(Permutation {
                forward: RowIndices::new(&layout.order, device)?,
                back: back.collect::<Result<_>>()?,
            })
        };
        let permutation = (!layout.order.is_sorted()).then(permutation).transpose()?;
        Ok(Self {
            windows: Windows::new(layout.blocks, layout.windows, device)?,
            patches,
            permutation,
        })
    }
}

#[derive(Default)]
struct Layout {
    /// For each token, its index in the list of each canvas's prefix and then its patches by rows.
    order: Vec<usize>,
    blocks: Vec<Range<usize>>,
    windows: Vec<Window>,
}

impl Layout {
    /// Adds a canvas. Its `prefix` tokens, of which there are some, see and are seen by all its patches.
    fn add(&mut self, prefix: usize, [rows, columns]: [usize; 2], rule: Neighbourhood) {
        let (start, first) = (self.order.len(), self.blocks.len());
        if rows * columns <= rule.whole_up_to {
            self.order.extend(start..start + prefix + rows * columns);
            let queries = start..self.order.len();
            self.blocks.extend(key_blocks(queries.clone()));
            return self
                .windows
                .push(Window { queries, blocks: (first..self.blocks.len()).collect() });
        }
        let (bands, strips) = (rule.split(rows), rule.split(columns));
        let everything = (first..=first + bands.len() * strips.len()).collect();
        self.push(start..start + prefix, everything);
        for (down, band) in bands.iter().enumerate() {
            for (across, strip) in strips.iter().enumerate() {
                let patches = grid(band.clone(), strip.clone(), columns);
                let (above, beside) =
                    (rule.around(down, bands.len()), rule.around(across, strips.len()));
                let seen = grid(above, beside, strips.len()).map(|block| first + 1 + block);
                self.push(
                    patches.map(|patch| start + prefix + patch),
                    [first].into_iter().chain(seen).collect(),
                );
            }
        }
    }

    fn push(&mut self, tokens: impl Iterator<Item = usize>, blocks: Vec<usize>) {
        let start = self.order.len();
        self.order.extend(tokens);
        self.blocks.push(start..self.order.len());
        match self.windows.last_mut().filter(|last| last.blocks == blocks) {
            Some(last) => last.queries.end = self.order.len(),
            None => self.windows.push(Window { queries: start..self.order.len(), blocks }),
        }
    }
}

fn grid(rows: Range<usize>, columns: Range<usize>, width: usize) -> impl Iterator<Item = usize> {
    rows.flat_map(move |row| columns.clone().map(move |column| row * width + column))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: Neighbourhood = Neighbourhood { whole_up_to: 900, block: 8, window: 3 };

    /// The tokens that `token` sees, in raster order.
    fn seen_by(layout: &Layout, token: usize) -> Vec<usize> {
        let place = layout.order.iter().position(|&index| index == token).unwrap();
        let window = layout.windows.iter().find(|window| window.queries.contains(&place)).unwrap();
        let places = window.blocks.iter().flat_map(|&block| layout.blocks[block].clone());
        let mut seen: Vec<_> = places.map(|place| layout.order[place]).collect();
        seen.sort_unstable();
        seen
    }

    #[test]
    fn a_patch_sees_the_prefix_and_a_bounded_square_round_it() {
        let mut layout = Layout::default();
        layout.add(1, [30, 50], RULE);
        for (row, column) in [(0, 0), (14, 20), (15, 21), (29, 49), (7, 43)] {
            let seen = seen_by(&layout, 1 + row * 50 + column);
            let near = |at: usize, length: usize| at.saturating_sub(7)..length.min(at + 8);
            assert!(grid(near(row, 30), near(column, 50), 50).all(|at| seen.contains(&(1 + at))));
            assert!(seen[0] == 0 && seen.len() <= 1 + 24 * 24);
        }
        assert_eq!(seen_by(&layout, 0).len(), 1 + 30 * 50);
    }

    #[test]
    fn small_canvases_are_whole_and_apart() {
        let mut layout = Layout::default();
        layout.add(2, [30, 30], RULE);
        layout.add(2, [1, 3], RULE);
        assert_eq!(layout.windows.len(), 2);
        assert_eq!(seen_by(&layout, 300), (0..902).collect::<Vec<_>>());
        assert_eq!(seen_by(&layout, 904), (902..907).collect::<Vec<_>>());
    }
}
