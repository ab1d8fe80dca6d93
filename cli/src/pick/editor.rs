//! Handles the page's requests.

use std::{path::Path, sync::Mutex, time::Duration};

use anyhow::{Result, anyhow};
use codi::{ClassCount, CountOptions, Interrupt, Model, Picture, SceneCounter};
use gstcodi::unstable::colours;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    autosave::Autosave,
    draft::Draft,
    file::{Client, Mistake, SceneFile},
    frames::{self, FrameId, Frames},
    launch,
    merge::merged,
};
use crate::{args, lock, printer::print_error};

#[derive(Deserialize)]
pub struct Request {
    draft: Draft,
    /// The displayed frame.
    frame: FrameId,
    /// Count without the zones and ignored areas.
    #[serde(default, rename = "wholeFrame")]
    whole_frame: bool,
    #[serde(flatten)]
    client: Client,
}

/// All that `codi pick` writes.
struct Files {
    scene: SceneFile,
    autosave: Autosave,
}

pub struct Editor {
    pub frames: Frames,
    files: Mutex<Files>,
    /// For a scene that has no picture yet: the frame to show first, and its size.
    first: (FrameId, [u32; 2]),
    model: Model,
    options: CountOptions,
    /// Cancels the running count when the next one starts.
    interrupt: Mutex<Interrupt>,
    /// The page's constant settings.
    config: Value,
    /// The `gst-launch-1.0` line, and its `codicount`'s properties.
    command: Mutex<String>,
    settings: String,
}

impl Editor {
    pub fn open(args: &args::Pick) -> Result<Self> {
        let (frames, path) =
            (Frames::new(args.trust.input(&args.input)), Path::new(&args.scene_file));
        let (model_options, options) =
            (args.inference.model_options(), args.inference.count_options());
        options.check()?;
        let info = Model::info(&model_options)?;
        // A camera may be down, so it is asked only if there is no other picture to draw on.
        if frames.input.path().is_some() {
            frames.first()?;
        }
        let (scene, autosave) = (SceneFile::open(path, &frames)?, Autosave::open(path, &frames)?);
        for warning in &scene.warnings {
            print_error(&anyhow!("warning: {warning}"));
        }
        let restored = autosave.unsaved.as_ref().and_then(|unsaved| unsaved.draft.picture);
        let first = restored.or(scene.saved().picture).map_or_else(|| frames.first(), Ok)?;
        let first = (first, frames::size_of(&frames.get(first)?));

        let css = |colour: &u32| format!("#{colour:06x}");
        // Widened to f64 as it is, 0.3 would be saved as 0.30000001192092896.
        let decimal = |threshold: f32| threshold.to_string().parse::<f64>().ok();
        let config = json!({
            "input": frames.input.name,
            "isRemote": frames.input.path().is_none(),
            "file": path,
            "modelThreshold": decimal(info.threshold),
            "givenThreshold": options.threshold.and_then(decimal),
            "kinds": info.kinds,
            "kindThresholds": info.kinds.iter().map(|kind| decimal(info.threshold_of(kind)?)).collect::<Vec<_>>(),
            "classColours": ClassCount::COLOURS.iter().map(css).collect::<Vec<_>>(),
            "colours": {
                "free": css(&colours::FREE),
                "taken": css(&colours::FULL),
                "unknown": css(&colours::UNKNOWN),
                "crossing": css(&colours::LINE),
            },
        });
        let settings = launch::settings(&args.scene_file, &args.inference)?;
        let command = launch::line(&frames.input, &settings)?.into();
        let (files, model) =
            (Files { scene, autosave }.into(), crate::model::load(&model_options)?);
        Ok(Self {
            frames,
            files,
            first,
            model,
            options,
            interrupt: Mutex::default(),
            config,
            settings,
            command,
        })
    }

    /// What a page begins with: the file as it is now, with the unsaved changes applied to it.
    pub fn start(&self) -> Value {
        let Files { scene, autosave } = &mut *lock(&self.files);
        let refusal = scene.reload(&self.frames).err().map(|error| format!("{error:#}"));
        let mut saved = scene.saved().clone();
        saved.size.get_or_insert(self.first.1);
        let unsaved = autosave.unsaved.as_ref();
        let restored = unsaved.map(|unsaved| match scene.exists() {
            true => merged(&unsaved.ancestor, &unsaved.draft, &saved),
            false => unsaved.draft.clone(),
        });
        let has_moved_on = |ancestor| scene.exists() && !saved.equals(ancestor);
        json!({
            "config": self.config,
            "command": *lock(&self.command),
            "saved": saved,
            "exists": scene.exists(),
            "revision": scene.revision(),
            "refusal": refusal,
            "restored": restored,
            "isMerged": unsaved.is_some_and(|unsaved| has_moved_on(&unsaved.ancestor)),
            "spaces": scene.imported_spaces,
            "frames": self.frames.list(),
            "frame": self.first.0,
        })
    }

    /// The command may change, since only a camera that is up shows what it sends.
    pub fn take_frame(&self, seconds: f64) -> Result<Value> {
        let frame = self.frames.take(seconds)?;
        let command = launch::line(&self.frames.input, &self.settings)?;
        lock(&self.command).clone_from(&command);
        Ok(json!({"frame": frame, "command": command}))
    }

    /// What has happened to the files behind the page's back.
    pub fn status(&self, client: &Client) -> Value {
        let Files { scene, autosave } = &*lock(&self.files);
        json!({
            "conflict": scene.check_unchanged(client).err().map(|error| format!("{error:#}")),
            "missing": scene.missing(),
            "holdsDraft": autosave.tab == client.tab,
        })
    }

    pub fn keep_draft(&self, Request { mut draft, frame, client, .. }: Request) -> Result<()> {
        draft.picture.get_or_insert(frame);
        let Files { scene, autosave } = &mut *lock(&self.files);
        autosave.write(draft, scene.ancestor(&client).clone(), client.tab, &self.frames)
    }

    pub fn discard_draft(&self, client: &Client) -> Result<()> {
        lock(&self.files).autosave.remove(&client.tab)
    }

    /// The exemplar image of a draft that has none is the displayed frame.
    fn picture(&self, Request { draft, frame, .. }: &Request) -> Result<Picture> {
        let picture =
            draft.picture.map_or_else(|| self.frames.get(*frame), |id| self.frames.keep(id))?;
        frames::resized(picture, draft.size)
    }

    /// The `report`, with the `warnings` for the draft, or else a [`Mistake`].
    pub fn count(&self, request: &Request) -> Result<Value> {
        let interrupt = Interrupt::default();
        std::mem::replace(&mut *lock(&self.interrupt), interrupt.clone()).raise();
        let picture = self.picture(request)?;
        let scene = match request.whole_frame {
            true => lock(&self.files).scene.classes_only(&request.draft, picture),
            false => lock(&self.files).scene.scene(&request.draft, picture),
        };
        let scene = match scene {
            Ok(scene) => scene,
            Err(error) => return Ok(json!(error.downcast::<Mistake>()?)),
        };
        let mut counter = SceneCounter::new(&self.model, scene, &self.options)?;
        let frame = self.frames.get(request.frame)?;
        let report = interrupt.watch(|| counter.count(&frame, Duration::ZERO))?;
        let mut report_json = serde_json::to_value(&report)?;
        report_json["warnings"] = counter.take_warnings().into();
        report_json["reason"] = report.unknown.map(codi::Unknown::description).into();
        Ok(json!({"report": report_json}))
    }

    /// It may be repeated.
    pub fn save(&self, mut request: Request) -> Result<Value> {
        request.draft.picture.get_or_insert(request.frame);
        let picture = self.picture(&request)?;
        let Request { draft, client, .. } = request;
        let Files { scene, autosave } = &mut *lock(&self.files);
        SceneCounter::new(&self.model, scene.scene(&draft, picture.clone())?, &self.options)?;
        let image = scene.save(draft, &picture, &client)?;
        // The scene is saved all the same.
        autosave.remove(&client.tab).unwrap_or_else(|error| print_error(&error));
        Ok(json!({"image": image, "revision": scene.revision()}))
    }

    /// Waits for any write, and says whether a draft is left.
    pub fn finish(&self) -> bool {
        lock(&self.files).autosave.unsaved.is_some()
    }
}
