//! Follows objects from one count to the next.

use std::time::Duration;

use kurbo::Point;

use super::area::Areas;

/// An object joins or leaves the steady count when so many counts in a row agree.
pub(super) const AGREEING_COUNTS: u32 = 3;
/// How far an object may be from where it was, in its own sizes, if its point is sure and of its
/// class, and if not.
const SURE_REACH: f64 = 0.75;
const DOUBTFUL_REACH: f64 = 0.4;
/// How far past its zone's edge an object must go to have left, in its own sizes.
const ZONE_MARGIN: f64 = 0.25;
/// Below this share of an object's usual score, a faint point is only what it has left behind.
const FADED: f32 = 0.35;
/// Faint points alone keep an object for so many counts.
const MOST_FAINT_COUNTS: u32 = 100;
const USUAL_SCORE_RATE: f32 = 0.2;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub class: usize,
    pub at: Point,
    pub score: f32,
    /// Whether the score reaches the threshold.
    pub sure: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Track {
    pub id: u64,
    /// In the steady count.
    pub class: usize,
    /// Its class when it was last found.
    pub seen_as: usize,
    pub at: Point,
    /// In the latest count; 0 if it was not found.
    pub score: f32,
    pub zone: Option<usize>,
    /// In that zone.
    pub dwell: Duration,
    /// Whether it is in the steady count.
    pub steady: bool,
    /// Counts in a row, up to the latest, in which it was sure.
    pub sure_run: u32,
    unsure_run: u32,
    missed_run: u32,
    other_class_run: u32,
    usual_score: f32,
}

/// Changes to the steady count.
#[derive(Default)]
pub(super) struct Events {
    pub arrivals: Vec<Track>,
    /// Each as it last was in its zone.
    pub departures: Vec<Track>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Knowledge {
    /// What the next count finds was there already: it has not arrived.
    #[default]
    Nothing,
    /// The next count is believed at once.
    Outdated,
    Current,
}

#[derive(Clone, Default)]
pub(super) struct Tracker {
    pub tracks: Vec<Track>,
    last_id: u64,
    knowledge: Knowledge,
}

impl Tracker {
    /// Ids are not used again.
    pub(super) fn forget(&mut self) {
        *self = Self { last_id: self.last_id, ..Self::default() };
    }

    pub(super) fn outdate(&mut self) {
        if self.knowledge == Knowledge::Current {
            self.knowledge = Knowledge::Outdated;
        }
    }

    /// `sizes` are the objects' sides for each class, and `elapsed` is since the last update.
    pub(super) fn update(
        &mut self,
        sightings: &[Sighting],
        sizes: &[f64],
        areas: &Areas,
        elapsed: Duration,
    ) -> Events {
        let knowledge = std::mem::replace(&mut self.knowledge, Knowledge::Current);
        let needed = if knowledge == Knowledge::Current { AGREEING_COUNTS } else { 1 };
        let (mut owned, taken) = self.pair_up(sightings, sizes);
        for (sighting, _) in
            sightings.iter().zip(taken).filter(|(sighting, taken)| sighting.sure && !taken)
        {
            self.last_id += 1;
            self.tracks.push(Track::new(self.last_id, sighting));
            owned.push(Some(*sighting));
        }

        let mut events = Events::default();
        for (track, sighting) in self.tracks.iter_mut().zip(owned) {
            let before = track.clone();
            track.follow(sighting, elapsed);
            if track.other_class_run >= needed {
                (track.class, track.other_class_run) = (track.seen_as, 0);
            }
            track.place(areas, ZONE_MARGIN * sizes[track.class]);
            track.steady = (track.steady || track.sure_run >= needed) && track.missed_run < needed;
            if track.counted_in() != before.counted_in() {
                events.departures.extend(before.counted_in().map(|_| before));
                events.arrivals.extend(track.counted_in().map(|_| track.clone()));
            }
        }
        self.tracks.retain(|track| track.missed_run < needed);
        if knowledge == Knowledge::Nothing { Events::default() } else { events }
    }

    /// Each track's sighting, and whether each sighting has a track.
    fn pair_up(&self, sightings: &[Sighting], sizes: &[f64]) -> (Vec<Option<Sighting>>, Vec<bool>) {
        let mut pairs = Vec::new();
        for (owner, track) in self.tracks.iter().enumerate() {
            for (index, sighting) in sightings.iter().enumerate() {
                let is_clear = sighting.sure && sighting.class == track.class;
                let reach = sizes[track.class] * if is_clear { SURE_REACH } else { DOUBTFUL_REACH };
                let distance = track.at.distance_squared(sighting.at);
                if distance <= reach * reach && track.accepts(sighting) {
                    pairs.push((
                        (!sighting.sure, !is_clear, !track.steady),
                        distance,
                        owner,
                        index,
                    ));
                }
            }
        }
        // Sure points first, then those of the same class, then steady objects, then the nearest.
        pairs.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let (mut owned, mut taken) = (vec![None; self.tracks.len()], vec![false; sightings.len()]);
        for (.., owner, index) in pairs {
            if owned[owner].is_none() && !taken[index] {
                (owned[owner], taken[index]) = (Some(sightings[index]), true);
            }
        }
        (owned, taken)
    }
}

impl Track {
    fn new(id: u64, &Sighting { class, at, score, .. }: &Sighting) -> Self {
        Self {
            id,
            class,
            seen_as: class,
            at,
            score,
            zone: None,
            dwell: Duration::ZERO,
            steady: false,
            sure_run: 0,
            unsure_run: 0,
            missed_run: 0,
            other_class_run: 0,
            usual_score: score,
        }
    }

    /// The zone whose steady count it is part of.
    pub(super) fn counted_in(&self) -> Option<usize> {
        self.zone.filter(|_| self.steady)
    }

    fn accepts(&self, sighting: &Sighting) -> bool {
        let is_plausible =
            sighting.score >= FADED * self.usual_score && self.unsure_run < MOST_FAINT_COUNTS;
        sighting.sure || is_plausible
    }

    fn follow(&mut self, sighting: Option<Sighting>, elapsed: Duration) {
        let next = |run: u32, goes_on: bool| if goes_on { run.saturating_add(1) } else { 0 };
        let sure = sighting.is_some_and(|sighting| sighting.sure);
        self.sure_run = next(self.sure_run, sure);
        self.unsure_run = next(self.unsure_run, !sure);
        self.missed_run = next(self.missed_run, sighting.is_none());
        self.seen_as = sighting.map_or(self.seen_as, |sighting| sighting.class);
        self.other_class_run = next(self.other_class_run, sure && self.seen_as != self.class);
        self.dwell = self.dwell.saturating_add(elapsed);
        (self.at, self.score) =
            sighting.map_or((self.at, 0.0), |sighting| (sighting.at, sighting.score));
        if sure {
            self.usual_score += USUAL_SCORE_RATE * (self.score - self.usual_score);
        }
    }

    fn place(&mut self, areas: &Areas, margin: f64) {
        if !self.zone.is_some_and(|zone| areas.holds(zone, self.at, margin)) {
            (self.zone, self.dwell) = (areas.zone_at(self.at), Duration::ZERO);
        }
    }
}
