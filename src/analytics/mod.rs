//! From tracks to zone occupancy, arrivals, departures and totals.

mod auction;
mod counters;
mod faults;
mod layout;
mod line;
mod occupancy;
mod passage;
pub(crate) mod polygon;
mod recent;
mod totals;
mod traffic;
pub(crate) mod zones;

use std::time::Duration;

pub(crate) use counters::Counters;
pub(crate) use faults::ZoneFaults;
pub(crate) use layout::{Candidate, Layout};
pub(crate) use line::Line;
use occupancy::{Occupancy, Occupant};
use totals::{Table, Totals};
pub(crate) use traffic::{Site, Traffic};
use zones::Areas;

use crate::{Point, Report, track::Track};

/// What analytics needs to know of the scene and the frame.
pub(crate) struct Context<'a> {
    /// The frame's, on the tracker's clock.
    pub time: Duration,
    pub layout: &'a Layout<'a>,
    pub faults: &'a ZoneFaults,
    /// For each class, as in [`Detections`](crate::detect::Detections).
    pub points_per_object: &'a [Option<f64>],
    /// From pixels of the scene's picture to pixels of the frame.
    pub to_frame: &'a dyn Fn(kurbo::Point) -> [f32; 2],
    /// The same for the sides of a box.
    pub size_in_frame: &'a dyn Fn(kurbo::Size) -> [f32; 2],
}

#[derive(Clone, Default)]
pub(crate) struct Analytics {
    occupancy: Occupancy,
    totals: Totals,
}

impl Analytics {
    /// The innermost zone that `track` was in at the last update.
    pub(crate) fn zone_of(&self, track: &Track) -> Option<usize> {
        self.occupancy.zone_of(track)
    }

    /// The ids of the tracks that were in a zone at the last update.
    pub(crate) fn ids_in_zones(&self) -> impl Iterator<Item = u64> {
        let occupants = self.occupancy.occupants().iter();
        occupants.filter(|occupant| occupant.zone.is_some()).map(|occupant| occupant.track.id)
    }

    /// Call this after each correction. It fills in `report`, which has the classes and zones.
    pub(crate) fn update(&mut self, tracks: &[Track], context: &Context, report: &mut Report) {
        let Context { layout, points_per_object, to_frame, .. } = *context;
        let (changes, zones) = (self.occupancy.update(tracks, context), &layout.areas.zones);
        let point = |occupant: &Occupant, class: usize, zone: Option<usize>| {
            let [x, y] = to_frame(occupant.track.position);
            let size = occupant.track.size.map(context.size_in_frame);
            Point {
                width: size.map(|[width, _]| width),
                height: size.map(|[_, height]| height),
                id: Some(occupant.track.id),
                class: report.classes.get(class).map(|class| class.name.clone()),
                zone: zone.and_then(|zone| Some(zones.get(zone)?.name.clone())),
                dwell: Some(occupant.dwell.as_nanos() as u64),
                ..Point::new(x, y, occupant.track.score)
            }
        };
        let tracked = |occupant: &Occupant| point(occupant, occupant.track.class, occupant.zone);

        // `raw` goes by each detection's position and class, the others by those of its track.
        let mut raw: Table = vec![vec![0; points_per_object.len()]; zones.len().max(1)];
        let (mut detected, mut confirmed) = (raw.clone(), raw.clone());
        for occupant @ Occupant { track, detected_in, .. } in self.occupancy.occupants() {
            if let Some(zone) = *detected_in {
                raw[zone][track.detected_class] += 1;
                report.points.push(point(occupant, track.detected_class, Some(zone)));
            }
            if let Some(zone) =
                occupant.zone.filter(|_| track.is_detected() && !track.awaits_review())
            {
                detected[zone][track.class] += 1;
            }
            if let Some(zone) = occupant.counted_in().filter(|_| !track.frozen) {
                confirmed[zone][track.class] += 1;
                report.lingering.extend(detected_in.is_none().then(|| tracked(occupant)));
            }
        }
        report.points.sort_by(|a, b| b.score.total_cmp(&a.score));
        report.arrivals = changes.arrivals.iter().map(tracked).collect();
        report.departures = changes.departures.iter().map(tracked).collect();
        let steady = self.totals.steady(confirmed, detected, layout);
        totals::fill_in(report, [&raw, &steady], context);
    }

    /// Earlier counts no longer hold up the steady count.
    pub(crate) fn mark_gap(&mut self) {
        self.totals = Totals::default();
    }

    /// Tracks keep their zone and dwell time if `new` has a zone with the same outline.
    pub(crate) fn change_zones(&mut self, old: &Areas, new: &Areas) {
        self.occupancy.renumber_zones(|zone| new.same_as(old, zone));
        self.mark_gap();
    }
}
