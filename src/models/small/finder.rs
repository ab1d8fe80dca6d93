//! Proposes what people might count: a UNet with learnt queries in place of exemplars.

use candle_core::{Result, Tensor};

use super::{
    LATENT, NOMINAL_SIDE, PROJECTED, TAPS, backbone_file::Backbone, cells_to_map,
    ground::GroundProbe, peaks,
};
use crate::{
    Rect,
    kernels::{Linear, concat},
    layers::{Prompt, Weights},
    models::{
        Features, MAX_STEPS, Proposal, Survey,
        scores::{Plateau, download, local_maxima},
        unet::{self, Unet},
    },
};

const MIN_SCORE: f32 = 0.4;

pub(super) struct Finder {
    projection: Linear,
    unet: Unet,
    ground: Option<GroundProbe>,
}

impl Finder {
    pub(super) fn new(head: &Weights, config: &unet::Config, backbone: &Backbone) -> Result<Self> {
        if (config.in_channels, config.out_channels) != (PROJECTED, LATENT + 2) {
            candle_core::bail!("its finder has the wrong number of inputs or outputs");
        }
        let weights = head.at("finder");
        Ok(Self {
            ground: GroundProbe::new(head, backbone)?,
            projection: weights.at("projection").linear(TAPS * backbone.width, PROJECTED)?,
            unet: Unet::new(&weights.at("unet"), config)?,
        })
    }

    /// The scores, and (rows, columns, 2): the height and width, in canvas pixels, of the object at
    /// each patch.
    pub(super) fn forward(&self, features: &Features) -> Result<[Tensor; 2]> {
        let map = self.projection.forward(&concat(&features.taps, 1)?)?;
        let (map, pure_noise) = (map.reshape(features.map.shape())?, MAX_STEPS as usize - 1);
        let output =
            self.unet.forward(&map, pure_noise, &mut Prompt::Record(None, &mut Vec::new()))?;
        let scores = candle_nn::ops::sigmoid(&output.narrow(2, 0, LATENT)?.contiguous()?)?;
        Ok([cells_to_map(&scores)?, (output.narrow(2, LATENT, 2)?.exp()? * NOMINAL_SIDE)?])
    }

    pub(super) fn survey(&self, features: &Features, patch: usize) -> Result<Survey> {
        let ([scores, sizes], (rows, columns, _)) =
            (self.forward(features)?, features.map.dims3()?);
        let (scores, sizes) = (download(&scores)?, sizes.to_vec3::<f32>()?);
        let [width, height] = [columns, rows].map(|patches| (patches * patch) as u32);
        let proposal = |cell: [usize; 2]| {
            let point = peaks::point(&scores, cell);
            let &[down, across] = sizes.get(cell[1] / 2)?.get(cell[0] / 2)?.first_chunk()?;
            let [x, y, across, down] =
                [point.x * width as f32, point.y * height as f32, across, down].map(f64::from);
            let rect = Rect { x: x - across / 2.0, y: y - down / 2.0, width: across, height: down };
            Some(Proposal { cell, rect: rect.relative_to([width, height])?, score: point.score })
        };
        let cells = local_maxima(&scores, MIN_SCORE, Plateau::FirstCell);
        let ground = self.ground.as_ref().map(|probe| probe.forward(features)).transpose()?;
        Ok(Survey {
            proposals: cells.into_iter().filter_map(proposal).collect(),
            objectness: scores,
            ground: ground.unwrap_or_default(),
        })
    }
}
