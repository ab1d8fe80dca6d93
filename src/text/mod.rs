//! Reads small configuration files, and the keys, names and paths in them.
//!
//! The project's other crates share this. It is no part of the public interface.

mod document;
mod hint;

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use document::{Document, Mistake};

const MAX_BYTES: u64 = 1 << 20;
const MAX_NAME_LENGTH: usize = 64;

/// UTF-8, or UTF-16 with a byte-order mark.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err(io::Error::other("it is not Unicode text: save it as UTF-8")),
    }
}

/// The canonical spelling of a key or an enumerated value.
pub fn normalised(word: &str) -> String {
    match word.trim().to_lowercase().replace(['_', ' '], "-") {
        word if word == "color" => "colour".into(),
        word => word,
    }
}

/// A path that `file` names, perhaps written on Windows.
pub fn beside(file: &Path, name: &str) -> Result<PathBuf, String> {
    // In double quotes, "photos\north.png" has a line break in it.
    match name.contains(char::is_control) {
        true => Err(hint::BACKSLASHES.into()),
        false => Ok(file.with_file_name("").join(name.trim().replace('\\', "/"))),
    }
}

/// The names of a list's entries, which must differ by more than letter case.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// The name without its outer spaces.
    pub fn add(&mut self, name: &str) -> Result<String, String> {
        let name = name.trim();
        if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control)
        {
            return Err(format!("a name has 1 to {MAX_NAME_LENGTH} characters, on one line"));
        }
        match self.0.insert(name.to_lowercase()) {
            true => Ok(name.into()),
            false => Err(format!("the name {name:?} is used twice")),
        }
    }
}
