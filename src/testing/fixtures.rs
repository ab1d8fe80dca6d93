//! The reference fixtures, which are in PyTorch's layout.

use std::{collections::HashMap, path::PathBuf};

use candle_core::{DType, Device, Result, Tensor, safetensors};

use super::{assert_within, path_from};
use crate::{
    Boxes, ModelOptions, Picture, Rect,
    files::{Archive, Reading},
};

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    Some(path_from("CODI_SHARED")?.join("reference/fixtures").join(name))
}

pub(crate) fn load(name: &str) -> Result<Option<HashMap<String, Tensor>>> {
    path(name).map(|path| safetensors::load(path, &Device::Cpu)).transpose()
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Variant {
    FewShot,
    ReferenceLess,
}

impl Variant {
    fn checkpoint(self) -> Option<PathBuf> {
        path(match self {
            Self::FewShot => "fewshot/model000150.pt",
            Self::ReferenceLess => "refless/model000050.pt",
        })
    }

    pub(crate) fn options(self) -> Option<ModelOptions> {
        let model = self.checkpoint()?.to_str()?.into();
        Some(ModelOptions { model, vae: path("vae"), ..ModelOptions::default() })
    }

    pub(crate) fn stages(self, device: &Device) -> Result<HashMap<String, Tensor>> {
        safetensors::load(self.checkpoint().unwrap().with_file_name("stages.safetensors"), device)
    }
}

/// Every floating-point tensor.
pub(crate) fn tensors_of(archive: &Archive) -> Result<HashMap<String, Tensor>> {
    let names =
        archive.tensors.iter().filter(|(_, stored)| stored.dtype.is_float()).map(|(name, _)| name);
    let all = archive.build(Reading::Values(&Device::Cpu), |tensors| {
        names.map(|name| Ok((name.clone(), tensors.get_unchecked(name)?))).collect()
    });
    Ok(all.unwrap())
}

pub(crate) fn planes_last(planes: &Tensor) -> Result<Tensor> {
    let sides = &planes.dims()[planes.rank() - 3..];
    planes.reshape(sides)?.permute((1, 2, 0))?.contiguous()
}

pub(crate) fn picture(bytes: &Tensor) -> Result<Picture> {
    let (height, width, _) = bytes.dims3()?;
    Ok(Picture::from_rgb(width as u32, height as u32, 3 * width, &bytes.flatten_all()?.to_vec1()?)
        .unwrap())
}

/// From rows of (x1, y1, x2, y2).
pub(crate) fn corners(rows: &Tensor) -> Result<Vec<Rect>> {
    let rows = rows.reshape(((), 4))?.to_dtype(DType::F64)?.to_vec2::<f64>()?;
    Ok(rows
        .iter()
        .map(|c| Rect { x: c[0], y: c[1], width: c[2] - c[0], height: c[3] - c[1] })
        .collect())
}

pub(crate) fn relative(rows: &Tensor, picture: &Picture) -> Result<Vec<Rect>> {
    Ok(Boxes::new(corners(rows)?).unwrap().relative_to(picture.width(), picture.height()).unwrap())
}

pub(crate) fn assert_boxes(
    relative: &[Rect],
    side: u32,
    expected: &Tensor,
    tolerance: f32,
) -> Result<()> {
    let values = relative.iter().flat_map(|r| [r.x, r.y, r.x + r.width, r.y + r.height]);
    let values = values.map(|value| (value * f64::from(side)) as f32);
    assert_within(
        "boxes",
        &Tensor::from_iter(values, &Device::Cpu)?,
        &expected.flatten_all()?,
        tolerance,
    )
}

/// From rows of (x, y).
pub(crate) fn cells(rows: &Tensor) -> Result<Vec<[usize; 2]>> {
    Ok(rows.to_vec2::<i64>()?.iter().map(|row| [row[0] as usize, row[1] as usize]).collect())
}
