//! `codi serve --check`.

use std::{
    collections::HashSet,
    io::{self, Write},
    sync::Arc,
};

use anyhow::{Result, anyhow, bail};

use super::{
    bus,
    counting::Counting,
    feed,
    list::{Entry, List},
    log,
    publisher::Outputs,
    status::Status,
};
use crate::{printer::print_error, source::Source};

/// Prints the names of the cameras and each scene file's warnings, and fails if one could not
/// start to count.
pub fn run(list: &List) -> Result<()> {
    Outputs::open(&list.publish.mqtt_only())?;
    let (mut failures, mut scene_files) = (0, HashSet::new());
    for entry in &list.cameras {
        writeln!(io::stdout(), "{}", entry.name)?;
        if let Err(error) = check(entry, &mut scene_files) {
            print_error(&feed::without_uris(&error, &entry.uri).context(entry.name.clone()));
            failures += 1;
        }
    }
    (failures == 0).then_some(()).ok_or(anyhow!("{failures} of the cameras cannot be counted"))
}

fn check(entry: &Entry, scene_files: &mut HashSet<String>) -> Result<()> {
    if let Some(mistake) = entry.mistake() {
        bail!(mistake);
    }
    Source::new(&entry.input())?;
    let (bus, mut messages) = bus::new();
    let counting = Counting::new(entry, bus, Status::new(&entry.name, Arc::default()).into())?;
    counting.start().map_err(|failure| messages.cause_of(failure))?;
    if let Some(path) = counting.scene_file().filter(|path| scene_files.insert(path.clone())) {
        for warning in codi::Scene::open(path)?.warnings() {
            log(&format!("{}: warning: {warning}", entry.name));
        }
    }
    Ok(())
}
