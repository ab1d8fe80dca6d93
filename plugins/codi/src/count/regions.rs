//! Objects as boxes, for elements that know only GStreamer's standard metas.

use codi::{
    Point, Report,
    unstable::{ClassScale, SceneTracker},
};
use gst::glib;
use gst_video::VideoRegionOfInterestMeta;

/// The label of objects that have no class.
const OBJECT: &str = "object";

#[derive(Debug)]
pub(super) struct Region {
    label: String,
    /// Left, top, right and bottom, in fractions of the frame's sides.
    edges: [f64; 4],
    score: f32,
    id: u64,
    /// The timestamp of the frame of its first detection.
    #[cfg_attr(not(feature = "analytics"), expect(dead_code))]
    first_seen: Option<gst::ClockTime>,
}

impl Region {
    /// Each object's own box, or else one of the exemplars' size around its point.
    pub(super) fn of_points(
        report: &Report,
        classes: &[ClassScale],
        tracker: &SceneTracker,
    ) -> impl Iterator<Item = Self> {
        let size_of = |point: &Point| match point.width.zip(point.height) {
            Some((width, height)) => {
                Some([width / report.width as f32, height / report.height as f32].map(f64::from))
            }
            None => {
                let mut names = report.classes.iter().map(|class| &class.name);
                let index = names.position(|name| point.class.as_ref() == Some(name));
                Some(classes.get(index.unwrap_or(0))?.size)
            }
        };
        report.points.iter().filter_map(move |point| {
            let [width, height] = size_of(point)?;
            let (x, y) = (
                f64::from(point.x / report.width as f32),
                f64::from(point.y / report.height as f32),
            );
            let edges = [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0];
            Some(Self {
                label: point.class.as_deref().unwrap_or(OBJECT).into(),
                edges: edges.map(|edge| edge.clamp(0.0, 1.0)),
                score: point.score,
                id: point.id?,
                first_seen: tracker.first_pts(point).map(gst::ClockTime::from_nseconds),
            })
        })
    }

    /// Left, top, width and height.
    fn in_pixels(&self, frame: [u32; 2]) -> [u32; 4] {
        let sides = frame.map(f64::from);
        let [left, top, right, bottom] =
            [0, 1, 2, 3].map(|edge| (self.edges[edge] * sides[edge % 2]).round() as u32);
        [left, top, right - left, bottom - top]
    }
}

pub(super) fn attach_region_metas(
    regions: &[Region],
    frame: [u32; 2],
    buffer: &mut gst::BufferRef,
) {
    for region in regions {
        let mut meta =
            VideoRegionOfInterestMeta::add(buffer, &region.label, region.in_pixels(frame).into());
        meta.set_id((region.id % i32::MAX as u64) as i32);
        meta.add_param(
            gst::Structure::builder("detection")
                .field("confidence", f64::from(region.score))
                .build(),
        );
    }
}

#[cfg(feature = "analytics")]
pub(super) fn attach_analytics(
    regions: &[Region],
    frame: [u32; 2],
    buffer: &mut gst::BufferRef,
) -> Result<(), glib::BoolError> {
    use gst_analytics::{AnalyticsRelationMeta, AnalyticsTrackingMtd, RelTypes, prelude::*};

    if buffer.meta::<AnalyticsRelationMeta>().is_none() {
        let _ = AnalyticsRelationMeta::add(buffer);
    }
    let now = buffer.pts().unwrap_or_default();
    for region in regions {
        // `mtd_mut` borrows it for good, so it is fetched anew.
        let Some(mut meta) = buffer.meta_mut::<AnalyticsRelationMeta>() else { break };
        let [x, y, width, height] = region.in_pixels(frame).map(|value| value as i32);
        let label = glib::Quark::from_str(&region.label);
        let detection = meta.add_od_mtd(label, x, y, width, height, region.score)?.id();
        let track = meta.add_tracking_mtd(region.id, region.first_seen.unwrap_or(now))?.id();
        meta.set_relation(RelTypes::RELATE_TO, detection, track)?;
        if let Some(mut track) = meta.mtd_mut::<AnalyticsTrackingMtd>(track) {
            track.update_last_seen(now)?;
        }
    }
    Ok(())
}

#[cfg(not(feature = "analytics"))]
pub(super) fn attach_analytics(
    _: &[Region],
    _: [u32; 2],
    _: &mut gst::BufferRef,
) -> Result<(), glib::BoolError> {
    Ok(())
}
