//! Counts a video or a stream through the plugin's elements.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, anyhow, ensure};
use gst::{ClockTime, MessageView, prelude::*};
use gstcodi::meta::Count;

use crate::{
    args,
    container::Layout,
    copies,
    input::Input,
    output,
    pipeline::{POLL, Pipeline, error_in},
    printer::{Printer, is_of_a_frame},
    source::Source,
};

/// Runs to the end of the input, or until `stop` is set.
pub fn count(
    args: &args::Count,
    input: &Input,
    source: &str,
    copy: Option<&Path>,
    printer: &Printer,
    stop: &AtomicBool,
) -> Result<()> {
    let ending = match copy {
        Some(path) => format!(
            "{} ! videoconvert ! {} ! filesink name=file",
            args.overlay.element(),
            copies::video_encoder(path)?
        ),
        None => "fakesink sync=false".into(),
    };
    let pipeline = Source::new(input)?.decoding(&format!("codicount name=counter ! {ending}"))?;
    let counter = pipeline.element("counter")?;
    args.subject.apply(&args.inference, &counter);
    args.schedule.apply(&counter);
    counter.set_property("source-id", source);
    let draft = copy.map(output::draft).transpose()?;
    if let Some(draft) = &draft {
        let location =
            draft.to_str().with_context(|| format!("GStreamer needs {draft:?} to be UTF-8"))?;
        pipeline.element::<gst::Element>("file")?.set_property("location", location);
    }

    let mut run = Run { pipeline, name: &input.name, printer, results: 0 };
    let outcome = run.run_to_end(stop);
    if outcome.is_err() && run.results > 0 {
        run.print_last_results()?;
    }
    let results = run.results;
    drop(run);
    let outcome = match (outcome, draft.zip(copy)) {
        (Ok(()), Some((draft, path))) => {
            draft.persist(path).with_context(|| format!("cannot write {path:?}"))
        }
        // Keep it: a stream cannot be replayed.
        (Err(error), Some((draft, _))) if results > 0 => {
            printer.print_error(&anyhow!("what was annotated so far is in {:?}", draft.keep()?));
            Err(error)
        }
        (outcome, _) => outcome,
    };
    // A truncated file is an error, but only after its frames have been counted and saved.
    match (input.path().map(Layout::of).unwrap_or_default().check_whole(), outcome) {
        (Err(cut), Err(error)) => Err(error.context(cut)),
        (whole, outcome) => whole.and(outcome),
    }
}

struct Run<'a> {
    pipeline: Pipeline,
    name: &'a str,
    printer: &'a Printer,
    results: u64,
}

impl Run<'_> {
    fn run_to_end(&mut self, stop: &AtomicBool) -> Result<()> {
        self.pipeline.play()?;
        let mut stopping = false;
        loop {
            if !stopping && stop.load(Ordering::Relaxed) {
                stopping = true;
                // Sent in after the decoder, so that it does not queue behind unread frames.
                let pad = self.pipeline.element::<gst::Element>("decoded")?.static_pad("sink");
                if self.results == 0
                    || !pad.is_some_and(|pad| pad.send_event(gst::event::Eos::new()))
                {
                    return Err(anyhow!("interrupted"));
                }
            }
            let Some(message) = self.pipeline.bus.timed_pop(POLL) else {
                self.pipeline.check_started()?;
                continue;
            };
            match message.view() {
                MessageView::Eos(_) => break,
                MessageView::Error(_) => return Err(error_in(&message)),
                MessageView::Warning(warning)
                    if warning.src().is_some_and(|src| src.name() == "counter") =>
                {
                    self.printer.warn_once(warning.error().message());
                }
                _ => self.print(&message)?,
            }
        }
        ensure!(self.results > 0, "it ended before a frame was counted");
        Ok(())
    }

    /// Stopping a live source makes its count unknown. The bus is flushed at the null state, so
    /// the pipeline stops only as far as paused.
    fn print_last_results(&mut self) -> Result<()> {
        let _ = self.pipeline.set_state(gst::State::Paused);
        self.pipeline.bus.clone().iter().try_for_each(|message| self.print(&message))
    }

    fn print(&mut self, message: &gst::Message) -> Result<()> {
        let Some(Count { report, .. }) = Count::of_message(message) else { return Ok(()) };
        self.results += u64::from(is_of_a_frame(&report));
        let duration =
            self.pipeline.query_duration::<ClockTime>().filter(|duration| !duration.is_zero());
        let share =
            report.pts.zip(duration).map(|(pts, duration)| pts as f64 / duration.nseconds() as f64);
        self.printer.progress(self.name, share.unwrap_or_default());
        self.printer.result(&report)
    }
}
