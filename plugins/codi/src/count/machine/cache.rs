//! The result cache: what frames carry now, and when it expires.

use std::time::{Duration, Instant};

use codi::{Unknown, unstable::ClassScale};

use super::schedule::Frame;
use crate::meta::Count;

pub(super) struct CachedResult {
    pub count: Count,
    /// Empty if the result has no points.
    pub classes: Vec<ClassScale>,
    /// The frame that was analysed, whether or not its count is known. `None` after an expiry.
    pub analysed: Option<Frame>,
    /// When the last frame came that gave this result. A fault gives the same one many times.
    pub valid_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct ResultCache {
    pub current: Option<CachedResult>,
    /// When the last frame came, or playing began. `None` once the source has ended.
    pub last_activity: Option<Instant>,
    /// Whether any frame has been analysed since the start or the last flush, even too late.
    pub has_analysed: bool,
}

impl ResultCache {
    pub(super) fn clear(&mut self) {
        (self.current, self.has_analysed) = (None, false);
    }

    pub(super) fn count(&self) -> Option<u32> {
        self.current.as_ref()?.count.report.count
    }

    pub(super) fn unknown(&self) -> Option<Unknown> {
        self.current.as_ref()?.count.report.unknown
    }

    pub(super) fn analysed(&self) -> Option<Frame> {
        self.current.as_ref()?.analysed
    }

    pub(super) fn has_lines(&self) -> bool {
        self.current.as_ref().is_some_and(|result| !result.count.report.lines.is_empty())
    }

    /// Whether no report of the tracker's stands.
    pub(super) fn has_expired(&self) -> bool {
        self.valid_at().is_none()
    }

    fn valid_at(&self) -> Option<Instant> {
        self.current.as_ref()?.valid_at
    }

    /// Keeps the result valid, if it already says that the whole of `frame` is unknown for `reason`.
    pub(super) fn renew(&mut self, reason: Unknown, frame: &Frame) -> bool {
        let is_same = |result: &&mut CachedResult| {
            let report = &result.count.report;
            result.valid_at.is_some() && report.unknown == Some(reason) && !report.has_counts()
        };
        let result = self.current.as_mut().filter(is_same);
        result.map(|result| result.valid_at = Some(frame.timing.arrival)).is_some()
    }

    /// Why there is no valid result at `now`, if there is none.
    pub(super) fn expiry(&self, now: Instant, max_age: Duration) -> Option<Unknown> {
        let Some(last_activity) = self.last_activity else { return Some(Unknown::Silent) };
        if self.valid_at().is_some_and(|valid_at| now - valid_at <= max_age) {
            return None;
        }
        // Half, because the last analysed frame is older than the last frame and expires sooner.
        Some(match (now - last_activity > max_age / 2, self.has_analysed) {
            (true, _) => Unknown::Silent,
            (false, true) => Unknown::Stale,
            (false, false) => Unknown::Starting,
        })
    }
}
