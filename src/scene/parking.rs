//! Reads the file of Ultralytics' parking annotator.

use std::path::Path;

use serde::Deserialize;

use crate::{
    analytics::{
        polygon::{Corners, Polygon},
        zones::Zone,
    },
    text::{self, Names},
};

#[derive(Deserialize)]
struct Space {
    points: Corners,
}

/// A zone for each space, on a picture of `size` if that is known.
pub(super) fn read(
    path: &Path,
    size: Option<[u32; 2]>,
    names: &mut Names,
) -> Result<Vec<Zone>, String> {
    let text = text::read(path).map_err(|error| error.to_string())?;
    let spaces: Vec<Space> = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    if spaces.is_empty() {
        return Err("it has no spaces".into());
    }
    let zone = |(number, space): (usize, Space)| {
        let name = names.add(&format!("space {number}"))?;
        let polygon =
            Polygon::checked(&space.points, size).map_err(|cause| format!("{name}: {cause}"))?;
        Ok(Zone { name, capacity: Some(1), polygon })
    };
    (1..).zip(spaces).map(zone).collect()
}
