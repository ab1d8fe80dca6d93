//! Objects as boxes, for elements that know only GStreamer's own metas.

use codi::{Report, SceneCounter};
use gst::glib;
use gst_video::{VideoInfo, VideoRegionOfInterestMeta};

/// The label of objects that have no class.
const OBJECT: &str = "object";

pub(super) struct Detection {
    label: String,
    /// Left, top, right and bottom, in fractions of the frame's sides.
    edges: [f64; 4],
    score: f32,
    id: u64,
}

impl Detection {
    /// A box of the exemplars' size round each point.
    pub(super) fn of_points(report: &Report, counter: &SceneCounter) -> impl Iterator<Item = Self> {
        report.points.iter().filter_map(|point| {
            let [width, height] = counter.size_of(point)?;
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
            })
        })
    }

    /// Left, top, width and height.
    fn in_pixels(&self, frame: &VideoInfo) -> [u32; 4] {
        let sides = [frame.width(), frame.height()].map(f64::from);
        let [left, top, right, bottom] =
            [0, 1, 2, 3].map(|edge| (self.edges[edge] * sides[edge % 2]).round() as u32);
        [left, top, right - left, bottom - top]
    }
}

pub(super) fn attach_regions(
    detections: &[Detection],
    frame: &VideoInfo,
    buffer: &mut gst::BufferRef,
) {
    for detection in detections {
        let mut region = VideoRegionOfInterestMeta::add(
            buffer,
            &detection.label,
            detection.in_pixels(frame).into(),
        );
        region.set_id((detection.id % i32::MAX as u64) as i32);
        region.add_param(
            gst::Structure::builder("detection")
                .field("confidence", f64::from(detection.score))
                .build(),
        );
    }
}

#[cfg(feature = "analytics")]
pub(super) fn attach_analytics(
    detections: &[Detection],
    frame: &VideoInfo,
    buffer: &mut gst::BufferRef,
) -> Result<(), glib::BoolError> {
    use gst_analytics::{AnalyticsRelationMeta, prelude::*};

    if buffer.meta::<AnalyticsRelationMeta>().is_none() {
        let _ = AnalyticsRelationMeta::add(buffer);
    }
    let Some(mut meta) = buffer.meta_mut::<AnalyticsRelationMeta>() else { return Ok(()) };
    for detection in detections {
        let [x, y, width, height] = detection.in_pixels(frame).map(|value| value as i32);
        meta.add_od_mtd(
            glib::Quark::from_str(&detection.label),
            x,
            y,
            width,
            height,
            detection.score,
        )?;
    }
    Ok(())
}

#[cfg(not(feature = "analytics"))]
pub(super) fn attach_analytics(
    _: &[Detection],
    _: &VideoInfo,
    _: &mut gst::BufferRef,
) -> Result<(), glib::BoolError> {
    Ok(())
}
