//! Checks GStreamer's stock elements, the installed plugin and the overlay's font.

use pangocairo::pango::{FontDescription, prelude::*};

use super::finding::{
    Finding,
    Verdict::{self, Missing, Optional, Pass},
};

/// Element names ("a|b" means either), and the suffix of their Debian package's name.
type Elements = &'static [(&'static str, &'static str)];

const NEEDS: [(&str, Verdict, Elements); 8] = [
    (
        "Counting video, and annotating",
        Missing,
        &[
            ("uridecodebin videoconvert videoscale appsrc appsink", "plugins-base"),
            ("videoflip", "plugins-good"),
        ],
    ),
    ("MP4 and Matroska files", Optional, &[("qtdemux matroskademux", "plugins-good")]),
    (
        "H.264",
        Optional,
        &[("h264parse", "plugins-bad"), ("avdec_h264|openh264dec|vah264dec|nvh264dec", "libav")],
    ),
    (
        "H.265",
        Optional,
        &[("h265parse", "plugins-bad"), ("avdec_h265|libde265dec|vah265dec|nvh265dec", "libav")],
    ),
    ("RTSP cameras", Optional, &[("rtspsrc rtph264depay", "plugins-good")]),
    ("HTTP streams", Optional, &[("souphttpsrc|curlhttpsrc", "plugins-good")]),
    ("Saving .webm and .mkv", Optional, &[("vp8enc webmmux matroskamux", "plugins-good")]),
    (
        "Saving .mp4",
        Optional,
        &[("mp4mux", "plugins-good"), ("h264parse openh264enc|x264enc", "plugins-bad")],
    ),
];

/// Must run before the built-in elements are registered, which would hide the installed plugin.
pub fn findings() -> Vec<Finding> {
    if let Err(error) = gst::init() {
        return vec![Missing.finding(format!("GStreamer does not start: {error}"))];
    }
    let version =
        Pass.finding(format!("codi {} on {}", env!("CARGO_PKG_VERSION"), gst::version_string()));
    [version].into_iter().chain(NEEDS.map(elements)).chain([font(), tools(), plugin()]).collect()
}

fn install(packages: &str) -> String {
    format!("On Debian or Ubuntu: sudo apt install {packages}")
}

fn elements((purpose, verdict, wanted): (&str, Verdict, Elements)) -> Finding {
    let is_absent =
        |any: &&str| any.split('|').all(|name| gst::ElementFactory::find(name).is_none());
    let (mut names, mut packages) = (Vec::new(), Vec::new());
    for (elements, package) in wanted {
        let absent: Vec<_> = elements.split(' ').filter(is_absent).collect();
        packages.extend(absent.first().map(|_| format!("gstreamer1.0-{package}")));
        names.extend(absent.into_iter().flat_map(|any| any.split('|').next()));
    }
    match names.is_empty() {
        true => Pass.finding(purpose),
        false => verdict
            .finding(format!("{purpose}: GStreamer lacks {}", names.join(", ")))
            .with_remedy(install(&packages.join(" "))),
    }
}

fn font() -> Finding {
    let fonts = pangocairo::FontMap::default();
    match fonts.load_font(&fonts.create_context(), &FontDescription::from_string("Sans 12")) {
        Some(_) => Pass.finding("A font for the overlay"),
        None => Optional
            .finding("There is no font, so the overlay draws boxes in place of numbers")
            .with_remedy(install("fonts-dejavu-core")),
    }
}

fn tools() -> Finding {
    match gst::glib::find_program_in_path("gst-launch-1.0") {
        Some(path) => Pass.finding(path.display()),
        None => Optional
            .finding("gst-launch-1.0 is not on the PATH")
            .with_remedy(install("gstreamer1.0-tools")),
    }
}

fn plugin() -> Finding {
    let is_ours =
        |file: &std::path::PathBuf| file.file_stem().is_some_and(|stem| stem == "libgstcodi");
    let mut plugins = gst::Registry::get().plugins().into_iter();
    let Some((file, plugin)) =
        plugins.find_map(|found| Some((found.filename().filter(is_ours)?, found)))
    else {
        return Optional
            .finding("GStreamer does not find the plugin. Pipelines need it; the codi command does not")
            .with_remedy("Install it with meson or the .deb, or add libgstcodi.so's folder to GST_PLUGIN_PATH");
    };
    let (file, version) = (file.display(), plugin.version());
    if plugin.plugin_flags().contains(gst::PluginFlags::BLACKLISTED) {
        Optional.finding(format!("The plugin {file} does not load")).with_remedy(format!(
            "`gst-inspect-1.0 {file}` says why. Once that is fixed, delete ~/.cache/gstreamer-1.0"
        ))
    } else if version != env!("CARGO_PKG_VERSION") {
        Optional
            .finding(format!("The plugin {file} is version {version}"))
            .with_remedy("Install it again")
    } else {
        Pass.finding(format!("The plugin, {file}"))
    }
}
