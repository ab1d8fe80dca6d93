//! From followed objects to a report.

use std::collections::VecDeque;

use super::{
    Scene,
    tracker::{AGREEING_COUNTS, Events, Track},
};
use crate::{ClassCount, Point, Report, ZoneCount};

/// The report of a frame of this size, with the scene's classes and zones and no counts.
pub(super) fn blank(scene: &Scene, frame: [u32; 2]) -> Report {
    let class = |class: &super::Class| Some(ClassCount::new(class.name.clone()?, class.colour));
    let zone = |zone: &super::area::Zone| {
        let corners = zone.polygon.corners.iter().map(|&corner| in_frame(scene, frame, corner));
        ZoneCount::new(zone.name.clone(), zone.capacity, corners.collect())
    };
    Report {
        width: frame[0],
        height: frame[1],
        capacity: scene
            .areas
            .zones
            .iter()
            .filter_map(|zone| zone.capacity)
            .reduce(u32::saturating_add),
        classes: scene.classes.iter().filter_map(class).collect(),
        zones: scene.areas.zones.iter().map(zone).collect(),
        ..Report::default()
    }
}

fn in_frame(scene: &Scene, frame: [u32; 2], at: kurbo::Point) -> [f32; 2] {
    let own = scene.size().unwrap_or(frame);
    [(at.x, 0), (at.y, 1)]
        .map(|(value, axis)| (value * f64::from(frame[axis]) / f64::from(own[axis].max(1))) as f32)
}

/// For each zone, the points of each class.
type Table = Vec<Vec<u32>>;

/// Remembers how many points were sure in the last few counts.
#[derive(Clone, Default)]
pub(super) struct Summary {
    recent: VecDeque<Table>,
}

impl Summary {
    /// `points_per_object` is for each class, as in [`Detections`](crate::detect::Detections).
    pub(super) fn report(
        &mut self,
        scene: &Scene,
        frame: [u32; 2],
        (tracks, events): (&[Track], Events),
        points_per_object: &[Option<f64>],
    ) -> Report {
        let point = |track: &Track, class: usize, zone: Option<usize>| {
            let [x, y] = in_frame(scene, frame, track.at);
            Point {
                id: Some(track.id),
                class: scene.classes[class].name.clone(),
                zone: zone.and_then(|zone| Some(scene.areas.zones.get(zone)?.name.clone())),
                dwell: Some(track.dwell.as_nanos() as u64),
                ..Point::new(x, y, track.score)
            }
        };
        let mut report = blank(scene, frame);
        let mut raw = vec![vec![0; scene.classes.len()]; scene.areas.zones.len().max(1)];
        let (mut steady, mut sure) = (raw.clone(), raw.clone());
        for track in tracks {
            let seen_in = (track.sure_run > 0).then(|| scene.areas.zone_at(track.at)).flatten();
            if let Some(zone) = seen_in {
                raw[zone][track.seen_as] += 1;
                report.points.push(point(track, track.seen_as, seen_in));
            }
            if let Some(zone) = track.zone.filter(|_| track.sure_run > 0) {
                sure[zone][track.class] += 1;
            }
            if let Some(zone) = track.counted_in() {
                steady[zone][track.class] += 1;
                report
                    .lingering
                    .extend(seen_in.is_none().then(|| point(track, track.class, track.zone)));
            }
        }
        report.points.sort_by(|a, b| b.score.total_cmp(&a.score));
        [report.arrivals, report.departures] = [events.arrivals, events.departures].map(|tracks| {
            tracks.iter().map(|track| point(track, track.class, track.zone)).collect()
        });
        self.raise_to_recent_counts(&mut steady, sure);
        fill_in_counts(&mut report, [&raw, &steady], points_per_object);
        report
    }

    /// Objects that move too far between counts to be followed are still there.
    fn raise_to_recent_counts(&mut self, steady: &mut Table, sure: Table) {
        self.recent.push_front(sure);
        self.recent.truncate(AGREEING_COUNTS as usize);
        for (zone, row) in steady.iter_mut().enumerate() {
            for (class, count) in row.iter_mut().enumerate() {
                *count = self
                    .recent
                    .iter()
                    .map(|table| table[zone][class])
                    .min()
                    .unwrap_or(0)
                    .max(*count);
            }
        }
    }
}

fn fill_in_counts(report: &mut Report, tables: [&Table; 2], points_per_object: &[Option<f64>]) {
    let objects =
        |row: &[u32], class: usize| f64::from(row[class]) / points_per_object[class].unwrap_or(1.0);
    let in_zone = |row: &Vec<u32>| (0..row.len()).map(|class| objects(row, class)).sum::<f64>();
    let whole = |objects: f64| Some(objects.round() as u32);

    let totals = tables.map(|table| table.iter().map(in_zone).sum::<f64>());
    [report.count, report.steady] = totals.map(whole);
    report.estimate = points_per_object.iter().any(Option::is_some).then_some(totals[0]);
    for (index, class) in report.classes.iter_mut().enumerate() {
        [class.count, class.steady] =
            tables.map(|table| whole(table.iter().map(|row| objects(row, index)).sum()));
    }
    for (index, zone) in report.zones.iter_mut().enumerate() {
        [zone.count, zone.steady] = tables.map(|table| whole(in_zone(&table[index])));
        zone.free = zone
            .capacity
            .zip(zone.steady)
            .map(|(capacity, steady)| capacity.saturating_sub(steady));
    }
    report.free = report.zones.iter().filter_map(|zone| zone.free).reduce(u32::saturating_add);
}
