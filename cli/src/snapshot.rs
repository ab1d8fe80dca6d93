//! `codi snapshot`.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::{args, output, still};

pub fn run(args: &args::Snapshot) -> Result<()> {
    let (input, file) = (args.trust.input(&args.input), &args.file);
    output::picture_format(file)?;
    let source = input.path().and_then(|path| fs::canonicalize(path).ok());
    ensure!(
        source.is_none() || source != fs::canonicalize(file).ok(),
        "{file:?} would replace the input"
    );
    let picture = still::frame_of(&input, args.frame).context(input.name)?;
    output::save_picture(&still::to_image(&picture)?, file)
}
