//! The residual stream, in panels.

use rayon::prelude::*;

use super::{LANES, Lanes, quantise::TILE_ROWS};

pub(crate) struct Tokens {
    pub(super) count: usize,
    pub(super) width: usize,
    /// For each panel, [`Self::stride`] channels. The last panel's spare lanes are never keys.
    pub(super) panels: Vec<Lanes>,
    /// Memory that each block uses in turn.
    pub(super) keys_values: Vec<Lanes>,
}

impl Tokens {
    /// From rows of `width` values.
    pub(crate) fn new(rows: &[f32], width: usize) -> Self {
        let count = rows.len() / width;
        let mut tokens = Self { count, width, panels: Vec::new(), keys_values: Vec::new() };
        let stride = tokens.stride();
        tokens.panels = Lanes::zeros(count.div_ceil(LANES) * stride);
        let panels = tokens.panels.par_chunks_mut(stride);
        panels.zip(rows.par_chunks(LANES * width)).for_each(|(panel, rows)| {
            for (lane, row) in rows.chunks_exact(width).take(LANES).enumerate() {
                panel.iter_mut().zip(row).for_each(|(slot, &value)| slot.0[lane] = value);
            }
        });
        tokens
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.count, self.width)
    }

    pub(crate) fn to_rows(&self) -> Vec<f32> {
        let mut rows = vec![0.0; self.count * self.width];
        let panels = self.panels.par_chunks(self.stride());
        rows.par_chunks_mut(LANES * self.width).zip(panels).for_each(|(rows, panel)| {
            for (lane, row) in rows.chunks_exact_mut(self.width).take(LANES).enumerate() {
                row.iter_mut().zip(panel).for_each(|(slot, channel)| *slot = channel.0[lane]);
            }
        });
        rows
    }

    /// The width, and the padding of a product's last tile.
    pub(super) fn stride(&self) -> usize {
        self.width.next_multiple_of(TILE_ROWS)
    }
}
