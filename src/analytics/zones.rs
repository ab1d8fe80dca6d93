//! Zones, how they lie within each other, and areas to ignore.

use kurbo::{Point, Rect};

use super::polygon::{EDGE_TOLERANCE, Polygon};

/// The share of a zone that must lie within an earlier one for it to be a part of that.
const MIN_SHARE_OF_ZONE: f64 = 0.9;
/// The same for a single space, which often overhangs its row.
const MIN_SHARE_OF_SPACE: f64 = 0.5;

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

    fn lies_within(&self, other: &Self) -> bool {
        let overhangs = self.is_space() && !other.is_space();
        let min_share = if overhangs { MIN_SHARE_OF_SPACE } else { MIN_SHARE_OF_ZONE };
        self.polygon.share_within(&other.polygon) >= min_share
    }
}

/// With no zones, the whole picture is zone 0.
#[derive(Debug, Default)]
pub(crate) struct Areas {
    pub zones: Vec<Zone>,
    pub ignored: Vec<Polygon>,
    /// For each zone, the earlier zone that it is directly a part of.
    parents: Vec<Option<usize>>,
}

impl Areas {
    /// `zones` are in the file's order, which decides what is a part of what.
    pub(crate) fn new(zones: Vec<Zone>, ignored: Vec<Polygon>) -> Self {
        let mut parents: Vec<Option<usize>> = Vec::new();
        for zone in &zones {
            let mut parent = None;
            for (index, &above) in parents.iter().enumerate() {
                if above == parent && zone.lies_within(&zones[index]) {
                    parent = Some(index);
                }
            }
            parents.push(parent);
        }
        Self { zones, ignored, parents }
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

    /// The first zone that contains `at`, unless `at` is in an ignored area.
    pub(crate) fn zone_at(&self, at: Point) -> Option<usize> {
        (0..self.zones.len().max(1)).find(|&zone| self.contains(zone, at, EDGE_TOLERANCE))
    }

    /// Whether `at` is in `zone`, or has left it by no more than `margin`.
    pub(crate) fn contains(&self, zone: usize, at: Point, margin: f64) -> bool {
        self.zones.get(zone).is_none_or(|zone| zone.polygon.contains(at, margin))
            && !self.ignored.iter().any(|polygon| polygon.contains(at, -margin))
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

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    fn polygon(corners: &[(f64, f64)]) -> Polygon {
        Polygon::new(corners.iter().map(|&corner| corner.into()).collect())
    }

    pub(crate) fn zones(outlines: &[&[(f64, f64)]]) -> Areas {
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
            assert_eq!(areas.zone_at((70.0 * along, 30.0 * along).into()), Some(0));
        }
        assert_eq!([(50., 5.), (50., -0.1)].map(|at| areas.zone_at(at.into())), [Some(1), None]);
    }

    #[test]
    fn an_ignored_area_is_in_no_zone_except_within_the_margin() {
        let areas =
            Areas::new(Vec::new(), vec![polygon(&[(0., 0.), (20., 0.), (20., 20.), (0., 20.)])]);
        assert_eq!([(18., 10.), (21., 10.)].map(|at| areas.zone_at(at.into())), [None, Some(0)]);
        assert_eq!(
            [(18., 10.), (16., 10.)].map(|at| areas.contains(0, at.into(), 3.0)),
            [true, false]
        );
    }
}
