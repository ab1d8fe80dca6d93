//! `codicount` as a state machine from events to actions. It owns the settings, the tracks and
//! the current result, and has no threads, locks or pads.

/// Logs a decision under the element's name.
macro_rules! log {
    ($level:ident, $machine:expr, $($text:tt)+) => {
        gst::$level!(crate::count::CAT, "{}: {}", $machine.name, format_args!($($text)+))
    };
}

mod cache;
mod protocol;
mod results;
mod schedule;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant, SystemTime};

use cache::ResultCache;
use codi::{
    Device, ExemplarMode, Exemplars, Scene,
    unstable::{FrameTime, NextFrame, SceneTracker},
};
use gst::{FlowError, prelude::*};
use gst_video::{VideoFrameRef, VideoInfo};
pub(super) use protocol::{Action, Attachment, Event, Message};
use schedule::{Frame, Scheduler, Timing};

use super::{enums::Mode, frames, settings::Settings, worker::Reply};

/// For a file with neither timestamps nor a frame rate.
const DEFAULT_FRAME_TIME: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Stopped,
    /// Started, and not yet played.
    Prerolling,
    Playing,
    Paused,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stats {
    pub device: Option<Device>,
    pub arithmetic: Option<&'static str>,
    pub frames: u64,
    pub counted: u64,
    /// How long the last count took.
    pub count_time: Duration,
}

#[derive(Default)]
struct Stream {
    /// `None` until upstream has been queried.
    name: Option<String>,
    info: Option<VideoInfo>,
    last_frame: Option<Frame>,
    flushing: bool,
}

/// Warnings that are posted once a run.
#[derive(Default)]
struct Warned {
    late_result: bool,
    frame_shape: bool,
}

pub(super) struct Machine {
    pub settings: Settings,
    /// Why the last change of the settings or the scene was refused, until one is taken.
    pub refused: Option<String>,
    name: String,
    phase: Phase,
    failed: bool,
    /// `None` until `mode=auto` has seen a frame.
    live: Option<bool>,
    stream: Stream,
    /// As of the last analysis. Unknown results list its classes and zones.
    scene: Scene,
    scheduler: Scheduler,
    tracker: SceneTracker,
    cache: ResultCache,
    /// In blocking mode, the frame that waits for its result.
    blocked: Option<Frame>,
    stats: Stats,
    warned: Warned,
    /// The actions for the event that is being handled.
    actions: Vec<Action>,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            refused: None,
            name: String::new(),
            phase: Phase::Stopped,
            failed: false,
            live: None,
            stream: Stream::default(),
            scene: Exemplars::none().into(),
            scheduler: Scheduler::default(),
            tracker: SceneTracker::default(),
            cache: ResultCache::default(),
            blocked: None,
            stats: Stats::default(),
            warned: Warned::default(),
            actions: Vec::new(),
        }
    }
}

impl Machine {
    pub(super) fn count(&self) -> Option<u32> {
        self.cache.count()
    }

    pub(super) fn stats(&self) -> Stats {
        self.stats
    }

    pub(super) fn is_live(&self) -> Option<bool> {
        self.live
    }

    /// Whether [`Event::Upstream`] must precede the next frame.
    pub(super) fn needs_upstream(&self) -> bool {
        self.stream.name.is_none()
    }

    pub(super) fn handle(&mut self, event: Event, now: Instant) -> Vec<Action> {
        match event {
            Event::Start { scene, name } => self.start(scene, name),
            Event::Frame { buffer, running_time } => {
                self.on_frame(buffer, Timing { running_time, arrival: now });
            }
            Event::Drain => self.drain(),
            _ if self.phase == Phase::Stopped => {}
            Event::Play => (self.phase, self.cache.last_activity) = (Phase::Playing, Some(now)),
            Event::Pause => {
                self.phase = Phase::Paused;
                self.on_source_lost(now);
            }
            Event::Stop => {
                log!(debug, self, "Stopping");
                self.abandon_work(FlowError::Flushing);
                self.phase = Phase::Stopped;
            }
            Event::Caps(info) => self.stream.info = Some(info),
            Event::Upstream { is_live, name } => self.on_upstream(is_live, name),
            Event::FlushStart => self.reset_stream(true),
            Event::NewStream => self.reset_stream(false),
            Event::SourceLost => self.on_source_lost(now),
            Event::ChooseAgain => self.scheduler.choose_again = true,
            Event::ResetTotals => {
                self.tracker.reset_totals();
                self.on_totals_changed();
            }
            Event::RestoreTotals(earlier) => {
                let downtime = earlier.time.and_then(|time| time.elapsed().ok());
                self.tracker.restore_totals(earlier, downtime.unwrap_or_default());
                self.on_totals_changed();
            }
            // Only a live source plays before its first frame, so `live` may still be `None`.
            Event::Tick if self.phase == Phase::Playing && self.live != Some(false) => {
                self.expire(now);
            }
            Event::Tick => {}
            Event::Worker(reply) => self.on_reply(reply, now),
        }
        self.submit_job();
        std::mem::take(&mut self.actions)
    }

    fn start(&mut self, scene: Scene, name: String) {
        let settings = std::mem::take(&mut self.settings);
        let live = (settings.mode != Mode::Auto).then_some(settings.mode == Mode::Live);
        let (phase, tracker) = (Phase::Prerolling, SceneTracker::new(&scene));
        *self = Self { settings, name, phase, live, scene, tracker, ..Self::default() };
        log!(debug, self, "Starting with {:?}", self.settings);
    }

    fn on_upstream(&mut self, is_live: bool, name: Option<String>) {
        let live = *self.live.get_or_insert(is_live);
        log!(info, self, "Running in {} mode", if live { "live" } else { "blocking" });
        self.stream.name = Some(name.unwrap_or_else(|| self.name.clone()));
        let is_pinned = self.settings.detector.options.exemplar_mode == ExemplarMode::Pinned;
        if is_live && is_pinned && self.scene.pins_first_picture() {
            self.warn(
                "The exemplars come from the first frame of a live source, so after a restart \
                 their boxes may hold something else. Make a scene file with `codi pick`, or set \
                 exemplar-image",
            );
        }
    }

    fn on_frame(&mut self, buffer: &gst::BufferRef, timing: Timing) {
        let info = match &self.stream.info {
            _ if self.phase == Phase::Stopped || self.stream.flushing => Err(FlowError::Flushing),
            _ if self.failed => Err(FlowError::Error),
            info => info.clone().ok_or(FlowError::NotNegotiated),
        };
        let info = match info {
            Ok(info) => info,
            Err(error) => return self.actions.push(Action::Release(Err(error))),
        };
        let wall_time = SystemTime::now();
        let frame = Frame {
            number: self.stats.frames,
            pts: buffer.pts(),
            pixel_aspect: info.par(),
            timing,
            wall_time,
            tracker_time: self.follow_objects(buffer, &info, timing, wall_time),
        };
        self.stats.frames += 1;
        self.stream.last_frame = Some(frame);

        let live = self.live == Some(true);
        if !(live && self.phase == Phase::Paused) {
            self.cache.last_activity = Some(timing.arrival);
        }
        self.scheduler.latest =
            (!live && self.cache.has_lines()).then(|| (frame, buffer.copy(), info.clone()));
        match self.reason_to_skip(&frame) {
            Some(reason) => log!(trace, self, "Skipping frame {}: {reason}", frame.number),
            None if is_corrupted(buffer) => self.on_corrupted_frame(frame),
            None => {
                log!(trace, self, "Queueing frame {}", frame.number);
                // The copy shares the pixels, so a writer downstream gets its own.
                self.scheduler.enqueue(frame, buffer.copy(), info);
                if !live {
                    self.blocked = Some(frame);
                    return;
                }
            }
        }
        if live {
            self.expire(timing.arrival);
        }
        self.release(frame);
    }

    /// A crossing may be waiting for a count, so with lines the last frame of a file gets one. If
    /// that has a fault, the totals end with a gap.
    fn drain(&mut self) {
        let counted = self.cache.analysed().map(|frame| frame.number);
        let latest = self.scheduler.latest.take();
        let Some((frame, buffer, info)) =
            latest.filter(|(frame, ..)| counted != Some(frame.number))
        else {
            return self.actions.push(Action::Release(Err(FlowError::Eos)));
        };
        log!(debug, self, "Counting frame {}, which is the last", frame.number);
        self.tracker.mark_end();
        if is_corrupted(&buffer) {
            self.on_corrupted_frame(frame);
            return self.release(frame);
        }
        self.scheduler.enqueue(frame, buffer, info);
        self.blocked = Some(frame);
    }

    fn follow_objects(
        &mut self,
        buffer: &gst::BufferRef,
        info: &VideoInfo,
        timing: Timing,
        wall_time: SystemTime,
    ) -> FrameTime {
        let elapsed = self.stream.last_frame.map(|last| self.time_between(last.timing, timing));
        // The worker reports a buffer that cannot be read.
        let pixels = Some(buffer)
            .filter(|buffer| !is_corrupted(buffer))
            .and_then(|buffer| VideoFrameRef::from_buffer_ref_readable(buffer, info).ok());
        let mut copy = Vec::new();
        self.tracker.predict(NextFrame {
            elapsed: elapsed.unwrap_or_default(),
            luma: pixels.as_ref().and_then(|pixels| frames::luma(pixels, &mut copy)),
            awaited: self.scheduler.awaited().map(|frame| frame.tracker_time),
            pts: buffer.pts().map(gst::ClockTime::nseconds),
            wall_time: Some(wall_time),
        })
    }

    /// A file without timestamps may be read far faster than it was filmed.
    fn time_between(&self, earlier: Timing, later: Timing) -> Duration {
        let elapsed = later.since(earlier);
        match (self.live, later.running_time) {
            (Some(false), None) => elapsed.max(self.frame_time().unwrap_or(DEFAULT_FRAME_TIME)),
            _ => elapsed,
        }
    }

    /// From the frame rate, if the caps state one.
    fn frame_time(&self) -> Option<Duration> {
        let rate = self.stream.info.as_ref().map(VideoInfo::fps).filter(|rate| rate.numer() > 0)?;
        Some(Duration::from_secs(rate.denom() as u64) / rate.numer() as u32)
    }

    fn reason_to_skip(&self, frame: &Frame) -> Option<&'static str> {
        let live = self.live == Some(true);
        let needs_result = !live && self.cache.analysed().is_none();
        if live && self.phase == Phase::Paused {
            // Upstream pauses last, so frames may follow the report of silence.
            Some("paused")
        } else if !needs_result
            && !self.scheduler.is_due(frame, &self.settings, self.tracker.needs_retry())
        {
            Some("not due")
        } else {
            None
        }
    }

    fn submit_job(&mut self) {
        let Some((frame, job)) = self.scheduler.next_job(&self.settings) else { return };
        log!(debug, self, "Submitting frame {} at {}", frame.number, frame.pts.display());
        self.mark_any_gap();
        self.actions.push(Action::Detect(job.into()));
    }

    /// Tells the tracker if its last report has expired.
    fn mark_any_gap(&mut self) {
        if self.cache.has_expired() {
            self.tracker.mark_gap();
        }
    }

    fn on_reply(&mut self, reply: Reply, now: Instant) {
        let frame = self.scheduler.finish();
        match reply {
            Reply::Ready { device, arithmetic, fallback_reason } => {
                log!(info, self, "Counting on {device} in {arithmetic}");
                (self.stats.device, self.stats.arithmetic) = (Some(device), Some(arithmetic));
                if let Some(reason) = fallback_reason {
                    self.warn(format!("Counting on the CPU: {reason}"));
                }
            }
            Reply::Analysed(analysis) => {
                if let Some(refusal) = &analysis.refusal {
                    self.settings.detector.revert(&refusal.requested, &refusal.kept);
                    self.refused = refusal.causes.last().cloned();
                    for cause in &refusal.causes {
                        self.warn(format!("Keeping the earlier settings: {cause}"));
                    }
                }
                match frame {
                    Some(frame) => self.on_analysis(frame, &analysis, now),
                    None => log!(debug, self, "Discarding the detections of a cancelled job"),
                }
            }
            Reply::Cancelled => log!(debug, self, "The job was cancelled"),
            Reply::Failed(cause) => {
                self.failed = true;
                self.actions.push(Action::Post(Message::Error(cause)));
                self.abandon_work(FlowError::Error);
            }
        }
    }

    /// What follows is unrelated to what came before.
    fn reset_stream(&mut self, flushing: bool) {
        log!(debug, self, "Dropping the result and the tracks; flushing: {flushing}");
        self.abandon_work(FlowError::Flushing);
        self.stream.flushing = flushing;
        self.scheduler.restart();
        self.tracker.reset();
        self.cache.clear();
        self.actions.push(Action::DiscardResults);
    }

    /// The last count of a live source that has gone must not stand. The tracks are kept.
    fn on_source_lost(&mut self, now: Instant) {
        if self.live == Some(true) {
            log!(debug, self, "The source has ended, paused or been lost");
            self.abandon_work(FlowError::Flushing);
            (self.cache.last_activity, self.scheduler.overdue) = (None, true);
            self.expire(now);
        }
    }

    /// Cancels the queued and the running job. A frame that waits fails with `error`.
    fn abandon_work(&mut self, error: FlowError) {
        if self.scheduler.cancel() {
            log!(debug, self, "Cancelling the running job");
            self.actions.push(Action::Cancel);
        }
        if self.blocked.take().is_some() {
            self.actions.push(Action::Release(Err(error)));
        }
    }

    fn warn(&mut self, text: impl Into<String>) {
        self.actions.push(Action::Post(Message::Warning(text.into())));
    }
}

fn is_corrupted(buffer: &gst::BufferRef) -> bool {
    buffer.flags().contains(gst::BufferFlags::CORRUPTED)
}
