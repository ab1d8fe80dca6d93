//! `codi count`.

use std::{
    path::{Path, PathBuf},
    process::{self, ExitCode},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use codi::{CountOptions, Model, Scene, SceneCounter};

use crate::{
    annotate, args, copies,
    input::{Input, Place},
    output,
    printer::{CannotPrint, Printer},
    still,
    timeline::Timeline,
    video,
};

/// What shells report for a command that Ctrl-C has ended.
const INTERRUPTED_STATUS: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// An input that fails is reported, and the others are still counted.
pub fn run(args: &args::Count) -> Result<ExitCode> {
    let (scene, options) = (args.subject.scene()?, args.subject.count_options(&args.inference));
    scene.check(&args.inference.model_options(), &options)?;
    let inputs: Vec<_> = args.inputs.iter().map(|argument| args.trust.input(argument)).collect();
    let copies = args
        .output
        .as_deref()
        .map(|path| copies::plan(path, &inputs, scene.exemplar_image()))
        .transpose()?;
    let scene_file = args.subject.scene_file.iter().map(Path::new);
    let other_files = scene_file
        .chain(scene.exemplar_image())
        .chain(copies.iter().flatten().map(PathBuf::as_path));
    let timeline = Timeline::new(args, &inputs, other_files)?;

    // Videos are counted by the element, which loads the model or shares this one.
    let model = inputs
        .iter()
        .any(Input::is_picture)
        .then(|| crate::model::load(&args.inference.model_options()))
        .transpose()?;
    let mut pictures = model.map(|model| Pictures {
        options,
        model,
        scene,
        counter: None,
        overlay: args.overlay.clone(),
    });
    // The first Ctrl-C lets a video's copy be finished; the second does not wait.
    ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(INTERRUPTED_STATUS.into());
        }
    })?;

    let mut printer = Printer::new(args.json, inputs.len(), timeline)?;
    let mut status = ExitCode::SUCCESS;
    for (index, input) in inputs.iter().enumerate() {
        let copy = copies.as_ref().map(|paths| paths[index].as_path());
        let source = args.source_id.as_ref().unwrap_or(&input.name);
        printer.timeline.get_mut().start_input(input);
        let outcome = match pictures.as_mut().filter(|_| input.is_picture()) {
            Some(pictures) => pictures.count(input, source, copy, &printer),
            None => video::count(args, input, source, copy, &printer, &INTERRUPTED),
        };
        match outcome.and(printer.timeline.get_mut().save_plot()) {
            Ok(()) => {}
            Err(error) if error.is::<CannotPrint>() => return Err(error),
            Err(error) => {
                let names_input = matches!(
                    (&input.place, error.downcast_ref()),
                    (Place::Image(_), Some(codi::Error::Picture { .. }))
                );
                printer.print_error(&if names_input {
                    error
                } else {
                    error.context(input.name.clone())
                });
                status = ExitCode::FAILURE;
            }
        }
        if INTERRUPTED.load(Ordering::Relaxed) {
            return Ok(INTERRUPTED_STATUS.into());
        }
        printer.finish_input(&input.name);
    }
    Ok(status)
}

struct Pictures {
    options: CountOptions,
    model: Model,
    scene: Scene,
    counter: Option<SceneCounter>,
    overlay: args::Overlay,
}

impl Pictures {
    fn count(
        &mut self,
        input: &Input,
        source: &str,
        copy: Option<&Path>,
        printer: &Printer,
    ) -> Result<()> {
        let picture = still::frame_of(input, 0)?;
        // Only exemplars with an exemplar image carry over from one input to the next.
        let counter = match self.counter.take().filter(|_| self.scene.size().is_some()) {
            Some(counter) => counter,
            None => SceneCounter::new(&self.model, self.scene.clone(), &self.options)?,
        };
        let counter = self.counter.insert(counter);
        counter.restart();
        let mut report = counter.count(&picture, Duration::ZERO)?;
        for warning in counter.take_warnings() {
            printer.warn_once(&warning);
        }
        (report.source, report.time) = (source.into(), Some(SystemTime::now()));
        printer.result(&report)?;
        match copy {
            Some(path) => {
                output::save_picture(&annotate::picture(&picture, report, &self.overlay)?, path)
            }
            None => Ok(()),
        }
    }
}
