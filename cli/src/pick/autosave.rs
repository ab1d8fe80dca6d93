//! Keeps the unsaved draft on disk, so that it survives the command.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use codi::Picture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    draft::Draft,
    frames::{FrameId, Frames},
};
use crate::{output, still};

const VERSION: u64 = 1;
const FILE: &str = "draft.json";

#[derive(Serialize, Deserialize)]
pub struct Unsaved {
    version: u64,
    /// The file name of the draft's exemplar image.
    image: String,
    pub draft: Draft,
    /// The scene file as it was when the draft began.
    pub ancestor: Draft,
}

pub struct Autosave {
    /// `.lot.toml.draft`, beside `lot.toml`.
    folder: PathBuf,
    pub unsaved: Option<Unsaved>,
    /// The tab that the draft is from.
    pub tab: Option<String>,
}

impl Autosave {
    pub fn open(scene: &Path, frames: &Frames) -> Result<Self> {
        let name = scene.file_name().unwrap_or_default().display();
        let folder = scene.with_file_name(format!(".{name}.draft"));
        let unsaved = read(&folder, frames).with_context(|| {
            format!("cannot read the unsaved draft in {folder:?}; move that folder away to go on")
        })?;
        Ok(Self { folder, unsaved, tab: None })
    }

    /// The image is written first, under a name of its own, so the draft always matches its image.
    pub fn write(
        &mut self,
        draft: Draft,
        ancestor: Draft,
        tab: Option<String>,
        frames: &Frames,
    ) -> Result<()> {
        let id = draft.picture.context("the draft has no picture")?;
        let image = self.write_image(id, frames)?;
        let unsaved = Unsaved { version: VERSION, image, draft, ancestor };
        let json = serde_json::to_vec(&unsaved)?;
        output::save(&self.folder.join(FILE), |file| Ok(file.write_all(&json)?))?;
        if let Some(earlier) = self.unsaved.as_ref().filter(|old| old.image != unsaved.image) {
            // If it stays, it goes with the folder.
            let _ = fs::remove_file(self.folder.join(&earlier.image));
        }
        (self.unsaved, self.tab) = (Some(unsaved), tab);
        Ok(())
    }

    fn write_image(&self, id: FrameId, frames: &Frames) -> Result<String> {
        let is_written = |unsaved: &&Unsaved| {
            unsaved.draft.picture == Some(id) && self.folder.join(&unsaved.image).exists()
        };
        if let Some(unsaved) = self.unsaved.as_ref().filter(is_written) {
            return Ok(unsaved.image.clone());
        }
        let picture = frames.keep(id)?;
        let digest = Sha256::digest(picture.rgb());
        let name = format!("{:08x}.png", u32::from_be_bytes(digest[..4].try_into()?));
        fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot write {:?}", self.folder))?;
        output::save_picture(&still::to_image(&picture)?, &self.folder.join(&name))?;
        Ok(name)
    }

    /// Leaves the draft of another tab.
    pub fn remove(&mut self, tab: &Option<String>) -> Result<()> {
        if self.unsaved.is_none() || self.tab != *tab {
            return Ok(());
        }
        // The draft goes first, so that it is never left without its image.
        let removed = fs::remove_file(self.folder.join(FILE));
        match removed.and_then(|()| fs::remove_dir_all(&self.folder)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).with_context(|| format!("cannot remove {:?}", self.folder));
            }
            _ => (self.unsaved, self.tab) = (None, None),
        }
        Ok(())
    }
}

fn read(folder: &Path, frames: &Frames) -> Result<Option<Unsaved>> {
    let json: Value = match fs::read(folder.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => serde_json::from_slice(&bytes?)?,
    };
    ensure!(json["version"] == VERSION, "this release reads only version {VERSION}");
    let mut unsaved: Unsaved = serde_json::from_value(json)?;
    let Unsaved { image, draft, ancestor, .. } = &mut unsaved;
    ensure!(!image.contains('/'), "its image {image:?} is not in the folder");
    // The ids are those of another run: they tell only whether the picture was changed.
    let id = frames.add_saved(Picture::open(folder.join(image))?);
    ancestor.picture = (ancestor.picture == draft.picture).then_some(id);
    draft.picture = Some(id);
    Ok(Some(unsaved))
}
