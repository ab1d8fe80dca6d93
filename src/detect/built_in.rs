//! Counts the built-in kinds, which have no exemplars to set the scale.
//!
//! A fine canvas finds the objects of ordinary sizes, and a coarse one those that fill much of the
//! picture. The fine one grows if its objects are tiny, and shrinks again, but never below its first
//! size: the next car may park far away.

use super::{
    pass::{Detections, Pass, Reuse, Target, mean_size},
    pinning::Pinning,
    scaling::{FULL_CANVAS_SIDE, finer, scale_for, scale_for_side},
};
use crate::{Model, Picture, Point, Rect, Result, models::Scale};

/// A small picture's canvas is scaled for objects of so many of its pixels.
const MIN_OBJECT_PIXELS: f64 = 26.0;
/// The sides, as shares of the picture's, that the coarse canvas and a closer look are scaled for.
const COARSE_SIDE: f64 = 0.15;
const CLOSE_SIDE: f64 = 0.0165;
/// The sides, in pixels of the fine canvas, from which the coarse one reports an object, and up to
/// which the fine one does.
const MIN_COARSE_PIXELS: f64 = 130.0;
const MAX_FINE_PIXELS: f64 = 200.0;
/// Boxes of the two canvases are one object from this overlap. A box that lies this far within a
/// large one, and scores this much less, is a part of it.
const MIN_SAME_IOU: f64 = 0.45;
const MIN_PART_INSIDE: f64 = 0.7;
const MIN_PART_DEFICIT: f32 = 0.15;
/// Fewer objects than this say nothing of the scale.
const MIN_OBJECTS: usize = 3;
/// The fine canvas shrinks when it has so many times the area that its objects need.
const MAX_EXCESS: f64 = 2.0;

type Found = Vec<(usize, Detections)>;

pub(super) struct BuiltInKinds {
    /// Dropped before the model.
    pub fine: Pass,
    pub coarse: Pass,
    model: Model,
    is_first_picture: bool,
}

impl BuiltInKinds {
    /// `None` if there are no targets. They share one picture.
    pub(super) fn pin(pinning: &Pinning, targets: &[Target]) -> Result<Option<Self>> {
        let Some(Target { picture, .. }) = targets.first() else { return Ok(None) };
        let (model, targets) = (&pinning.model, Vec::from_iter(targets));
        Ok(Some(Self {
            fine: pinning.pass(first_scale(model, picture), &targets, false)?,
            coarse: pinning.pass(scale_for_side(model, picture, COARSE_SIDE), &targets, false)?,
            model: model.clone(),
            is_first_picture: true,
        }))
    }

    /// The next picture sets the scale anew.
    pub(super) fn restart(&mut self) {
        self.is_first_picture = true;
        [&mut self.fine, &mut self.coarse].into_iter().for_each(Pass::clear_cache);
    }

    pub(super) fn detect(
        &mut self,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<Found> {
        let fine = self.detect_fine(picture, window, reuse)?;
        let (coarse, side) = (self.coarse.detect(picture, window, reuse)?, self.fine.scale.side());
        let merge = |((kind, fine), (_, coarse))| (kind, merged(fine, coarse, side));
        Ok(fine.into_iter().zip(coarse).map(merge).collect())
    }

    fn detect_fine(
        &mut self,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<Found> {
        if self.is_first_picture {
            self.fine.scale = first_scale(&self.model, picture);
        }
        let mut found = self.fine.detect(picture, window, reuse)?;
        let scale = self.fine.scale;
        // The objects may be too small to show at all.
        if self.is_first_picture
            && boxes(&found).is_empty()
            && let Some(close) = finer(scale, scale_for_side(&self.model, picture, CLOSE_SIDE))
        {
            self.fine.scale = close;
            match self.fine.detect(picture, window, reuse)? {
                closer if boxes(&closer).len() >= MIN_OBJECTS => found = closer,
                _ => self.fine.scale = scale,
            }
        }
        self.is_first_picture = false;
        let objects = boxes(&found);
        if objects.len() < MIN_OBJECTS {
            return Ok(found);
        }
        let (first, wanted) =
            (first_scale(&self.model, picture), scale_for(&self.model, picture, &objects));
        let wanted = finer(first, wanted).unwrap_or(first);
        if finer(self.fine.scale, wanted).is_none()
            && self.fine.scale.area() < MAX_EXCESS * wanted.area()
        {
            return Ok(found);
        }
        self.fine.scale = wanted;
        self.fine.detect(picture, window, reuse)
    }
}

fn first_scale(model: &Model, picture: &Picture) -> Scale {
    scale_for_side(model, picture, FULL_CANVAS_SIDE.max(MIN_OBJECT_PIXELS / picture.area().sqrt()))
}

fn boxes(found: &Found) -> Vec<Rect> {
    found.iter().flat_map(|(_, found)| &found.points).filter_map(Rect::around).collect()
}

/// `side` is that of the fine canvas, in pixels.
fn merged(fine: Detections, coarse: Detections, side: f64) -> Detections {
    let all = |found: Detections| {
        let points = found.points.into_iter().map(|point| (point, true));
        let points = points.chain(found.low_confidence.into_iter().map(|point| (point, false)));
        points
            .map(|(point, confident)| (Rect::around(&point).unwrap_or_default(), point, confident))
    };
    let mut result = Detections { points: Vec::new(), low_confidence: Vec::new(), ..fine };
    let large = all(coarse).filter(|(rect, ..)| rect.side() * side >= MIN_COARSE_PIXELS);
    let mut small: Vec<(Rect, Point, bool)> =
        all(fine).filter(|(rect, ..)| rect.side() * side <= MAX_FINE_PIXELS).collect();
    let mut kept = Vec::new();
    for (rect, point, confident) in large {
        let is_same = |other: Rect| other.iou(rect) >= MIN_SAME_IOU;
        if small.iter().any(|(other, rival, _)| is_same(*other) && rival.score >= point.score) {
            continue;
        }
        let is_part =
            |other: Rect| confident && other.overlap(rect) >= MIN_PART_INSIDE * other.area();
        small.retain(|(other, rival, _)| {
            !(is_same(*other) || (is_part(*other) && rival.score + MIN_PART_DEFICIT <= point.score))
        });
        kept.push((rect, point, confident));
    }
    kept.append(&mut small);
    kept.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
    for (_, point, confident) in kept {
        if confident { &mut result.points } else { &mut result.low_confidence }.push(point);
    }
    Detections { size: mean_size(&result.boxes()).unwrap_or(result.size), ..result }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Squares, as centre, side and score.
    fn found(squares: &[[f32; 4]]) -> Detections {
        let point = |&[x, y, side, score]: &[f32; 4]| Point {
            width: Some(side),
            height: Some(side),
            ..Point::new(x, y, score)
        };
        let (points, low_confidence) = squares.iter().map(point).partition(|at| at.score >= 0.5);
        Detections { points, low_confidence, points_per_object: None, size: [0.1; 2] }
    }

    #[test]
    fn each_object_comes_once_from_the_canvas_that_suits_it() {
        let [far, wheel, middling] =
            [[0.1, 0.1, 0.05, 0.9], [0.6, 0.7, 0.1, 0.6], [0.2, 0.8, 0.16, 0.8]];
        let [near, faint] = [[0.7, 0.6, 0.5, 0.85], [0.1, 0.4, 0.15, 0.3]];
        let coarse = found(&[near, [0.21, 0.8, 0.17, 0.7], [0.1, 0.1, 0.06, 0.7], faint]);
        let all = merged(found(&[far, middling, wheel]), coarse, 1000.0);
        let expected = found(&[far, near, middling, faint]);
        assert_eq!((all.points, all.low_confidence), (expected.points, expected.low_confidence));
    }
}
