//! The transitions that make results: from an analysis, an event, or an expiry.

use std::time::{Duration, Instant, SystemTime};

use codi::{Report, Unknown};
use gst::{ClockTime, FlowError};
use gst_video::VideoInfo;

use super::{Action, Attachment, Machine, Message, cache::CachedResult, schedule::Frame};
use crate::{
    count::{regions::Region, worker::Analysis},
    meta::Count,
    video,
};

/// What the automatic `max-age` allows beyond the expected time between results.
const MAX_AGE_MARGIN: Duration = Duration::from_secs(10);
/// More than from 4:3 to 16:9, by which two streams of one camera may differ.
const MAX_ASPECT_CHANGE: f64 = 1.5;

impl Machine {
    pub(super) fn on_analysis(&mut self, frame: Frame, analysis: &Analysis, now: Instant) {
        let Analysis { detections, count_time, .. } = analysis;
        self.stats.counted += 1;
        self.stats.count_time = *count_time;
        self.cache.has_analysed = true;
        self.scene = detections.scene.clone();
        detections.warnings.iter().for_each(|warning| self.warn(warning));
        self.check_shape(detections.frame_size, frame.pixel_aspect);

        // The tracks are corrected even if the result is too old to show.
        match self.tracker.correct(frame.tracker_time, detections) {
            Some(report) => self.on_report(frame, report, analysis, now),
            None => log!(debug, self, "Holding the result: frame {} has a fault", frame.number),
        }
        if let Some(blocked) = self.blocked.take() {
            self.release(blocked);
        }
    }

    fn on_report(&mut self, frame: Frame, mut report: Report, analysis: &Analysis, now: Instant) {
        let (Analysis { detections, count_time, .. }, objects) = (analysis, report.points.len());
        log!(debug, self, "Detected {objects} objects in frame {} in {count_time:?}", frame.number);
        let (live, age) = (self.live == Some(true), now - frame.timing.arrival);
        let is_late = live && age > self.max_age();
        if is_late {
            match self.too_late(report, age, now) {
                Some(changes) => report = changes,
                None => return,
            }
        } else if live
            && detections.objects.as_ref().is_err_and(|&why| self.cache.renew(why, &frame))
        {
            return;
        }
        report.time = Some(frame.wall_time);
        let classes = detections.classes.clone();
        let mut count = self.count_of(report, Some(frame), frame.pixel_aspect);
        count.count_time = (*count_time).try_into().ok();
        if live && count.report.has_counts() {
            count.age = age.try_into().ok();
        }
        let valid_at = (!is_late).then_some(frame.timing.arrival);
        self.replace_result(CachedResult { count, classes, analysed: Some(frame), valid_at });
    }

    /// A frame that the decoder has flagged is damaged, with no need to analyse it. It does not
    /// use up the period, so the next good frame is counted.
    pub(super) fn on_corrupted_frame(&mut self, frame: Frame) {
        log!(trace, self, "Frame {} is flagged as corrupted", frame.number);
        // The tracker takes frames in order, and a good one is on its way.
        if self.scheduler.awaited().is_some() {
            return;
        }
        self.mark_any_gap();
        let is_unknown = self.tracker.miss(frame.tracker_time, Unknown::Damaged);
        if is_unknown && !self.cache.renew(Unknown::Damaged, &frame) {
            self.replace_with_unknown(Unknown::Damaged, Some(frame));
        }
    }

    /// The counts of a late report are withheld. Its arrivals and departures would never be
    /// reported again, so if it has any they go out in an unknown result.
    fn too_late(&mut self, report: Report, age: Duration, now: Instant) -> Option<Report> {
        log!(debug, self, "Withholding the count, which is {age:?} old");
        if !std::mem::replace(&mut self.warned.late_result, true) {
            self.warn(format!(
                "A count was {age:.1?} old when it was ready, which is more than max-age"
            ));
        }
        if report.arrivals.is_empty() && report.departures.is_empty() {
            return None;
        }
        let reason = self.cache.expiry(now, self.max_age()).unwrap_or(Unknown::Stale);
        let mut changes = self.scene.unknown(reason, report.width, report.height);
        (changes.arrivals, changes.departures) = (report.arrivals, report.departures);
        Some(changes)
    }

    /// Makes the result unknown if it is too old. Each new reason is posted once.
    pub(super) fn expire(&mut self, now: Instant) {
        let Some(reason) = self.cache.expiry(now, self.max_age()) else { return };
        let awaits_first_frame = reason == Unknown::Starting && self.stream.last_frame.is_none();
        if awaits_first_frame || self.cache.unknown() == Some(reason) {
            return;
        }
        self.replace_with_unknown(reason, None);
    }

    /// `cause` is the frame that makes it unknown, unless time has.
    fn replace_with_unknown(&mut self, reason: Unknown, cause: Option<Frame>) {
        log!(debug, self, "The count is now unknown: {}", reason.name());
        let [width, height] = self.frame_size();
        let mut report = self.scene.unknown(reason, width, height);
        report.time = Some(SystemTime::now());
        let pixel_aspect = self.stream.info.as_ref().map_or((1, 1).into(), VideoInfo::par);
        let count = self.count_of(report, self.stream.last_frame, pixel_aspect);
        let (classes, valid_at) = (Vec::new(), cause.map(|frame| frame.timing.arrival));
        self.replace_result(CachedResult { count, classes, analysed: cause, valid_at });
    }

    /// Lets `frame` go on with the current result, whose points have moved with their objects.
    pub(super) fn release(&mut self, frame: Frame) {
        if self.tracker.has_crossings() {
            log!(debug, self, "Reporting a crossing in frame {}", frame.number);
            self.repeat_result(frame);
        }
        let attachment = |result: &CachedResult| {
            let (count, region_meta) = (self.carried_by(frame, result), self.settings.region_meta);
            let regions = match region_meta || cfg!(feature = "analytics") {
                true => Region::of_points(&count.report, &result.classes, &self.tracker).collect(),
                false => Vec::new(),
            };
            Attachment { count, regions, frame_size: self.frame_size(), region_meta }
        };
        let outcome = self.cache.current.as_ref().map(attachment).ok_or(FlowError::Error);
        self.actions.push(Action::Release(outcome));
    }

    /// `result`, as of `frame`, which is the latest.
    fn carried_by(&self, frame: Frame, result: &CachedResult) -> Count {
        let mut count = result.count.clone();
        count.held = result.analysed.is_some_and(|analysed| analysed.number != frame.number);
        let age = |analysed: Frame| match self.live {
            Some(true) => frame.timing.arrival - analysed.timing.arrival,
            _ => frame.timing.since(analysed.timing),
        };
        let counted = result.analysed.filter(|_| count.report.has_counts());
        count.age = counted.and_then(|counted| age(counted).try_into().ok());
        if let Some(moved) = self.tracker.carry_forward(&count.report) {
            count.report = moved.into();
        }
        count
    }

    /// A frame that waits is about to get a result with the new totals.
    pub(super) fn on_totals_changed(&mut self) {
        log!(debug, self, "The totals have been reset or restored");
        if let Some(frame) = self.stream.last_frame.filter(|_| self.blocked.is_none()) {
            self.repeat_result(frame);
        }
    }

    /// Posts the current result anew as of `frame`, for the sake of its totals and crossings.
    fn repeat_result(&mut self, frame: Frame) {
        let Some(result) = self.cache.current.take() else { return };
        let carried = self.carried_by(frame, &result);
        let mut report = Report::clone(&carried.report);
        (report.arrivals, report.departures) = Default::default();
        report.time = report.time.max(Some(frame.wall_time));
        let Count { report, serial, .. } = self.count_of(report, Some(frame), frame.pixel_aspect);
        let count = Count { report, serial, count_time: None, ..carried };
        self.replace_result(CachedResult { count, ..result });
    }

    fn replace_result(&mut self, result: CachedResult) {
        self.actions.push(Action::Post(Message::Result(result.count.clone())));
        self.cache.current = Some(result);
    }

    fn count_of(
        &mut self,
        mut report: Report,
        frame: Option<Frame>,
        aspect: gst::Fraction,
    ) -> Count {
        let source = self.settings.source_id.as_ref().or(self.stream.name.as_ref());
        report.source.clone_from(source.unwrap_or(&self.name));
        self.tracker.fill_in_totals(&mut report);
        report.frame = frame.map_or(0, |frame| frame.number);
        report.pts = frame.and_then(|frame| frame.pts).map(ClockTime::nseconds);
        Count { blocking: self.live == Some(false), ..Count::new(report, aspect) }
    }

    fn frame_size(&self) -> [u32; 2] {
        self.stream.info.as_ref().map_or([0; 2], |info| [info.width(), info.height()])
    }

    fn max_age(&self) -> Duration {
        if !self.settings.max_age.is_zero() {
            return self.settings.max_age;
        }
        let frame_time = self.frame_time().unwrap_or_default();
        let gap = frame_time.saturating_mul(self.settings.interval).max(self.settings.period);
        MAX_AGE_MARGIN.saturating_add(gap).saturating_add(2 * self.stats.count_time)
    }

    /// With zones, such frames are unknown as `moved` instead.
    fn check_shape(&mut self, frame: [u32; 2], pixel_aspect: gst::Fraction) {
        let Some(drawn_on) = self.scene.size() else { return };
        let aspect = |[width, height]: [u32; 2]| f64::from(width) / f64::from(height);
        let differs = |other: f64| (other / aspect(drawn_on)).ln().abs() > MAX_ASPECT_CHANGE.ln();
        if differs(aspect(frame))
            && differs(aspect(frame) * video::ratio(pixel_aspect))
            && self.scene.unknown(Unknown::Moved, frame[0], frame[1]).zones.is_empty()
            && !std::mem::replace(&mut self.warned.frame_shape, true)
        {
            self.warn(format!(
                "The frames are {}×{}, but the exemplars were drawn on {}×{}. If the video is \
                 rotated, put `videoflip video-direction=auto` before codicount",
                frame[0], frame[1], drawn_on[0], drawn_on[1]
            ));
        }
    }
}
