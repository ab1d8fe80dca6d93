//! The paper's checkpoints, reduced, through the command.

mod workdir;

use std::{fs, path::Path};

use workdir::{Workdir, fails, scene::EXEMPLARS, shared};

const COUNT: &str = "--steps 3 --vae vae --model";

/// With `few/model.pt`, `less/model.pt` and `vae/`.
fn workdir() -> Option<Workdir> {
    let (fixtures, dir) = (shared()?.join("reference/fixtures"), Workdir::new());
    for (from, to) in [
        ("fewshot/model000150.pt", "few/model.pt"),
        ("fewshot/config.yaml", "few/config.yaml"),
        ("refless/model000050.pt", "less/model.pt"),
        ("refless/config.yaml", "less/config.yaml"),
        ("vae/config.json", "vae/config.json"),
        ("vae/diffusion_pytorch_model.safetensors", "vae/diffusion_pytorch_model.safetensors"),
    ] {
        fs::create_dir_all(dir.path(to).parent().unwrap()).unwrap();
        fs::write(dir.path(to), fs::read(fixtures.join(from)).unwrap()).unwrap();
    }
    Some(dir)
}

fn replace(path: &Path, from: &str, to: &str) {
    let bytes = fs::read(path).unwrap();
    let start = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    fs::write(path, [&bytes[..start], to.as_bytes(), &bytes[start + from.len()..]].concat())
        .unwrap();
}

#[test]
fn each_setting_reaches_the_model_for_pictures_and_for_video() {
    let Some(dir) = workdir() else { return };
    for input in ["nine.png", "lot.webm --inference-interval 99"] {
        let count = |flags: &str| {
            dir.timeless_results(&format!(
                "{input} --exemplars 9,9,99,99 {COUNT} few/model.pt {flags}"
            ))
            .remove(0)
        };
        let usual = count("");
        assert_eq!(usual["count"], usual["estimate"].as_f64().unwrap().round() as u32);
        assert_eq!(count("--exemplar-mode every-frame"), usual);
        for flags in ["--ema", "--align-corners", "--sampler ddim", "--seed 1"] {
            assert_ne!(count(flags)["points"], usual["points"], "{input} {flags}");
        }
    }
}

#[test]
fn a_reference_less_checkpoint_needs_no_exemplars() {
    let Some(dir) = workdir() else { return };
    let results =
        dir.results(&format!("nine.png lot.webm --inference-interval 99 {COUNT} less/model.pt"));
    assert!(results.len() == 2 && results.iter().all(|result| result["count"] != 0));
    assert!(dir.succeeds("model info less/model.pt").contains("reference-less"));
    fails(&mut dir.command(&format!("count nine.png {COUNT} less/model.pt --ema")), "num_updates");
    fails(
        &mut dir.command(&format!("count nine.png {COUNT} few/model.pt")),
        "needs one or more boxes",
    );
    let boxes = "--exemplars 1,1,9,9 --negative-exemplars 9,9,9,9";
    fails(
        &mut dir.command(&format!("count nine.png {boxes} {COUNT} few/model.pt")),
        "only codi-small",
    );
}

#[test]
fn a_converted_file_is_smaller_and_counts_the_same_alone() {
    let Some(dir) = workdir() else { return };
    let flags = format!("nine.png --exemplars {EXEMPLARS} --steps 3 --model");
    let expected = dir.timeless_results(&format!("{flags} few/model.pt --vae vae --ema"));
    dir.succeeds("model convert few/model.pt one.safetensors --vae vae --ema");
    fails(
        &mut dir.command("model convert few/model.pt one.safetensors --vae vae"),
        "exists already",
    );
    let size = |name| fs::metadata(dir.path(name)).unwrap().len();
    assert!(size("one.safetensors") < size("few/model.pt") * 2 / 3);

    fs::remove_dir_all(dir.path("few")).unwrap();
    fs::remove_dir_all(dir.path("vae")).unwrap();
    assert_eq!(dir.timeless_results(&format!("{flags} one.safetensors")), expected);
    let info = dir.succeeds("model info one.safetensors");
    assert!(info.contains("EMA") && info.contains("research or evaluation use only"), "{info}");

    fs::File::options()
        .write(true)
        .open(dir.path("one.safetensors"))
        .unwrap()
        .set_len(1 << 20)
        .unwrap();
    fails(&mut dir.command(&format!("count {flags} one.safetensors")), "cut short, in the tensor");
}

#[test]
fn damaged_foreign_and_mismatched_files_are_refused_by_name() {
    const MODEL: &str = "few/model.pt";
    const CONFIG: &str = "few/config.yaml";
    let Some(dir) = workdir() else { return };
    let mut count = dir.command(&format!("count nine.png --exemplars {EXEMPLARS} {COUNT} {MODEL}"));
    for (file, from, to, named) in [
        (CONFIG, "model_channels: 32", "model_channels: 64", "the tensor"),
        (CONFIG, "num_res_blocks: 2", "num_res_blocks: 1", "input_blocks"),
        (CONFIG, "context_dim: 24", "", "model.params.context_dim"),
        (CONFIG, "parametrization: v", "parametrization: eps", "diffusion.params.parametrization"),
        (CONFIG, "topk: -1", "num_embeddings: 3", "embeddings"),
        ("vae/config.json", "\"latent_channels\": 4", "\"latent_channels\": 16", "latent_channels"),
        (
            "vae/diffusion_pytorch_model.safetensors",
            "decoder.conv_in.bias",
            "decoder.conv_in.BIAS",
            "decoder.conv_in.bias",
        ),
        (MODEL, "conditioner", "CONDITIONER", "model.pt"),
    ] {
        let whole = fs::read(dir.path(file)).unwrap();
        replace(&dir.path(file), from, to);
        fails(&mut count, named);
        fs::write(dir.path(file), whole).unwrap();
    }
    fs::rename(dir.path(CONFIG), dir.path("elsewhere")).unwrap();
    fails(&mut count, "config.yaml");
    fs::File::options().write(true).open(dir.path(MODEL)).unwrap().set_len(9_000_000).unwrap();
    fails(&mut count, "cut short");
    fails(&mut dir.command("model info nine.png"), "nine.png");
}

#[test]
fn a_configuration_saved_on_windows_and_without_idle_keys_is_the_same() {
    let Some(dir) = workdir() else { return };
    let (expected, path) = (dir.succeeds("model info few/model.pt"), dir.path("few/config.yaml"));
    let text = fs::read_to_string(&path).unwrap().replace("st_skip_linear: false", "");
    fs::write(path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(dir.succeeds("model info few/model.pt"), expected);
}

#[test]
fn a_single_step_is_refused_with_the_reason() {
    let Some(dir) = workdir() else { return };
    for input in ["nine.png", "lot.webm"] {
        let line = format!(
            "count {input} --exemplars {EXEMPLARS} --model few/model.pt --vae vae --steps 1"
        );
        fails(&mut dir.command(&line), "from pure noise to a map in one step");
    }
}

#[test]
fn fetched_files_count_on_a_machine_without_a_cache() {
    let dir = Workdir::new();
    assert!(dir.succeeds("model info").contains("Apache-2.0"));
    assert!(dir.succeeds("model fetch --output kit").contains("--backbone \"kit/backbone\""));
    let mut count =
        dir.command(&format!("count nine.png --exemplars {EXEMPLARS} --backbone kit/backbone"));
    let counted = count.env("HF_HUB_CACHE", dir.path("cache")).output().unwrap();
    assert_eq!(counted.stdout, b"nine.png: 9\n");
    assert!(!dir.path("cache").exists());
}
