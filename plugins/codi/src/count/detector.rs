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

/// The outcome of trying new settings or files. With no `causes` all were taken, perhaps a subject
/// that was refused earlier.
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
    /// The last subject that was asked for, if it was refused. It is tried when its files change.
    refused: Option<(Subject, Files)>,
}

impl Detector {
    pub(super) fn new(model: &Model, Setup { scene, settings, files }: Setup) -> Result<Self> {
        let inner = SceneDetector::new(model, scene, &settings.options)?;
        Ok(Self { inner, settings, files, refused: None })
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
        let (mut causes, has_new_options) =
            (Vec::new(), requested.options != self.settings.options);
        if has_new_options {
            match self.inner.with_options(&requested.options) {
                Ok(inner) => {
                    (self.inner, self.settings.options) = (inner, requested.options.clone())
                }
                Err(error) => causes.push(error.to_string()),
            }
        }
        let subject = self.subject_to_try(&requested.subject);
        let (tried, mut detections) = (subject.map(|subject| (Files::of(&subject), subject)), None);
        if let Some((_, subject)) = &tried {
            match interrupt.watch(|| self.try_subject(subject, picture, elapsed)) {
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
        let has_tried = has_new_options || tried.is_some();
        match tried {
            Some((files, subject)) if subject != self.settings.subject => {
                self.refused = Some((subject, files));
            }
            Some((files, _)) => self.files = files,
            None => {}
        }
        Ok((
            detections,
            has_tried.then(|| Refusal { requested, kept: self.settings.clone(), causes }),
        ))
    }

    fn subject_to_try(&self, requested: &Subject) -> Option<Subject> {
        match &self.refused {
            _ if *requested != self.settings.subject => Some(requested.clone()),
            Some((subject, files)) if files.have_changed() => Some(subject.clone()),
            _ => self.files.have_changed().then(|| requested.clone()),
        }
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
        if *subject != self.settings.subject {
            self.refused = None;
        }
        (self.inner, self.settings.subject) = (inner, subject.clone());
        Ok(detections)
    }
}
