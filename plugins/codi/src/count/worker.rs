//! The thread that runs detection. It takes jobs and returns values, and shares no state.

use std::{
    error::Error,
    io,
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use codi::{Device, Interrupt, Model, ModelOptions, unstable::SceneDetections};
use gst_video::VideoInfo;

use super::{
    detector::{Detector, Refusal, Setup},
    frames::Converter,
    loader,
    settings::DetectorSettings,
};

#[derive(Debug)]
pub(super) struct Job {
    pub buffer: gst::Buffer,
    pub info: VideoInfo,
    pub settings: DetectorSettings,
    /// Since the last job's frame; `None` if this one does not continue from it.
    pub elapsed: Option<Duration>,
    pub choose_again: bool,
}

/// `Ready` comes first, and then one reply to each job. Nothing follows `Failed`.
#[derive(Debug)]
pub(super) enum Reply {
    Ready { device: Device, arithmetic: &'static str, fallback_reason: Option<String> },
    Analysed(Box<Analysis>),
    Cancelled,
    Failed(String),
}

#[derive(Debug)]
pub(super) struct Analysis {
    pub detections: SceneDetections,
    pub refusal: Option<Refusal>,
    pub count_time: Duration,
}

enum Command {
    Model(loader::Outcome),
    Detect(Box<Job>, Interrupt),
    Exit,
}

pub(super) struct Worker {
    commands: Sender<Command>,
    replies: Receiver<Reply>,
    /// Cancels the last job.
    interrupt: Interrupt,
    /// Cancels a load on a GPU.
    load_interrupt: Interrupt,
    thread: JoinHandle<()>,
}

impl Worker {
    /// `on_reply` is called on the worker's thread whenever [`Self::try_reply`] has a new value.
    pub(super) fn spawn(
        model: ModelOptions,
        setup: Setup,
        on_reply: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let ((commands, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        // A send fails only once the other side has stopped, and then nobody needs the value.
        let loaded = commands.clone();
        loader::load(model.clone(), Box::new(move |model| _ = loaded.send(Command::Model(model))))?;
        let reply = move |reply| {
            let _ = outbox.send(reply);
            on_reply();
        };
        let load_interrupt = Interrupt::default();
        let interrupt = load_interrupt.clone();
        let load = move || interrupt.watch(|| Model::load(&model));
        let thread = thread::Builder::new().name("codi-detect".into()).spawn(move || {
            // Even a panic is answered, since a frame may be waiting.
            match panic::catch_unwind(AssertUnwindSafe(|| run(&inbox, load, setup, &reply))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => reply(Reply::Failed(error.to_string())),
                Err(_) => reply(Reply::Failed("the detector has crashed".into())),
            }
        })?;
        Ok(Self { commands, replies, interrupt: Interrupt::default(), load_interrupt, thread })
    }

    pub(super) fn submit(&mut self, job: Box<Job>) {
        self.interrupt = Interrupt::default();
        let _ = self.commands.send(Command::Detect(job, self.interrupt.clone()));
    }

    /// Ends the last job at the model's next layer. It still gets a reply.
    pub(super) fn cancel(&self) {
        self.interrupt.raise();
    }

    pub(super) fn try_reply(&self) -> Option<Reply> {
        self.replies.try_recv().ok()
    }

    /// Waits for one layer of the model at most, or for a GPU that is being opened.
    pub(super) fn join(self) {
        self.load_interrupt.raise();
        self.cancel();
        let _ = self.commands.send(Command::Exit);
        let _ = self.thread.join();
    }
}

fn run(
    inbox: &Receiver<Command>,
    load: impl FnOnce() -> codi::Result<Model>,
    setup: Setup,
    reply: &dyn Fn(Reply),
) -> Result<(), Box<dyn Error>> {
    let Ok(Command::Model(model)) = inbox.recv() else { return Ok(()) };
    let model = model?.map_or_else(load, Ok)?;
    let (mut detector, mut converter) = (Detector::new(&model, setup)?, None);
    let fallback_reason = model.fallback_reason().map(Into::into);
    reply(Reply::Ready { device: model.device(), arithmetic: model.arithmetic(), fallback_reason });
    while let Ok(Command::Detect(job, interrupt)) = inbox.recv() {
        reply(match analyse(&mut detector, &mut converter, *job, &interrupt) {
            Err(_) if interrupt.is_raised() => Reply::Cancelled,
            analysis => Reply::Analysed(analysis?.into()),
        });
    }
    Ok(())
}

fn analyse(
    detector: &mut Detector,
    converter: &mut Option<Converter>,
    Job { buffer, info, settings, elapsed, choose_again }: Job,
    interrupt: &Interrupt,
) -> Result<Analysis, Box<dyn Error>> {
    let start = Instant::now();
    // Before anything that can be cancelled, since no later job repeats these.
    if elapsed.is_none() {
        detector.inner.clear_cache();
    }
    if choose_again {
        detector.inner.choose_again();
    }
    let reusable = converter.take().filter(|converter| converter.input == info);
    let converter = converter.insert(reusable.map_or_else(|| Converter::new(info), Ok)?);
    let picture = converter.picture(&buffer)?;
    // Its pool may need it back.
    drop(buffer);
    let (detections, refusal) =
        detector.detect(settings, &picture, elapsed.unwrap_or_default(), interrupt)?;
    Ok(Analysis { detections, refusal, count_time: start.elapsed() })
}
