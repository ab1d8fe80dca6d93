//! The scene file and its exemplar image: all that `codi pick` writes.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use codi::{Picture, Scene, Unknown};

use super::{
    draft::{self, Draft, EXEMPLAR_IMAGE, Entry},
    frames::{FrameId, Frames},
};
use crate::{output, printer::print_error, still};

const NEW: &str = "version = 1\n";

pub struct SceneFile {
    path: PathBuf,
    /// As it was opened; `None` for a new one.
    opened: Option<(String, Scene)>,
    /// As it was last read or written.
    on_disk: Option<String>,
    /// As it was last read or written.
    pub draft: Draft,
    /// The number of saves.
    pub revision: u64,
    /// The outlines from its `parking-json`, which are shown but not edited.
    pub imported_spaces: Vec<Vec<[f32; 2]>>,
    /// The frames that have been written as exemplar images.
    images: HashMap<FrameId, String>,
}

impl SceneFile {
    pub fn open(path: &str) -> Result<Self> {
        let path = PathBuf::from(path);
        let on_disk = read(&path)?;
        let opened = on_disk.clone().map(|text| Scene::open(&path).map(|scene| (text, scene)));
        let opened = opened.transpose()?;
        for warning in opened.iter().flat_map(|(_, scene)| scene.warnings()) {
            print_error(&anyhow!("warning: {warning}"));
        }
        // Fails now, rather than after the work.
        output::draft(&path)?;
        let draft = Draft::of(on_disk.as_deref().unwrap_or(NEW))?;
        let (revision, imported_spaces, images) = Default::default();
        Ok(Self { path, opened, on_disk, draft, revision, imported_spaces, images })
    }

    pub fn exists(&self) -> bool {
        self.on_disk.is_some()
    }

    pub fn exemplar_image(&self) -> Option<&Path> {
        self.opened.as_ref()?.1.exemplar_image()
    }

    /// Finds the frame that the file was drawn on.
    pub fn place_on(&mut self, frames: &Frames) {
        let Some((_, scene)) = &self.opened else { return };
        self.draft.picture = match scene.exemplar_image() {
            Some(_) => Some(Frames::EXEMPLAR_IMAGE),
            None => scene.pins_first_picture().then_some(Frames::FIRST),
        };
        let zones = scene.unknown(Unknown::Starting, frames.size[0], frames.size[1]).zones;
        let drawn: HashSet<_> = self.draft.zone.iter().filter_map(Entry::name).collect();
        let imported = zones.into_iter().filter(|zone| !drawn.contains(zone.name.as_str()));
        self.imported_spaces = imported.map(|zone| zone.outline).collect();
    }

    fn document(&self, draft: &Draft) -> Result<toml_edit::DocumentMut> {
        draft.written_over(self.opened.as_ref().map_or(NEW, |(text, _)| text))
    }

    /// The scene that saving `draft` would give.
    pub fn scene(&self, draft: &Draft, picture: Picture) -> Result<Scene> {
        let text = self.document(draft)?.to_string();
        Scene::from_toml(&text, &self.path, picture).map_err(|error| match error {
            // The line number refers to generated text, which the user cannot see.
            codi::Error::Scene { cause, .. } => anyhow!(cause),
            error => error.into(),
        })
    }

    /// The image is written first, under a new name, so the scene on disk always matches its
    /// image. Returns the image's path.
    pub fn save(&mut self, draft: Draft, picture: &Picture) -> Result<String> {
        ensure!(
            read(&self.path)?.is_none_or(|text| Some(text) == self.on_disk),
            "another program has changed {:?}. Move that file away, and save again",
            self.path
        );
        let mut document = self.document(&draft)?;
        if let Some(id) = draft.picture.filter(|&id| id != Frames::EXEMPLAR_IMAGE) {
            draft::set(&mut document, EXEMPLAR_IMAGE, Some(self.save_image(id, picture)?.into()));
        }
        let text = document.to_string();
        // Through a link, if it is one.
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        output::save(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
        (self.on_disk, self.draft) = (Some(text), draft);
        self.revision += 1;
        let image = document
            .get(&draft::spelling(&document, EXEMPLAR_IMAGE))
            .and_then(|item| item.as_str());
        Ok(image.unwrap_or_default().into())
    }

    fn save_image(&mut self, id: FrameId, picture: &Picture) -> Result<String> {
        let exists = |name: &String| self.path.with_file_name(name).symlink_metadata().is_ok();
        if let Some(name) = self.images.get(&id).filter(|name| exists(name)) {
            return Ok(name.clone());
        }
        // A scene file reads a backslash as a path separator, and trims names.
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().replace('\\', "-");
        let mut names = (1..).map(|number| match number {
            1 => format!("{}.png", stem.trim()),
            _ => format!("{}-{number}.png", stem.trim()),
        });
        let name = names.find(|name| !exists(name)).context("no name is free")?;
        output::save_picture(&still::to_image(picture)?, &self.path.with_file_name(&name))?;
        self.images.insert(id, name.clone());
        Ok(name)
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    match codi::text::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read the scene file {path:?}")),
    }
}
