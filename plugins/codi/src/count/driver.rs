//! Connects the state machine to threads: it delivers events and carries out actions.
//!
//! The streaming thread delivers frames. A timer thread delivers ticks and posts messages, so that
//! neither needs a buffer. Whichever of the two comes first delivers the worker's replies.

use std::{
    collections::VecDeque,
    error::Error,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use gst::prelude::*;
use gst_base::prelude::*;

use super::{
    CAT, CodiCount,
    detector::Setup,
    last_sample::LastSample,
    machine::{Action, Attachment, Event, Machine, Message},
    worker::Worker,
};
use crate::{lock, meta::Count};

/// How often the result is checked for expiry when no frames come.
const TICK: Duration = Duration::from_millis(250);
/// How long to wait for pending messages to be posted. Downstream may be blocked.
const MAX_POST_WAIT: Duration = Duration::from_millis(500);
/// Reached only while a listener is stalled.
const MAX_PENDING_MESSAGES: usize = 64;

#[derive(Default)]
pub(super) struct Driver {
    shared: Mutex<Shared>,
    changed: Condvar,
    /// Held while events are pushed, to keep them in order.
    pushing: Mutex<()>,
}

#[derive(Default)]
struct Shared {
    machine: Machine,
    worker: Option<Worker>,
    timer: Option<JoinHandle<()>>,
    pending: VecDeque<Message>,
    /// Live results that have not reached downstream as events. One stays here while it is pushed.
    unsent: VecDeque<Count>,
    /// Threads that have taken messages and not yet posted them all.
    posting: u32,
    /// While a frame waits, its thread takes the replies and posts the messages.
    frame_is_waiting: bool,
    released: Option<Result<Attachment, gst::FlowError>>,
    last_sample: LastSample,
}

impl Shared {
    fn dispatch(&mut self, event: Event) {
        for action in self.machine.handle(event, Instant::now()) {
            match self.machine.settings.enable_last_sample {
                true => self.last_sample.follow(&action),
                false => self.last_sample = LastSample::default(),
            }
            match (action, &mut self.worker) {
                (Action::Detect(job), Some(worker)) => worker.submit(job),
                (Action::Cancel, Some(worker)) => worker.cancel(),
                (Action::Detect(_) | Action::Cancel, None) => {}
                (Action::Release(outcome), _) => self.released = Some(outcome),
                (Action::Post(message), _) => self.enqueue(message),
                (Action::DiscardResults, _) => {
                    self.pending.retain(|message| !message.is_result());
                    self.unsent.clear();
                }
            }
        }
    }

    fn enqueue(&mut self, message: Message) {
        if self.pending.len() >= MAX_PENDING_MESSAGES {
            gst::warning!(CAT, "Dropping the oldest pending message: a listener is stalled");
            self.pending.pop_front();
        }
        if let Message::Result(count) = &message
            && self.machine.is_live() != Some(false)
        {
            if self.unsent.len() >= MAX_PENDING_MESSAGES {
                self.unsent.pop_front();
            }
            self.unsent.push_back(count.clone());
        }
        self.pending.push_back(message);
    }

    fn dispatch_replies(&mut self) {
        while let Some(reply) = self.worker.as_ref().and_then(Worker::try_reply) {
            self.dispatch(Event::Worker(reply));
        }
    }
}

impl Driver {
    /// For the settings and the read-only properties. State changes go through [`Self::send`].
    pub(super) fn with_machine<T>(&self, access: impl FnOnce(&mut Machine) -> T) -> T {
        access(&mut lock(&self.shared).machine)
    }

    pub(super) fn last_sample(&self) -> Option<gst::Sample> {
        lock(&self.shared).last_sample.sample()
    }

    pub(super) fn send(&self, event: Event) {
        lock(&self.shared).dispatch(event);
        self.changed.notify_all();
    }

    /// Also waits until the pending messages have been posted.
    pub(super) fn send_and_wait(&self, event: Event) {
        self.send(event);
        let is_busy = |shared: &mut Shared| {
            shared.timer.is_some() && (shared.posting > 0 || !shared.pending.is_empty())
        };
        drop(self.changed.wait_timeout_while(lock(&self.shared), MAX_POST_WAIT, is_busy));
    }

    /// Fails at once on what can be checked without the model, which loads while video flows.
    pub(super) fn start(self: &Arc<Self>, element: &CodiCount) -> Result<(), Box<dyn Error>> {
        let settings = self.with_machine(|machine| machine.settings.clone());
        let (setup, model) = (Setup::read(settings.detector.clone())?, settings.model_options()?);
        setup.scene.check(&model, &settings.detector.options)?;

        let (scene, name) = (setup.scene.clone(), element.name().into());
        let (for_worker, for_timer, element) = (self.clone(), self.clone(), element.clone());
        let on_reply = move || {
            // Locking orders this after a waiter's last look at the replies.
            drop(lock(&for_worker.shared));
            for_worker.changed.notify_all();
        };
        let mut shared = lock(&self.shared);
        shared.pending.clear();
        shared.unsent.clear();
        shared.dispatch(Event::Start { scene, name });
        shared.worker = Some(Worker::spawn(model, setup, on_reply)?);
        let timer = thread::Builder::new().name("codi-timer".into());
        shared.timer = Some(timer.spawn(move || for_timer.run_timer(&element))?);
        Ok(())
    }

    /// Joins the worker, and the timer unless it is posting.
    pub(super) fn stop(&self) {
        let (worker, timer) = {
            let mut shared = lock(&self.shared);
            shared.dispatch(Event::Stop);
            shared.last_sample = LastSample::default();
            // A handler may be waiting for the thread that stops us, or be that thread.
            let is_posting = shared.posting > 0;
            (shared.worker.take(), shared.timer.take().filter(|_| !is_posting))
        };
        self.changed.notify_all();
        if let Some(worker) = worker {
            worker.join();
        }
        if let Some(timer) = timer {
            let _ = timer.join();
        }
    }

    /// Returns what the frame is to carry. That waits only in blocking mode.
    pub(super) fn process_frame(
        &self,
        element: &CodiCount,
        buffer: &gst::BufferRef,
        running_time: Option<gst::ClockTime>,
    ) -> Result<Attachment, gst::FlowError> {
        self.await_release(element, Event::Frame { buffer, running_time })
    }

    /// Call this before the end of the stream goes downstream.
    pub(super) fn drain(&self, element: &CodiCount) {
        if let Ok(Attachment { count, .. }) = self.await_release(element, Event::Drain) {
            // Serialised, so that it does not overtake the results on queued buffers.
            element.src_pad().push_event(gst::event::CustomDownstream::new(count.to_structure()));
        }
        self.send_and_wait(Event::SourceLost);
    }

    fn await_release(
        &self,
        element: &CodiCount,
        event: Event,
    ) -> Result<Attachment, gst::FlowError> {
        let mut shared = lock(&self.shared);
        shared.frame_is_waiting = true;
        shared.dispatch_replies();
        shared.dispatch(event);
        let outcome = loop {
            if let Some(outcome) = shared.released.take() {
                break outcome;
            }
            shared = self.changed.wait(shared).unwrap_or_else(PoisonError::into_inner);
            shared.dispatch_replies();
        };
        // A blocking result precedes its frame, and an error message precedes its flow error.
        let posts_here = match outcome {
            Ok(_) => shared.machine.is_live() != Some(true),
            Err(error) => error == gst::FlowError::Error,
        };
        if posts_here {
            let waited =
                self.changed.wait_timeout_while(shared, MAX_POST_WAIT, |shared| shared.posting > 0);
            (shared, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        shared.frame_is_waiting = false;
        if posts_here {
            shared = self.post_pending(shared, element);
        } else if !shared.pending.is_empty() {
            self.changed.notify_all();
        }
        // Downstream skips a result that is older than one it has seen, with its arrivals.
        let oldest = shared.unsent.front().map(|count| count.serial);
        drop(shared);
        if let (Some(oldest), Ok(attachment)) = (oldest, &outcome)
            && oldest < attachment.count.serial
        {
            self.push_events(element);
        }
        outcome
    }

    fn push_events(&self, element: &CodiCount) {
        let (_in_order, next) =
            (lock(&self.pushing), || lock(&self.shared).unsent.front().cloned());
        while let Some(count) = next() {
            // It fails only if nobody is listening.
            element.src_pad().push_event(count.to_event());
            lock(&self.shared).unsent.retain(|unsent| unsent.serial != count.serial);
        }
    }

    fn run_timer(&self, element: &CodiCount) {
        let mut shared = lock(&self.shared);
        while shared.timer.as_ref().is_some_and(is_current) {
            if !shared.frame_is_waiting {
                shared.dispatch_replies();
                shared.dispatch(Event::Tick);
                if !shared.pending.is_empty() {
                    shared = self.post_pending(shared, element);
                    continue;
                }
            }
            (shared, _) =
                self.changed.wait_timeout(shared, TICK).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Unlocks meanwhile, since handlers may read and set properties.
    fn post_pending<'a>(
        &'a self,
        mut shared: MutexGuard<'a, Shared>,
        element: &CodiCount,
    ) -> MutexGuard<'a, Shared> {
        if shared.pending.is_empty() {
            return shared;
        }
        let messages = std::mem::take(&mut shared.pending);
        let on_bus = shared.machine.settings.post_messages;
        shared.posting += 1;
        drop(shared);
        self.push_events(element);
        for message in messages {
            post(element, message, on_bus);
        }
        let mut shared = lock(&self.shared);
        shared.posting -= 1;
        self.changed.notify_all();
        shared
    }
}

fn is_current(thread: &JoinHandle<()>) -> bool {
    thread.thread().id() == thread::current().id()
}

fn post(element: &CodiCount, message: Message, on_bus: bool) {
    match message {
        Message::Result(count) => {
            element.notify("count");
            // It fails only if nobody is listening.
            if on_bus {
                let message = gst::message::Element::builder(count.to_structure()).src(element);
                let _ = element.post_message(message.build());
            }
        }
        Message::Warning(text) => {
            gst::element_warning!(element, gst::LibraryError::Settings, ("{text}"));
        }
        Message::Error(text) => gst::element_error!(element, gst::StreamError::Failed, ("{text}")),
    }
}
