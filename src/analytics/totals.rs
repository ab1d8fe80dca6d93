//! Counts for each zone and class, and their sums.

use std::collections::VecDeque;

use crate::{Report, track::MIN_AGREEING_COUNTS};

/// Numbers of points, indexed by zone and then by class.
pub(super) type Table = Vec<Vec<u32>>;

#[derive(Clone, Default)]
pub(super) struct Totals {
    /// The detected tracks of the last few counts.
    recent: VecDeque<Table>,
}

impl Totals {
    /// The confirmed tracks, but no fewer than each recent count has detected: objects that move
    /// too fast to be tracked are never confirmed.
    pub(super) fn steady(&mut self, mut confirmed: Table, detected: Table) -> Table {
        self.recent.push_front(detected);
        self.recent.truncate(MIN_AGREEING_COUNTS as usize);
        for (zone, row) in confirmed.iter_mut().enumerate() {
            for (class, count) in row.iter_mut().enumerate() {
                let floor = self.recent.iter().map(|table| table[zone][class]).min();
                *count = floor.unwrap_or(0).max(*count);
            }
        }
        confirmed
    }
}

/// `tables` are the raw and the steady counts.
pub(super) fn fill_in(report: &mut Report, tables: [&Table; 2], points_per_object: &[Option<f64>]) {
    let objects =
        |row: &[u32], class: usize| f64::from(row[class]) / points_per_object[class].unwrap_or(1.0);
    let in_zone = |row: &Vec<u32>| (0..row.len()).map(|class| objects(row, class)).sum::<f64>();
    let rounded = |objects: f64| Some(objects.round() as u32);

    let totals = tables.map(|table| table.iter().map(in_zone).sum::<f64>());
    [report.count, report.steady] = totals.map(rounded);
    report.estimate = points_per_object.iter().any(Option::is_some).then_some(totals[0]);
    for (index, class) in report.classes.iter_mut().enumerate() {
        [class.count, class.steady] =
            tables.map(|table| rounded(table.iter().map(|row| objects(row, index)).sum()));
    }
    for (index, zone) in report.zones.iter_mut().enumerate() {
        [zone.count, zone.steady] = tables.map(|table| rounded(in_zone(&table[index])));
        zone.free = zone
            .capacity
            .zip(zone.steady)
            .map(|(capacity, steady)| capacity.saturating_sub(steady));
    }
    report.free = report.zones.iter().filter_map(|zone| zone.free).reduce(u32::saturating_add);
}
