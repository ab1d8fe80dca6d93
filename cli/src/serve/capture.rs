//! Gets a camera's frames to its counter: from a stream, or by polling for pictures.

use std::{
    convert::Infallible,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::anyhow;
use gst::{ClockTime, prelude::*};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    blocking,
    counting::Counting,
    descriptors::{self, Descriptors, Reservation, Turn},
    feed::{Event, Feed, Plan},
    list::Entry,
    picture_file::PictureFile,
    results::Results,
};
use crate::{
    input::Place,
    lock,
    source::{Source, Transport},
};

/// A feed that gives no frame for this long, or for `max-age` if that is longer, is reopened.
const FRAME_TIMEOUT: Duration = Duration::from_secs(20);
const CHECK_PERIOD: Duration = Duration::from_secs(2);
/// How often pictures are asked for at the most, and always if the scene has lines.
const MIN_POLL_PERIOD: Duration = Duration::from_millis(200);
/// A picture that fails is asked for again so often, before the camera is taken for lost. A file
/// may be half written for seconds, and a busy camera may refuse a request.
const FILE_RETRIES: u32 = 25;
const REQUEST_RETRIES: u32 = 2;

pub enum Failure {
    Camera(anyhow::Error),
    Counter(anyhow::Error),
}

type Result<T> = std::result::Result<T, Failure>;

pub struct Capture {
    pub entry: Entry,
    pub counting: Arc<Counting>,
    pub results: Results,
    descriptors: Arc<Descriptors>,
    reservation: Option<Reservation>,
    feed: Option<Feed>,
    file: Option<Arc<Mutex<PictureFile>>>,
    /// What the timestamps of single pictures count from.
    epoch: Instant,
}

impl Capture {
    pub fn new(
        entry: Entry,
        counting: Arc<Counting>,
        results: Results,
        descriptors: Arc<Descriptors>,
    ) -> Self {
        let (reservation, feed, file) = Default::default();
        Self {
            entry,
            counting,
            results,
            descriptors,
            reservation,
            feed,
            file,
            epoch: Instant::now(),
        }
    }

    /// Runs until something fails. Call [`Self::lose_source`] then.
    pub async fn run(&mut self) -> Result<Infallible> {
        let entry = self.entry.clone();
        let input = self.blocking(move || Ok(entry.input())).await?;
        if let Place::Image(path) = &input.place {
            return self.poll_file(path).await;
        }
        let is_file = input.path().is_some();
        let mut source = self.blocking(move || Source::new(&input)).await?;
        source.transport = Transport::Tcp;
        let (mut retries, mut turn) = (0, None);
        loop {
            let outcome = self.connect(&source, is_file, &mut turn).await;
            let had_frame = self.feed.as_ref().is_some_and(Feed::has_frame);
            let next = match outcome {
                Ok(start) => {
                    retries = REQUEST_RETRIES;
                    start + self.poll_period()
                }
                Err(Failure::Camera(_)) if !had_frame && source.may_need_udp() => {
                    source.transport = Transport::Any;
                    Instant::now()
                }
                Err(Failure::Camera(_)) if !had_frame && retries > 0 => {
                    retries -= 1;
                    Instant::now() + MIN_POLL_PERIOD
                }
                Err(failure) => return Err(failure),
            };
            self.close_feed().await;
            self.wait(sleep_until(next)).await?;
        }
    }

    /// Makes the count unknown. The feed stays open, since closing it may take a while.
    pub async fn lose_source(&mut self, stop_counter: fn(&Counting)) {
        self.feed.iter().for_each(Feed::disconnect);
        let counting = self.counting.clone();
        let _ = blocking::run(move || stop_counter(&counting)).await;
    }

    pub async fn close_feed(&mut self) {
        if let Some(feed) = self.feed.take() {
            feed.disconnect();
            let _ = blocking::run(move || drop(feed)).await;
        }
        self.reservation = None;
    }

    /// Succeeds, with the time at which it began, once it has taken a single frame, or has been
    /// asked to make room. A stream goes on until it fails. `turn` is kept while a stream has no
    /// room to stay connected.
    async fn connect(
        &mut self,
        source: &Source,
        is_file: bool,
        turn: &mut Option<Turn>,
    ) -> Result<Instant> {
        let descriptors = self.descriptors.clone();
        let wanted =
            if source.is_rtsp_over_tcp() { descriptors::FOR_TCP } else { descriptors::FOR_ANY };
        let (reservation, has_room) = self.wait(descriptors.reserve(wanted)).await?;
        self.reservation = Some(reservation);
        let start = Instant::now();
        // A file would never get past its first frame.
        let is_visit = !has_room && !is_file && !self.results.period.has_lines();
        turn.take_if(|_| !is_visit);
        let plan = Plan { is_visit, timestamp: self.timestamp(start) };
        let (opened, counting) = (source.clone(), self.counting.clone());
        let feed = self.blocking(move || Feed::open(&opened, counting, plan)).await?;
        let feed = self.feed.insert(feed);
        loop {
            let can_yield = !is_file && !self.results.period.has_lines();
            let next_event = async {
                tokio::select! {
                    event = timeout(CHECK_PERIOD, feed.next_event()) => Some(event),
                    () = descriptors.shortage(), if can_yield => None,
                }
            };
            let event = self.results.during(next_event).await.map_err(Failure::Counter)?;
            match event {
                None => return Ok(start),
                Some(Ok(Event::FirstFrame)) if is_visit || source.is_still() => break,
                Some(Ok(Event::FirstFrame)) => self.reservation = None,
                Some(Ok(Event::Ended)) if is_file && feed.has_frame() && feed.rewind() => {}
                Some(Ok(Event::Ended)) => {
                    return Err(Failure::Camera(anyhow!("the stream has ended")));
                }
                Some(Ok(Event::Failed(error))) => return Err(Failure::Camera(error)),
                Some(Err(_)) => {
                    let limit = FRAME_TIMEOUT.max(self.counting.max_age().unwrap_or_default());
                    feed.check_frames_come(limit).map_err(Failure::Camera)?;
                }
            }
        }
        if source.is_still() {
            self.count_every_picture();
        } else {
            *turn = Some(descriptors.take_turn());
        }
        Ok(start)
    }

    async fn poll_file(&mut self, path: &Path) -> Result<Infallible> {
        let new = || Arc::new(PictureFile::new(path.into()).into());
        let (file, mut retries) = (self.file.get_or_insert_with(new).clone(), 0);
        loop {
            self.count_every_picture();
            let (file, counting, start) = (file.clone(), self.counting.clone(), Instant::now());
            let timestamp = self.timestamp(start);
            let push = move || {
                let (caps, mut buffer) = lock(&file).read(counting.max_age())?;
                buffer.make_mut().set_pts(timestamp);
                counting.push(&caps, buffer);
                Ok(())
            };
            match self.blocking(push).await {
                Ok(()) => {
                    retries = FILE_RETRIES;
                    self.wait(sleep_until(start + self.poll_period())).await?;
                }
                Err(Failure::Camera(_)) if retries > 0 => {
                    retries -= 1;
                    self.wait(sleep(MIN_POLL_PERIOD)).await?;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// An interval is meant for a stream's frames. These are a period apart already.
    fn count_every_picture(&self) {
        self.counting.counter.set_property("inference-interval", 1u32);
    }

    fn poll_period(&self) -> Duration {
        match self.results.period.has_lines() {
            true => MIN_POLL_PERIOD,
            false => MIN_POLL_PERIOD.max(self.results.period.get()),
        }
    }

    fn timestamp(&self, time: Instant) -> ClockTime {
        ClockTime::try_from(time - self.epoch).unwrap_or(ClockTime::MAX)
    }

    async fn wait<T>(&mut self, task: impl Future<Output = T>) -> Result<T> {
        self.results.during(task).await.map_err(Failure::Counter)
    }

    async fn blocking<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.wait(blocking::run(work)).await?.flatten().map_err(Failure::Camera)
    }
}
