//! `codi eval`.

mod metrics;
mod page;
mod rows;
mod sets;
mod trial;

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, ensure};
use codi::{Boxes, Exemplars, Model, ModelInfo, Picture};
use indicatif::ProgressBar;

use crate::{args, output, printer};
use metrics::{Figures, IOU, Outcome, UNDEFINED};
use rows::Rows;
use sets::{Sample, Split};
use trial::Trial;

const DEFAULT_SHOTS: usize = 3;

/// One split with one number of exemplars.
struct Run<'a> {
    split: &'a Split,
    shots: usize,
    /// For each seed.
    figures: Vec<Figures>,
    /// For each sample, with the first seed.
    outcomes: Vec<Outcome>,
}

impl Run<'_> {
    fn title(&self) -> String {
        match self.shots {
            0 => format!("{}, reference-less", self.split.name),
            shots => format!("{}, {shots}-shot", self.split.name),
        }
    }

    fn line(&self) -> String {
        let figures = Figures::names().into_iter().zip(Figures::summary(&self.figures));
        let figures = figures.filter(|(name, value)| *name != IOU || value != UNDEFINED);
        let figures: String = figures.map(|(name, value)| format!(", {name} {value}")).collect();
        format!("{}: {} images{figures}", self.title(), self.outcomes.len())
    }
}

/// A run can take hours, so whatever can be checked is checked first.
pub fn run(args: &args::Eval) -> Result<()> {
    args.inference.count_options().check()?;
    let info = Model::info(&args.inference.model_options())?;
    let shots = shots_for(&info, &args.shots)?;
    let splits = read_splits(args, shots.iter().copied().max().unwrap_or(0))?;
    for (path, extension) in [(&args.csv, "csv"), (&args.html, "html")] {
        let Some(path) = path else { continue };
        let has_extension =
            path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension));
        ensure!(
            has_extension || !path.exists(),
            "{path:?} exists and is not a .{extension} file, so it is kept"
        );
        output::draft(path)?;
    }

    let model = crate::model::load(&args.inference.model_options())?;
    let samples: usize = splits.iter().map(|split| split.samples.len()).sum();
    let bar = printer::progress_bar((samples * shots.len()) as u64 * args.seeds)?;
    let mut scorer = Scorer { args, model, rows: args.csv.as_deref().map(Rows::new), bar };
    let mut runs = Vec::new();
    for (split, &shots) in
        splits.iter().flat_map(|split| shots.iter().map(move |shots| (split, shots)))
    {
        let run = scorer.score(split, shots)?;
        scorer.bar.suspend(|| writeln!(io::stdout(), "{}", run.line()))?;
        runs.push(run);
    }
    let Some(path) = &args.html else { return Ok(()) };
    let page = page::render(&settings(args, &info), &runs)?;
    output::save(path, |file| Ok(file.write_all(page.as_bytes())?))
}

fn shots_for(info: &ModelInfo, wanted: &[usize]) -> Result<Vec<usize>> {
    ensure!(
        !(info.needs_exemplars && wanted.contains(&0)),
        "--shots 0 takes a reference-less model, and this one needs exemplars"
    );
    let default = if info.takes_exemplars { DEFAULT_SHOTS } else { 0 };
    Ok(if wanted.is_empty() { vec![default] } else { wanted.into() })
}

fn read_splits(args: &args::Eval, max_shots: usize) -> Result<Vec<Split>> {
    let check = |sample: &Sample| -> Result<()> {
        let boxes = Boxes::new(sample.exemplars.iter().copied().take(max_shots))?;
        ensure!(max_shots == 0 || !boxes.is_empty(), "it has no exemplar");
        let picture = sample.picture()?;
        Exemplars::on(boxes, sample.exemplar_image.as_ref().map_or(Ok(picture), Picture::open)?)?;
        Ok(())
    };
    let mut splits = Vec::new();
    for set in &args.sets {
        for Split { name, samples } in sets::read(set, &args.split)? {
            let samples: Vec<_> = samples.into_iter().step_by(args.every as usize).collect();
            let bar =
                printer::progress_bar(samples.len() as u64)?.with_message("Checking the pictures");
            bar.wrap_iter(samples.iter()).try_for_each(|sample| {
                check(sample).with_context(|| format!("{name}: {}", sample.name))
            })?;
            let incomplete =
                samples.iter().filter(|sample| sample.exemplars.len() < max_shots).count();
            if incomplete > 0 {
                printer::print_error(&anyhow!(
                    "{name}: {incomplete} images have fewer than {max_shots} exemplars, and use all that they have"
                ));
            }
            splits.push(Split { name, samples });
        }
    }
    Ok(splits)
}

fn settings(args: &args::Eval, info: &ModelInfo) -> String {
    let args::Inference { model, steps, sampler, seed, threshold, .. } = &args.inference;
    let (steps, threshold) = (steps.unwrap_or(info.steps), threshold.unwrap_or(info.threshold));
    format!(
        "Model {model}, steps {steps} ({sampler}), threshold {threshold}, exemplar noise {}, seeds {}. \
         Plots and pictures are of seed {seed}.",
        args.noise, args.seeds
    )
}

struct Scorer<'a> {
    args: &'a args::Eval,
    model: Model,
    rows: Option<Rows>,
    bar: ProgressBar,
}

impl Scorer<'_> {
    fn score<'a>(&mut self, split: &'a Split, shots: usize) -> Result<Run<'a>> {
        let mut run = Run { split, shots, figures: Vec::new(), outcomes: Vec::new() };
        self.bar.set_message(run.title());
        for repeat in 0..self.args.seeds {
            let mut options = self.args.inference.count_options();
            let seed = options.seed.wrapping_add(repeat);
            options.seed = seed;
            let (mut trial, mut outcomes) =
                (Trial::new(&self.model, options, shots, self.args.noise), Vec::new());
            for sample in &split.samples {
                let outcome = trial
                    .count(sample)
                    .with_context(|| format!("{}: {}", split.name, sample.name))?;
                if let Some(rows) = &mut self.rows {
                    rows.write(&split.name, shots, seed, sample, &outcome)?;
                }
                outcomes.push(outcome);
                self.bar.inc(1);
            }
            run.figures.push(Figures::of(&outcomes));
            if repeat == 0 {
                run.outcomes = outcomes;
            }
        }
        Ok(run)
    }
}
