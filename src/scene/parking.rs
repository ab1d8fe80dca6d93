//! Reads the file of Ultralytics' parking annotator.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::outlines;
use crate::{
    analytics::{polygon::Corners, zones::Zone},
    text::{self, Names},
};

#[derive(Deserialize)]
struct Space {
    points: Corners,
}

/// A zone for each space. An entry without `points` is no space, and takes no number. One whose
/// points are no polygon keeps its number, so that the spaces after it keep theirs.
pub(super) fn read(
    path: &Path,
    names: &mut Names,
    warnings: &mut Vec<String>,
) -> Result<Vec<Zone>, String> {
    let text = text::read(path).map_err(|error| error.to_string())?;
    let entries: Vec<Value> = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    let file = path.file_name().unwrap_or_default();
    let (mut zones, mut number, mut first_fault) = (Vec::new(), 0, None);
    for (position, entry) in (1..).zip(&entries) {
        let space = Space::deserialize(entry);
        if space.is_err() && entry.get("points").is_none() {
            warnings.push(format!("entry {position} of {file:?} has no points, and is left out"));
            continue;
        }
        number += 1;
        let name = names.add(&format!("space {number}"))?;
        let polygon = space
            .map_err(|_| "its points are not a list of [x, y]".into())
            .and_then(|space| outlines::polygon(&space.points, &format!("{name:?}"), warnings));
        match polygon {
            Ok(polygon) => zones.push(Zone { name, capacity: Some(1), polygon }),
            Err(cause) => {
                warnings.push(format!("{name:?} of {file:?} is left out: {cause}"));
                first_fault.get_or_insert(format!("{name}: {cause}"));
            }
        }
    }
    if zones.is_empty() {
        // Read as a whole, it gives the line of the first entry that is no space.
        let unread = || Some(serde_json::from_str::<Vec<Space>>(&text).err()?.to_string());
        let cause = first_fault.or_else(unread).map(|cause| format!(": {cause}"));
        return Err(format!("it has no spaces{}", cause.unwrap_or_default()));
    }
    Ok(zones)
}
