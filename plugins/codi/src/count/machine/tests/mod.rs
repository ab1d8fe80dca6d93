//! The state machine on scripted events: no threads, no model and no real time.

mod faults;

use std::sync::Arc;

use codi::{
    Report, Unknown,
    unstable::{ClassScale, Detection, Generation, SceneDetections},
};
use gst::ClockTime;
use gst_video::VideoFormat;

use super::*;
use crate::{
    count::{
        detector::Refusal,
        worker::{Analysis, Job},
    },
    meta::Count,
};

const MAX_AGE: u64 = 10;

/// The actions of one event, by kind.
#[derive(Default)]
struct Outcome {
    job: Option<Job>,
    cancelled: bool,
    discarded: bool,
    released: Option<Result<Count, FlowError>>,
    results: Vec<Arc<Report>>,
    /// Warnings and errors.
    texts: Vec<String>,
}

impl Outcome {
    fn carried(&self) -> &Count {
        self.released.as_ref().expect("the frame waits").as_ref().unwrap()
    }

    fn states(&self) -> Vec<Result<u32, Unknown>> {
        let state = |report: &Arc<Report>| report.count.ok_or_else(|| report.unknown.unwrap());
        self.results.iter().map(state).collect()
    }
}

/// Times are seconds from the start, both in the video and in real time.
struct Script {
    machine: Machine,
    start: Instant,
}

impl Script {
    fn loading(mode: Mode) -> Self {
        gst::init().unwrap();
        let mut script = Self { machine: Machine::default(), start: Instant::now() };
        script.machine.settings.mode = mode;
        script.machine.settings.max_age = Duration::from_secs(MAX_AGE);
        script.send(0, Event::Start { scene: Exemplars::none().into(), name: "test".into() });
        script.send(0, Event::Play);
        script
            .send(0, Event::Caps(VideoInfo::builder(VideoFormat::Rgb, 100, 100).build().unwrap()));
        script.send(0, Event::Upstream { is_live: mode == Mode::Live, name: None });
        script
    }

    fn new(mode: Mode) -> Self {
        let mut script = Self::loading(mode);
        script.ready(0);
        script
    }

    fn send(&mut self, time: u64, event: Event) -> Outcome {
        let mut outcome = Outcome::default();
        for action in self.machine.handle(event, self.start + Duration::from_secs(time)) {
            match action {
                Action::Detect(job) => assert!(outcome.job.replace(*job).is_none()),
                Action::Cancel => outcome.cancelled = true,
                Action::DiscardResults => outcome.discarded = true,
                Action::Release(released) => {
                    let count = released.map(|attachment| attachment.count);
                    assert!(outcome.released.replace(count).is_none());
                }
                Action::Post(Message::Result(count)) => outcome.results.push(count.report),
                Action::Post(Message::Warning(text) | Message::Error(text)) => {
                    outcome.texts.push(text);
                }
            }
        }
        outcome
    }

    fn ready(&mut self, time: u64) -> Outcome {
        self.send(
            time,
            Event::Worker(Reply::Ready {
                device: Device::Cpu,
                arithmetic: "f32",
                fallback_reason: None,
            }),
        )
    }

    fn frame(&mut self, time: u64) -> Outcome {
        let (mut buffer, running_time) = (gst::Buffer::new(), Some(ClockTime::from_seconds(time)));
        buffer.make_mut().set_pts(running_time);
        self.send(time, Event::Frame { buffer: &buffer, running_time })
    }

    fn reply(&mut self, time: u64, analysis: Analysis) -> Outcome {
        self.send(time, Event::Worker(Reply::Analysed(analysis.into())))
    }

    /// A frame, and its detections at once.
    fn count(&mut self, time: u64, objects: &[f64]) -> Outcome {
        assert!(self.frame(time).job.is_some());
        self.reply(time, analysis(Ok(objects)))
    }
}

/// Of objects at these x positions.
fn analysis(objects: Result<&[f64], Unknown>) -> Analysis {
    let detection = |&x| Detection {
        class: 0,
        position: (x, 50.0).into(),
        size: None,
        score: 0.9,
        confident: true,
    };
    let detections = SceneDetections {
        zone_faults: Vec::new(),
        warnings: Vec::new(),
        scene: Exemplars::none().into(),
        generation: Generation::default(),
        frame_size: [100; 2],
        classes: vec![ClassScale { size: [0.1; 2], points_per_object: None }],
        objects: objects.map(|objects| objects.iter().map(detection).collect()),
    };
    Analysis { detections, refusal: None, count_time: Duration::ZERO }
}

fn ids(points: &[codi::Point]) -> Vec<u64> {
    points.iter().filter_map(|point| point.id).collect()
}

#[test]
fn a_blocking_frame_waits_for_its_result_and_the_next_holds_it() {
    let mut script = Script::loading(Mode::Blocking);
    script.machine.settings.interval = 2;
    let first = script.frame(0);
    assert!(first.job.is_none() && first.released.is_none());
    assert_eq!(script.ready(1).job.unwrap().elapsed, None);
    assert_eq!(script.send(500, Event::Tick).states(), []);
    let counted = script.reply(500, analysis(Ok(&[20.0])));
    assert_eq!((counted.states(), counted.carried().held), (vec![Ok(1)], false));

    let between = script.frame(501);
    assert!(between.job.is_none() && between.results.is_empty() && between.carried().held);
    assert_eq!(between.carried().age, Some(ClockTime::from_seconds(501)));
    assert_eq!(script.frame(502).job.unwrap().elapsed, Some(Duration::from_secs(502)));
}

#[test]
fn live_frames_never_wait_and_the_newest_is_counted() {
    let mut script = Script::new(Mode::Live);
    let first = script.frame(0);
    assert!(first.job.is_some());
    assert_eq!(first.carried().report.unknown, Some(Unknown::Starting));
    for time in 1..=3 {
        let outcome = script.frame(time);
        assert!(outcome.job.is_none() && outcome.released.is_some());
    }
    let counted = script.reply(3, analysis(Ok(&[20.0])));
    assert_eq!(counted.results[0].frame, 0);
    assert_eq!(counted.job.unwrap().buffer.pts(), Some(ClockTime::from_seconds(3)));
    assert_eq!(script.frame(4).carried().age, Some(ClockTime::from_seconds(4)));
}

#[test]
fn each_reason_for_an_unknown_count_is_posted_once() {
    let mut script = Script::new(Mode::Live);
    assert_eq!(script.send(0, Event::Tick).states(), []);
    assert_eq!(script.frame(0).states(), [Err(Unknown::Starting)]);
    assert_eq!(script.send(1, Event::Tick).states(), []);
    assert_eq!(script.reply(1, analysis(Ok(&[]))).states(), [Ok(0)]);
    assert_eq!(script.frame(MAX_AGE).states(), []);
    assert_eq!(script.frame(MAX_AGE + 1).states(), [Err(Unknown::Stale)]);
    assert_eq!(script.send(MAX_AGE + 7, Event::Tick).states(), [Err(Unknown::Silent)]);
    assert_eq!(script.send(99, Event::Tick).states(), []);
}

#[test]
fn a_late_result_keeps_its_arrivals_and_departures_but_not_its_count() {
    let mut script = Script::new(Mode::Live);
    script.count(0, &[20.0, 40.0]);
    // The result has expired, so the next count alone confirms and deletes tracks.
    script.frame(20);
    script.frame(31);
    let late = script.reply(31, analysis(Ok(&[20.0, 80.0])));
    assert_eq!(late.states(), [Err(Unknown::Stale)]);
    let report = &late.results[0];
    assert_eq!((ids(&report.arrivals), ids(&report.departures)), (vec![3], vec![2]));
    assert_eq!((report.frame, report.steady, report.points.len()), (1, None, 0));
    assert!(matches!(&late.texts[..], [warning] if warning.contains("max-age")));
    assert_eq!(script.machine.count(), None);

    // Later frames mark it as held, and nothing is reported twice.
    let next = script.frame(42);
    assert!(next.results.is_empty() && next.carried().held);
    let unchanged = script.reply(42, analysis(Ok(&[20.0, 80.0])));
    assert!(unchanged.results.is_empty() && unchanged.texts.is_empty());
    let prompt = &script.reply(43, analysis(Ok(&[20.0, 80.0]))).results[0];
    assert_eq!((ids(&prompt.points), prompt.steady), (vec![1, 3], Some(2)));
    assert!(prompt.arrivals.is_empty() && prompt.departures.is_empty());
    assert_eq!(prompt.points[1].dwell, Some(22_000_000_000));
}

#[test]
fn an_analysed_frame_may_have_an_unknown_count_in_either_mode() {
    for mode in [Mode::Blocking, Mode::Live] {
        let mut script = Script::new(mode);
        script.machine.settings.period = Duration::from_secs(2);
        script.count(0, &[20.0, 40.0]);
        script.frame(2);
        // A reason that expiry would not give here.
        let unknown = script.reply(2, analysis(Err(Unknown::Starting)));
        assert_eq!((unknown.states(), unknown.results[0].frame), (vec![Err(Unknown::Starting)], 1));
        assert_eq!(unknown.released.is_some(), mode == Mode::Blocking);
        assert_eq!((script.machine.count(), script.machine.stats().counted), (None, 2));

        // It stands as any result does: the period holds, and frames carry it.
        let between = script.frame(3);
        assert!(between.job.is_none() && between.results.is_empty());
        let Count { report, held, age, .. } = between.carried();
        assert_eq!((report.unknown, *held, *age), (Some(Unknown::Starting), true, None));

        let after = &script.count(4, &[20.0]).results[0];
        assert_eq!((ids(&after.points), ids(&after.departures)), (vec![1], vec![2]));
    }
}

#[test]
fn a_flush_releases_the_frame_and_drops_the_running_job_and_the_tracks() {
    let mut script = Script::new(Mode::Blocking);
    script.count(0, &[20.0]);
    script.frame(1);
    let flush = script.send(1, Event::FlushStart);
    assert!(flush.cancelled && flush.discarded);
    assert_eq!(flush.released, Some(Err(FlowError::Flushing)));
    assert_eq!(script.frame(1).released, Some(Err(FlowError::Flushing)));
    script.send(1, Event::NewStream);

    // The cancelled job finishes all the same, and only then is the worker free.
    assert!(script.frame(2).job.is_none());
    let old = script.reply(2, analysis(Ok(&[20.0])));
    assert!(old.results.is_empty() && old.released.is_none());
    assert_eq!(old.job.unwrap().elapsed, None);
    let new = &script.reply(2, analysis(Ok(&[20.0]))).results[0];
    assert_eq!((ids(&new.points), new.arrivals.len() + new.departures.len()), (vec![2], 0));
}

#[test]
fn a_lost_source_is_silent_at_once_and_keeps_its_tracks() {
    let mut script = Script::new(Mode::Live);
    script.count(0, &[20.0, 40.0]);
    script.frame(1);
    script.machine.settings.interval = 1000;
    let lost = script.send(1, Event::SourceLost);
    assert_eq!((lost.states(), lost.cancelled), (vec![Err(Unknown::Silent)], true));
    script.send(1, Event::Worker(Reply::Cancelled));
    assert_eq!(script.send(2, Event::Tick).states(), []);
    let back = &script.count(3, &[20.0]).results[0];
    assert_eq!((ids(&back.points), back.steady), (vec![1], Some(1)));
}

#[test]
fn frames_that_follow_a_pause_are_not_counted() {
    let mut script = Script::new(Mode::Live);
    script.count(0, &[20.0]);
    assert_eq!(script.send(1, Event::Pause).states(), [Err(Unknown::Silent)]);
    let trailing = script.frame(1);
    assert!(trailing.job.is_none() && trailing.results.is_empty());
}

#[test]
fn refused_settings_are_reverted_unless_they_have_been_set_again() {
    for (set_again, expected) in [(None, ""), (Some("newer"), "newer")] {
        let mut script = Script::new(Mode::Blocking);
        let kept = script.machine.settings.detector.clone();
        script.machine.settings.detector.subject.exemplars = "bad".into();
        let requested = script.frame(0).job.unwrap().settings;
        if let Some(exemplars) = set_again {
            script.machine.settings.detector.subject.exemplars = exemplars.into();
        }
        let refusal = Some(Refusal { requested, kept, causes: vec!["a cause".into()] });
        let outcome = script.reply(0, Analysis { refusal, ..analysis(Ok(&[])) });
        assert_eq!(outcome.texts, ["Keeping the earlier settings: a cause"]);
        assert_eq!(script.frame(1).job.unwrap().settings.subject.exemplars, expected);
    }
}

#[test]
fn choose_again_goes_with_one_job() {
    let mut script = Script::new(Mode::Blocking);
    script.send(0, Event::ChooseAgain);
    assert!(script.frame(0).job.unwrap().choose_again);
    script.reply(0, analysis(Ok(&[])));
    assert!(!script.frame(1).job.unwrap().choose_again);
}

#[test]
fn a_failure_fails_the_waiting_frame_and_every_later_one() {
    let mut script = Script::loading(Mode::Blocking);
    script.frame(0);
    let failed = script.send(1, Event::Worker(Reply::Failed("no model".into())));
    assert!(failed.job.is_none());
    assert_eq!(
        (failed.texts, failed.released),
        (vec!["no model".into()], Some(Err(FlowError::Error)))
    );
    assert_eq!(script.frame(2).released, Some(Err(FlowError::Error)));
}

#[test]
fn nothing_is_posted_after_a_stop() {
    let mut script = Script::new(Mode::Blocking);
    script.frame(0);
    let stopped = script.send(0, Event::Stop);
    assert_eq!((stopped.cancelled, stopped.released), (true, Some(Err(FlowError::Flushing))));
    assert_eq!(script.send(1, Event::Worker(Reply::Failed("late".into()))).texts, [""; 0]);
    assert_eq!(script.machine.stats().frames, 1);
}
