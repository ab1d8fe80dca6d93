//! A quantity over time, as spans. Where there is no span, the quantity is unknown.
//!
//! Times are in seconds.

pub const MINUTE: f64 = 60.0;
pub const HOUR: f64 = 60.0 * MINUTE;
pub const DAY: f64 = 24.0 * HOUR;

/// One value that held from `start` to `end`, or a summary of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: f64,
    pub end: f64,
    /// For how much of that time the value was known.
    pub known: f64,
    /// Weighted by time.
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    pub last: f64,
}

impl Span {
    pub fn constant(start: f64, end: f64, value: f64) -> Self {
        Self { start, end, known: end - start, mean: value, min: value, max: value, last: value }
    }

    pub fn length(self) -> f64 {
        self.end - self.start
    }

    /// A summary of this and a later span.
    pub fn merged(self, later: Self) -> Self {
        let known = self.known + later.known;
        Self {
            start: self.start,
            end: later.end,
            known,
            mean: self.mean + (later.mean - self.mean) * later.known / known,
            min: self.min.min(later.min),
            max: self.max.max(later.max),
            last: later.last,
        }
    }

    fn clipped(self, from: f64, to: f64) -> Option<Self> {
        let (start, end) = (self.start.max(from), self.end.min(to));
        let known = self.known * (end - start) / self.length();
        (start < end).then_some(Self { start, end, known, ..self })
    }
}

/// How much a total has grown since `from`, at each of its spans. A fall is a reset to 0.
pub fn growth(totals: &[Span], from: f64) -> Vec<Span> {
    let (mut previous, mut sum) = (None, 0.0);
    let grown = |span: &Span| {
        let earlier = previous.replace(span.last).unwrap_or(span.last);
        if span.start > from {
            sum += if span.last >= earlier { span.last - earlier } else { span.last };
        }
        Span { mean: sum, min: sum, max: sum, last: sum, ..*span }
    };
    totals.iter().map(grown).collect()
}

/// Intervals of one length, end to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steps {
    pub from: f64,
    pub to: f64,
    /// The last one is cut short at `to`.
    pub length: f64,
}

impl Steps {
    pub fn count(self) -> usize {
        ((self.to - self.from) / self.length).ceil() as usize
    }

    /// The start and the end of each.
    pub fn bounds(self) -> impl Iterator<Item = [f64; 2]> {
        let edge = move |index: usize| self.to.min(self.from + index as f64 * self.length);
        (0..self.count()).map(move |index| [edge(index), edge(index + 1)])
    }

    /// A summary for each step, or `None` if nothing is known of it. `spans` are in order of their
    /// starts. Where they overlap, as after the clock was set back, the first one stands.
    pub fn resample(self, mut spans: &[Span]) -> impl Iterator<Item = Option<Span>> {
        self.bounds().map(move |[start, end]| {
            spans = &spans[spans.iter().take_while(|span| span.end <= start).count()..];
            let add = |summary: Option<Span>, span: &Span| match summary {
                Some(summary) => Some(
                    span.clipped(summary.end, end).map_or(summary, |part| summary.merged(part)),
                ),
                None => span.clipped(start, end),
            };
            spans.iter().take_while(|span| span.start < end).fold(None, add)
        })
    }
}

/// The shortest length of time, of at least `min`, that is round on a clock or a calendar.
pub fn round_length(min: f64) -> f64 {
    let sixtieths = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
    let lengths = (sixtieths.into_iter().chain(sixtieths.map(|minutes| minutes * MINUTE)))
        .chain([1.0, 2.0, 3.0, 6.0, 12.0].map(|hours| hours * HOUR));
    lengths.into_iter().find(|&length| length >= min).unwrap_or((min / DAY).ceil() * DAY)
}

/// The last multiple of `length` up to `time`, on a clock that is `offset` ahead of UTC.
pub fn round_down(time: f64, length: f64, offset: f64) -> f64 {
    ((time + offset) / length).floor() * length - offset
}

/// With at most two decimals, and none for a whole number.
pub fn number(value: f64) -> String {
    ((100.0 * value).round() / 100.0).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(spans: &[[f64; 3]]) -> Vec<Span> {
        spans.iter().map(|&[start, end, value]| Span::constant(start, end, value)).collect()
    }

    #[test]
    fn a_step_has_the_mean_of_its_known_time_and_a_gap_has_none() {
        let spans = spans(&[[-5.0, 6.0, 2.0], [6.0, 8.0, 10.0], [25.0, 99.0, 7.0]]);
        let steps = Steps { from: 0.0, to: 32.0, length: 10.0 }.resample(&spans);
        let steps: Vec<_> =
            steps.map(|step| step.map(|s| [s.mean, s.min, s.max, s.known])).collect();
        let expected = [
            Some([4.0, 2.0, 10.0, 8.0]),
            None,
            Some([7.0, 7.0, 7.0, 5.0]),
            Some([7.0, 7.0, 7.0, 2.0]),
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn time_that_was_recorded_twice_counts_once() {
        let spans = spans(&[[0.0, 8.0, 1.0], [2.0, 4.0, 9.0], [4.0, 10.0, 6.0]]);
        let step = Steps { from: 0.0, to: 10.0, length: 10.0 }.resample(&spans).next().flatten();
        assert_eq!(step.map(|step| (step.mean, step.known)), Some((2.0, 10.0)));
    }

    #[test]
    fn a_total_goes_on_growing_through_a_reset() {
        let totals =
            spans(&[[0.0, 5.0, 40.0], [5.0, 6.0, 43.0], [6.0, 7.0, 0.0], [9.0, 10.0, 2.0]]);
        let grown: Vec<_> = growth(&totals, 2.0).iter().map(|span| span.last).collect();
        assert_eq!(grown, [0.0, 3.0, 3.0, 5.0]);
    }
}
