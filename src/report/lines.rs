//! The lines of a scene, and the objects that cross them.

use std::time::SystemTime;

use serde::Serialize;

use super::{fields, fields::record, in_utc};

/// Which way a line is crossed. If it is drawn from left to right, `In` is downwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Direction {
    In,
    Out,
}

impl Direction {
    /// As results spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::In => "in",
            Self::Out => "out",
        }
    }

    /// The reverse of [`Self::name`].
    pub fn named(name: &str) -> Option<Self> {
        [Self::In, Self::Out].into_iter().find(|direction| direction.name() == name)
    }
}

/// One line of a scene, with its crossings since the start or the last reset.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct LineCount {
    pub name: String,
    pub r#in: u64,
    pub out: u64,
    /// In the scene file's order.
    pub classes: Vec<LineClassCount>,
    /// Its corners from start to end, in pixels of the frame.
    #[serde(skip)]
    pub outline: Vec<[f32; 2]>,
}

record!(LineCount as "line": name, r#in, out, classes, outline);

impl LineCount {
    /// With no crossings and no classes yet.
    pub fn new(name: String, outline: Vec<[f32; 2]>) -> Self {
        Self { name, r#in: 0, out: 0, classes: Vec::new(), outline }
    }
}

/// The crossings of one line by one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct LineClassCount {
    pub name: String,
    pub r#in: u64,
    pub out: u64,
}

record!(LineClassCount as "class": name, r#in, out);

impl LineClassCount {
    /// With no crossings yet.
    pub fn new(name: String) -> Self {
        Self { name, r#in: 0, out: 0 }
    }
}

/// An object has crossed a line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Crossing {
    /// The line's name.
    pub line: String,
    /// Which way it went.
    pub direction: Direction,
    /// The id of its track.
    pub id: u64,
    /// Its class's name, in a scene that has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The number of the first frame with its centre past the line. The report may be of a later one.
    pub frame: u64,
    /// That frame's timestamp in nanoseconds, if it has one.
    pub pts: Option<u64>,
    /// When that frame reached the counter.
    #[serde(serialize_with = "in_utc", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
}

record!(Crossing as "crossing": line, direction, id, class, frame, pts, time);

impl Crossing {
    /// In frame 0, with no class and no time.
    pub fn new(line: String, direction: Direction, id: u64) -> Self {
        Self { line, direction, id, class: None, frame: 0, pts: None, time: None }
    }
}
