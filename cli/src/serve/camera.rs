//! One camera's task: it reconnects the camera and restarts the counter when they fail. While it
//! waits for a camera that has never answered, it takes no thread and no descriptor.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use super::{
    blocking, bus,
    capture::{Capture, Failure},
    counting::Counting,
    descriptors::Descriptors,
    feed,
    list::Entry,
    period::Period,
    publisher::Publisher,
    results::Results,
    status::Status,
};

const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub struct Camera {
    pub entry: Entry,
    pub status: Arc<Status>,
    counting: Arc<Counting>,
    period: Arc<Period>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Camera {
    pub fn start(
        entry: Entry,
        status: Arc<Status>,
        publisher: Arc<Publisher>,
        descriptors: Arc<Descriptors>,
    ) -> Result<Self> {
        let (bus, messages) = bus::new();
        let counting = Arc::new(Counting::new(&entry, bus, status.clone())?);
        let period = Arc::new(Period::new(&counting.counter, &entry.settings));
        let results = Results::new(messages, status.clone(), publisher, period.clone());
        let mut capture = Capture::new(entry.clone(), counting.clone(), results, descriptors);
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = stopped => {}
                _ = supervise(&mut capture) => {}
            }
            capture.lose_source(Counting::close).await;
            // An error is of no use any more.
            let _ = capture.results.drain();
            capture.close_feed().await;
        });
        Ok(Self { entry, status, counting, period, stop, task })
    }

    /// Takes `entry` on, unless that needs a restart, which loses the tracks.
    pub fn adopt(&mut self, entry: &Entry) -> bool {
        let Entry { name, uri, tls_ca_file, settings } = &self.entry;
        let is_adopted = (name, uri, tls_ca_file) == (&entry.name, &entry.uri, &entry.tls_ca_file)
            && settings.change_while_playing(&entry.settings, &self.counting.counter);
        if is_adopted {
            self.period.set_from(&entry.settings);
            self.entry = entry.clone();
        }
        is_adopted
    }

    /// The task ends when the camera has been published as unknown, and its connection is closed.
    pub fn stop(self) -> JoinHandle<()> {
        drop(self.stop);
        self.task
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

async fn supervise(capture: &mut Capture) -> Infallible {
    let mut backoff = Backoff(MIN_BACKOFF);
    loop {
        let start = Instant::now();
        let Err(failure) = attempt(capture).await;
        recover(capture, failure).await;
        let next = backoff.next_attempt(start);
        while let Err(error) = capture.results.during(sleep_until(next)).await {
            recover(capture, Failure::Counter(error)).await;
        }
    }
}

async fn attempt(capture: &mut Capture) -> Result<Infallible, Failure> {
    let counting = capture.counting.clone();
    let started = blocking::run(move || counting.start()).await.flatten();
    capture.results.drain().and(started).map_err(Failure::Counter)?;
    capture.run().await
}

async fn recover(capture: &mut Capture, failure: Failure) {
    let (error, has_counter_failed) = match failure {
        Failure::Camera(error) => {
            capture.lose_source(Counting::source_lost).await;
            capture.results.drain().map_or_else(|error| (error, true), |()| (error, false))
        }
        Failure::Counter(error) => (error, true),
    };
    if has_counter_failed {
        capture.lose_source(Counting::stop).await;
        // Any further error is from the same failure.
        let _ = capture.results.drain();
    }
    let problem = feed::without_uris(&error, &capture.entry.uri).to_string();
    capture.results.report_problem(problem, has_counter_failed);
    capture.close_feed().await;
}
