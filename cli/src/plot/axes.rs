//! Where the ticks of a plot's axes go, and what they say.

use std::ops::Range;

use jiff::tz::Offset;

use crate::{
    series::{DAY, HOUR, MINUTE, round_down, round_length},
    time,
};

/// Pixels between two labels of time, at least.
const MIN_SPACING: f64 = 72.0;

#[derive(Clone, Copy)]
pub enum TimeAxis {
    /// Seconds since 1970, on a clock with this offset.
    Clock(Offset),
    /// Seconds into a video.
    Elapsed,
    /// Frame numbers, for a video without timestamps.
    Frames,
}

impl TimeAxis {
    /// For an axis that is `width` pixels long.
    pub(super) fn ticks(self, range: Range<f64>, width: f64) -> Vec<(f64, String)> {
        let min = (range.end - range.start) * MIN_SPACING / width;
        let (step, offset) = match self {
            Self::Clock(offset) => (round_length(min), offset.seconds().into()),
            Self::Elapsed => (round_length(min), 0.0),
            Self::Frames => (round_count(min), 0.0),
        };
        let label = |time: f64| match self {
            Self::Clock(offset) => {
                let format = match round_down(time, DAY, offset.seconds().into()) == time {
                    true if step > 2.0 * DAY => "%-d %b",
                    true => "%a %-d",
                    false if step < MINUTE => "%H:%M:%S",
                    false => "%H:%M",
                };
                time::on_clock(time, offset, format)
            }
            Self::Elapsed => {
                let [hours, minutes, seconds] = [time / HOUR, time / MINUTE % 60.0, time % 60.0];
                match range.end < HOUR {
                    true => format!("{}:{seconds:02}", minutes.floor()),
                    false => format!("{}:{:02}:{seconds:02}", hours.floor(), minutes.floor()),
                }
            }
            Self::Frames => time.to_string(),
        };
        let first = round_down(range.start, step, offset);
        let times = (0..).map(|index| first + f64::from(index) * step);
        let times =
            times.skip_while(|&time| time < range.start).take_while(|&time| time <= range.end);
        times.map(|time| (time, label(time))).collect()
    }
}

/// Whole numbers from 0. The last is above `highest`, so that no curve lies on the frame.
pub(super) fn count_ticks(highest: f64) -> Vec<f64> {
    let step = round_count(highest / 5.0);
    (0..=(highest / step) as u32 + 1).map(|index| f64::from(index) * step).collect()
}

/// 1, 2 or 5 times a power of ten, of at least `min`.
fn round_count(min: f64) -> f64 {
    let power = 10f64.powf(min.max(1.0).log10().floor());
    let round = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&count| count >= min);
    round.unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_on_the_viewers_clock() {
        let labels = |axis: TimeAxis, range| -> Vec<_> {
            axis.ticks(range, 300.0).into_iter().map(|(_, label)| label).collect()
        };
        let india = TimeAxis::Clock(Offset::from_seconds(19_800).unwrap());
        assert_eq!(labels(india, 0.0..DAY), ["06:00", "12:00", "18:00", "Fri 2"]);
        assert_eq!(labels(TimeAxis::Elapsed, 0.0..100.0), ["0:00", "0:30", "1:00", "1:30"]);
        assert_eq!(count_ticks(20.0), [0.0, 5.0, 10.0, 15.0, 20.0, 25.0]);
        assert_eq!(count_ticks(0.0), [0.0, 1.0]);
    }
}
