//! The scene file and its exemplar image.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use codi::{Picture, Scene, Unknown, text::Document};
use serde::{Deserialize, Serialize};

use super::{
    draft::{self, Draft, EXEMPLAR_IMAGE, Entry},
    frames::{self, Frames},
};
use crate::{input, output, still};

const NEW: &str = "version = 1\n";

/// A browser tab, and what it knows of the file.
#[derive(Deserialize)]
pub struct Client {
    pub tab: Option<String>,
    /// The last that it has been told of.
    #[serde(default)]
    revision: usize,
}

/// The file as it was read or written at some time.
struct Revision {
    draft: Draft,
    /// The tab that saved it.
    tab: Option<String>,
}

/// A space of the `parking-json`, which is shown but not edited.
#[derive(Serialize)]
pub struct ImportedSpace {
    name: String,
    points: Vec<[f32; 2]>,
}

/// Why a draft is not a valid scene.
#[derive(Debug, Serialize)]
pub struct Mistake {
    problem: String,
    /// The list and the index of the entry at fault.
    entry: Option<(&'static str, usize)>,
}

impl std::error::Error for Mistake {}

impl std::fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.problem)
    }
}

pub struct SceneFile {
    path: PathBuf,
    /// The text as another program last left it. The origins of entries refer to it.
    base: String,
    /// As it was last read or written.
    on_disk: Option<String>,
    revisions: Vec<Revision>,
    pub imported_spaces: Vec<ImportedSpace>,
    pub warnings: Vec<String>,
    /// The exemplar images that the file has named, oldest first.
    images: Vec<String>,
}

impl SceneFile {
    pub fn open(path: &Path, frames: &Frames) -> Result<Self> {
        let is_json = path.extension().is_some_and(|name| name.eq_ignore_ascii_case("json"));
        ensure!(
            !input::has_image_extension(path) && !is_json,
            "a scene file is TOML, so it cannot be named {path:?}: try {:?}",
            path.with_extension("toml")
        );
        let (on_disk, revisions, imported_spaces, warnings, images) = Default::default();
        let (path, base) = (path.into(), NEW.into());
        let mut file = Self { path, base, on_disk, revisions, imported_spaces, warnings, images };
        file.reload(frames)?;
        // Fails now, rather than after the work.
        output::draft(&file.path)?;
        if file.revisions.is_empty() {
            file.revisions.push(Revision { draft: Draft::default(), tab: None });
        }
        Ok(file)
    }

    /// Reads the file and those that it names. If it is refused, nothing changes.
    pub fn reload(&mut self, frames: &Frames) -> Result<()> {
        let Some(text) = read(&self.path)? else {
            self.on_disk = None;
            return Ok(());
        };
        let last = self.revisions.last().map(|revision| &revision.draft);
        let held = last.and_then(|draft| Some((draft.picture?, draft.size)));
        let held = held.map(|(id, size)| anyhow::Ok((id, frames::resized(frames.get(id)?, size)?)));
        let (scene, id, picture) = match (held.transpose()?, self.missing_image(&text)) {
            // The next save writes it again.
            (Some((id, picture)), Some(_)) => {
                (Scene::from_toml(&text, &self.path, picture.clone())?, id, picture)
            }
            (held, _) => {
                let scene = Scene::open(&self.path)?;
                let picture = match scene.exemplar_image() {
                    Some(path) => Picture::open(path)?,
                    None => frames.get(frames.first()?)?,
                };
                let id = held.filter(|(_, held)| frames::is_same(held, &picture)).map(|(id, _)| id);
                (scene, id.unwrap_or_else(|| frames.add_saved(picture.clone())), picture)
            }
        };
        let size = frames::size_of(&picture);
        let draft = Draft { picture: Some(id), size: Some(size), ..Draft::of(&text)? };

        let drawn: HashSet<_> = draft.zone.iter().filter_map(Entry::name).collect();
        let zones = scene.unknown(Unknown::Starting, size[0], size[1]).zones;
        let imported = zones.into_iter().filter(|zone| !drawn.contains(zone.name.as_str()));
        self.imported_spaces =
            imported.map(|zone| ImportedSpace { name: zone.name, points: zone.outline }).collect();
        self.warnings = scene.warnings().into();
        if self.on_disk.as_ref() != Some(&text) || last.and_then(|last| last.picture) != Some(id) {
            self.images.extend(image_in(&text));
            self.revisions.push(Revision { draft, tab: None });
            (self.base, self.on_disk) = (text.clone(), Some(text));
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.on_disk.is_some()
    }

    pub fn revision(&self) -> usize {
        self.revisions.len() - 1
    }

    /// The scene as it was last read or written.
    pub fn saved(&self) -> &Draft {
        &self.revisions[self.revision()].draft
    }

    /// A tab has seen what it has saved, even if the answer was lost.
    fn revision_of(&self, client: &Client) -> usize {
        let is_its = |revision: &Revision| client.tab.is_some() && revision.tab == client.tab;
        let saved = self.revisions.iter().rposition(is_its).unwrap_or(0);
        saved.max(client.revision).min(self.revision())
    }

    /// The scene that the client's draft began from.
    pub fn ancestor(&self, client: &Client) -> &Draft {
        &self.revisions[self.revision_of(client)].draft
    }

    /// Fails if a save of the client's draft would undo the work of another.
    pub fn check_unchanged(&self, client: &Client) -> Result<()> {
        self.check_disk()?;
        ensure!(
            self.revision_of(client) == self.revision(),
            "another tab has a newer version of {:?}",
            self.path
        );
        Ok(())
    }

    fn check_disk(&self) -> Result<()> {
        let is_unchanged = read(&self.path)?.is_none_or(|text| Some(text) == self.on_disk);
        ensure!(is_unchanged, "another program has changed {:?}", self.path);
        Ok(())
    }

    /// The scene file or its exemplar image, if it was saved and is there no longer.
    pub fn missing(&self) -> Option<PathBuf> {
        let text = self.on_disk.as_ref()?;
        if self.path.exists() { self.missing_image(text) } else { Some(self.path.clone()) }
    }

    fn missing_image(&self, text: &str) -> Option<PathBuf> {
        codi::text::beside(&self.path, &image_in(text)?).ok().filter(|path| !path.exists())
    }

    /// The scene that saving `draft` would give. The error may be a [`Mistake`].
    pub fn scene(&self, draft: &Draft, picture: Picture) -> Result<Scene> {
        self.parse(&draft.written_over(&self.base)?.to_string(), picture)
    }

    /// A scene that counts the draft's classes in the whole frame.
    pub fn classes_only(&self, draft: &Draft, picture: Picture) -> Result<Scene> {
        let draft = Draft { class: draft.class.clone(), ..Draft::default() };
        self.parse(&draft.written_over(NEW)?.to_string(), picture)
    }

    fn parse(&self, text: &str, picture: Picture) -> Result<Scene> {
        Scene::from_toml(text, &self.path, picture).map_err(|error| match error {
            // The line is one of generated text, which the user cannot see.
            codi::Error::Scene { cause, line, .. } => {
                let entry = line.and_then(|line| draft::entry_at(text, line));
                Mistake { problem: cause, entry }.into()
            }
            error => error.into(),
        })
    }

    /// The image is written first, under a new name, so the scene on disk always matches its
    /// image. Returns the image's path.
    pub fn save(&mut self, draft: Draft, picture: &Picture, client: &Client) -> Result<String> {
        match draft.equals(self.saved()) {
            true => self.check_disk()?,
            false => self.check_unchanged(client)?,
        }
        let (mut document, image) = (draft.written_over(&self.base)?, self.save_image(picture)?);
        if image_in(&self.base).as_ref() != Some(&image) {
            draft::set(&mut document, EXEMPLAR_IMAGE, Some((&image).into()));
        }
        let text = document.to_string();
        // Through a link, if it is one.
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        output::save(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
        self.on_disk = Some(text);
        if !draft.equals(self.saved()) {
            self.revisions.push(Revision { draft, tab: client.tab.clone() });
        }
        Ok(image)
    }

    /// An earlier image is read back, since it may have been removed or replaced.
    fn save_image(&mut self, picture: &Picture) -> Result<String> {
        let holds_it = |name: &&String| {
            let path = codi::text::beside(&self.path, name).ok();
            let saved = path.and_then(|path| Picture::open(path).ok());
            saved.is_some_and(|saved| frames::is_same(&saved, picture))
        };
        if let Some(name) = self.images.iter().rev().find(holds_it) {
            return Ok(name.clone());
        }
        // A scene file reads a backslash as a path separator, and trims names.
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().replace('\\', "-");
        let mut names = (1..).map(|number| match number {
            1 => format!("{}.png", stem.trim()),
            _ => format!("{}-{number}.png", stem.trim()),
        });
        let is_free = |name: &String| self.path.with_file_name(name).symlink_metadata().is_err();
        let name = names.find(is_free).context("no name is free")?;
        output::save_picture(&still::to_image(picture)?, &self.path.with_file_name(&name))?;
        self.images.push(name.clone());
        Ok(name)
    }
}

/// The exemplar image that a scene file's text names.
fn image_in(text: &str) -> Option<String> {
    let contents: toml::Value = Document(text).parse(Scene::VERSION).ok()?;
    Some(contents.get(EXEMPLAR_IMAGE)?.as_str()?.into())
}

/// An empty file is as good as none.
fn read(path: &Path) -> Result<Option<String>> {
    match codi::text::read(path) {
        Ok(text) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read the scene file {path:?}")),
    }
}
