//! The loader against the tensor lists of the full-size model.

use std::{collections::BTreeSet, fs, path::Path};

use candle_core::DType;

use super::{Files, config::Description};
use crate::{
    files::{Archive, Stored},
    models::vae,
    testing::fixtures::{self, Variant},
};

/// From the reduced configuration to the released one.
const FULL_SIZE: [(&str, &str); 7] = [
    ("in_channels: 16", "in_channels: 164"),
    ("model_channels: 32", "model_channels: 192"),
    ("context_dim: 24", "context_dim: 768"),
    ("num_head_channels: 8", "num_head_channels: 64"),
    ("out_channels: 12", "out_channels: 160"),
    ("image_size: 128", "image_size: 512"),
    ("channel_mult:", "channel_mult: [1, 2, 4]\n    reduced:"),
];

/// A list's tensors, with no values, and the names that it marks as used.
fn listed(name: &str) -> (Archive, BTreeSet<String>) {
    let path = fixtures::path(&format!("tensors/{name}.tsv")).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let first = rows.next().unwrap().iter().position(|&title| title == "name").unwrap();
    let (mut tensors, mut used) = (Vec::new(), BTreeSet::new());
    for row in rows {
        let shape = row[first + 1].split('x').map(|side| side.parse().unwrap()).collect();
        tensors.push((row[first].to_owned(), Stored::contiguous(DType::F32, shape, 0)));
        used.extend((row.last() == Some(&"1")).then(|| row[first].to_owned()));
    }
    (Archive::new(&path, fs::File::open(&path).unwrap(), tensors.into_iter().collect()), used)
}

fn unused(archive: &Archive) -> Vec<String> {
    let used = archive.used();
    archive.tensors.keys().filter(|name| !used.contains(*name)).cloned().collect()
}

#[test]
fn full_size_tensors_are_asked_for_by_name_and_shape() {
    for (variant, name) in [(Variant::FewShot, "fewshot"), (Variant::ReferenceLess, "refless")] {
        let Some(options) = variant.options() else { return };
        let reduced =
            fs::read_to_string(Path::new(&options.model).with_file_name("config.yaml")).unwrap();
        let config =
            FULL_SIZE.iter().fold(reduced, |text, (small, full)| text.replace(small, full));
        let (unet, used) = listed(&format!("codi_{name}_model"));
        let (conditioner, _) = listed(&format!("codi_{name}_conditioner"));
        let sdxl = vae::Config {
            block_out_channels: vec![128, 256, 512, 512],
            layers_per_block: 2,
            latent_channels: 4,
            norm_num_groups: 32,
            scaling_factor: 0.13025,
        };
        let mut files = Files {
            description: Description::from_yaml(&config).unwrap(),
            unet,
            backbone: Some(conditioner.under("embedders.0.backbone.")),
            conditioner,
            vae: Some((sdxl, listed("sdxl_vae").0)),
        };
        files.check().unwrap();

        assert_eq!(files.unet.used(), used, "{name}");
        let only = |archive: &Archive, prefixes: &[&str]| {
            let stray = unused(archive)
                .into_iter()
                .find(|name| !prefixes.iter().any(|p| name.starts_with(p)));
            assert_eq!(stray, None);
        };
        only(&files.conditioner, &["embedders.0.backbone."]);
        only(&files.backbone.unwrap(), &["summary_idxs", "model.norm.", "feature_normalizer."]);
        only(&files.vae.unwrap().1, &["encoder.", "quant_conv."]);
    }
}
