//! Decides which frames go to the worker, which takes one at a time.

use std::time::{Duration, Instant, SystemTime};

use codi::unstable::FrameTime;
use gst::ClockTime;
use gst_video::VideoInfo;

use crate::count::{settings::Settings, worker::Job};

/// How often a frame is analysed while a fault lasts, if none is due sooner.
const RETRY_PERIOD: Duration = Duration::from_secs(1);

/// When a frame came, on each of the clocks that matter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    /// It continues through new segments.
    pub running_time: Option<ClockTime>,
    pub arrival: Instant,
}

impl Timing {
    /// In video time, or in real time if timestamps are missing or have gone backwards.
    pub(super) fn since(self, earlier: Self) -> Duration {
        let times = self.running_time.zip(earlier.running_time);
        let in_video = times.and_then(|(now, then)| now.checked_sub(then));
        in_video.map_or(self.arrival.duration_since(earlier.arrival), Into::into)
    }

    /// Unsigned, so that counting continues after time has jumped back. It is in real time if
    /// timestamps are missing or stuck.
    fn distance(self, earlier: Self) -> Duration {
        match self.running_time.zip(earlier.running_time) {
            Some((now, then)) if now != then => now.absdiff(then).into(),
            _ => self.arrival.duration_since(earlier.arrival),
        }
    }
}

/// A frame without its pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub number: u64,
    pub pts: Option<ClockTime>,
    pub pixel_aspect: gst::Fraction,
    pub timing: Timing,
    pub wall_time: SystemTime,
    /// As the tracker's `predict` gave it.
    pub tracker_time: FrameTime,
}

#[derive(Default)]
enum WorkerState {
    #[default]
    Loading,
    Idle,
    Busy(Frame),
    /// Its reply is still to come, and will be ignored.
    Cancelled,
}

#[derive(Default)]
pub(super) struct Scheduler {
    worker: WorkerState,
    /// The newest frame that is due.
    queued: Option<(Frame, gst::Buffer, VideoInfo)>,
    /// The latest frame, if it may have to be counted should the stream end with it.
    pub latest: Option<(Frame, gst::Buffer, VideoInfo)>,
    /// `None` at the start and after a flush.
    last_submitted: Option<Frame>,
    /// The next frame is due whatever the interval and the period.
    pub overdue: bool,
    /// Goes with the next job.
    pub choose_again: bool,
}

impl Scheduler {
    pub(super) fn is_due(&self, frame: &Frame, settings: &Settings, retries: bool) -> bool {
        self.overdue
            || self.last_submitted.is_none_or(|last| {
                let waited = frame.timing.distance(last.timing);
                (retries && waited >= RETRY_PERIOD)
                    || (frame.number - last.number >= u64::from(settings.interval)
                        && waited >= settings.period)
            })
    }

    /// The earliest frame that is queued or being analysed.
    pub(super) fn awaited(&self) -> Option<Frame> {
        match self.worker {
            WorkerState::Busy(frame) => Some(frame),
            _ => self.queued.as_ref().map(|&(frame, ..)| frame),
        }
    }

    /// Replaces any frame that is still queued.
    pub(super) fn enqueue(&mut self, frame: Frame, buffer: gst::Buffer, info: VideoInfo) {
        self.queued = Some((frame, buffer, info));
    }

    /// The job to submit now, if the worker is idle and a frame is queued.
    pub(super) fn next_job(&mut self, settings: &Settings) -> Option<(Frame, Job)> {
        let is_idle = matches!(self.worker, WorkerState::Idle);
        let (frame, buffer, info) = self.queued.take_if(|_| is_idle)?;
        (self.worker, self.overdue) = (WorkerState::Busy(frame), false);
        let last = self.last_submitted.replace(frame);
        let elapsed = last.map(|last| frame.tracker_time.since(last.tracker_time));
        let choose_again = std::mem::take(&mut self.choose_again);
        Some((
            frame,
            Job { buffer, info, settings: settings.detector.clone(), elapsed, choose_again },
        ))
    }

    /// The worker has replied. Returns the job's frame, unless the job was cancelled.
    pub(super) fn finish(&mut self) -> Option<Frame> {
        match std::mem::replace(&mut self.worker, WorkerState::Idle) {
            WorkerState::Busy(frame) => Some(frame),
            _ => None,
        }
    }

    /// Drops the queued frame. Returns whether a job is running, which must be interrupted.
    pub(super) fn cancel(&mut self) -> bool {
        (self.queued, self.latest) = (None, None);
        let is_busy = matches!(self.worker, WorkerState::Busy(_));
        if is_busy {
            self.worker = WorkerState::Cancelled;
        }
        is_busy
    }

    /// The next frame is due, and does not continue from the last.
    pub(super) fn restart(&mut self) {
        self.last_submitted = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_or_stuck_timestamps_fall_back_on_real_time() {
        for running_time in [None, Some(ClockTime::SECOND)] {
            let earlier = Timing { running_time, arrival: Instant::now() };
            let later = Timing { arrival: earlier.arrival + Duration::from_nanos(999), ..earlier };
            assert_eq!(later.distance(earlier), Duration::from_nanos(999));
        }
    }

    #[test]
    fn a_jump_back_in_time_counts_for_the_period_but_not_for_dwell() {
        let arrival = Instant::now();
        let at = |seconds| Timing { running_time: Some(ClockTime::from_seconds(seconds)), arrival };
        assert_eq!(at(0).distance(at(3600)).as_secs(), 3600);
        assert_eq!([at(0), at(9)].map(|now| now.since(at(5)).as_secs()), [0, 4]);
    }
}
