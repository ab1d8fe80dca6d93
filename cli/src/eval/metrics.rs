//! Compares counts and points with labels.

use codi::{Rect, Tally};
use kurbo::{BezPath, ParamCurveNearest, Point, Shape};

use super::sets::{Polygon, Sample};

/// A point this near to a labelled region, in pixels, is in it.
const REGION_MARGIN: f64 = 7.0;

/// The result for one sample.
pub struct Outcome {
    pub predicted: f64,
    /// The points in the sample's region, each with whether it matches an object.
    pub points: Vec<(Point, bool)>,
    /// Whether each labelled object is matched.
    pub found: Vec<bool>,
}

impl Outcome {
    pub fn new(sample: &Sample, tally: &Tally) -> Self {
        let mut points: Vec<_> =
            tally.points.iter().map(|p| (Point::new(p.x.into(), p.y.into()), false)).collect();
        let mut estimate = tally.estimate;
        if let Some(region) = &sample.region {
            let outlines: Vec<_> = region.iter().map(outline).collect();
            points.retain(|&(point, _)| outlines.iter().any(|outline| is_near(outline, point)));
            estimate = None;
        }
        let found = pair_up(&mut points, &sample.objects);
        Self { predicted: estimate.unwrap_or(points.len() as f64), points, found }
    }

    pub fn error(&self) -> f64 {
        self.predicted - self.found.len() as f64
    }

    pub fn hits(&self) -> usize {
        self.found.iter().filter(|&&found| found).count()
    }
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
fn pair_up(points: &mut [(Point, bool)], objects: &[Rect]) -> Vec<bool> {
    let mut pairs = Vec::new();
    for (object, rect) in objects.iter().enumerate() {
        let rect = kurbo::Rect::from_origin_size((rect.x, rect.y), (rect.width, rect.height));
        let holds =
            |at: Point| (rect.x0..=rect.x1).contains(&at.x) && (rect.y0..=rect.y1).contains(&at.y);
        let inside = points.iter().enumerate().filter(|(_, (at, _))| holds(*at));
        pairs.extend(inside.map(|(point, (at, _))| (at.distance(rect.center()), point, object)));
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut found = vec![false; objects.len()];
    for (_, point, object) in pairs {
        if !points[point].1 && !found[object] {
            (points[point].1, found[object]) = (true, true);
        }
    }
    found
}

/// A figure's name and decimals.
const FIGURES: [(&str, usize); 6] =
    [("MAE", 2), ("RMSE", 2), ("bias", 2), ("precision", 3), ("recall", 3), ("F1", 3)];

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
                _ if mean.is_nan() => "n/a".into(),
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
            outcome.points.iter().map(|&(_, hit)| hit).collect::<Vec<_>>(),
            [false, true, false]
        );
        assert_eq!(outcome.found, [true, false]);
        assert_eq!(
            Figures::summary(&[Figures::of(&[outcome])]),
            ["1.00", "1.00", "1.00", "0.333", "0.500", "0.400"]
        );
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
