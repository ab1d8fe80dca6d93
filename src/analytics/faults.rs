//! The zones that a fault has spoilt.

use super::zones::Areas;
use crate::Unknown;

/// For each zone, why it has no counts. It is empty if all have them.
#[derive(Clone, Default)]
pub(crate) struct ZoneFaults(Vec<Option<Unknown>>);

impl ZoneFaults {
    /// The zones in `spoilt`, and every zone that one of them is a part of.
    pub(crate) fn new(areas: &Areas, spoilt: &[Option<Unknown>]) -> Self {
        if spoilt.iter().all(Option::is_none) {
            return Self::default();
        }
        let mut faults = spoilt.to_vec();
        faults.resize(areas.zones.len().max(1), None);
        for zone in (0..faults.len()).rev() {
            if let Some(parent) = areas.parent(zone) {
                faults[parent] = faults[parent].or(faults[zone]);
            }
        }
        Self(faults)
    }

    pub(crate) fn of(&self, zone: usize) -> Option<Unknown> {
        *self.0.get(zone)?
    }

    pub(crate) fn first(&self) -> Option<Unknown> {
        self.0.iter().copied().flatten().next()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a zone is spoilt here that is not in `earlier`.
    pub(crate) fn exceeds(&self, earlier: &Self) -> bool {
        (0..self.0.len()).any(|zone| self.of(zone).is_some() && earlier.of(zone).is_none())
    }
}
