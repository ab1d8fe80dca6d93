//! MCAC: rendered heaps of up to four kinds, each of which is a sample.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Sample, SplitReader, between, covers_a_pixel, entries, read_json};

pub const ANNOTATIONS: &str = "info_with_occ_bbox.json";
const CROP: u32 = 672;
/// An object that is hidden by this many per cent does not count.
const HIDDEN: f64 = 70.0;

#[derive(Deserialize)]
struct Labels {
    countables: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    occlusions_crop672: Vec<f64>,
    /// Top and bottom, then left and right.
    bboxes_crop672: Vec<[[f64; 2]; 2]>,
}

pub fn split_readers(root: &Path) -> Vec<SplitReader<'static>> {
    let is_split =
        |folder: &Path| entries(folder).iter().any(|(_, scene)| scene.join(ANNOTATIONS).exists());
    let splits = if is_split(root) { vec![(String::new(), root.into())] } else { entries(root) };
    let splits = splits.into_iter().filter(|(_, folder)| is_split(folder));
    splits
        .map(|(name, folder)| -> SplitReader { (name, Box::new(move || read(&folder))) })
        .collect()
}

fn read(split: &Path) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for (id, scene) in
        entries(split).into_iter().filter(|(id, scene)| scene.is_dir() && !id.starts_with('.'))
    {
        let path = scene.join(ANNOTATIONS);
        for (index, kind) in read_json::<Labels>(&path)?.countables.into_iter().enumerate() {
            let Kind { occlusions_crop672: occlusions, bboxes_crop672: boxes } = kind;
            ensure!(
                occlusions.len() == boxes.len(),
                "{path:?}: countable {index} has not one occlusion for each box"
            );
            let mut visible: Vec<_> =
                occlusions.into_iter().zip(boxes).filter(|&(hidden, _)| hidden < HIDDEN).collect();
            visible.sort_by(|a, b| a.0.total_cmp(&b.0));
            let objects: Vec<_> = visible
                .iter()
                .map(|&(_, [[top, bottom], [left, right]])| between([left, top], [right, bottom]))
                .collect();
            samples.extend((!objects.is_empty()).then(|| Sample {
                name: format!("{id}_{index}"),
                image: scene.join("img.png"),
                crop: Some(CROP),
                exemplars: objects.iter().copied().filter(covers_a_pixel).collect(),
                pads_exemplars: true,
                objects,
                ..Sample::default()
            }));
        }
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use serde_json::Value;

    use super::*;

    #[test]
    fn samples_are_those_of_the_authors_loader() {
        let Some(shared) = std::env::var_os("CODI_SHARED") else {
            return writeln!(std::io::stderr(), "SKIPPED the MCAC case: CODI_SHARED is not set")
                .unwrap();
        };
        let case: Value =
            read_json(&Path::new(&shared).join("reference/fixtures/mcac_case.json")).unwrap();
        let split = tempfile::tempdir().unwrap();
        let scene = split.path().join(case["image_id"].as_str().unwrap());
        fs::create_dir(&scene).unwrap();
        fs::write(scene.join(ANNOTATIONS), case["info_with_occ_bbox"].to_string()).unwrap();

        let (samples, expected) =
            (read(split.path()).unwrap(), case["expected"].as_array().unwrap());
        assert_eq!(samples.len(), expected.len());
        let on_canvas = |rect: &codi::Rect| {
            [rect.x, rect.y, rect.x + rect.width, rect.y + rect.height]
                .map(|value| value * 512.0 / 672.0)
        };
        for (sample, expected) in samples.iter().zip(expected) {
            assert_eq!(
                (&expected["id"], &expected["count"]),
                (&sample.name.as_str().into(), &sample.objects.len().into())
            );
            let padded = sample.exemplars.iter().map(on_canvas).chain([[0.0; 4]; 3]);
            for (ours, theirs) in
                padded.zip(Vec::<[f64; 4]>::deserialize(&expected["boxes"]).unwrap())
            {
                assert!(
                    ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3),
                    "{ours:?}"
                );
            }
            for [x, y] in Vec::<[f64; 2]>::deserialize(&expected["points"]).unwrap() {
                let holds = |[left, top, right, bottom]: [f64; 4]| {
                    left < x && x < right && top < y && y < bottom
                };
                assert!(sample.objects.iter().map(on_canvas).any(holds));
            }
        }
    }
}
