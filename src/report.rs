//! Results, and their JSON.

use serde::{Serialize, Serializer};

/// The centre of one object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Pixels from the left edge.
    #[serde(serialize_with = "rounded::<10, _>")]
    pub x: f32,
    /// Pixels from the top edge.
    #[serde(serialize_with = "rounded::<10, _>")]
    pub y: f32,
    /// How sure the model is, from 0 to 1.
    #[serde(serialize_with = "rounded::<1000, _>")]
    pub score: f32,
}

impl Point {
    /// A point at `x`, `y`.
    pub fn new(x: f32, y: f32, score: f32) -> Self {
        Self { x, y, score }
    }
}

fn rounded<const PARTS: u16, S: Serializer>(value: &f32, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f32((value * f32::from(PARTS)).round() / f32::from(PARTS))
}

/// What a count has found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// In pixels of the picture, the surest first.
    pub points: Vec<Point>,
    /// The model's own figure, where that need not be the number of points.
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

/// The result for one counted frame.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The name of the camera or file.
    pub source: String,
    /// The frame's number in its stream, from 0.
    pub frame: u64,
    /// The frame's timestamp in nanoseconds, if it has one.
    pub pts: Option<u64>,
    /// Of the frame, in pixels.
    pub width: u32,
    /// Of the frame, in pixels.
    pub height: u32,
    /// How many objects there are.
    pub count: u32,
    /// The count before rounding, if the model gives a figure of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
    /// The surest first.
    pub points: Vec<Point>,
}

impl Report {
    /// The report of a lone picture: frame 0, with no timestamp.
    pub fn new(
        source: impl Into<String>,
        width: u32,
        height: u32,
        tally: impl Into<Tally>,
    ) -> Self {
        let tally = tally.into();
        Self {
            source: source.into(),
            frame: 0,
            pts: None,
            width,
            height,
            count: tally.count(),
            estimate: tally.estimate,
            points: tally.points,
        }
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
        let mut line = Vec::new();
        report.write_json_line(&mut line).unwrap();
        let expected = concat!(
            r#"{"source":"lot \"A\"\n","frame":84,"pts":16800000000,"width":1280,"height":720,"#,
            r#""count":1,"points":[{"x":359.2,"y":137.0,"score":0.91}]}"#,
            "\n"
        );
        assert_eq!(String::from_utf8(line).unwrap(), expected);
    }
}
