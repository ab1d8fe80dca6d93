//! Finds where the reference's landmarks are in a frame.

mod edges;
mod refine;
mod search;

use edges::{Edges, LEVELS, Pyramid};
use kurbo::{Point, Vec2};
use refine::{Landmarks, MIN_OVERLAP};

use super::{Homography, grid::Grid};
use crate::{Result, frame::Luma};

const NUDGE_DEGREES: [f64; 5] = [0.0, -3.0, 3.0, -6.0, 6.0];
const NUDGE_ZOOMS: [f64; 5] = [1.0, 0.945, 1.06, 0.89, 1.12];
/// A crop may show half of each side, or the reference be such a crop of the frame.
const CROP_ZOOM_STEPS: i32 = 12;
const CROP_ZOOM_STEP: f64 = 1.06;
/// With so many zooms to choose from, a line of text matches something. A crop must have this recall.
const MIN_CROP_RECALL: f32 = 0.45;
/// The largest movement that is followed: a share of each side, and an angle.
const MAX_SHIFT: f64 = 0.17;
const MAX_DEGREES: f64 = 10.0;
/// Objects that have stayed help the search on the coarse levels, and place the view along a row of
/// equal spaces. They never show that the camera has moved, since a belt moves them too.
const OBJECT_WEIGHT: f32 = 0.5;
/// A landmark is there in full at this share of its strength.
const FULL_STRENGTH: f32 = 0.5;
/// From this recall on, next to all landmarks are there.
const FULL_RECALL: f32 = 0.95;
/// Below these, two pictures are unrelated.
const MIN_CORRELATION: f32 = 0.1;
const MIN_SIGNIFICANCE: f32 = 8.0;
/// No search is needed for a view that correlates about as well as it last did, within these limits.
const CERTAIN_CORRELATIONS: [f32; 2] = [0.4, 0.93];
/// The recall by which a movement must beat staying in place.
const MIN_GAIN: f32 = 0.04;
/// The recall that a shift of a whole side costs, so that the nearest of equal matches wins.
const SHIFT_PENALTY: f32 = 0.2;
/// How many times more landmarks a movement must bring into place than it takes out of place:
/// where it concerns many of them, and where few.
const MIN_GAINED_TO_LOST: [f32; 2] = [2.5, 12.0];
/// That holds only while the old place correlates at least this share as well as the new.
const MIN_STAYING_SHARE: f32 = 0.6;
/// A smaller movement, as a share of a side, is the estimate's own error.
const DEAD_BAND: f64 = 0.006;

/// How well a frame matches under an alignment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub alignment: Homography,
    /// The share of the landmarks that is found again. What else the frame shows does not matter.
    pub recall: f32,
    /// From -1 to 1.
    correlation: f32,
    /// The correlation, in standard deviations of that of unrelated pictures.
    significance: f32,
}

impl Fit {
    /// Whether it is better than pictures of different scenes give now and then.
    pub(super) fn is_beyond_doubt(&self) -> bool {
        match self.alignment == Homography::IDENTITY {
            true => self.significance >= 1.5 * MIN_SIGNIFICANCE || self.correlation > 0.25,
            false => self.significance >= 1.5 * MIN_SIGNIFICANCE && self.recall >= 0.7,
        }
    }

    fn is_match(&self) -> bool {
        self.correlation >= MIN_CORRELATION && self.significance >= MIN_SIGNIFICANCE
    }

    fn merit(&self) -> f32 {
        let centre = Point::new(0.5, 0.5);
        self.recall * (1.0 - SHIFT_PENALTY * self.alignment.apply(centre).distance(centre) as f32)
    }

    /// By how much it is better than `other`, in recall. Where many landmarks are hidden, what hides
    /// them passes for some by chance, and the correlation tells more.
    fn advantage_over(&self, other: &Self) -> f32 {
        let doubt = ((FULL_RECALL - self.recall.max(other.recall)) / 0.1).clamp(0.0, 1.0);
        let by_correlation =
            0.3 * (self.correlation - other.correlation) / self.correlation.max(other.correlation);
        doubt * by_correlation + (1.0 - doubt) * (self.merit() - other.merit())
    }

    /// `challenger` only if it is better: by [`MIN_GAIN`], unless it is the same match refined.
    fn or_better(self, challenger: Self) -> Self {
        let is_better = match self.alignment.distance(&challenger.alignment) < 3.0 * DEAD_BAND {
            true => challenger.correlation > self.correlation,
            false => challenger.advantage_over(&self) > MIN_GAIN,
        };
        if is_better { challenger } else { self }
    }
}

pub(super) struct Match {
    pub fit: Fit,
    /// Over the reference's view: how much of the landmarks is found, and how much there is.
    pub agreement: Grid<[f32; 2]>,
}

/// A frame's edges, if it is shown `aspect` times as wide as high.
struct Shape {
    pyramid: Pyramid,
    outlines: Edges,
    aspect: f64,
}

impl Shape {
    fn new(luma: &Luma, aspect: f64) -> Result<Self> {
        let directions = edges::directions(luma, aspect)?;
        Ok(Self { pyramid: directions.pyramid(), outlines: directions.outlines(), aspect })
    }
}

pub(super) struct Aligner {
    levels: [Landmarks; LEVELS],
    /// Of the background alone.
    outlines: Edges,
    /// The reference's width over its height.
    aspect: f64,
}

impl Aligner {
    /// `is_object` takes a point in fractions of the sides.
    pub(super) fn new(luma: &Luma, aspect: f64, is_object: impl Fn(Point) -> bool) -> Result<Self> {
        let directions = edges::directions(luma, aspect)?;
        let mut background = Grid::filled(directions.size(), 0.0);
        for at in background.positions() {
            background[at] = f32::from(!is_object(background.centre(at)));
        }
        // Masked before the smoothing too, which would spread an object's outline.
        let [mut pyramid, [finest, ..]] =
            [&directions, &directions.weighted(&background)].map(Edges::pyramid);
        pyramid[0] = finest;
        let levels = std::array::from_fn(|level| {
            let weights = background.shrunk(2 << level);
            let object_weight = if level == 0 { 0.0 } else { OBJECT_WEIGHT };
            Landmarks::new(&pyramid[level], weights.map(|weight| weight.max(object_weight)))
        });
        Ok(Self { levels, outlines: directions.weighted(&background).outlines(), aspect })
    }

    /// The best match, if there is one. `present` is where the view was last found, and how well.
    pub(super) fn align(
        &self,
        luma: &Luma,
        aspect: f64,
        present: Option<Fit>,
    ) -> Result<Option<Match>> {
        // A stream of another shape is the view squeezed, or else a crop of it.
        let is_reshaped = (aspect / self.aspect).ln().abs() > 0.02;
        let squeezed = Shape::new(luma, self.aspect)?;
        let reshaped = is_reshaped.then(|| Shape::new(luma, aspect)).transpose()?;
        let shape_for = |alignment: &Homography| {
            reshaped.as_ref().filter(|shape| self.is_rigid(alignment, shape)).unwrap_or(&squeezed)
        };

        let start = present.map_or(Homography::IDENTITY, |fit| fit.alignment);
        let mut rests = vec![Homography::IDENTITY, start];
        rests.dedup();
        let at_rest: Vec<_> =
            rests.iter().map(|rest| self.fit_at(*rest, shape_for(rest))).collect();
        let in_place = at_rest.iter().map(|fit| self.refined(*fit, shape_for(&fit.alignment)));
        let mut best = in_place.filter(Fit::is_match).reduce(Fit::or_better);

        let [lowest, highest] = CERTAIN_CORRELATIONS;
        let certain =
            present.map_or(highest, |fit| (0.97 * fit.correlation).clamp(lowest, highest));
        if !best.is_some_and(|fit| {
            fit.correlation >= certain || self.stands_alone(&fit, shape_for(&fit.alignment))
        }) {
            let elsewhere = self.find(&squeezed, reshaped.as_ref(), best);
            best = best.into_iter().chain(elsewhere).reduce(Fit::or_better);
        }

        let Some((best, &last)) = best.zip(at_rest.last()) else { return Ok(None) };
        let shape = shape_for(&best.alignment);
        let may_have_stayed = || {
            last.is_match()
                && last.correlation > MIN_STAYING_SHARE * best.correlation
                && !self.has_moved(shape, [&start, &best.alignment])
        };
        let fit = match rests.iter().find(|rest| rest.distance(&best.alignment) < DEAD_BAND) {
            Some(&alignment) => Fit { alignment, ..best },
            None if may_have_stayed() => last,
            None => best,
        };
        let agreement =
            self.levels[0].agreement(&shape_for(&fit.alignment).pyramid[0], &fit.alignment);
        Ok(Some(Match { fit, agreement }))
    }

    /// Whether even a fair match would not be significant.
    pub(super) fn has_few_landmarks(&self) -> bool {
        let finest = &self.levels[0];
        finest.fit(&finest.edges, Homography::IDENTITY).significance < 3.0 * MIN_SIGNIFICANCE
    }

    /// Whether zones can follow: the camera has turned but a little, or one view holds the other.
    pub(super) fn can_follow(&self, alignment: &Homography) -> bool {
        let [top_left, top_right, bottom_right, _] = alignment.corners();
        let (top, diagonal) = (top_right - top_left, bottom_right - top_left);
        let centre = alignment.apply(Point::new(0.5, 0.5));
        let slack = |side: f64| MAX_SHIFT.max((side - 1.0).abs() / 2.0 + 0.03);
        Vec2::new(top.x * self.aspect, top.y).atan2().to_degrees().abs() <= MAX_DEGREES
            && (centre.x - 0.5).abs() <= slack(top.x)
            && (centre.y - 0.5).abs() <= slack(diagonal.y - top.y)
    }

    fn fit_at(&self, alignment: Homography, frame: &Shape) -> Fit {
        self.by_presence(self.levels[0].fit(&frame.pyramid[0], alignment), frame)
    }

    fn refined(&self, fit: Fit, frame: &Shape) -> Fit {
        if fit.correlation >= CERTAIN_CORRELATIONS[1] {
            return fit;
        }
        let is_possible = |alignment: &Homography| self.is_rigid(alignment, frame);
        fit.or_better(self.by_presence(
            self.levels[0].refine(&frame.pyramid[0], fit.alignment, is_possible),
            frame,
        ))
    }

    /// The best of all nudges and crops.
    fn find(
        &self,
        squeezed: &Shape,
        reshaped: Option<&Shape>,
        in_place: Option<Fit>,
    ) -> Option<Fit> {
        let nudges =
            NUDGE_ZOOMS.iter().flat_map(|&zoom| NUDGE_DEGREES.map(|degrees| (zoom, degrees)));
        let nudged = self.search(squeezed, nudges);
        let is_good = |fit: &Fit| {
            fit.recall >= 0.9
                && (fit.correlation > 0.7 || in_place.is_some_and(|fit| fit.recall >= 0.9))
        };
        if reshaped.is_none() && nudged.as_ref().is_some_and(is_good) {
            return nudged;
        }
        let steps = (-CROP_ZOOM_STEPS..=CROP_ZOOM_STEPS)
            .filter(|step| reshaped.is_some() || step.abs() > 2);
        let cropped = self.search(
            reshaped.unwrap_or(squeezed),
            steps.map(|step| (CROP_ZOOM_STEP.powi(step), 0.0)),
        );
        let is_better =
            |a: &Fit, b: &Fit| a.advantage_over(b) + 0.2 * (a.correlation - b.correlation) > 0.0;
        let cropped = cropped.filter(|fit| fit.recall >= MIN_CROP_RECALL);
        nudged.into_iter().chain(cropped).reduce(|a, b| if is_better(&b, &a) { b } else { a })
    }

    /// For each landmark, how much of it is there, and how much of it the frame reaches. Unlike a
    /// correlation, this does not fall when a car parks beside a line, which could make a match
    /// that is one space off the best.
    fn presence(&self, frame: &Shape, alignment: &Homography) -> Grid<[f32; 2]> {
        let (frame, covered) = frame.outlines.warped(self.outlines.size(), alignment);
        let seen = self
            .outlines
            .dot(&self.outlines)
            .zip(&covered, |energy, is_covered| energy * f32::from(is_covered));
        self.outlines
            .dot(&frame)
            .zip(&seen, |found, seen| [(found / FULL_STRENGTH).max(0.0).min(seen), seen])
    }

    /// With the recall of [`Self::presence`].
    fn by_presence(&self, fit: Fit, frame: &Shape) -> Fit {
        let presence = self.presence(frame, &fit.alignment);
        let [found, seen] =
            [0, 1].map(|index| presence.values.iter().map(|sums| sums[index]).sum::<f32>());
        let all: f32 = self.outlines.dot(&self.outlines).values.iter().sum();
        Fit { recall: found / seen.max(MIN_OVERLAP * all).max(1e-3), ..fit }
    }

    /// A camera that moves takes every landmark along, but for a clock that is drawn on the
    /// picture. A belt or a crowd that moves leaves much in place.
    fn has_moved(&self, frame: &Shape, from_and_to: [&Homography; 2]) -> bool {
        let [before, after] = from_and_to.map(|alignment| self.presence(frame, alignment));
        let [mut gained, mut lost, mut found] = [0.0; 3];
        for (&[then, was_seen], &[now, seen]) in before.values.iter().zip(&after.values) {
            let expected = seen.min(was_seen);
            let change = now.min(expected) - then.min(expected);
            gained += (change - 0.3 * expected).max(0.0);
            lost += (-change - 0.3 * expected).max(0.0);
            found += now;
        }
        gained >= MIN_GAINED_TO_LOST[usize::from(gained < 0.15 * found)] * lost
    }
}
