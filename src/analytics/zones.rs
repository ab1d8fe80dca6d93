//! Zones, how they lie within each other, and areas to ignore.

use kurbo::{Point, Rect};

use super::polygon::Polygon;

/// The share of a zone that must lie within an earlier one for it to be a part of that.
const MIN_SHARE: f64 = 0.8;
/// The same for a single space, which often overhangs its row or lies across two.
const MIN_SHARE_OF_SPACE: f64 = 0.4;
/// With this share a zone is wholly within another. Only then is a space a part of a space.
const WHOLE_SHARE: f64 = 0.95;
/// A zone that is larger than an earlier one is "the rest", however little that is.
const MAX_AREA_RATIO: f64 = 1.001;

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    pub name: String,
    pub capacity: Option<u32>,
    pub polygon: Polygon,
}

impl Zone {
    /// Whether it is a single space.
    pub(crate) fn is_space(&self) -> bool {
        self.capacity == Some(1)
    }

    /// The share of it that lies within `other`, if that is enough to be a part of it.
    fn share_as_part_of(&self, other: &Self) -> Option<f64> {
        let min_share = match (self.is_space(), other.is_space()) {
            (true, true) => WHOLE_SHARE,
            (true, false) => MIN_SHARE_OF_SPACE,
            (false, _) => MIN_SHARE,
        };
        let fits = self.polygon.area <= MAX_AREA_RATIO * other.polygon.area;
        fits.then(|| self.polygon.share_within(&other.polygon)).filter(|&share| share >= min_share)
    }
}

/// With no zones, the whole picture is zone 0.
#[derive(Debug, Default)]
pub(crate) struct Areas {
    pub zones: Vec<Zone>,
    pub ignored: Vec<Polygon>,
    /// For each zone, the earlier zone that it is directly a part of.
    parents: Vec<Option<usize>>,
    parts_first: Vec<usize>,
}

impl Areas {
    /// `zones` are in the file's order, which decides what is a part of what.
    pub(crate) fn new(zones: Vec<Zone>, ignored: Vec<Polygon>) -> Self {
        let (mut parents, mut parts_first) = (Vec::new(), Vec::new());
        let (mut outermost, mut parts) = (Vec::new(), vec![Vec::new(); zones.len()]);
        for (index, zone) in zones.iter().enumerate() {
            let mut parent = None;
            while let Some(inner) =
                best_parent(zone, &zones, parent.map_or(&outermost, |parent: usize| &parts[parent]))
            {
                parent = Some(inner);
            }
            parent.map_or(&mut outermost, |parent| &mut parts[parent]).push(index);
            parents.push(parent);
            let place = parts_first.iter().position(|&other| Some(other) == parent);
            parts_first.insert(place.unwrap_or(index), index);
        }
        Self { zones, ignored, parents, parts_first }
    }

    /// The zone that `zone` is directly a part of, which is an earlier one.
    pub(super) fn parent(&self, zone: usize) -> Option<usize> {
        *self.parents.get(zone)?
    }

    /// The zones in the file's order, except that each comes after its parts. An object's
    /// innermost zone is the first of these that holds it.
    pub(super) fn parts_first(&self) -> &[usize] {
        &self.parts_first
    }

    /// The capacity of all zones together, with no space added twice.
    pub(crate) fn capacity(&self) -> Option<u32> {
        let (mut of_parts, mut total) = (vec![None; self.zones.len()], None);
        for (index, zone) in self.zones.iter().enumerate().rev() {
            if let Some(capacity) = zone.capacity.or(of_parts[index]) {
                let sum = self.parents[index].map_or(&mut total, |parent| &mut of_parts[parent]);
                *sum = Some(capacity.saturating_add(sum.unwrap_or(0)));
            }
        }
        total
    }

    /// Whether `at` is in `zone`, or has left it by no more than `margin`.
    pub(crate) fn contains(&self, zone: usize, at: Point, margin: f64) -> bool {
        self.zones.get(zone).is_none_or(|zone| zone.polygon.contains(at, margin))
            && !self.ignores(at, margin)
    }

    /// Whether `at` is more than `margin` into an ignored area.
    pub(super) fn ignores(&self, at: Point, margin: f64) -> bool {
        self.ignored.iter().any(|polygon| polygon.contains(at, -margin))
    }

    /// The index here of the zone with the same outline as `zone` in `other`.
    pub(crate) fn same_as(&self, other: &Self, zone: usize) -> Option<usize> {
        match other.zones.get(zone) {
            Some(zone) => self
                .zones
                .iter()
                .position(|candidate| candidate.polygon.corners == zone.polygon.corners),
            None => self.zones.is_empty().then_some(0),
        }
    }

    pub(crate) fn bounds(&self) -> Option<Rect> {
        self.zones.iter().map(|zone| zone.polygon.bounds).reduce(|all, bounds| all.union(bounds))
    }
}

/// The first of `candidates` that `zone` lies wholly within, or else the one with most of it.
fn best_parent(zone: &Zone, zones: &[Zone], candidates: &[usize]) -> Option<usize> {
    let mut best = None;
    for &candidate in candidates {
        match zone.share_as_part_of(&zones[candidate]) {
            Some(WHOLE_SHARE..) => return Some(candidate),
            Some(share) if best.is_none_or(|(_, most)| share > most) => {
                best = Some((candidate, share));
            }
            _ => {}
        }
    }
    best.map(|(parent, _)| parent)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::analytics::Layout;

    fn polygon(corners: &[(f64, f64)]) -> Polygon {
        Polygon::new(corners.iter().map(|&corner| corner.into()).collect())
    }

    fn zone_at(areas: &Areas, at: (f64, f64)) -> Option<usize> {
        Layout::new(areas, &[10.0]).zone_at(at.into(), 0)
    }

    /// A name, a capacity, and the left, top, right and bottom edges.
    pub(crate) type Rectangle<'a> = (&'a str, Option<u32>, [f64; 4]);

    pub(crate) fn rectangles(zones: &[Rectangle]) -> Areas {
        let zone = |&(name, capacity, [x0, y0, x1, y1]): &Rectangle| Zone {
            name: name.into(),
            capacity,
            polygon: polygon(&[(x0, y0), (x1, y0), (x1, y1), (x0, y1)]),
        };
        Areas::new(zones.iter().map(zone).collect(), Vec::new())
    }

    fn zones(outlines: &[&[(f64, f64)]]) -> Areas {
        let zone = |corners: &&[_]| Zone {
            name: String::new(),
            capacity: None,
            polygon: polygon(corners),
        };
        Areas::new(outlines.iter().map(zone).collect(), Vec::new())
    }

    #[test]
    fn every_point_of_a_shared_edge_is_in_the_first_zone() {
        // The second zone has an extra corner on the shared edge.
        let areas = zones(&[
            &[(0., 0.), (70., 30.), (0., 30.)],
            &[(0., 0.), (70., 0.), (70., 30.), (7., 3.)],
        ]);
        for step in 0..=1000 {
            let along = f64::from(step) / 1000.0;
            assert_eq!(zone_at(&areas, (70.0 * along, 30.0 * along)), Some(0));
        }
        assert_eq!([(50., 5.), (50., -0.1)].map(|at| zone_at(&areas, at)), [Some(1), None]);
    }

    #[test]
    fn a_zone_is_a_part_of_the_innermost_earlier_zone_that_it_lies_within() {
        let areas = rectangles(&[
            ("lot", Some(30), [0., 0., 100., 100.]),
            ("row", Some(9), [-3., 10., 90., 30.]),
            ("next row", None, [0., 24., 90., 50.]),
            ("overhanging space", Some(1), [10., 0., 20., 22.]),
            ("space in both rows", Some(1), [30., 20., 40., 40.]),
            ("space that overlaps it", Some(1), [33., 20., 43., 40.]),
            ("half outside", Some(4), [80., 60., 120., 90.]),
            ("space outside", Some(1), [130., 0., 140., 20.]),
            ("the same again", Some(1), [130., 0., 140., 20.]),
        ]);
        let parents = [None, Some(0), Some(0), Some(1), Some(2), Some(2), None, None, Some(7)];
        assert_eq!((&areas.parents[..], areas.capacity()), (&parents[..], Some(35)));
        assert_eq!(areas.parts_first(), [3, 1, 4, 5, 2, 0, 6, 8, 7]);
        let zones = [(-2., 20.), (60., 26.), (90., 70.), (110., 70.)].map(|at| zone_at(&areas, at));
        assert_eq!(zones, [1, 1, 0, 6].map(Some));
    }

    #[test]
    fn a_zone_for_the_rest_is_no_part_however_little_it_adds() {
        let areas = rectangles(&[
            ("most", Some(9), [0., 0., 98., 100.]),
            ("the rest", Some(2), [0., 0., 100., 100.]),
        ]);
        assert_eq!(areas.capacity(), Some(11));
        assert_eq!([(50., 50.), (99., 50.)].map(|at| zone_at(&areas, at)), [Some(0), Some(1)]);
    }

    #[test]
    fn an_ignored_area_is_in_no_zone_except_within_the_margin() {
        let areas =
            Areas::new(Vec::new(), vec![polygon(&[(0., 0.), (20., 0.), (20., 20.), (0., 20.)])]);
        assert_eq!([(18., 10.), (21., 10.)].map(|at| zone_at(&areas, at)), [None, Some(0)]);
        assert_eq!(
            [(18., 10.), (16., 10.)].map(|at| areas.contains(0, at.into(), 3.0)),
            [true, false]
        );
    }
}
