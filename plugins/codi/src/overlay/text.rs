//! What the overlay says. Each number comes with the words for what it counts.

use std::time::Duration;

use codi::{LineCount, Report, ZoneCount};
use kurbo::Vec2;

use super::{
    colours::{FREE, FULL, LINE, OUT, UNKNOWN, WARNING, WHITE},
    settings::Settings,
};

/// In characters. A longer name is cut short.
const MAX_NAME_LENGTH: usize = 28;
const MAX_SPACE_NAME_LENGTH: usize = 10;

pub(super) enum Span {
    /// Large, and in a colour.
    Number(String, u32),
    Words(String),
    Dot(u32),
    Arrow(Vec2, u32),
}

/// Spans that stay on one row.
pub(super) type Phrase = Vec<Span>;

impl Settings {
    fn shown(&self, count: Option<u32>, steady: Option<u32>) -> Option<u32> {
        if self.steady { steady } else { count }
    }

    pub(super) fn count_in(&self, zone: &ZoneCount) -> Option<u32> {
        self.shown(zone.count, zone.steady).filter(|_| zone.unknown.is_none())
    }

    /// `None` if it is unknown, or has no capacity.
    pub(super) fn free_in(&self, zone: &ZoneCount) -> Option<u32> {
        let left = zone.capacity?.saturating_sub(self.count_in(zone)?);
        // The result's own figure leaves out a car that is in the aisle of a lot with spaces.
        Some(zone.free.filter(|_| self.steady).unwrap_or(left))
    }
}

/// For a number of free spaces.
pub(super) fn colour_of(free: Option<u32>) -> u32 {
    free.map_or(UNKNOWN, |free| if free > 0 { FREE } else { FULL })
}

pub(super) fn zone(zone: &ZoneCount, settings: &Settings) -> Vec<Phrase> {
    let name = words(shortened(&zone.name, MAX_NAME_LENGTH));
    let state = match (settings.count_in(zone), zone.capacity) {
        (None, _) => vec![Span::Number("unknown".into(), UNKNOWN)],
        (count, None) => vec![number(count, WHITE), words("inside")],
        (_, Some(capacity)) => {
            let free = settings.free_in(zone);
            taken(capacity, free, colour_of(free))
        }
    };
    vec![vec![name], state]
}

/// "17" for "space 17", and "B4" for "Bay B4".
pub(super) fn space(zone: &ZoneCount) -> String {
    let last = zone.name.rsplit([' ', '_']).next().filter(|word| word.contains(char::is_numeric));
    shortened(last.unwrap_or(&zone.name), MAX_SPACE_NAME_LENGTH)
}

/// With arrows, if the direction of `in` is known.
pub(super) fn line(line: &LineCount, has_totals: bool, inwards: Option<Vec2>) -> Vec<Phrase> {
    let way = |name, total: u64, sign: f64, colour| {
        let arrow = inwards.map(|inwards| Span::Arrow(sign * inwards, colour));
        let total = has_totals.then(|| number(Some(total), WHITE));
        arrow.into_iter().chain(total).chain([words(name)]).collect()
    };
    let name = vec![words(shortened(&line.name, MAX_NAME_LENGTH))];
    vec![name, way("in", line.r#in, 1.0, LINE), way("out", line.out, -1.0, OUT)]
}

/// Whether the lines' numbers are totals. Those of a single picture are not.
pub(super) fn has_totals(report: &Report) -> bool {
    report.total.is_some() || report.lines.iter().any(|line| line.r#in > 0 || line.out > 0)
}

pub(super) fn summary(report: &Report, settings: &Settings) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    if let Some(reason) = report.unknown {
        let part = if report.has_counts() { " in some zones" } else { "" };
        let reason = words(format!("{}{part}", reason.description()));
        phrases.push(vec![Span::Number("?".into(), WARNING), reason]);
    }
    let spaces = report.capacity.zip(free(report, settings));
    if let Some((capacity, free)) = spaces {
        phrases.push(vec![number(Some(free), colour_of(Some(free))), words("free")]);
        phrases.push(taken(capacity, Some(free), WHITE));
    }
    let is_lot =
        !report.zones.is_empty() && report.zones.iter().all(|zone| zone.capacity.is_some());
    // Beside the spaces that are taken, the count of their one kind would only confuse.
    if report.unknown.is_none() && !(is_lot && spaces.is_some() && report.classes.len() < 2) {
        let place = if report.zones.is_empty() { "in view" } else { "in zones" };
        let count = |count, steady| [number(settings.shown(count, steady), WHITE), words(place)];
        if report.classes.is_empty() {
            phrases.push(count(report.count, report.steady).into());
        }
        phrases.extend(report.classes.iter().map(|class| {
            let name = words(format!("{}:", shortened(&class.name, MAX_NAME_LENGTH)));
            [Span::Dot(class.colour), name]
                .into_iter()
                .chain(count(class.count, class.steady))
                .collect()
        }));
    }
    if !is_lot || !report.lines.is_empty() {
        let total = report.total.filter(|&total| total > 0 || report.unknown.is_none());
        phrases.extend(total.map(|total| vec![number(Some(total), WHITE), words("seen so far")]));
        let downtime = report.downtime.filter(|_| report.gaps.is_some()).map(Duration::from_nanos);
        phrases.extend(
            downtime.map(|time| vec![Span::Number(length(time), WARNING), words("not counted")]),
        );
    }
    phrases
}

/// The result's `free`, or without `steady` that of the latest frame, if the zones' add up to it.
/// They do not where zones lie within zones.
fn free(report: &Report, settings: &Settings) -> Option<u32> {
    let free = report.free?;
    let zones = report.zones.iter().filter(|zone| zone.capacity.is_some());
    let capacity = zones.clone().filter_map(|zone| zone.capacity).reduce(u32::saturating_add);
    if settings.steady || capacity != report.capacity {
        return Some(free);
    }
    zones.into_iter().try_fold(0u32, |sum, zone| Some(sum.saturating_add(settings.free_in(zone)?)))
}

fn taken(capacity: u32, free: Option<u32>, colour: u32) -> Phrase {
    let taken = free.map(|free| capacity.saturating_sub(free));
    vec![number(taken, colour), words(format!("of {capacity} taken"))]
}

fn length(time: Duration) -> String {
    match time.as_secs().max(1) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn number(count: Option<impl ToString>, colour: u32) -> Span {
    Span::Number(count.map_or("?".into(), |count| count.to_string()), colour)
}

fn words(text: impl Into<String>) -> Span {
    Span::Words(text.into())
}

fn shortened(name: &str, max_length: usize) -> String {
    match name.chars().nth(max_length) {
        Some(_) => name.chars().take(max_length - 1).chain(['…']).collect(),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use codi::{ClassCount, Unknown};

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
        (report.capacity, report.free, report.total) = (Some(capacity), Some(free), Some(99));
        report
    }

    fn read(phrases: &[Phrase]) -> String {
        let text = |span: &Span| match span {
            Span::Number(text, _) | Span::Words(text) => Some(text.clone()),
            _ => None,
        };
        let phrase = |phrase: &Phrase| phrase.iter().filter_map(text).collect::<Vec<_>>().join(" ");
        phrases.iter().map(phrase).collect::<Vec<_>>().join(", ")
    }

    fn said(report: &Report, steady: bool) -> String {
        read(&summary(report, &Settings { steady, ..Settings::default() }))
    }

    #[test]
    fn free_spaces_are_never_added_twice() {
        let rows = report(&[(10, 8, 7), (10, 7, 7)], 20, 6);
        assert_eq!(
            [said(&rows, true), said(&rows, false)],
            ["6 free, 14 of 20 taken", "5 free, 15 of 20 taken"]
        );
        let nested = report(&[(20, 14, 14), (10, 7, 7), (1, 0, 0)], 20, 6);
        assert_eq!([said(&nested, true), said(&nested, false)], ["6 free, 14 of 20 taken"; 2]);
    }

    #[test]
    fn a_car_in_the_aisle_takes_no_space() {
        let mut lot = report(&[(9, 5, 5)], 9, 5).zones.remove(0);
        lot.free = Some(5);
        assert_eq!(read(&zone(&lot, &Settings::default())), "row, 4 of 9 taken");
        lot.capacity = None;
        assert_eq!(read(&zone(&lot, &Settings::default())), "row, 5 inside");
    }

    #[test]
    fn a_spoilt_zone_gives_the_reason_and_no_total() {
        let mut report = report(&[(10, 7, 7), (10, 7, 7)], 20, 6);
        report.zones[1] = ZoneCount::new("south".into(), Some(10), Vec::new());
        (report.unknown, report.zones[1].unknown) = (Some(Unknown::Blind), Some(Unknown::Blind));
        (report.count, report.steady, report.free) = (None, None, None);
        for steady in [true, false] {
            assert_eq!(said(&report, steady), "? camera cannot see in some zones");
        }
        assert_eq!(read(&zone(&report.zones[1], &Settings::default())), "south, unknown");
        report.zones.remove(0);
        assert_eq!(said(&report, true), "? camera cannot see");
    }

    #[test]
    fn totals_come_with_their_gaps() {
        let mut report = Report::new("belt", 1, 1, Vec::new());
        assert_eq!(said(&report, true), "0 in view");
        report.classes = vec![ClassCount::new("egg".into(), 0)];
        (report.classes[0].steady, report.total) = (Some(12), Some(75));
        (report.gaps, report.downtime) = (Some(2), Some(200_000_000_000));
        assert_eq!(said(&report, true), "egg: 12 in view, 75 seen so far, 3 min not counted");
        let mut belt = LineCount::new("belt".into(), Vec::new());
        belt.r#in = 69;
        assert_eq!(
            [true, false].map(|totals| read(&line(&belt, totals, None))),
            ["belt, 69 in, 0 out", "belt, in, out"]
        );
    }

    #[test]
    fn a_space_is_called_by_its_number() {
        let names = ["space 17", "Bay B4", "A-3", "disabled", "reserved for staff"];
        assert_eq!(
            names.map(|name| space(&ZoneCount::new(name.into(), Some(1), Vec::new()))),
            ["17", "B4", "A-3", "disabled", "reserved …"]
        );
    }
}
