//! `codi model`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use codi::{Model, ModelOptions};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{args, output, printer::print_error};

/// Warns if `--device auto` passes a GPU over.
pub fn load(options: &ModelOptions) -> codi::Result<Model> {
    let model = Model::load(options)?;
    if let Some(reason) = model.fallback_reason() {
        print_error(&anyhow!("warning: Counting on the CPU: {reason}"));
    }
    Ok(model)
}

pub fn run(command: &args::Model) -> Result<()> {
    match command {
        args::Model::Info(model) => info(&model.options()),
        args::Model::Fetch { model, output } => fetch(&model.options(), output.as_deref()),
        args::Model::Convert { checkpoint, output, parts } => {
            convert(&parts.of(checkpoint), output)
        }
    }
}

fn info(options: &ModelOptions) -> Result<()> {
    let (info, mut out) = (Model::info(options)?, io::stdout());
    let exemplars = match (info.needs_exemplars, info.takes_exemplars) {
        (true, _) => "needed",
        (false, true) => "optional",
        (false, false) => "not needed (reference-less)",
    };
    writeln!(out, "{}\n  exemplars: {exemplars}", info.name)?;
    let kinds = if info.kinds.is_empty() { "none built in".into() } else { info.kinds.join(", ") };
    writeln!(out, "  kinds:     {kinds}")?;
    writeln!(out, "  steps:     {}\n  threshold: {}", info.steps, info.threshold)?;
    for part in info.parts {
        writeln!(
            out,
            "\n{}\n  from:      {}\n  licence:   {}",
            part.name, part.source, part.licence
        )?;
    }
    Ok(())
}

fn fetch(options: &ModelOptions, folder: Option<&Path>) -> Result<()> {
    let (files, mut out) = (Model::fetch(options)?, io::stdout());
    let mut flags = Vec::new();
    for (setting, cached) in &files {
        let Some(folder) = folder.map(|folder| folder.join(setting)) else {
            writeln!(out, "{setting}: {}", cached.display())?;
            continue;
        };
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make the folder {folder:?}"))?;
        let copy = folder.join(cached.file_name().unwrap_or_default());
        output::save(&copy, |file| Ok(io::copy(&mut File::open(cached)?, file).map(drop)?))?;
        writeln!(out, "{setting}: {}", copy.display())?;
        flags.push(format!("--{setting} {folder:?}"));
    }
    flags.dedup();
    match flags.is_empty() {
        true if files.is_empty() => {
            writeln!(out, "Nothing to fetch: every part is in the files that you named.")?
        }
        true => writeln!(out, "{} now works offline on this machine.", options.model)?,
        false => writeln!(out, "On another machine, copy the folder and add: {}", flags.join(" "))?,
    }
    Ok(())
}

fn convert(options: &ModelOptions, path: &Path) -> Result<()> {
    // So that a typing mistake cannot replace the checkpoint or its configuration.
    ensure!(
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors")),
        "the output {path:?} must end in .safetensors"
    );
    ensure!(!path.exists(), "{path:?} exists already; delete it or choose another name");
    let style = ProgressStyle::with_template("{spinner} {decimal_bytes} written")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let draft = output::draft(path)?;
    Model::convert(options, BufWriter::new(bar.wrap_write(File::create(&draft)?)))?;
    draft.persist(path).with_context(|| format!("cannot write {path:?}"))
}
