//! Parses and prints durations and times of day.

use std::time::Duration;

use gst::glib::{TimeType, TimeZone};
use jiff::{SpanRelativeTo, Timestamp, fmt::temporal::Pieces, tz::Offset};

/// From text with a unit, such as `500ms` or `2min`.
pub fn nanoseconds(text: &str) -> Option<u64> {
    let time: jiff::SignedDuration = text.trim().to_lowercase().parse().ok()?;
    Duration::try_from(time).ok()?.as_nanos().try_into().ok()
}

/// A flag also takes a bare number of nanoseconds, as its property does.
pub fn flag(text: &str) -> Result<u64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .or_else(|| nanoseconds(text))
        .ok_or("give a time such as 500ms or 2s, or nanoseconds")
}

/// From text with a unit up to weeks, such as `15min` or `7d`. It may be negative.
pub fn seconds(text: &str) -> Option<f64> {
    let span: jiff::Span = text.trim().to_lowercase().parse().ok()?;
    Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64())
}

/// An instant, and the clock that it was given on.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub time: Timestamp,
    pub offset: Offset,
}

/// A date and a time of day, which is local unless it has an offset.
pub fn moment(text: &str) -> Result<Moment, &'static str> {
    let text =
        text.trim().to_uppercase().replace('/', "-").replace("UTC", "Z").replacen('T', " ", 1);
    let text = match text.split_whitespace().collect::<Vec<_>>()[..] {
        // In a URL, a plus stands for a space.
        [date, time, offset] if offset.starts_with(char::is_numeric) => {
            format!("{date}T{time}+{offset}")
        }
        [date, time, offset] => format!("{date}T{time}{offset}"),
        _ => text.split_whitespace().collect::<Vec<_>>().join("T"),
    };
    let parse = || {
        let pieces =
            Pieces::parse(&text).ok().filter(|pieces| pieces.time_zone_annotation().is_none())?;
        let on_clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset,
            None => {
                offset_at(Offset::UTC.to_timestamp(on_clock).ok()?.as_second(), TimeType::Standard)
            }
        };
        Some(Moment { time: offset.to_timestamp(on_clock).ok()?, offset })
    };
    parse()
        .ok_or("give a date and a time, such as \"2026-05-04 09:30\" or 2026-05-04T09:30:00+02:00")
}

/// Of this machine's time zone, at `seconds` since 1970.
pub fn local_offset(seconds: f64) -> Offset {
    offset_at(seconds as i64, TimeType::Universal)
}

fn offset_at(seconds: i64, clock: TimeType) -> Offset {
    let zone = TimeZone::local();
    Offset::from_seconds(zone.offset(zone.adjust_time(clock, seconds).0)).unwrap_or(Offset::UTC)
}

/// Whole seconds since 1970.
pub fn now() -> f64 {
    Timestamp::now().as_second() as f64
}

/// `seconds` since 1970, in a format of `strftime`.
pub fn on_clock(seconds: f64, offset: Offset, format: &str) -> String {
    let time = Timestamp::from_second(seconds.floor() as i64).unwrap_or_default();
    time.to_zoned_datetime(offset.to_time_zone()).strftime(format).to_string()
}

/// As in RFC 3339.
pub fn in_utc(seconds: f64) -> String {
    on_clock(seconds, Offset::UTC, "%Y-%m-%dT%H:%M:%SZ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_moment_is_read_as_people_and_urls_write_it() {
        for text in [
            "2026-05-04T07:30:00Z",
            " 2026-05-04  07:30 utc",
            "2026/05/04 09:30 +02:00",
            "2026-05-04T09:30:00 02:00",
            "20260504t023000-0500",
        ] {
            assert_eq!(
                super::moment(text).unwrap().time.to_string(),
                "2026-05-04T07:30:00Z",
                "{text}"
            );
        }
        for text in [
            "",
            "09:30",
            "04/05/2026",
            "2026-05-04 09:30 PM",
            "2026-02-30",
            "2026-05-04T09:30[Asia]",
        ] {
            assert!(super::moment(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_flag_takes_a_unit_or_nanoseconds() {
        for text in ["1500000000", " 1.5 S", "1500ms"] {
            assert_eq!(super::flag(text), Ok(1_500_000_000));
        }
        assert!(["", "-2s", "1.5"].iter().all(|text| super::flag(text).is_err()));
    }
}
