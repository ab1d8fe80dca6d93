//! Keeps the worker's detector in step with the settings and the scene's files.

use std::time::Duration;

use codi::{
    Interrupt, Model, Picture, Result, Scene,
    unstable::{SceneDetections, SceneDetector},
};

use super::{
    files::Files,
    settings::{DetectorSettings, Subject},
};

/// The settings at the start, and the scene that they gave.
pub(super) struct Setup {
    pub scene: Scene,
    settings: DetectorSettings,
    files: Files,
}

impl Setup {
    pub(super) fn read(settings: DetectorSettings) -> Result<Self> {
        let files = Files::of(&settings.subject);
        Ok(Self { scene: settings.subject.read_scene()?, settings, files })
    }
}

/// New settings that could not be used.
#[derive(Debug)]
pub(super) struct Refusal {
    pub requested: DetectorSettings,
    pub kept: DetectorSettings,
    pub causes: Vec<String>,
}

pub(super) struct Detector {
    pub inner: SceneDetector,
    /// What `inner` was made from.
    settings: DetectorSettings,
    /// As they were last tried, so that a bad one is reported only once.
    files: Files,
}

impl Detector {
    pub(super) fn new(model: &Model, Setup { scene, settings, files }: Setup) -> Result<Self> {
        Ok(Self { inner: SceneDetector::new(model, scene, &settings.options)?, settings, files })
    }

    /// Detects with the `requested` settings. New options or a new subject that fail are refused,
    /// and the earlier ones are used.
    pub(super) fn detect(
        &mut self,
        requested: DetectorSettings,
        picture: &Picture,
        elapsed: Duration,
        interrupt: &Interrupt,
    ) -> Result<(SceneDetections, Option<Refusal>)> {
        let mut causes = Vec::new();
        if requested.options != self.settings.options {
            match self.inner.with_options(&requested.options) {
                Ok(inner) => {
                    (self.inner, self.settings.options) = (inner, requested.options.clone())
                }
                Err(error) => causes.push(error.to_string()),
            }
        }
        let is_new = requested.subject != self.settings.subject || self.files.have_changed();
        let (files, mut detections) = (is_new.then(|| Files::of(&requested.subject)), None);
        if is_new {
            match interrupt.watch(|| self.try_subject(&requested.subject, picture, elapsed)) {
                Ok(found) => detections = Some(found),
                // Not a refusal: the next job tries again.
                Err(error) if interrupt.is_raised() => return Err(error),
                Err(error) => causes.push(error.to_string()),
            }
        }
        let detections = match detections {
            Some(detections) => detections,
            None => interrupt.watch(|| self.inner.detect(picture, elapsed))?,
        };
        if let Some(files) = files.filter(|_| requested.subject == self.settings.subject) {
            self.files = files;
        }
        let kept = || self.settings.clone();
        Ok((detections, (!causes.is_empty()).then(|| Refusal { requested, kept: kept(), causes })))
    }

    /// Adopts `subject` only once it has worked on a picture: its boxes may lie outside the frame.
    fn try_subject(
        &mut self,
        subject: &Subject,
        picture: &Picture,
        elapsed: Duration,
    ) -> Result<SceneDetections> {
        let mut inner = self.inner.with_scene(subject.read_scene()?, &self.settings.options)?;
        let detections = inner.detect(picture, elapsed)?;
        (self.inner, self.settings.subject) = (inner, subject.clone());
        Ok(detections)
    }
}
