//! The pinned kinds of one pass: from a view of a picture to their scores, peaks and detections.

use super::detections::Detections;
use crate::{
    Model, Picture, Point, Result,
    models::{Maps, Peaks, View},
    runtime::Scorers,
};

/// It works at any scale. Each list that it takes or gives has one item for each member.
pub(super) struct Scoring {
    /// Dropped before the model, which then returns all GPU memory.
    pub scorers: Scorers,
    pub model: Model,
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub kind: usize,
    pub threshold: f32,
    pub points_per_object: Option<f64>,
    /// As in [`Detections`].
    pub size: [f64; 2],
}

impl Scoring {
    pub(super) fn scores(&self, picture: &Picture, view: &View) -> Result<Vec<Maps>> {
        self.model.score(&self.scorers, picture, view)
    }

    pub(super) fn peaks(&self, scores: &[Maps]) -> Vec<Peaks> {
        let members = self.members.iter().zip(scores);
        members
            .map(|(member, scores)| self.model.network().peaks(scores, member.threshold))
            .collect()
    }

    pub(super) fn detections(&self, peaks: &[Peaks], view: &View) -> Vec<Detections> {
        let area = view.area();
        let [left, top, across, down] =
            [area.x, area.y, area.width, area.height].map(|at| at as f32);
        let on_picture = |at: &Point| Point {
            width: at.width.map(|width| width * across),
            height: at.height.map(|height| height * down),
            ..Point::new(left + at.x * across, top + at.y * down, at.score)
        };
        let detections = |(member, peaks): (&Member, &Peaks)| {
            let [points, low_confidence] = [&peaks.points, &peaks.low_confidence]
                .map(|points| points.iter().map(on_picture).collect());
            let points_per_object = member.points_per_object.or(peaks.points_per_object);
            Detections { points, low_confidence, points_per_object, size: member.size }
        };
        self.members.iter().zip(peaks).map(detections).collect()
    }

    /// How many tiles away a change can move an object's centre.
    pub(super) fn reach(&self, view: &View) -> usize {
        let sides = self.members.iter().map(|member| view.tiles_across(member.size));
        sides.fold(2, usize::max)
    }
}
