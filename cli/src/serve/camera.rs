//! One camera's thread: it reconnects the feed and restarts the counter when they fail.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use codi::{Report, Unknown};
use gst::{ClockTime, MessageView};
use gstcodi::meta::Count;

use super::{
    counting::Counting,
    feed::{self, Feed},
    list::Entry,
    log,
    settings::Settings,
    status::Status,
};
use crate::{
    pipeline::{POLL, error_in},
    printer::is_of_a_frame,
};

const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A feed that gives no frame for this long, or for `max-age` if that is longer, is reopened.
const FRAME_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REMEMBERED_WARNINGS: usize = 64;

pub struct Camera {
    pub entry: Entry,
    pub status: Arc<Status>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Camera {
    pub fn start(entry: Entry, publish: Settings) -> Self {
        let (status, stop) = (Arc::new(Status::new(&entry.name)), Arc::<AtomicBool>::default());
        let mut supervisor = Supervisor {
            entry: entry.clone(),
            status: status.clone(),
            stop: stop.clone(),
            warnings: VecDeque::new(),
        };
        let thread = thread::Builder::new().name("codi-camera".into());
        let thread = thread.spawn(move || supervisor.run(&publish));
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

/// The delay before the next attempt. It doubles for as long as attempts fail quickly.
struct Backoff(Duration);

impl Backoff {
    fn next_attempt(&mut self, last_attempt: Instant) -> Instant {
        let delay = if last_attempt.elapsed() > MAX_BACKOFF { MIN_BACKOFF } else { self.0 };
        self.0 = MAX_BACKOFF.min(2 * delay);
        Instant::now() + delay
    }
}

struct Supervisor {
    entry: Entry,
    status: Arc<Status>,
    stop: Arc<AtomicBool>,
    /// A counter that keeps failing gives the same warnings at every attempt.
    warnings: VecDeque<String>,
}

impl Supervisor {
    fn is_running(&self) -> bool {
        !self.stop.load(Ordering::Relaxed)
    }

    fn run(&mut self, publish: &Settings) {
        let (mut counting, mut backoff) = (None, Backoff(MIN_BACKOFF));
        while self.is_running() {
            let start = Instant::now();
            let opened = counting.take().map_or_else(|| Counting::new(&self.entry, publish), Ok);
            let Err(error) = opened.and_then(|opened| self.count(counting.insert(opened))) else {
                break;
            };
            self.report_problem(&error);
            self.report_first_result(counting.as_ref());
            let next = backoff.next_attempt(start);
            while self.is_running() && Instant::now() < next {
                match &counting {
                    // Any further error is from the failure that has just been reported.
                    Some(counting) => _ = self.poll_bus(counting, POLL),
                    None => thread::sleep(POLL.into()),
                }
            }
        }
        if let Some(counting) = counting {
            counting.close();
            let _ = self.poll_bus(&counting, ClockTime::ZERO);
        }
    }

    /// Returns when the camera is stopped, or when its counter fails.
    fn count(&mut self, counting: &Counting) -> Result<()> {
        counting.start_counter()?;
        self.status.set_sink(&counting.pipeline.element("sink")?);
        self.keep_connected(counting).inspect_err(|_| counting.stop_counter())
    }

    fn keep_connected(&mut self, counting: &Counting) -> Result<()> {
        let mut backoff = Backoff(MIN_BACKOFF);
        while self.is_running() {
            let start = Instant::now();
            let feed = Feed::open(&self.entry.uri, counting.inlet.clone());
            let feed = feed.inspect_err(|error| self.report_problem(error)).ok();
            let outcome = feed.as_ref().map_or(Ok(()), |feed| self.watch(feed, counting));
            // Report the loss before closing the feed, which may take a while.
            feed.iter().for_each(Feed::disconnect);
            counting.source_lost();
            outcome.and(self.poll_bus(counting, ClockTime::ZERO))?;
            drop(feed);
            let next = backoff.next_attempt(start);
            while self.is_running() && Instant::now() < next {
                self.poll_bus(counting, POLL)?;
            }
        }
        Ok(())
    }

    /// Returns when the camera is stopped or the feed is lost. An error is the counter's.
    fn watch(&mut self, feed: &Feed, counting: &Counting) -> Result<()> {
        let timeout = FRAME_TIMEOUT.max(counting.max_age());
        while self.is_running() {
            self.poll_bus(counting, POLL)?;
            if let Err(error) = feed.check(timeout) {
                self.report_problem(&error);
                break;
            }
        }
        Ok(())
    }

    /// Handles every message, after waiting up to `wait` for the first. Returns the first error.
    fn poll_bus(&mut self, counting: &Counting, wait: ClockTime) -> Result<()> {
        let (bus, mut outcome) = (&counting.pipeline.bus, Ok(()));
        for message in bus.timed_pop(wait).into_iter().chain(bus.iter()) {
            match (message.view(), Count::of_message(&message)) {
                (_, Some(count)) => self.record(&count),
                (MessageView::Error(_), _) => outcome = outcome.and(Err(error_in(&message))),
                (MessageView::Warning(warning), _) => self.log_warning(warning.error().to_string()),
                _ => {}
            }
        }
        outcome
    }

    fn record(&self, count: &Count) {
        self.status.record(&count.report);
        let part = if count.report.has_counts() { " in some zones" } else { "" };
        let problem = count.report.unknown.map(|reason| format!("{}{part}", reason.description()));
        if is_of_a_frame(&count.report) && self.status.set_problem(problem.clone()) {
            log(&format!(
                "{}: {}",
                self.entry.name,
                problem.as_deref().unwrap_or("counting again")
            ));
        }
    }

    /// A camera whose counter has never given a result must still be published as unknown.
    fn report_first_result(&self, counting: Option<&Counting>) {
        if self.status.state().report.is_none() {
            let mut report = Report::default();
            (report.source, report.time) = (self.entry.name.clone(), Some(SystemTime::now()));
            report.unknown = Some(Unknown::Starting);
            let count = Count::new(report, (1, 1).into());
            self.record(&count);
            counting.inspect(|counting| counting.publish(&count));
        }
    }

    fn log_warning(&mut self, text: String) {
        let is_new = !self.warnings.contains(&text);
        if is_new || self.status.state().problem.is_none() {
            log(&format!("{}: warning: {text}", self.entry.name));
        }
        if is_new {
            self.warnings.truncate(MAX_REMEMBERED_WARNINGS - 1);
            self.warnings.push_front(text);
        }
    }

    /// A problem that persists is logged once.
    fn report_problem(&self, error: &anyhow::Error) {
        let problem = feed::without_uris(error, &self.entry.uri).to_string();
        if self.status.set_problem(Some(problem.clone())) {
            log(&format!("{}: {problem}", self.entry.name));
        }
    }
}
