//! The thread that loads the model and counts.

use std::{
    error::Error,
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
    time::{Duration, Instant, SystemTime},
};

use codi::{Interrupt, Model, ModelOptions};

use super::{
    CAT,
    board::Shown,
    detections::Detection,
    engine::{Engine, Reading},
    frames::Frames,
    pace::Moment,
    session::{Job, Session},
    settings::Task,
};
use crate::{lock, meta::Count, video};

/// More than from 4:3 to 16:9, which a camera's streams of one view may differ by.
const OTHER_SHAPE: f64 = 1.5;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Runs until the session stops, or an error has been posted.
pub(super) fn run(session: &Session, options: &ModelOptions, reading: Reading, task: Task) {
    // Whatever happens, a frame must not wait for ever.
    let work = AssertUnwindSafe(|| {
        work(session, options, reading, task).map_err(|error| error.to_string())
    });
    let Err(error) =
        panic::catch_unwind(work).unwrap_or_else(|_| Err("the counter has crashed".into()))
    else {
        return;
    };
    let stopped = session.state().stopped;
    if let Some(element) = session.element.upgrade().filter(|_| !stopped) {
        gst::element_error!(element, gst::StreamError::Failed, ("{error}"));
    }
    session.change(|state| state.failed = true);
}

fn work(session: &Session, options: &ModelOptions, reading: Reading, task: Task) -> Result<()> {
    let model = {
        // A load cannot be interrupted, so quick restarts would otherwise pile them up.
        static LOADING: Mutex<()> = Mutex::new(());
        let _alone = lock(&LOADING);
        if session.state().stopped {
            return Ok(());
        }
        Model::load(options)?
    };
    gst::info!(CAT, "Counting on {} in {}", model.device(), model.arithmetic());
    session.state().stats.runs_on = Some((model.device(), model.arithmetic()));
    let mut worker = Worker {
        session,
        engine: Engine::new(&model, reading, task)?,
        frames: None,
        warned_of_age: false,
        warned_of_shape: false,
    };
    while let Some((job, elapsed, interrupt)) = worker.next_job() {
        match worker.count(job, elapsed, &interrupt) {
            Err(_) if interrupt.is_raised() => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

struct Worker<'a> {
    session: &'a Session,
    engine: Engine,
    frames: Option<Frames>,
    warned_of_age: bool,
    warned_of_shape: bool,
}

impl Worker<'_> {
    /// With the time since the last.
    fn next_job(&mut self) -> Option<(Job, Duration, Interrupt)> {
        let mut state = self.session.wait_until(|state| state.stopped || state.waiting.is_some());
        let job = state.waiting.take().filter(|_| !state.stopped)?;
        let earlier = state.taken.replace(job.moment);
        state.overdue = false;
        match earlier {
            None => self.engine.counter.forget(),
            Some(_) if !state.board.is_known() => self.engine.counter.resume(),
            Some(_) => {}
        }
        let elapsed = earlier.map(|earlier| job.moment.since(earlier)).unwrap_or_default();
        Some((job, elapsed, state.interrupt.clone()))
    }

    fn count(
        &mut self,
        Job { buffer, info, moment }: Job,
        elapsed: Duration,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let (start, pts, pixel_aspect) = (Instant::now(), buffer.pts(), info.par());
        let frames = self
            .frames
            .take()
            .filter(|frames| frames.input == info)
            .map_or_else(|| Frames::new(info), Ok)?;
        let picture = self.frames.insert(frames).picture(&buffer)?;
        drop(buffer);

        let task = lock(&self.session.settings).task.clone();
        let (mut report, refusals) =
            interrupt.watch(|| self.engine.count(&task, &picture, elapsed))?;
        if !refusals.is_empty() {
            lock(&self.session.settings).task.take_back(&task, &self.engine.task);
            refusals
                .iter()
                .for_each(|error| self.warn(&format!("Keeping the earlier settings: {error}")));
        }
        self.check_shape([picture.width(), picture.height()], video::ratio(pixel_aspect));
        gst::debug!(
            CAT,
            "Counted {:?} in frame {} in {:?}",
            report.count,
            moment.frame,
            start.elapsed()
        );
        report.source = self.session.state().stream.source.clone();
        (report.frame, report.pts) = (moment.frame, pts.map(gst::ClockTime::nseconds));
        report.time = SystemTime::now().checked_sub(moment.arrival.elapsed());
        let detections = Detection::of_points(&report, &self.engine.counter).collect();
        let shown =
            Shown { count: Count::new(report, pixel_aspect), detections, moment: Some(moment) };
        self.hand_in(shown, moment, start.elapsed(), interrupt);
        Ok(())
    }

    fn hand_in(
        &mut self,
        mut shown: Shown,
        moment: Moment,
        count_time: Duration,
        interrupt: &Interrupt,
    ) {
        shown.count.count_time = count_time.try_into().ok();
        let (settings, age) = (lock(&self.session.settings).clone(), moment.arrival.elapsed());
        let too_late = self.session.change(|state| {
            if interrupt.is_raised() {
                return false;
            }
            state.stats.counted += 1;
            state.stats.count_time = count_time;
            state.board.scene = self.engine.counter.scene().clone();
            if state.live == Some(true) {
                if age > state.max_age(&settings) {
                    state.board.miss();
                    return true;
                }
                shown.count.age = age.try_into().ok();
            }
            state.board.show(shown);
            false
        });
        if too_late && !std::mem::replace(&mut self.warned_of_age, true) {
            self.warn(&format!(
                "A count was {age:.1?} old when it was ready, which is more than max-age"
            ));
        }
    }

    fn check_shape(&mut self, frame: [u32; 2], pixel_aspect: f64) {
        let Some(drawn_on) = self.engine.counter.scene().size() else { return };
        let shape = |[width, height]: [u32; 2]| f64::from(width) / f64::from(height);
        let differs = |own: f64| (own / shape(drawn_on)).ln().abs() > OTHER_SHAPE.ln();
        if differs(shape(frame))
            && differs(shape(frame) * pixel_aspect)
            && !std::mem::replace(&mut self.warned_of_shape, true)
        {
            self.warn(&format!(
                "The frames are {}×{}, but the exemplars were drawn on {}×{}. If the video is \
                 rotated, put `videoflip video-direction=auto` before codicount",
                frame[0], frame[1], drawn_on[0], drawn_on[1]
            ));
        }
    }

    fn warn(&self, text: &str) {
        if let Some(element) = self.session.element.upgrade() {
            gst::element_warning!(element, gst::LibraryError::Settings, ("{text}"));
        }
    }
}
