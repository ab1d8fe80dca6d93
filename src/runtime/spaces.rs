//! Runs the space classifier, a batch of tiles at a time.

use kurbo::Affine;
use rayon::prelude::*;

use super::Model;
use crate::{
    Picture, Result, interrupt,
    models::{Contents, Look, Parallelogram, Tile},
};

/// It bounds the memory, and how long other cameras wait for their turn.
const MAX_TILES_A_TURN: usize = 64;

impl Model {
    pub(crate) fn classifies_spaces(&self) -> bool {
        self.network().space_classifier().is_some()
    }

    /// What each space holds. It comes with the map from its coordinates to pixels of `picture`.
    /// Empty unless [`Self::classifies_spaces`].
    pub(crate) fn classify_spaces(
        &self,
        picture: &Picture,
        spaces: &[(Parallelogram, Affine)],
        look: Look,
    ) -> Result<Vec<Contents>> {
        let Some(classifier) = self.network().space_classifier() else { return Ok(Vec::new()) };
        let processor = &self.loaded.processor;
        let turn = |spaces: &[(Parallelogram, Affine)]| {
            // A video frame is converted once, and not by threads that would wait for each other.
            picture.rgb();
            let switch = interrupt::watched();
            let batch = |spaces: &[(Parallelogram, Affine)]| {
                let cut = |(space, to_picture): &_| Tile::cut(picture, space, *to_picture, look);
                let tiles: Vec<_> = spaces.iter().map(cut).collect();
                switch.watch(|| classifier.classify(look, &tiles, &processor.handle))
            };
            if !processor.handle.is_cpu() {
                return batch(spaces);
            }
            // A tile is too small to share among threads.
            Ok(spaces.par_chunks(1).map(batch).collect::<Result<Vec<_>>>()?.concat())
        };
        let turns = spaces.chunks(MAX_TILES_A_TURN);
        let turns = turns.map(|spaces| processor.run(self.threads, || turn(spaces)));
        Ok(turns.collect::<Result<Vec<_>>>()?.concat())
    }
}
