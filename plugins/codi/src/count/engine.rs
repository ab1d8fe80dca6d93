//! Keeps a counter in step with the element's settings and its scene file.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use codi::{Error, Model, Picture, Report, Result, Scene, SceneCounter};

use super::settings::{Subject, Task};

/// A scene, and what it was read from.
pub(super) struct Reading {
    pub scene: Scene,
    stamp: Stamp,
}

/// Tells that a scene file has been saved again.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(subject: &Subject) -> Stamp {
    let file = fs::metadata(subject.scene_file.as_ref()?).ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl Reading {
    pub(super) fn of(subject: &Subject) -> Result<Self> {
        let (stamp, image) = (stamp(subject), subject.exemplar_image.as_deref().map(Path::new));
        let Subject { exemplars, negatives, .. } = subject;
        let has_boxes = [exemplars, negatives].iter().any(|boxes| !boxes.trim().is_empty());
        let scene = match &subject.scene_file {
            None => Scene::from_boxes(exemplars, negatives, image)?,
            Some(path) if !has_boxes && image.is_none() => Scene::open(path)?,
            Some(path) => {
                let cause = "it has its own exemplars, so leave exemplars, negative-exemplars and \
                             exemplar-image unset";
                return Err(Error::Scene { path: path.into(), line: None, cause: cause.into() });
            }
        };
        Ok(Self { scene, stamp })
    }
}

pub(super) struct Engine {
    pub counter: SceneCounter,
    /// What `counter` was made from.
    pub task: Task,
    /// Of the last saving that was tried, so that a bad one is reported only once.
    stamp: Stamp,
}

impl Engine {
    pub(super) fn new(model: &Model, reading: Reading, task: Task) -> Result<Self> {
        Ok(Self {
            counter: SceneCounter::new(model, reading.scene, &task.options)?,
            task,
            stamp: reading.stamp,
        })
    }

    /// Counts by `task`. A part of it that is new and fails stays as it was, and its error is
    /// returned beside the report.
    pub(super) fn count(
        &mut self,
        task: &Task,
        picture: &Picture,
        elapsed: Duration,
    ) -> Result<(Report, Vec<Error>)> {
        let mut refusals = Vec::new();
        if std::mem::replace(&mut self.task.choices, task.choices) != task.choices {
            self.counter.choose_again();
        }
        if task.options != self.task.options {
            // The old boxes are not pinned again, on a frame where they may be empty.
            match self.counter.with_options(&task.options) {
                Ok(counter) => (self.counter, self.task.options) = (counter, task.options.clone()),
                Err(error) => refusals.push(error),
            }
        }
        let stamp = stamp(&task.subject);
        if task.subject != self.task.subject || stamp != self.stamp {
            let attempt = Reading::of(&task.subject).and_then(|reading| {
                let mut counter = self.counter.with_scene(reading.scene, &self.task.options)?;
                Ok((counter.count(picture, elapsed)?, counter))
            });
            match attempt {
                Ok((report, counter)) => {
                    (self.counter, self.task.subject, self.stamp) =
                        (counter, task.subject.clone(), stamp);
                    return Ok((report, refusals));
                }
                Err(error) => refusals.push(error),
            }
        }
        // An interrupted attempt fails here too, and so is made again.
        let report = self.counter.count(picture, elapsed)?;
        if task.subject.scene_file == self.task.subject.scene_file {
            self.stamp = stamp;
        }
        Ok((report, refusals))
    }
}
