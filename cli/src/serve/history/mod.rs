//! Keeps each camera's counts and totals over time. `docs/history.md` describes it.
//!
//! One thread samples the cameras' results and writes them, so no count ever waits for the disk.

mod format;
mod key;
mod location;
mod reader;
mod recorder;
mod store;
#[cfg(test)]
mod tests;
mod thinning;
mod writer;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use codi::Report;

pub use key::{Key, Quantity};
pub use reader::{Earlier, Reader};
use store::{InUse, Store};
use writer::Writer;

use super::log;
use crate::{args, lock, time};

const SAMPLE_PERIOD: Duration = Duration::from_secs(1);
/// A disk that hangs does not hold up the exit for longer.
const STOP_DEADLINE: Duration = Duration::from_secs(3);

/// A run that has just been killed may hold its lock for this long.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

enum Command {
    SampleNow,
    Stop(mpsc::Sender<()>),
}

/// By default it has no file, and remembers only the totals.
#[derive(Default)]
pub struct History {
    /// The file, and the way to the thread that writes it.
    file: Option<(PathBuf, mpsc::Sender<Command>)>,
    earlier: Mutex<HashMap<String, Earlier>>,
    problem: Mutex<Option<String>>,
}

impl History {
    /// Samples `reports` from now on. Trouble with the file is a [`Self::problem`], not an error.
    pub fn start(
        args: &args::Serve,
        reports: impl Fn() -> Vec<Arc<Report>> + Send + 'static,
    ) -> Result<Arc<Self>> {
        let (path, store) = match (!args.no_history).then(|| claim(args)) {
            Some(Ok(claimed)) => claimed,
            unclaimed => {
                let history = Self::default();
                history.set_problem(unclaimed.and_then(Result::err));
                return Ok(history.into());
            }
        };
        log(&format!("the history is in {path:?}"));
        // A file that cannot be read cannot be written either, which the writer reports.
        let earlier = Reader::open(&path).and_then(|reader| reader.earlier()).unwrap_or_default();
        let (mut writer, (commands, inbox)) = (Writer::new(path.clone(), store), mpsc::channel());
        let history =
            Self { file: Some((path, commands)), earlier: earlier.into(), ..Self::default() };
        let history = Arc::new(history);
        let shared = history.clone();
        thread::Builder::new().name("codi-history".into()).spawn(move || {
            let mut stop = None;
            while stop.is_none() {
                let commands =
                    inbox.recv_timeout(SAMPLE_PERIOD).into_iter().chain(inbox.try_iter());
                stop = commands.into_iter().find_map(|command| match command {
                    Command::SampleNow => None,
                    Command::Stop(stopped) => Some(stopped),
                });
                if let Some(outcome) = writer.sample(time::now(), reports()) {
                    shared.set_problem(outcome.err());
                }
            }
            writer.close();
        })?;
        Ok(history)
    }

    /// Saves a last sample.
    pub fn stop(&self) {
        let (stopped, wait) = mpsc::channel();
        self.send(Command::Stop(stopped));
        // It ends when the thread drops the sender.
        let _ = wait.recv_timeout(STOP_DEADLINE);
    }

    fn send(&self, command: Command) {
        // It fails only after the stop.
        self.file.as_ref().map(|(_, commands)| commands.send(command));
    }

    /// Takes every result, and never waits for the disk.
    pub fn note(&self, report: &Arc<Report>) {
        let mut cameras = lock(&self.earlier);
        let earlier = cameras.entry(report.source.clone()).or_default();
        if report.count.is_some() {
            earlier.last_count = report.time;
        }
        if report.total.is_some() {
            // Totals are saved at once, so that they do not go back after a crash.
            if report.total != earlier.totals.total || !report.crossings.is_empty() {
                self.send(Command::SampleNow);
            }
            earlier.totals = report.clone();
        }
    }

    /// Of this run, or else of the last one.
    pub fn earlier(&self, camera: &str) -> Earlier {
        lock(&self.earlier).get(camera).cloned().unwrap_or_default()
    }

    /// It waits for the disk.
    pub fn read(&self) -> Result<Reader> {
        let (path, _) = self.file.as_ref().context("no history is kept")?;
        Reader::open(path).context("cannot read the history")
    }

    /// Why it is not being saved.
    pub fn problem(&self) -> Option<String> {
        lock(&self.problem).clone()
    }

    /// A problem that persists is logged once.
    fn set_problem(&self, error: Option<anyhow::Error>) {
        let problem = error.map(|error| format!("{error:#}"));
        if std::mem::replace(&mut *lock(&self.problem), problem.clone()) != problem {
            log(&match problem {
                Some(problem) => format!("the history is not being saved: {problem}"),
                None => "the history is being saved again".into(),
            });
        }
    }
}

/// The file to use, and its store if that could be opened.
fn claim(args: &args::Serve) -> Result<(PathBuf, Option<Store>)> {
    if let Some(path) = &args.history {
        // Absolute, since SQLite gives names such as ":memory:" another meaning.
        let path = std::path::absolute(path)?;
        return Ok((path.clone(), open_when_free(&path).ok()));
    }
    let mut files = location::default_files(&args.cameras, args.shard)?;
    let free = files.find_map(|path| match open_when_free(&path) {
        Err(error) if error.is::<InUse>() => None,
        store => Some((path, store.ok())),
    });
    free.context(InUse)
}

fn open_when_free(path: &Path) -> Result<Store> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match Store::open(path) {
            Err(error) if error.is::<InUse>() && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
}
