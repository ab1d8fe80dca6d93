//! Results. serde gives their JSON, and `record!` their fields in the GStreamer meta.

pub(crate) mod fields;
mod lines;

use std::time::SystemTime;

use fields::record;
pub use lines::{Crossing, Direction, LineClassCount, LineCount};
use serde::{Deserialize, Serialize, Serializer, de::value, ser::Error};

/// The centre of one object.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Pixels from the left edge.
    #[serde(serialize_with = "rounded::<10, _>")]
    pub x: f32,
    /// Pixels from the top edge.
    #[serde(serialize_with = "rounded::<10, _>")]
    pub y: f32,
    /// The width of the object's own box, which is centred on the point, if the model gives one.
    #[serde(serialize_with = "rounded_if_any", skip_serializing_if = "Option::is_none")]
    pub width: Option<f32>,
    /// The height of that box.
    #[serde(serialize_with = "rounded_if_any", skip_serializing_if = "Option::is_none")]
    pub height: Option<f32>,
    /// The confidence, from 0 to 1.
    #[serde(serialize_with = "rounded::<1000, _>")]
    pub score: f32,
    /// The id of its track in a [`SceneCounter`](crate::SceneCounter).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// Its class's name, in a scene that has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The name of its innermost zone, in a scene that has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// How long its track has been in its zone, in nanoseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dwell: Option<u64>,
}

record!(
    Point as "point": x / width, y / height, width / width, height / height, score, id, class, zone,
    dwell
);

impl Point {
    /// A point at `x`, `y`.
    pub fn new(x: f32, y: f32, score: f32) -> Self {
        Self { x, y, score, ..Self::default() }
    }

    /// With its position and its box multiplied by these factors.
    pub(crate) fn scaled(&self, across: f32, down: f32) -> Self {
        Self {
            x: self.x * across,
            y: self.y * down,
            width: self.width.map(|width| width * across),
            height: self.height.map(|height| height * down),
            ..self.clone()
        }
    }
}

fn rounded<const PARTS: u16, S: Serializer>(value: &f32, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f32((value * f32::from(PARTS)).round() / f32::from(PARTS))
}

fn rounded_if_any<S: Serializer>(value: &Option<f32>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => rounded::<10, _>(value, serializer),
        None => serializer.serialize_none(),
    }
}

fn in_utc<S: Serializer>(time: &Option<SystemTime>, serializer: S) -> Result<S::Ok, S::Error> {
    let time = time.map(jiff::Timestamp::try_from).transpose().map_err(S::Error::custom)?;
    time.map(|time| format!("{time:.3}")).serialize(serializer)
}

/// What a count has found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// In pixels of the picture, highest score first.
    pub points: Vec<Point>,
    /// The model's estimate of the count, if that can differ from the number of points.
    pub estimate: Option<f64>,
}

impl Tally {
    /// The estimate rounded, or else the number of points.
    pub fn count(&self) -> u32 {
        self.estimate.map_or(self.points.len() as u32, |estimate| estimate.round() as u32)
    }
}

impl From<Vec<Point>> for Tally {
    fn from(points: Vec<Point>) -> Self {
        Self { points, estimate: None }
    }
}

/// Why there is no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Unknown {
    /// Nothing has been counted yet.
    Starting,
    /// The last count is too old.
    Stale,
    /// The source gives no frames.
    Silent,
    /// The camera cannot see.
    Blind,
    /// The frame is corrupt.
    Damaged,
    /// The view cannot be matched to the scene's picture.
    Moved,
    /// No exemplar or kind has been found yet.
    Searching,
}

impl Unknown {
    /// As results spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Stale => "stale",
            Self::Silent => "silent",
            Self::Blind => "blind",
            Self::Damaged => "damaged",
            Self::Moved => "moved",
            Self::Searching => "searching",
        }
    }

    /// In a few plain words, for people.
    pub fn description(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Stale => "no recent count",
            Self::Silent => "no signal",
            Self::Blind => "camera cannot see",
            Self::Damaged => "damaged picture",
            Self::Moved => "camera has moved",
            Self::Searching => "looking for what to count",
        }
    }

    /// Whether it is a fault of the camera or the stream, which may be brief.
    pub(crate) fn is_fault(self) -> bool {
        matches!(self, Self::Blind | Self::Damaged | Self::Moved)
    }

    /// The reverse of [`Self::name`].
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(value::StrDeserializer::<value::Error>::new(name)).ok()
    }
}

/// One class of a scene, in all zones together. Its counts are as in [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ClassCount {
    pub name: String,
    pub count: Option<u32>,
    pub steady: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// 0xRRGGBB.
    #[serde(skip)]
    pub colour: u32,
}

record!(ClassCount as "class": name, count, steady, total, colour);

impl ClassCount {
    /// For classes that name none, in order.
    pub const COLOURS: &[u32] =
        &[0x33ff40, 0xffb020, 0x30c8ff, 0xff50c8, 0xfff040, 0xb088ff, 0xff6050, 0xffffff];

    /// With no counts yet.
    pub fn new(name: String, colour: u32) -> Self {
        Self { name, count: None, steady: None, total: None, colour }
    }
}

/// One zone of a scene, with all classes together. Its counts are as in [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ZoneCount {
    pub name: String,
    pub count: Option<u32>,
    pub steady: Option<u32>,
    pub capacity: Option<u32>,
    /// The capacity less the steady count, and never below 0. Where parts have capacities, it goes
    /// by what is free in them.
    pub free: Option<u32>,
    /// Why it has no counts, if a fault has spoilt its part of the view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<Unknown>,
    /// Its corners, in pixels of the frame.
    #[serde(skip)]
    pub outline: Vec<[f32; 2]>,
}

record!(ZoneCount as "zone": name, count, steady, capacity, free, unknown, outline);

impl ZoneCount {
    /// With no counts yet.
    pub fn new(name: String, capacity: Option<u32>, outline: Vec<[f32; 2]>) -> Self {
        Self { name, count: None, steady: None, capacity, free: None, unknown: None, outline }
    }
}

/// The result for one frame. A count that is not known is `None`, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The name of the camera or file.
    pub source: String,
    /// The frame's number in its stream, from 0.
    pub frame: u64,
    /// The frame's timestamp in nanoseconds, if it has one.
    pub pts: Option<u64>,
    /// When the frame reached the counter, or the count became unknown.
    #[serde(serialize_with = "in_utc", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The frame's width in pixels.
    pub width: u32,
    /// The frame's height in pixels.
    pub height: u32,
    /// How many objects this frame has.
    pub count: Option<u32>,
    /// The count of confirmed tracks, which does not flicker.
    pub steady: Option<u32>,
    /// Why there is no `count`, if there is none. Zones that can be seen may still have theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<Unknown>,
    /// The count before rounding, if the model estimates it apart from the points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
    /// Summed over the zones that have one, with no space added twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u32>,
    /// Summed in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free: Option<u32>,
    /// Distinct objects since the start or the last reset. Like the totals of `lines`, it is there
    /// even while the count is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// How many times since then objects could pass unseen, if ever. The totals lack those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaps: Option<u64>,
    /// How long those gaps have lasted in all, in nanoseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downtime: Option<u64>,
    /// How many times the totals have been reset, if ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets: Option<u64>,
    /// In the scene file's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ClassCount>,
    /// In the scene file's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<ZoneCount>,
    /// In the scene file's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineCount>,
    /// Highest score first.
    pub points: Vec<Point>,
    /// Confirmed tracks that are not among `points`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lingering: Vec<Point>,
    /// Tracks that have joined a zone's steady count since the last report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arrivals: Vec<Point>,
    /// Tracks that have left one, as they last were.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub departures: Vec<Point>,
    /// The crossings that have been added to `lines` since the last report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crossings: Vec<Crossing>,
}

record!(
    Report as "report": source, frame, pts, time, width, height, count, steady, unknown, estimate,
    capacity, free, total, gaps, downtime, resets, classes, zones, lines, points, lingering, arrivals,
    departures, crossings
);

impl Report {
    /// The report of a single picture: frame 0, with no timestamp.
    pub fn new(
        source: impl Into<String>,
        width: u32,
        height: u32,
        tally: impl Into<Tally>,
    ) -> Self {
        let tally = tally.into();
        Self {
            source: source.into(),
            width,
            height,
            count: Some(tally.count()),
            steady: Some(tally.count()),
            estimate: tally.estimate,
            points: tally.points,
            ..Self::default()
        }
    }

    /// Whether the whole frame, or at least one zone, has a count.
    pub fn has_counts(&self) -> bool {
        self.count.is_some() || self.zones.iter().any(|zone| zone.count.is_some())
    }

    /// Writes one line of JSON, in a single write so that a reader never sees half of it.
    pub fn write_json_line(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        out.write_all(&line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_one_line_with_rounded_points_and_escaped_text() {
        let mut report =
            Report::new("lot \"A\"\n", 1280, 720, vec![Point::new(359.249, 137.0, 0.91049)]);
        (report.frame, report.pts) = (84, Some(16_800_000_000));
        report.time = Some(SystemTime::UNIX_EPOCH + std::time::Duration::from_millis(86_400_250));
        let mut line = Vec::new();
        report.write_json_line(&mut line).unwrap();
        let expected = concat!(
            r#"{"source":"lot \"A\"\n","frame":84,"pts":16800000000,"#,
            r#""time":"1970-01-02T00:00:00.250Z","width":1280,"height":720,"#,
            r#""count":1,"steady":1,"points":[{"x":359.2,"y":137.0,"score":0.91}]}"#,
            "\n"
        );
        assert_eq!(String::from_utf8(line).unwrap(), expected);
    }
}
