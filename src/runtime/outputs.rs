//! The outputs of a count's scorers, packed so that they take one download.

use candle_core::{Context, Tensor};

use crate::{
    Result,
    kernels::concat,
    models::{Maps, ScoreMap, Scorer, check_scores},
};

pub(super) struct Outputs {
    values: Tensor,
    /// For each scorer, the rows and columns of each output.
    shapes: Vec<Vec<(usize, usize)>>,
}

impl Outputs {
    pub(super) fn pack(outputs: &[Vec<Tensor>]) -> candle_core::Result<Self> {
        let shapes = outputs.iter().map(|maps| maps.iter().map(Tensor::dims2).collect());
        let flat = outputs.iter().flatten().map(Tensor::flatten_all);
        Ok(Self {
            values: concat(&flat.collect::<candle_core::Result<Vec<_>>>()?, 0)?,
            shapes: shapes.collect::<candle_core::Result<_>>()?,
        })
    }

    /// Copies `other`'s values to the address of these.
    #[cfg(feature = "cuda")]
    pub(super) fn overwrite(&self, other: &Self) -> Result<()> {
        Ok(self.values.slice_set(&other.values, 0, 0)?)
    }

    /// Downloads them, and gives each scorer's maps.
    pub(super) fn score_maps(&self, scorers: &[Box<dyn Scorer>]) -> Result<Vec<Maps>> {
        let values = self.values.to_vec1::<f32>()?;
        check_scores(&values)?;
        let mut values = values.into_iter();
        let score_map = |(scorer, shapes): (&dyn Scorer, &Vec<_>)| {
            let mut maps = shapes.iter().map(|&(rows, columns)| -> ScoreMap {
                (0..rows).map(|_| values.by_ref().take(columns).collect()).collect()
            });
            let scores = maps.next().context("the model gave no scores")?;
            Ok(scorer.postprocess(scores, &maps.collect::<Vec<_>>()))
        };
        scorers.iter().map(AsRef::as_ref).zip(&self.shapes).map(score_map).collect()
    }
}
