//! Which zone each track is in, and since when.

use std::time::Duration;

use super::{
    Context,
    layout::{Layout, Object},
};
use crate::track::Track;

/// A track as it was at the last correction. Its zones are the innermost that hold it.
#[derive(Clone)]
pub(super) struct Occupant {
    pub track: Track,
    /// Where it has settled.
    pub zone: Option<usize>,
    /// Where the last count detected it, if it did.
    pub detected_in: Option<usize>,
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
    /// The zones that have been spoilt ever since, in order. Nor are their first tracks arrivals.
    unseen: Vec<usize>,
}

impl Occupancy {
    pub(super) fn occupants(&self) -> &[Occupant] {
        &self.occupants
    }

    pub(super) fn zone_of(&self, track: &Track) -> Option<usize> {
        find(&self.occupants, track.id)?.zone
    }

    pub(super) fn update(&mut self, tracks: &[Track], context: &Context) -> Changes {
        let Context { time, layout, faults, .. } = *context;
        let elapsed = self.updated_at.replace(time).map(|last| time.saturating_sub(last));
        let detected_in = self.place(tracks, layout, false);
        let settled_in = self.place(tracks, layout, true);

        let occupant = |(index, track): (usize, &Track)| {
            let in_view = |zone: Option<usize>| zone.filter(|&zone| faults.of(zone).is_none());
            let (last, detected_in) =
                (find(&self.occupants, track.id), in_view(detected_in[index]));
            let last_zone = last.and_then(|last| last.zone);
            let zone = match (track.frozen, track.confirmed, track.is_detected()) {
                (true, ..) | (_, false, false) => last_zone,
                (_, false, true) => detected_in,
                (_, true, _) => in_view(settled_in[index]),
            };
            let stayed = last.filter(|_| zone.is_some() && zone == last_zone);
            let dwell = stayed.map(|last| last.dwell.saturating_add(elapsed.unwrap_or_default()));
            Occupant { track: track.clone(), zone, detected_in, dwell: dwell.unwrap_or_default() }
        };
        let after = tracks.iter().enumerate().map(occupant).collect();
        let before = std::mem::replace(&mut self.occupants, after);

        if elapsed.is_none() {
            self.unseen = (0..layout.areas.zones.len().max(1)).collect();
        }
        let mut arrivals = counted_only_in(&self.occupants, &before);
        arrivals
            .retain(|new| new.zone.is_some_and(|zone| self.unseen.binary_search(&zone).is_err()));
        self.unseen.retain(|&zone| faults.of(zone).is_some());
        Changes { arrivals, departures: counted_only_in(&before, &self.occupants) }
    }

    /// For each track, its zone among the confirmed tracks if `steady`, and else among the detected.
    fn place(&self, tracks: &[Track], layout: &Layout, steady: bool) -> Vec<Option<usize>> {
        let object = |track: &Track| {
            let (takes_part, at) = match steady {
                true => (track.confirmed && !track.frozen, track.settled),
                false => (track.is_detected(), track.position),
            };
            let zone = find(&self.occupants, track.id).and_then(Occupant::counted_in);
            takes_part.then_some(Object { at, class: track.class, zone })
        };
        let objects: Vec<_> = tracks.iter().map(object).collect();
        let present: Vec<_> = objects.iter().flatten().copied().collect();
        let mut zones = layout.place(&present, steady).into_iter();
        objects.iter().map(|object| object.and_then(|_| zones.next().flatten())).collect()
    }

    pub(super) fn renumber_zones(&mut self, new_index: impl Fn(usize) -> Option<usize>) {
        for occupant in &mut self.occupants {
            occupant.zone = occupant.zone.and_then(&new_index);
        }
        self.unseen = self.unseen.iter().copied().filter_map(new_index).collect();
        self.unseen.sort_unstable();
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
