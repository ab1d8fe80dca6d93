//! The result that frames carry now, and when it turns to unknown.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use codi::{Scene, Unknown};
use gst_video::VideoInfo;

use super::{detections::Detection, pace::Moment};
use crate::meta::{self, Count};

/// Only a listener that has stalled lets so many wait.
const MOST_NEWS: usize = 64;

#[derive(Clone)]
pub(super) struct Shown {
    pub count: Count,
    pub detections: Arc<[Detection]>,
    /// Of the counted frame; `None` if the count is unknown.
    pub moment: Option<Moment>,
}

/// What a result says of the stream, with or without a frame.
#[derive(Clone, Default)]
pub(super) struct Stream {
    pub source: String,
    pub info: Option<VideoInfo>,
    /// How many have come.
    pub frames: u64,
    /// Of the last.
    pub pts: Option<gst::ClockTime>,
}

pub(super) struct Board {
    pub scene: Scene,
    pub shown: Option<Shown>,
    /// Results that have yet to be announced.
    pub news: VecDeque<Count>,
    /// When the source last gave a frame, or began to play; `None` once it has ended.
    pub heard: Option<Instant>,
    has_counted: bool,
}

impl Board {
    pub(super) fn new(scene: Scene) -> Self {
        Self { scene, shown: None, news: VecDeque::new(), heard: None, has_counted: false }
    }

    pub(super) fn show(&mut self, mut shown: Shown) {
        // Another result may have been shown since this one was made.
        shown.count.serial = meta::next_serial();
        self.has_counted |= shown.moment.is_some();
        if self.news.len() == MOST_NEWS {
            self.news.pop_front();
        }
        self.news.push_back(shown.count.clone());
        self.shown = Some(shown);
    }

    /// A count came too late to be shown.
    pub(super) fn miss(&mut self) {
        self.has_counted = true;
    }

    pub(super) fn clear(&mut self) {
        (self.shown, self.has_counted) = (None, false);
        self.news.clear();
    }

    pub(super) fn is_known(&self) -> bool {
        self.shown.as_ref().is_some_and(|shown| shown.moment.is_some())
    }

    /// Shows that the count is unknown, unless there is one of at most `max_age`.
    pub(super) fn expire(&mut self, now: Instant, max_age: Duration, stream: &Stream) {
        let counted = self.shown.as_ref().and_then(|shown| shown.moment);
        let reason = match self.heard {
            None => Unknown::Silent,
            Some(_) if counted.is_some_and(|moment| now - moment.arrival <= max_age) => return,
            // The last count began a little before the last frame, and so expires a little sooner.
            Some(heard) if now - heard > max_age / 2 => Unknown::Silent,
            Some(_) if stream.frames == 0 => return,
            Some(_) if self.has_counted => Unknown::Stale,
            Some(_) => Unknown::Starting,
        };
        if self.shown.as_ref().is_some_and(|shown| shown.count.report.unknown == Some(reason)) {
            return;
        }
        let (width, height, pixel_aspect) = stream
            .info
            .as_ref()
            .map_or((0, 0, (1, 1).into()), |info| (info.width(), info.height(), info.par()));
        let mut report = self.scene.unknown(reason, width, height);
        (report.source, report.time) = (stream.source.clone(), Some(SystemTime::now()));
        (report.frame, report.pts) =
            (stream.frames.saturating_sub(1), stream.pts.map(gst::ClockTime::nseconds));
        self.show(Shown {
            count: Count::new(report, pixel_aspect),
            detections: Arc::default(),
            moment: None,
        });
    }
}

#[cfg(test)]
mod tests {
    use codi::{Exemplars, Report};

    use super::*;

    #[test]
    fn each_change_of_state_is_news_once() {
        let (start, mut board) = (Instant::now(), Board::new(Exemplars::none().into()));
        let at = |seconds| start + Duration::from_secs(seconds);
        let look = |board: &mut Board, now, heard| {
            board.heard = Some(at(heard));
            board.expire(
                at(now),
                Duration::from_secs(10),
                &Stream { frames: 1, ..Stream::default() },
            );
            board
                .news
                .drain(..)
                .map(|count| (count.report.count, count.report.unknown))
                .collect::<Vec<_>>()
        };
        assert_eq!(look(&mut board, 0, 0), [(None, Some(Unknown::Starting))]);
        assert_eq!(look(&mut board, 1, 1), []);
        board.show(Shown {
            count: Count::new(Report::new("", 1, 1, Vec::new()), (1, 1).into()),
            detections: Arc::default(),
            moment: Some(Moment { frame: 0, time: None, arrival: at(1) }),
        });
        assert_eq!(look(&mut board, 11, 2), [(Some(0), None)]);
        assert_eq!(look(&mut board, 12, 12), [(None, Some(Unknown::Stale))]);
        assert_eq!(look(&mut board, 18, 12), [(None, Some(Unknown::Silent))]);
        assert_eq!(look(&mut board, 99, 12), []);
    }
}
