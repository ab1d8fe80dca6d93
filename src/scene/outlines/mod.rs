//! Finds outlines that cannot mean what they say. One whose meaning is plain is mended, and every
//! such case gets a warning that names it.

mod evidence;
mod percentages;
mod scale;
mod tangles;

use std::sync::Arc;

use kurbo::{Affine, Rect};

use crate::analytics::{
    polygon::{Corners, MAX_CORNERS, Polygon},
    zones::{Areas, Zone},
};
use evidence::Evidence;

/// Of a list of warnings, and of the names in one.
const MAX_LISTED: usize = 6;
/// Fractions of the picture's sides may overhang it a little.
const MAX_FRACTION: f64 = 1.1;
/// A space with less than this share on the picture would always look free.
const MIN_SHARE_ON_PICTURE: f64 = 0.25;
/// If a larger share of the spaces is off the picture, the others are in the wrong place too.
const MAX_SHARE_OF_SPACES_OFF: f64 = 0.25;

/// A polygon from a file's corners, which are put in order if they cross. `name` is for the warning.
pub(super) fn polygon(
    corners: &Corners,
    name: &str,
    warnings: &mut Vec<String>,
) -> Result<Polygon, String> {
    refuse_fractions(corners)?;
    let mut corners = corners.clone();
    let was_tangled = corners.len() <= MAX_CORNERS && tangles::untangle(&mut corners)?;
    let polygon = Polygon::checked(&corners, None)?;
    if was_tangled {
        warnings.push(format!(
            "the polygon of {name} crosses itself, so its points were put in order around it. \
             Check its outline"
        ));
    }
    Ok(polygon)
}

pub(super) fn refuse_fractions(corners: &Corners) -> Result<(), String> {
    match corners.len() > 2 && corners.iter().flatten().all(|value| value.abs() <= MAX_FRACTION) {
        true => Err("its points are fractions of the picture's sides: give them in pixels".into()),
        false => Ok(()),
    }
}

/// The first few, and the number of the others.
pub(super) fn shortened(mut warnings: Vec<String>) -> Vec<String> {
    if let Some(others @ 2..) = warnings.len().checked_sub(MAX_LISTED) {
        warnings.truncate(MAX_LISTED);
        warnings.push(format!("the scene has {others} more such faults"));
    }
    warnings
}

/// `areas` as they are meant for a picture of `size` with these exemplars, and the warnings.
pub(super) fn fit(
    areas: &Arc<Areas>,
    [width, height]: [u32; 2],
    exemplars: impl Iterator<Item = crate::Rect>,
) -> Result<(Arc<Areas>, Vec<String>), String> {
    let exemplars = exemplars.take(scale::MAX_EXEMPLARS);
    let exemplars =
        exemplars.map(|rect| Rect::from_origin_size((rect.x, rect.y), (rect.width, rect.height)));
    let picture = Rect::new(0.0, 0.0, width.into(), height.into());
    let mut fitting = Fitting {
        zones: areas.zones.clone(),
        ignored: areas.ignored.clone(),
        evidence: Evidence { picture, exemplars: exemplars.collect() },
        picture: format!("{width}×{height} picture"),
        warnings: Vec::new(),
    };
    let is_doubtful = match percentages::to_pixels(&fitting.evidence) {
        Some(to_pixels) => {
            fitting.convert_percentages(to_pixels);
            fitting.warn_of_percentages(to_pixels)
        }
        None => false,
    };
    if !is_doubtful {
        fitting.warn_of_scale();
    }
    fitting.drop_spaces_off_picture()?;
    // Nothing is changed without a warning.
    let areas = match fitting.warnings.is_empty() {
        true => areas.clone(),
        false => Areas::new(fitting.zones, fitting.ignored).into(),
    };
    Ok((areas, fitting.warnings))
}

struct Fitting {
    zones: Vec<Zone>,
    ignored: Vec<Polygon>,
    evidence: Evidence,
    /// As messages call it.
    picture: String,
    warnings: Vec<String>,
}

impl Fitting {
    fn spaces_and_others(&self) -> (Vec<&Zone>, Vec<&Zone>) {
        self.zones.iter().partition(|zone| zone.is_space())
    }

    fn polygons(&self) -> impl Iterator<Item = &Polygon> {
        self.zones.iter().map(|zone| &zone.polygon).chain(&self.ignored)
    }

    fn convert_percentages(&mut self, to_pixels: Affine) {
        let are_certain =
            |zones: &[&Zone]| percentages::are_certain(zones, &self.evidence, to_pixels);
        let spaces_are = are_certain(&self.spaces_and_others().0);
        let is_certain =
            |zone: &Zone| if zone.is_space() { spaces_are } else { are_certain(&[zone]) };
        let certain: Vec<_> = self.zones.iter().map(is_certain).collect();
        // A file that has no outline in pixels has all in the same unit.
        let all_are = certain.contains(&true) && self.polygons().all(percentages::is_near_origin);
        let mut names = Vec::new();
        let mut convert = |polygon: &mut Polygon, name: String| {
            *polygon = Polygon::new(polygon.corners.iter().map(|&at| to_pixels * at).collect());
            names.push(name);
        };
        for (zone, _) in self.zones.iter_mut().zip(certain).filter(|&(_, is)| is || all_are) {
            convert(&mut zone.polygon, format!("{:?}", zone.name));
        }
        for (index, polygon) in self.ignored.iter_mut().enumerate().filter(|_| all_are) {
            convert(polygon, ignored_name(index));
        }
        if !names.is_empty() {
            self.warnings.push(format!(
                "every corner of {} is within 100 pixels of the origin, with no room for the \
                 capacity, so the points were read as percentages of the {}. Give them in pixels",
                list(names),
                self.picture
            ));
        }
    }

    /// Returns whether that was of a zone.
    fn warn_of_percentages(&mut self, to_pixels: Affine) -> bool {
        let in_pixels = || self.polygons().filter(|polygon| !percentages::is_near_origin(polygon));
        let others = percentages::Others {
            exist: in_pixels().next().is_some(),
            have_decimals: in_pixels().any(percentages::has_decimals),
        };
        let is_likely = |polygon: &Polygon| {
            percentages::is_near_origin(polygon)
                && percentages::is_likely(polygon, &others, &self.evidence, to_pixels)
        };
        let zones = self.zones.iter().filter(|zone| {
            is_likely(&zone.polygon)
                && percentages::is_crowded(&[zone], &self.evidence, to_pixels) != Some(false)
                // The farthest spaces of a lot are small.
                && !(zone.is_space() && others.exist && !percentages::has_decimals(&zone.polygon))
        });
        let mut names: Vec<_> = zones.map(|zone| format!("{:?}", zone.name)).collect();
        let has_zone = !names.is_empty();
        let ignored = self.ignored.iter().enumerate().filter(|(_, polygon)| is_likely(polygon));
        names.extend(ignored.map(|(index, _)| ignored_name(index)));
        if !names.is_empty() {
            self.warnings.push(format!(
                "every corner of {} is within 100 pixels of the origin. If the points are \
                 percentages, give them in pixels of the {}",
                list(names),
                self.picture
            ));
        }
        has_zone
    }

    fn warn_of_scale(&mut self) {
        let (spaces, others) = self.spaces_and_others();
        let findings = [
            (scale::of_spaces(&spaces, &self.evidence), spaces),
            (scale::of_zones(&others, &self.evidence).filter(|_| !others.is_empty()), others),
        ];
        let warning = |(copy, zones): (Option<&str>, Vec<&Zone>)| {
            Some(format!(
                "the outlines of {} do not fit the exemplars, and seem to have been drawn on a {} \
                 copy of the {}. Give them in its pixels, or else their counts are wrong",
                list(zones.iter().map(|zone| format!("{:?}", zone.name)).collect()),
                copy?,
                self.picture
            ))
        };
        let warnings: Vec<_> = findings.into_iter().filter_map(warning).collect();
        self.warnings.extend(warnings);
    }

    fn drop_spaces_off_picture(&mut self) -> Result<(), String> {
        let (picture, spaces) = (self.evidence.picture, self.spaces_and_others().0.len());
        let is_off = |zone: &mut Zone| {
            let bounds = zone.polygon.bounds;
            zone.is_space()
                && bounds.intersect(picture).area() < MIN_SHARE_ON_PICTURE * bounds.area()
        };
        let off: Vec<_> =
            self.zones.extract_if(.., is_off).map(|zone| format!("{:?}", zone.name)).collect();
        let (number, names, picture) = (off.len(), list(off), &self.picture);
        let are_many = number > 1 && number as f64 > MAX_SHARE_OF_SPACES_OFF * spaces as f64;
        match number {
            0 => {}
            _ if are_many || self.zones.is_empty() => {
                return Err(format!(
                    "{number} of the {spaces} spaces lie outside the {picture} ({names}). If they \
                     were drawn on a larger one, give them in pixels of this"
                ));
            }
            1 => self.warnings.push(format!("{names} lies outside the {picture}, and is left out")),
            _ => self.warnings.push(format!(
                "{names} lie outside the {picture}, and are left out. If the spaces were drawn on \
                 a larger one, give them in pixels of this"
            )),
        }
        Ok(())
    }
}

pub(super) fn ignored_name(index: usize) -> String {
    format!("ignored area {}", index + 1)
}

fn list(names: Vec<String>) -> String {
    match names.len().checked_sub(MAX_LISTED) {
        Some(others @ 1..) => format!("{} and {others} more", names[..MAX_LISTED].join(", ")),
        _ => names.join(", "),
    }
}
