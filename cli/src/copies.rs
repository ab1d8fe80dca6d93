//! The names and formats of the annotated copies that `--output` asks for.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    input::{Input, has_image_extension},
    output::{draft, picture_format},
    pipeline,
};

/// The annotated copy of each input. Fails before any work if one could not be saved.
pub fn plan(
    output: &Path,
    inputs: &[Input],
    exemplar_image: Option<&Path>,
) -> Result<Vec<PathBuf>> {
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(
        is_folder || inputs.len() == 1,
        "--output {output:?} must be a folder when there are several inputs; end it with \"/\""
    );
    let sources = inputs.iter().filter_map(Input::path).chain(exemplar_image);
    let sources: HashSet<_> = sources.filter_map(|path| fs::canonicalize(path).ok()).collect();
    let mut taken = HashSet::new();
    let mut paths = Vec::new();
    for input in inputs {
        let path = if is_folder { output.join(name_of_copy(input)) } else { output.to_owned() };
        if input.is_picture() {
            picture_format(&path)?;
        } else {
            video_encoder(&path)?;
        }
        let replaces_source = fs::canonicalize(&path).is_ok_and(|path| sources.contains(&path));
        ensure!(!replaces_source, "the output {path:?} would replace an input");
        ensure!(taken.insert(path.clone()), "two inputs would both be saved as {path:?}");
        paths.push(path);
    }
    if is_folder {
        fs::create_dir_all(output).with_context(|| format!("cannot make the folder {output:?}"))?;
    }
    paths.first().map(|path| draft(path)).transpose()?;
    Ok(paths)
}

fn name_of_copy(input: &Input) -> PathBuf {
    let name = &input.file_name();
    match input.is_picture() {
        true if has_image_extension(name) => name.to_owned(),
        true => name.with_extension("png"),
        false if name.extension().is_some_and(|extension| extension == "webm") => name.to_owned(),
        // Added, so that a.mp4 does not replace an a.webm beside it.
        false => name.with_added_extension("webm"),
    }
}

/// The part of a pipeline that makes a file of this name from raw video.
pub fn video_encoder(path: &Path) -> Result<String> {
    const VP8: &str = "vp8enc deadline=1 end-usage=cq cq-level=12 target-bitrate=40000000";
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    Ok(match extension.to_str() {
        Some("webm") => format!("{VP8} ! webmmux"),
        Some("mkv") => format!("{VP8} ! matroskamux"),
        Some("mp4") => {
            pipeline::init()?;
            let encoders = [
                ("x264enc", "pass=qual speed-preset=veryfast"),
                ("openh264enc", "bitrate=4000000"),
            ];
            let installed =
                encoders.into_iter().find(|(name, _)| gst::ElementFactory::find(name).is_some());
            let (name, settings) = installed
                .context(".mp4 needs GStreamer's x264enc or openh264enc; .webm does not")?;
            // H.264 takes even sizes only.
            let even = "video/x-raw,format=I420,width=[2,16384,2],height=[2,16384,2]";
            // So that the file plays even if its stream breaks off.
            let muxer = "mp4mux fragment-duration=1000 fragment-mode=first-moov-then-finalise";
            format!("videoscale ! {even} ! {name} {settings} ! h264parse ! {muxer}")
        }
        _ => bail!(
            "cannot save a video as {path:?}: use .webm, .mkv or .mp4, or end a folder with \"/\""
        ),
    })
}
