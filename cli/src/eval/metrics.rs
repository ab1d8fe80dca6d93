//! Compares counts and points with labels.

use codi::{Rect, Tally};
use kurbo::{BezPath, ParamCurveNearest, Point, Shape};

use super::sets::{Polygon, Sample};

/// A point this near to a labelled region, in pixels, is in it.
const REGION_MARGIN: f64 = 7.0;

pub struct Detection {
    pub at: Point,
    /// Its own box, if the model gives one.
    pub rect: Option<kurbo::Rect>,
    /// The index of the labelled object that it matches.
    pub object: Option<usize>,
}

impl From<&codi::Point> for Detection {
    fn from(point: &codi::Point) -> Self {
        let at = Point::new(point.x.into(), point.y.into());
        let size =
            point.width.zip(point.height).map(|(width, height)| (width.into(), height.into()));
        Self {
            at,
            rect: size.map(|size: (f64, f64)| kurbo::Rect::from_center_size(at, size)),
            object: None,
        }
    }
}

/// The result for one sample.
pub struct Outcome {
    pub predicted: f64,
    /// Those in the sample's region.
    pub points: Vec<Detection>,
    /// Whether each labelled object is matched.
    pub found: Vec<bool>,
    /// Of each match in which both the detection and the label have a box.
    pub ious: Vec<f64>,
}

impl Outcome {
    pub fn new(sample: &Sample, tally: &Tally) -> Self {
        let mut points: Vec<_> = tally.points.iter().map(Detection::from).collect();
        let mut estimate = tally.estimate;
        if let Some(region) = &sample.region {
            let outlines: Vec<_> = region.iter().map(outline).collect();
            points.retain(|point| outlines.iter().any(|outline| is_near(outline, point.at)));
            estimate = None;
        }
        let found = pair_up(&mut points, &sample.objects);
        let overlap =
            |point: &Detection| Some(iou(point.rect?, bounds(&sample.objects[point.object?])));
        let ious = points.iter().filter(|_| !sample.labels_points).filter_map(overlap).collect();
        Self { predicted: estimate.unwrap_or(points.len() as f64), points, found, ious }
    }

    pub fn error(&self) -> f64 {
        self.predicted - self.found.len() as f64
    }

    pub fn hits(&self) -> usize {
        self.found.iter().filter(|&&found| found).count()
    }

    pub fn missed(&self) -> usize {
        self.found.len() - self.hits()
    }

    pub fn false_points(&self) -> usize {
        self.points.len() - self.hits()
    }
}

pub fn bounds(rect: &Rect) -> kurbo::Rect {
    kurbo::Rect::from_origin_size((rect.x, rect.y), (rect.width, rect.height))
}

fn iou(one: kurbo::Rect, other: kurbo::Rect) -> f64 {
    let shared = one.intersect(other).area();
    shared / (one.area() + other.area() - shared).max(f64::MIN_POSITIVE)
}

/// `None` if there are no values.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

fn outline(polygon: &Polygon) -> BezPath {
    let mut path = BezPath::new();
    if let Some(&[x, y]) = polygon.last() {
        path.move_to((x, y));
        polygon.iter().for_each(|&[x, y]| path.line_to((x, y)));
    }
    path
}

fn is_near(outline: &BezPath, point: Point) -> bool {
    outline.winding(point) % 2 != 0
        || outline
            .segments()
            .any(|side| side.nearest(point, 1e-9).distance_sq <= REGION_MARGIN.powi(2))
}

/// Pairs each point with at most one box that holds it, the nearest centres first.
fn pair_up(points: &mut [Detection], objects: &[Rect]) -> Vec<bool> {
    let mut pairs = Vec::new();
    for (object, rect) in objects.iter().enumerate() {
        let rect = bounds(rect);
        let holds =
            |at: Point| (rect.x0..=rect.x1).contains(&at.x) && (rect.y0..=rect.y1).contains(&at.y);
        let inside = points.iter().enumerate().filter(|(_, point)| holds(point.at));
        pairs
            .extend(inside.map(|(index, point)| (point.at.distance(rect.center()), index, object)));
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut found = vec![false; objects.len()];
    for (_, point, object) in pairs {
        if points[point].object.is_none() && !found[object] {
            (points[point].object, found[object]) = (Some(object), true);
        }
    }
    found
}

pub const IOU: &str = "median IoU";
/// Stands for a figure that cannot be computed.
pub const UNDEFINED: &str = "n/a";
/// A figure's name and decimals.
const FIGURES: [(&str, usize); 7] =
    [("MAE", 2), ("RMSE", 2), ("bias", 2), ("precision", 3), ("recall", 3), ("F1", 3), (IOU, 3)];

/// The [`FIGURES`] of one seed. Those of the points are over all samples together.
pub struct Figures([f64; FIGURES.len()]);

impl Figures {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let sum = |value: fn(&Outcome) -> f64| outcomes.iter().map(value).sum::<f64>();
        let samples = outcomes.len() as f64;
        let (hits, points, objects) = (
            sum(|o| o.hits() as f64),
            sum(|o| o.points.len() as f64),
            sum(|o| o.found.len() as f64),
        );
        Self([
            sum(|o| o.error().abs()) / samples,
            (sum(|o| o.error().powi(2)) / samples).sqrt(),
            sum(Outcome::error) / samples,
            hits / points,
            hits / objects,
            2.0 * hits / (points + objects),
            median(outcomes.iter().flat_map(|o| &o.ious).copied().collect()).unwrap_or(f64::NAN),
        ])
    }

    pub fn names() -> [&'static str; FIGURES.len()] {
        FIGURES.map(|(name, _)| name)
    }

    /// Each figure's mean over the seeds, with its standard deviation if there are several.
    pub fn summary(seeds: &[Self]) -> [String; FIGURES.len()] {
        std::array::from_fn(|figure| {
            let (values, count) = (seeds.iter().map(|seed| seed.0[figure]), seeds.len() as f64);
            let (mean, decimals) = (values.clone().sum::<f64>() / count, FIGURES[figure].1);
            let deviation =
                (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
            match seeds.len() {
                _ if mean.is_nan() => UNDEFINED.into(),
                1 => format!("{mean:.decimals$}"),
                _ => format!("{mean:.decimals$} ± {deviation:.decimals$}"),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(points: &[(f32, f32)]) -> Tally {
        points.iter().map(|&(x, y)| codi::Point::new(x, y, 1.0)).collect::<Vec<_>>().into()
    }

    fn two_objects() -> Sample {
        let objects = [0.0, 8.0].map(|x| Rect { x, y: 0.0, width: 10.0, height: 10.0 }).into();
        Sample { objects, ..Sample::default() }
    }

    #[test]
    fn an_object_takes_its_nearest_point_and_no_other() {
        let outcome = Outcome::new(&two_objects(), &tally(&[(1.0, 1.0), (5.0, 5.0), (50.0, 5.0)]));
        assert_eq!(
            outcome.points.iter().map(|point| point.object).collect::<Vec<_>>(),
            [None, Some(0), None]
        );
        assert_eq!(outcome.found, [true, false]);
        assert_eq!(
            Figures::summary(&[Figures::of(&[outcome])]),
            ["1.00", "1.00", "1.00", "0.333", "0.500", "0.400", "n/a"]
        );
    }

    #[test]
    fn iou_is_of_matched_boxes_and_never_of_labelled_points() {
        let mut tally = tally(&[(5.0, 5.0), (13.0, 5.0), (50.0, 5.0)]);
        for (point, height) in tally.points.iter_mut().zip([10.0, 5.0, 1.0]) {
            (point.width, point.height) = (Some(10.0), Some(height));
        }
        let iou =
            |sample| Figures::summary(&[Figures::of(&[Outcome::new(&sample, &tally)])])[6].clone();
        assert_eq!(iou(two_objects()), "0.750");
        assert_eq!(iou(Sample { labels_points: true, ..two_objects() }), "n/a");
    }

    #[test]
    fn a_region_keeps_the_points_in_it_and_near_it() {
        let region =
            Some(vec![vec![[0.0, 0.0], [100.0, 0.0], [100.0, 100.0], [0.0, 100.0]], Vec::new()]);
        let mut tally = tally(&[(50.0, 50.0), (-7.0, 50.0), (107.1, 50.0), (106.0, 106.0)]);
        tally.estimate = Some(1.5);
        assert_eq!(Outcome::new(&Sample { region, ..two_objects() }, &tally).predicted, 2.0);
        assert_eq!(Outcome::new(&two_objects(), &tally).predicted, 1.5);
    }

    #[test]
    fn seeds_give_a_mean_and_a_deviation() {
        let seed = |points: &[_]| Figures::of(&[Outcome::new(&two_objects(), &tally(points))]);
        let summary = Figures::summary(&[seed(&[]), seed(&[(5.0, 5.0), (13.0, 5.0)])]);
        assert_eq!([&summary[0], &summary[3]], ["1.00 ± 1.41", "n/a"]);
    }
}
