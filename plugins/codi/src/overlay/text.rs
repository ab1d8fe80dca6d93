//! What the overlay says.

use codi::{ClassCount, Report, ZoneCount};

use super::settings::Settings;

pub(super) const UNKNOWN: u32 = 0xb4b8c0;

/// A line of text, after a dot as its legend.
pub(super) struct Row {
    pub dot: Option<u32>,
    pub text: String,
}

impl Settings {
    fn shown(&self, count: Option<u32>, steady: Option<u32>) -> Option<u32> {
        if self.steady { steady } else { count }
    }

    pub(super) fn shown_in(&self, zone: &ZoneCount) -> Option<u32> {
        self.shown(zone.count, zone.steady).filter(|_| zone.unknown.is_none())
    }
}

pub(super) fn label(zone: &ZoneCount, settings: &Settings) -> String {
    let capacity = zone.capacity.map(|capacity| format!(" / {capacity}")).unwrap_or_default();
    format!("{}   {}{capacity}", zone.name, number(settings.shown_in(zone)))
}

pub(super) fn summary(report: &Report, settings: &Settings) -> Vec<Row> {
    let total = |count, steady| number(settings.shown(count, steady));
    let class = |class: &ClassCount| Row {
        dot: Some(class.colour),
        text: format!("{}  {}", total(class.count, class.steady), class.name),
    };
    let mut rows = match report.unknown {
        Some(reason) => {
            let part = if report.has_counts() { " in some zones" } else { "" };
            vec![Row { dot: Some(UNKNOWN), text: format!("?  {}{part}", reason.description()) }]
        }
        None if report.classes.is_empty() => {
            let text = total(report.count, report.steady);
            vec![Row { dot: Some(ClassCount::COLOURS[0]), text }]
        }
        None => report.classes.iter().map(class).collect(),
    };
    rows.extend(
        free(report, settings).map(|free| Row { dot: None, text: format!("{free}  free") }),
    );
    rows
}

/// The result's `free`, or without `steady` that of the latest frame, if the zones' add up to it.
/// They do not where zones lie within zones.
fn free(report: &Report, settings: &Settings) -> Option<u32> {
    let free = report.free?;
    let zones = report.zones.iter().filter_map(|zone| Some((zone.capacity?, zone)));
    let capacity = zones.clone().map(|(capacity, _)| capacity).reduce(u32::saturating_add);
    if settings.steady || capacity != report.capacity {
        return Some(free);
    }
    zones.into_iter().try_fold(0u32, |sum, (capacity, zone)| {
        Some(sum.saturating_add(capacity.saturating_sub(settings.shown_in(zone)?)))
    })
}

fn number(count: Option<u32>) -> String {
    count.map_or("?".into(), |count| count.to_string())
}

#[cfg(test)]
mod tests {
    use codi::Unknown;

    use super::*;

    /// Each zone is its capacity, its count and its steady count.
    fn report(zones: &[(u32, u32, u32)], capacity: u32, free: u32) -> Report {
        let zone = |&(capacity, count, steady): &(u32, u32, u32)| {
            let mut zone = ZoneCount::new("row".into(), Some(capacity), Vec::new());
            (zone.count, zone.steady) = (Some(count), Some(steady));
            zone
        };
        let mut report = Report::new("lot", 1, 1, Vec::new());
        report.zones = zones.iter().map(zone).collect();
        (report.capacity, report.free) = (Some(capacity), Some(free));
        report
    }

    fn said(report: &Report, steady: bool) -> Vec<String> {
        let rows = summary(report, &Settings { steady, ..Settings::default() });
        rows.into_iter().map(|row| row.text).collect()
    }

    #[test]
    fn free_spaces_are_never_added_twice() {
        let rows = report(&[(10, 8, 7), (10, 7, 7)], 20, 6);
        assert_eq!([said(&rows, true), said(&rows, false)], [["0", "6  free"], ["0", "5  free"]]);
        let nested = report(&[(20, 14, 14), (10, 7, 7), (1, 0, 0)], 20, 6);
        assert_eq!([said(&nested, true), said(&nested, false)], [["0", "6  free"]; 2]);
    }

    #[test]
    fn a_spoilt_zone_gives_the_reason_and_no_total() {
        let mut report = report(&[(10, 7, 7), (10, 7, 7)], 20, 6);
        report.zones[1] = ZoneCount::new("south".into(), Some(10), Vec::new());
        (report.unknown, report.zones[1].unknown) = (Some(Unknown::Blind), Some(Unknown::Blind));
        (report.count, report.steady, report.free) = (None, None, None);
        for steady in [true, false] {
            assert_eq!(said(&report, steady), ["?  camera cannot see in some zones"]);
        }
        assert_eq!(label(&report.zones[1], &Settings::default()), "south   ? / 10");
        report.zones.remove(0);
        assert_eq!(said(&report, true), ["?  camera cannot see"]);
    }
}
