//! Prints each new count that frames carry.
//!
//! ```sh
//! cargo run --release --example read_meta -- examples/lot.webm examples/lot.toml
//! ```

use std::{
    env,
    error::Error,
    io::{self, Write},
};

use gst::prelude::*;
use gstcodi::meta::Count;

fn print(Count { report, .. }: &Count) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match (report.steady, report.unknown) {
        (Some(steady), _) => writeln!(out, "frame {}: {steady}", report.frame)?,
        (None, reason) => writeln!(out, "frame {}: unknown ({reason:?})", report.frame)?,
    }
    for zone in &report.zones {
        if let Some(free) = zone.free {
            writeln!(out, "  {}: {free} free", zone.name)?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, video, scene] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: read_meta VIDEO SCENE-FILE".into());
    };
    gst::init()?;
    gstcodi::plugin_register_static()?;
    let description = "filesrc name=file ! decodebin ! videoconvert \
                       ! codicount name=counter inference-interval=10 ! fakesink";
    let pipeline =
        gst::parse::launch(description)?.downcast::<gst::Pipeline>().or(Err("not a pipeline"))?;
    let named = |name| pipeline.by_name(name).ok_or("an element is missing");
    named("file")?.set_property("location", video);
    named("counter")?.set_property("scene-file", scene);

    let pad = named("counter")?.static_pad("src").ok_or("a pad is missing")?;
    pad.add_probe(gst::PadProbeType::BUFFER, |_, probe| {
        if let Some(count) = probe.buffer().and_then(|buffer| Count::of_buffer(buffer))
            && !count.held
            && print(&count).is_err()
        {
            // Whoever read the output has gone.
            return gst::PadProbeReturn::Remove;
        }
        gst::PadProbeReturn::Ok
    });

    // If this fails, the bus has the cause.
    let _ = pipeline.set_state(gst::State::Playing);
    let endings = [gst::MessageType::Eos, gst::MessageType::Error];
    let ending = pipeline.bus().and_then(|bus| bus.timed_pop_filtered(None, &endings));
    pipeline.set_state(gst::State::Null)?;
    match ending.as_ref().map(|message| message.view()) {
        Some(gst::MessageView::Error(error)) => Err(error.error().to_string().into()),
        _ => Ok(()),
    }
}
