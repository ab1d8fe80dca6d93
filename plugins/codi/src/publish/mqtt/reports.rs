//! The reports whose numbers have yet to be retained.
//!
//! Of the counts only the latest matter. A subscriber that adds totals up must also see them just
//! before each reset and just after it, however far behind the broker is.

use std::{collections::VecDeque, sync::Arc};

use codi::Report;

const MAX_PENDING_TOTALS: usize = 64;

#[derive(Default)]
pub(super) struct Reports {
    latest: Option<Arc<Report>>,
    latest_totals: Option<Arc<Report>>,
    pending_totals: VecDeque<Arc<Report>>,
}

/// The state to send next.
pub(super) struct Next {
    pub counts: Arc<Report>,
    pub totals: Option<Arc<Report>>,
    /// If not, [`Reports::advance`] must follow once it is sent.
    pub is_last: bool,
}

impl Reports {
    pub(super) fn push(&mut self, report: &Arc<Report>) {
        self.latest = Some(report.clone());
        if report.total.is_some() {
            let earlier = self.latest_totals.replace(report.clone());
            let is_start = earlier.as_ref().is_none_or(|earlier| has_fallen(earlier, report));
            if is_start && self.pending_totals.len() < MAX_PENDING_TOTALS {
                self.pending_totals.extend(earlier.into_iter().chain([report.clone()]));
            }
        }
    }

    pub(super) fn next(&self) -> Option<Next> {
        let pending = self.pending_totals.front();
        let totals = pending.or(self.latest_totals.as_ref()).cloned();
        Some(Next { counts: self.latest.clone()?, totals, is_last: pending.is_none() })
    }

    pub(super) fn advance(&mut self) {
        self.pending_totals.pop_front();
    }
}

fn has_fallen(earlier: &Report, report: &Report) -> bool {
    let mut lines = earlier.lines.iter().zip(&report.lines);
    report.total < earlier.total || lines.any(|(old, new)| new.r#in < old.r#in || new.out < old.out)
}
