//! Handles the page's requests.

use std::{sync::Mutex, time::Duration};

use anyhow::{Context, Result, ensure};
use codi::{ClassCount, CountOptions, Interrupt, Model, Picture, SceneCounter};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    draft::Draft,
    file::SceneFile,
    frames::{FrameId, Frames},
    launch,
};
use crate::{args, lock};

#[derive(Deserialize)]
pub struct Request {
    draft: Draft,
    /// The displayed frame.
    frame: FrameId,
    /// The revision of the file that the page has.
    #[serde(default)]
    revision: u64,
}

pub struct Editor {
    pub frames: Frames,
    file: Mutex<SceneFile>,
    model: Model,
    options: CountOptions,
    /// Cancels the running count when the next one starts.
    interrupt: Mutex<Interrupt>,
    /// The page's constant settings.
    config: Value,
}

impl Editor {
    pub fn open(args: &args::Pick) -> Result<Self> {
        let (input, path) = (args.trust.input(&args.input), &args.scene_file);
        let (model_options, options) =
            (args.inference.model_options(), args.inference.count_options());
        options.check()?;
        let threshold = options.threshold.unwrap_or(Model::info(&model_options)?.threshold);
        let mut file = SceneFile::open(path)?;
        let name = input.name.clone();
        let frames = Frames::open(input, file.exemplar_image()).context(name.clone())?;
        file.place_on(&frames);
        let model = crate::model::load(&model_options)?;
        let config = json!({
            "input": name,
            "file": path,
            "size": frames.size,
            "duration": frames.duration.map(|duration| duration.as_secs_f64()),
            "isStill": frames.input.is_picture(),
            "spaces": file.imported_spaces,
            "threshold": threshold,
            "colours": ClassCount::COLOURS.iter().map(|colour| format!("#{colour:06x}")).collect::<Vec<_>>(),
            "command": launch::line(&frames.input, path, &args.inference)?,
        });
        Ok(Self { frames, file: file.into(), model, options, interrupt: Mutex::default(), config })
    }

    pub fn start(&self) -> Value {
        let file = lock(&self.file);
        let frame = file.draft.picture.unwrap_or(Frames::FIRST);
        json!({"config": self.config, "draft": file.draft, "frame": frame, "exists": file.exists(), "revision": file.revision})
    }

    /// The exemplar image of a draft that has none is the displayed frame.
    fn picture(&self, Request { draft, frame, .. }: &Request) -> Result<Picture> {
        draft.picture.map_or_else(|| self.frames.get(*frame), |id| self.frames.keep(id))
    }

    /// The result, with the `warnings` for the draft.
    pub fn count(&self, request: &Request) -> Result<Value> {
        let interrupt = Interrupt::default();
        std::mem::replace(&mut *lock(&self.interrupt), interrupt.clone()).raise();
        let scene = lock(&self.file).scene(&request.draft, self.picture(request)?)?;
        let mut counter = SceneCounter::new(&self.model, scene, &self.options)?;
        let frame = self.frames.get(request.frame)?;
        let report = interrupt.watch(|| counter.count(&frame, Duration::ZERO))?;
        let mut result = serde_json::to_value(&report)?;
        result["warnings"] = counter.take_warnings().into();
        result["reason"] = report.unknown.map(codi::Unknown::description).into();
        Ok(result)
    }

    /// Returns the name of the exemplar image.
    pub fn save(&self, mut request: Request) -> Result<String> {
        request.draft.picture.get_or_insert(request.frame);
        let (picture, mut file) = (self.picture(&request)?, lock(&self.file));
        ensure!(
            request.revision == file.revision,
            "another tab has saved the scene: reload this one"
        );
        SceneCounter::new(
            &self.model,
            file.scene(&request.draft, picture.clone())?,
            &self.options,
        )?;
        file.save(request.draft, &picture)
    }

    pub fn finish_saving(&self) {
        drop(lock(&self.file));
    }
}
