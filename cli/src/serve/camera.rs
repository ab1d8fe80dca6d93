//! One camera's thread. Its three pipelines each outlive the one before: the feed, which comes
//! and goes; the counter, which keeps what it has pinned; and the publisher.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result};
use codi::{Report, Unknown};
use gst::{ClockTime, MessageType, MessageView, State, prelude::*};
use gstcodi::meta::Count;

use super::{
    feed::{self, Feed},
    list::Entry,
    log,
    settings::Settings,
    status::Status,
};
use crate::pipeline::{POLL, Pipeline, error_in};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A feed that gives no frame for so long, or for `max-age` if that is longer, is opened anew.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Camera {
    pub entry: Entry,
    pub status: Arc<Status>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Camera {
    pub fn start(entry: Entry, publish: Settings) -> Self {
        let (status, stop) = (Arc::new(Status::new(&entry.name)), Arc::<AtomicBool>::default());
        let mut run = Run {
            entry: entry.clone(),
            status: status.clone(),
            stop: stop.clone(),
            publisher: None,
            last_warning: RefCell::default(),
        };
        let thread = thread::Builder::new().name("codi-camera".into());
        let thread = thread.spawn(move || run.until_stopped(&publish));
        let thread = thread.inspect_err(|error| _ = status.set_problem(Some(error.to_string())));
        Self { entry, status, stop, thread: thread.ok() }
    }

    pub fn ask_to_stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub fn has_stopped(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

/// A playing `codipublish`, if there is anywhere to publish to.
pub fn publishing(settings: &Settings) -> Result<Option<Pipeline>> {
    if settings.is_empty() {
        return Ok(None);
    }
    let pipeline = Pipeline::new("codipublish name=publisher ! fakesink async=false")?;
    settings.apply(&pipeline.element("publisher")?);
    pipeline.play().map(|()| Some(pipeline))
}

/// A playing `codicount` that waits for frames.
pub fn counting(entry: &Entry) -> Result<Pipeline> {
    let pipeline = Pipeline::new(
        "appsrc name=frames is-live=true format=time max-buffers=2 max-bytes=0 leaky-type=downstream \
         ! videoconvert ! codicount name=counter mode=live ! fakesink name=sink sync=false async=false",
    )?;
    let counter: gst::Element = pipeline.element("counter")?;
    entry.settings.apply(&counter);
    counter.set_property("source-id", &entry.name);
    pipeline.play()?;
    // A new stream would drop the news that its camera is dead.
    let awaited = [MessageType::StreamStart, MessageType::Error];
    match pipeline.bus.timed_pop_filtered(ClockTime::try_from(PATIENCE)?, &awaited) {
        Some(message) if message.type_() == MessageType::Error => Err(error_in(&message)),
        _ => Ok(pipeline),
    }
}

/// The pauses between attempts, which double for as long as these fail soon.
struct Backoff(Duration);

impl Backoff {
    fn next_attempt(&mut self, last: Instant) -> Instant {
        let pause = if last.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { self.0 };
        self.0 = LONGEST_PAUSE.min(2 * pause);
        Instant::now() + pause
    }
}

struct Run {
    entry: Entry,
    status: Arc<Status>,
    stop: Arc<AtomicBool>,
    publisher: Option<Pipeline>,
    /// A counter that fails says the same at every attempt.
    last_warning: RefCell<String>,
}

impl Run {
    fn goes_on(&self) -> bool {
        !self.stop.load(Ordering::Relaxed)
    }

    fn until_stopped(&mut self, publish: &Settings) {
        let mut backoff = Backoff(FIRST_PAUSE);
        while self.goes_on() {
            let start = Instant::now();
            let Err(error) = self.attempt(publish) else { break };
            self.report(&error);
            if self.status.seen().report.is_none() {
                let mut report = Report::default();
                (report.source, report.time) = (self.entry.name.clone(), Some(SystemTime::now()));
                report.unknown = Some(Unknown::Starting);
                self.publish(&Count::new(report, (1, 1).into()));
            }
            let next = backoff.next_attempt(start);
            while self.goes_on() && Instant::now() < next {
                thread::sleep(POLL.into());
                self.hear_publisher();
            }
        }
        // Stopped here, to hear of what it drops.
        let _ = self.publisher.as_ref().map(|own| own.set_state(State::Ready));
        self.hear_publisher();
    }

    /// Returns when the camera is stopped, or when its counter fails.
    fn attempt(&mut self, publish: &Settings) -> Result<()> {
        if self.publisher.is_none() {
            self.publisher = publishing(publish)?;
        }
        let counting = counting(&self.entry)?;
        self.status.set_sink(&counting.element("sink")?);
        let mut backoff = Backoff(FIRST_PAUSE);
        while self.goes_on() {
            let start = Instant::now();
            let feed = Feed::open(&self.entry.uri, counting.element("frames")?);
            let opened = feed.as_ref().inspect_err(|error| self.report(error));
            let outcome = opened.map_or(Ok(()), |feed| self.watch(feed, &counting));
            // Before the feed is closed, which may take a while.
            outcome.and(self.withdraw_count(&counting))?;
            drop(feed);
            let next = backoff.next_attempt(start);
            while self.goes_on() && Instant::now() < next {
                self.hear(&counting, POLL)?;
            }
        }
        Ok(())
    }

    /// Returns when the camera is stopped or the feed is lost. An error is the counter's.
    fn watch(&self, feed: &Feed, counting: &Pipeline) -> Result<()> {
        let counter: gst::Element = counting.element("counter")?;
        let patience = PATIENCE.max(Duration::from_nanos(counter.property("max-age")));
        while self.goes_on() {
            self.hear(counting, POLL)?;
            match feed.is_flowing(patience) {
                Ok(true) if counter.current_state() != State::Playing => {
                    counter.set_state(State::Playing).context("cannot go on counting")?;
                }
                Ok(_) => {}
                Err(error) => {
                    self.report(&error);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Once it is paused, `codicount` says that its source is silent.
    fn withdraw_count(&self, counting: &Pipeline) -> Result<()> {
        counting.element::<gst::Element>("counter")?.set_state(State::Paused)?;
        self.hear(counting, ClockTime::ZERO)
    }

    /// Passes on what the counter has to say, or says within `wait`.
    fn hear(&self, counting: &Pipeline, wait: ClockTime) -> Result<()> {
        self.hear_publisher();
        let mut outcome = Ok(());
        for message in counting.bus.timed_pop(wait).into_iter().chain(counting.bus.iter()) {
            match (message.view(), Count::of_message(&message)) {
                (_, Some(count)) => self.publish(&count),
                (MessageView::Error(_), _) => outcome = outcome.and(Err(error_in(&message))),
                _ => self.log_warning(&message),
            }
        }
        outcome
    }

    fn hear_publisher(&self) {
        let messages = self.publisher.iter().flat_map(|own| own.bus.iter());
        messages.for_each(|message| self.log_warning(&message));
    }

    fn log_warning(&self, message: &gst::Message) {
        if let MessageView::Warning(warning) = message.view() {
            let text = warning.error().to_string();
            let is_failing = self.status.seen().problem.is_some();
            if self.last_warning.replace(text.clone()) != text || !is_failing {
                log(&format!("{}: warning: {text}", self.entry.name));
            }
        }
    }

    fn publish(&self, count: &Count) {
        self.status.note(&count.report);
        if count.report.count.is_some() && self.status.set_problem(None) {
            log(&format!("{}: counting again", self.entry.name));
        }
        let element = self.publisher.as_ref().and_then(|own| own.by_name("publisher"));
        if let Some(pad) = element.and_then(|own| own.static_pad("sink")) {
            pad.send_event(count.to_event());
        }
    }

    /// A problem that lasts is logged once.
    fn report(&self, error: &anyhow::Error) {
        let problem = feed::without_uris(error, &self.entry.uri).to_string();
        if self.status.set_problem(Some(problem.clone())) {
            log(&format!("{}: {problem}", self.entry.name));
        }
    }
}
