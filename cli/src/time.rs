//! Parses durations.

use std::time::Duration;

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

#[cfg(test)]
mod tests {
    #[test]
    fn a_flag_takes_a_unit_or_nanoseconds() {
        for text in ["1500000000", " 1.5 S", "1500ms"] {
            assert_eq!(super::flag(text), Ok(1_500_000_000));
        }
        assert!(["", "-2s", "1.5"].iter().all(|text| super::flag(text).is_err()));
    }
}
