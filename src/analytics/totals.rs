//! Counts for each zone and class, and their sums.

use std::collections::VecDeque;

use super::{Context, layout::Layout};
use crate::{Report, track::MAX_AGREEING_COUNTS};

/// Numbers of points, indexed by innermost zone and then by class.
pub(super) type Table = Vec<Vec<u32>>;

#[derive(Clone, Default)]
pub(super) struct Totals {
    /// The detected tracks of the last few counts.
    recent: VecDeque<Table>,
}

impl Totals {
    /// The confirmed tracks, but no fewer than each recent count has detected: objects that move
    /// too fast to be tracked are never confirmed.
    pub(super) fn steady(
        &mut self,
        mut confirmed: Table,
        detected: Table,
        layout: &Layout,
    ) -> Table {
        self.recent.push_front(detected);
        self.recent.truncate(MAX_AGREEING_COUNTS as usize);
        for (zone, row) in confirmed.iter_mut().enumerate() {
            for class in 0..row.len() {
                let floor = self.recent.iter().map(|table| table[zone][class]).min().unwrap_or(0);
                let floor = match layout.is_space(zone) {
                    true => floor.min(row.iter().all(|&count| count == 0).into()),
                    false => floor,
                };
                row[class] = row[class].max(floor);
            }
        }
        confirmed
    }
}

/// What the parts of a zone, or of the whole scene, add up to.
#[derive(Clone, Copy, Default)]
struct Sum {
    /// The raw and the steady count.
    objects: [f64; 2],
    /// The steady count, but for the parts that have a capacity.
    unplaced: f64,
    capacity: u32,
    free: u32,
    /// Whether a spoilt part has a capacity.
    lacks_free: bool,
}

impl Sum {
    /// The sum of these parts, as a zone with `capacity`. Only the capacity that the parts do not
    /// account for is taken by objects in none of them: a car in the aisle takes no space.
    fn with_capacity(self, capacity: u32) -> Self {
        let free = match capacity.checked_sub(self.capacity) {
            Some(rest) => self.free + rest.saturating_sub(self.unplaced.round() as u32),
            None => capacity.saturating_sub(self.capacity - self.free),
        };
        Self { unplaced: 0.0, capacity, free, ..self }
    }

    fn add(&mut self, part: Self) {
        self.objects = [0, 1].map(|table| self.objects[table] + part.objects[table]);
        self.unplaced += part.unplaced;
        self.capacity = self.capacity.saturating_add(part.capacity);
        self.free = self.free.saturating_add(part.free);
        self.lacks_free |= part.lacks_free;
    }
}

/// `tables` are the raw and the steady counts. What a fault hides stays `None`.
pub(super) fn fill_in(report: &mut Report, tables: [&Table; 2], context: &Context) {
    let Context { layout, faults, points_per_object, .. } = *context;
    let objects = |table: &Table, zone: usize, class: usize| {
        let points_per_object = points_per_object[class].filter(|_| !layout.is_space(zone));
        f64::from(table[zone][class]) / points_per_object.unwrap_or(1.0)
    };
    let (zones, classes) = (tables[0].len(), points_per_object.len());
    let rounded = |objects: f64| Some(objects.round() as u32);

    // A part comes after its parent, so each sum is complete when its turn comes.
    let (mut sums, mut total) = (vec![Sum::default(); zones], Sum::default());
    for index in (0..zones).rev() {
        let mut sum = sums[index];
        let in_no_part: [f64; 2] =
            tables.map(|table| (0..classes).map(|class| objects(table, index, class)).sum());
        sum.add(Sum { objects: in_no_part, unplaced: in_no_part[1], ..Sum::default() });
        if let Some(zone) = report.zones.get_mut(index) {
            zone.unknown = faults.of(index);
            if let Some(capacity) = zone.capacity {
                sum = sum.with_capacity(capacity);
                sum.lacks_free |= zone.unknown.is_some();
            }
            if zone.unknown.is_none() {
                [zone.count, zone.steady] = sum.objects.map(rounded);
                zone.free = zone.capacity.map(|_| sum.free);
            }
        }
        layout.areas.parent(index).map_or(&mut total, |parent| &mut sums[parent]).add(sum);
    }

    report.free = report.capacity.filter(|_| !total.lacks_free).map(|_| total.free);
    report.unknown = faults.first();
    if report.unknown.is_none() {
        [report.count, report.steady] = total.objects.map(rounded);
        report.estimate = points_per_object.iter().any(Option::is_some).then_some(total.objects[0]);
        for (index, class) in report.classes.iter_mut().enumerate() {
            [class.count, class.steady] = tables
                .map(|table| rounded((0..zones).map(|zone| objects(table, zone, index)).sum()));
        }
    }
}
