//! What the streaming thread, the worker and the announcer share, from start to stop.
//!
//! Nothing waits for the worker to end: it is told to, and whatever it then finds is dropped.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use codi::{Interrupt, Scene};
use gst::{ClockTime, glib, prelude::*};
use gst_base::prelude::*;
use gst_video::VideoInfo;

use super::{
    board::{Board, Shown, Stream},
    choices::Mode,
    pace::Moment,
    settings::Settings,
};
use crate::lock;

/// What the automatic `max-age` allows beyond the time from one result to the next.
const SPARE_AGE: Duration = Duration::from_secs(10);
/// How often a source is checked for silence.
const TICK: Duration = Duration::from_millis(50);
/// How long a pause or a flush waits for news to go out. Downstream may be blocked.
const NEWS_DEADLINE: Duration = Duration::from_millis(500);

pub(super) struct Job {
    pub buffer: gst::Buffer,
    pub info: VideoInfo,
    pub moment: Moment,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stats {
    /// The device, and the numbers that its products take.
    pub runs_on: Option<(codi::Device, &'static str)>,
    pub counted: u64,
    pub count_time: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    NotYetPlaying,
    Playing,
    Paused,
}

pub(super) struct State {
    pub stream: Stream,
    /// The source's name if `source-id` is not set; empty before the first frame.
    pub upstream_name: String,
    pub board: Board,
    pub stats: Stats,
    /// `None` until `mode=auto` has seen a frame.
    pub live: Option<bool>,
    /// The newest frame that is due.
    pub waiting: Option<Job>,
    /// The last that the worker took; `None` if the next one follows on from nothing.
    pub taken: Option<Moment>,
    /// The result has been withdrawn, so the next frame is due whatever the pace.
    pub overdue: bool,
    /// Raised and replaced when the count under way is no longer wanted.
    pub interrupt: Interrupt,
    pub failed: bool,
    pub stopped: bool,
    flushing: bool,
    phase: Phase,
    /// News has left the board, and has yet to reach everyone.
    announcing: bool,
}

impl State {
    pub(super) fn max_age(&self, settings: &Settings) -> Duration {
        if settings.max_age > 0 {
            return Duration::from_nanos(settings.max_age);
        }
        let rate = self.stream.info.as_ref().map(VideoInfo::fps).filter(|rate| rate.numer() > 0);
        let frame = rate.map_or(Duration::ZERO, |rate| {
            Duration::from_secs(rate.denom() as u64) / rate.numer() as u32
        });
        let gap =
            frame.saturating_mul(settings.interval).max(Duration::from_nanos(settings.period));
        SPARE_AGE.saturating_add(gap).saturating_add(2 * self.stats.count_time)
    }

    fn abandon_work(&mut self) {
        std::mem::take(&mut self.interrupt).raise();
        self.waiting = None;
    }
}

pub(super) struct Session {
    pub element: glib::WeakRef<super::CodiCount>,
    pub settings: Arc<Mutex<Settings>>,
    state: Mutex<State>,
    changed: Condvar,
}

impl Session {
    pub(super) fn new(
        element: &super::CodiCount,
        settings: Arc<Mutex<Settings>>,
        scene: Scene,
    ) -> Self {
        let Settings { mode, source_id: source, .. } = lock(&settings).clone();
        let state = State {
            stream: Stream {
                source: source.unwrap_or_else(|| element.name().into()),
                ..Stream::default()
            },
            upstream_name: String::new(),
            board: Board::new(scene),
            stats: Stats::default(),
            live: (mode != Mode::Auto).then_some(mode == Mode::Live),
            waiting: None,
            taken: None,
            overdue: false,
            interrupt: Interrupt::default(),
            failed: false,
            stopped: false,
            flushing: false,
            phase: Phase::NotYetPlaying,
            announcing: false,
        };
        Self {
            element: element.downgrade(),
            settings,
            state: state.into(),
            changed: Condvar::new(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, and wakes whoever waits on it.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state());
        self.changed.notify_all();
        outcome
    }

    pub(super) fn wait_until(&self, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed
            .wait_while(self.state(), |state| !ready(state))
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands the frame to the worker if it is due, and gives the result that it is to carry. Only
    /// in blocking mode does that wait.
    pub(super) fn pass(
        &self,
        buffer: &gst::BufferRef,
        time: Option<ClockTime>,
        settings: &Settings,
    ) -> Result<(Shown, VideoInfo), gst::FlowError> {
        let (moment, info, live, interrupt) = self.change(|state| {
            let moment = Moment { frame: state.stream.frames, time, arrival: Instant::now() };
            let info = state.stream.info.clone().ok_or(gst::FlowError::NotNegotiated)?;
            (state.stream.frames, state.stream.pts) = (moment.frame + 1, buffer.pts());
            state
                .stream
                .source
                .clone_from(settings.source_id.as_ref().unwrap_or(&state.upstream_name));
            let live = state.live == Some(true);
            // Upstream pauses last, so frames may trail in after the source was called silent.
            if live && state.phase == Phase::Paused {
                return Ok((moment, info, live, None));
            }
            state.board.heard = Some(moment.arrival);
            let is_due = state
                .taken
                .is_none_or(|taken| moment.is_due_after(taken, settings.interval, settings.period));
            let is_due = is_due || state.overdue || (!live && !state.board.is_known());
            // A camera that is joined between keyframes gives grey frames, which hold nothing.
            let is_damaged = live && buffer.flags().contains(gst::BufferFlags::CORRUPTED);
            if is_due && !is_damaged && !state.flushing {
                // It shares the pixels; whoever writes to them downstream gets a copy.
                state.waiting = Some(Job { buffer: buffer.copy(), info: info.clone(), moment });
            }
            Ok((moment, info, live, (is_due && !live).then(|| state.interrupt.clone())))
        })?;

        let is_counted = |state: &State| {
            state
                .board
                .shown
                .as_ref()
                .and_then(|shown| shown.moment)
                .is_some_and(|own| own.frame == moment.frame)
        };
        let is_off = |state: &State| {
            state.flushing || state.stopped || interrupt.as_ref().is_some_and(Interrupt::is_raised)
        };
        let mut state = self.wait_until(|state| {
            interrupt.is_none() || state.failed || is_off(state) || is_counted(state)
        });
        if is_off(&state) {
            return Err(gst::FlowError::Flushing);
        }
        if live {
            let (max_age, state) = (state.max_age(settings), &mut *state);
            state.board.expire(moment.arrival, max_age, &state.stream);
        }
        let mut shown =
            state.board.shown.clone().filter(|_| !state.failed).ok_or(gst::FlowError::Error)?;
        shown.count.held = shown.moment.is_some_and(|counted| counted.frame != moment.frame);
        let age = |counted: Moment| {
            if live { moment.arrival - counted.arrival } else { moment.since(counted) }
        };
        shown.count.age = shown.moment.and_then(|counted| age(counted).try_into().ok());
        Ok((shown, info))
    }

    /// What comes next shows something else.
    pub(super) fn start_afresh(&self, flushing: bool) {
        self.change(|state| {
            state.abandon_work();
            state.board.clear();
            (state.taken, state.flushing) = (None, flushing);
        });
        // No news may trail a flush; but its start is what frees an announcer that is blocked.
        if !flushing {
            self.let_news_out();
        }
    }

    pub(super) fn play(&self) {
        self.change(|state| {
            (state.phase, state.board.heard) = (Phase::Playing, Some(Instant::now()))
        });
    }

    pub(super) fn pause(&self) {
        self.state().phase = Phase::Paused;
        self.fall_silent();
    }

    /// The last count of a live source that has ended must not stand.
    pub(super) fn fall_silent(&self) {
        if self.state().live == Some(true) {
            self.change(|state| {
                state.abandon_work();
                (state.board.heard, state.overdue) = (None, true);
                state.board.expire(Instant::now(), Duration::ZERO, &state.stream);
            });
            self.let_news_out();
        }
    }

    fn let_news_out(&self) {
        let is_busy = |state: &mut State| {
            !state.stopped && (state.announcing || !state.board.news.is_empty())
        };
        drop(self.changed.wait_timeout_while(self.state(), NEWS_DEADLINE, is_busy));
    }

    pub(super) fn stop(&self) {
        self.change(|state| {
            state.abandon_work();
            state.stopped = true;
        });
    }

    /// The announcer's thread: it speaks for a live source, which may give no buffer to do so.
    pub(super) fn watch(&self) {
        loop {
            let settings = lock(&self.settings).clone();
            let is_idle = |state: &mut State| !state.stopped && state.board.news.is_empty();
            let waited = self.changed.wait_timeout_while(self.state(), TICK, is_idle);
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.stopped || state.live == Some(false) {
                return;
            }
            // Only a live source plays before its first frame, so `live` may still be `None`.
            if state.phase == Phase::Playing {
                let (max_age, state) = (state.max_age(&settings), &mut *state);
                state.board.expire(Instant::now(), max_age, &state.stream);
            }
            drop(state);
            self.announce();
        }
    }

    pub(super) fn announce(&self) {
        let Some(element) = self.element.upgrade() else { return };
        let (news, live) = {
            let mut state = self.state();
            if state.board.news.is_empty() {
                return;
            }
            state.announcing = true;
            (std::mem::take(&mut state.board.news), state.live != Some(false))
        };
        let post_messages = lock(&self.settings).post_messages;
        for count in news {
            element.notify("count");
            // Either fails only if nobody is listening.
            if post_messages {
                let _ = element.post_message(
                    gst::message::Element::builder(count.to_structure()).src(&element).build(),
                );
            }
            if live {
                element.src_pad().push_event(count.to_event());
            }
        }
        self.change(|state| state.announcing = false);
    }
}
