//! Which zone each track is in, and since when.

use std::time::Duration;

use super::zones::Areas;
use crate::track::{Track, Tracker};

/// Hysteresis: how far past its zone's edge a track must be to have left, in object sizes.
const ZONE_MARGIN: f64 = 0.25;

/// A track as it was at the last correction.
#[derive(Clone)]
pub(super) struct Occupant {
    pub track: Track,
    pub zone: Option<usize>,
    pub dwell: Duration,
}

impl Occupant {
    /// The zone whose steady count includes it.
    pub(super) fn counted_in(&self) -> Option<usize> {
        self.zone.filter(|_| self.track.confirmed)
    }
}

/// Changes to the steady count.
#[derive(Default)]
pub(super) struct Changes {
    pub arrivals: Vec<Occupant>,
    /// Each as it last was in its zone.
    pub departures: Vec<Occupant>,
}

#[derive(Clone, Default)]
pub(super) struct Occupancy {
    /// In order of track id.
    occupants: Vec<Occupant>,
    /// `None` before the first update, whose tracks are not arrivals.
    updated_at: Option<Duration>,
}

impl Occupancy {
    pub(super) fn occupants(&self) -> &[Occupant] {
        &self.occupants
    }

    pub(super) fn update(&mut self, tracker: &Tracker, areas: &Areas, sizes: &[f64]) -> Changes {
        let (before, time) = (std::mem::take(&mut self.occupants), tracker.corrected_at());
        let elapsed = self.updated_at.replace(time).map(|last| time.saturating_sub(last));
        let place = |track: &Track| {
            let margin = ZONE_MARGIN * sizes[track.class];
            let stays = |occupant: &&Occupant| {
                occupant.zone.is_some_and(|zone| areas.contains(zone, track.position, margin))
            };
            let (zone, dwell) = match find(&before, track.id).filter(stays) {
                Some(last) => (last.zone, last.dwell.saturating_add(elapsed.unwrap_or_default())),
                None => (areas.zone_at(track.position), Duration::ZERO),
            };
            Occupant { track: track.clone(), zone, dwell }
        };
        self.occupants = tracker.tracks().iter().map(place).collect();
        match elapsed {
            Some(_) => Changes {
                arrivals: counted_only_in(&self.occupants, &before),
                departures: counted_only_in(&before, &self.occupants),
            },
            None => Changes::default(),
        }
    }

    pub(super) fn renumber_zones(&mut self, new_index: impl Fn(usize) -> Option<usize>) {
        for occupant in &mut self.occupants {
            occupant.zone = occupant.zone.and_then(&new_index);
        }
    }
}

fn find(occupants: &[Occupant], id: u64) -> Option<&Occupant> {
    occupants.get(occupants.binary_search_by_key(&id, |occupant| occupant.track.id).ok()?)
}

/// Those of `these` that count in a zone, and do not count in the same zone among `others`.
fn counted_only_in(these: &[Occupant], others: &[Occupant]) -> Vec<Occupant> {
    let differs = |occupant: &&Occupant| {
        let other_zone = find(others, occupant.track.id).and_then(Occupant::counted_in);
        occupant.counted_in().is_some_and(|zone| other_zone != Some(zone))
    };
    these.iter().filter(differs).cloned().collect()
}
