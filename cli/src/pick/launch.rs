//! The `gst-launch-1.0` line that counts a scene.

use anyhow::Result;
use gst::{glib, prelude::*};

use crate::{args::Inference, input::Input, pipeline};

/// The properties of its `codicount`.
pub fn settings(scene_file: &str, inference: &Inference) -> Result<String> {
    let scene_file = std::path::absolute(scene_file)?;
    let mut settings = vec![argument("scene-file", &scene_file.to_string_lossy())];
    settings.extend(changed_settings(inference)?);
    Ok(settings.join(" "))
}

/// It depends on what the input has sent when it was last opened.
pub fn line(input: &Input, settings: &str) -> Result<String> {
    let is_motion_jpeg = input.findings.is_motion_jpeg();
    let property = if is_motion_jpeg { "location" } else { "uri" };
    let uri = match input.uri()? {
        uri if input.path().is_some() || uri == input.name => argument(property, &uri),
        // It holds a password or a token, which no page shows.
        _ => format!(r#"{property}="\"$CAMERA_URI\"""#),
    };
    let source = match is_motion_jpeg {
        true => format!(
            "souphttpsrc {uri} is-live=true do-timestamp=true ! multipartdemux single-stream=true ! jpegdec"
        ),
        false => format!("uridecodebin {uri}"),
    };
    let freeze = if input.is_picture() && !is_motion_jpeg { " ! imagefreeze" } else { "" };
    Ok(format!(
        "gst-launch-1.0 {source} ! videoconvert ! videoflip video-direction=auto ! videoconvert \
         ! codicount {settings} ! codioverlay{freeze} ! videoconvert ! autovideosink"
    ))
}

/// The flags that were given, as properties.
fn changed_settings(inference: &Inference) -> Result<Vec<String>> {
    pipeline::init()?;
    let make = || gst::ElementFactory::make("codicount").name("counter").build();
    let (default, configured) = (make()?, make()?);
    inference.apply(&configured);
    let text = |element: &gst::Element, name| {
        let value = element.property_value(name);
        value.get::<Option<String>>().unwrap_or_else(|_| value.serialize().ok().map(Into::into))
    };
    let properties = configured.list_properties();
    // An empty `last-sample` cannot be serialised.
    let names = properties.iter().filter(|property| {
        property.owner_type() == configured.type_()
            && property.flags().contains(glib::ParamFlags::WRITABLE)
    });
    let changed = names
        .map(glib::ParamSpec::name)
        .filter(|&name| text(&configured, name) != text(&default, name));
    Ok(changed.filter_map(|name| Some(argument(name, &text(&configured, name)?))).collect())
}

/// Quoted twice where that is needed: for `gst-launch-1.0`, and then for the shell.
fn argument(name: &str, value: &str) -> String {
    if value.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:%".contains(letter)) {
        return format!("{name}={value}");
    }
    let quoted = format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""));
    format!("{name}={}", glib::shell_quote(quoted).to_string_lossy())
}
