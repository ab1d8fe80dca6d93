//! Draws one frame's overlay, layer by layer.

use std::time::Duration;

use codi::Report;
use kurbo::Rect;

use super::{
    clutter::{Clutter, Obstacle},
    labels::{Slots, Writer},
    mapping::Mapping,
    objects,
    outlines::Outlines,
    render::{Canvas, Outline, Result},
    settings::Settings,
    trails::Trails,
    view::View,
};

/// Stands in for the timestamps of frames that have none.
const FRAME_TIME: Duration = Duration::from_millis(40);

/// What earlier frames have left: the trails, and the labels' places.
#[derive(Default)]
pub(super) struct Painter {
    trails: Trails,
    slots: Slots,
    /// The last frame's.
    view: Option<View>,
    time: Duration,
}

impl Painter {
    /// Without a `mapping`, only the totals have a known place.
    pub(super) fn draw(
        &mut self,
        canvas: &mut Canvas,
        report: &Report,
        mapping: Option<Mapping>,
        settings: &Settings,
        pts: Option<Duration>,
    ) -> Result<()> {
        let view = View::new(canvas, report, mapping.unwrap_or(Mapping::IDENTITY));
        let now = pts.unwrap_or(self.time + FRAME_TIME);
        if self.view != Some(view) || now < self.time {
            *self = Self { view: Some(view), ..Self::default() };
        }
        self.time = now;
        let (outlines, objects) = match mapping {
            Some(_) => {
                (Outlines::new(&view, report, settings), view.objects(report, settings.steady))
            }
            None => Default::default(),
        };

        let (drawn, mut clutter) = (outlines.drawn(&view, settings), Clutter::new(&view));
        for arrow in drawn.iter().filter(|outline| matches!(outline, Outline::Arrow { .. })) {
            clutter.add(arrow.bounds(), Obstacle::Mark);
        }
        canvas.set_outlines(drawn, view.visible)?;
        self.trails.draw(canvas, &view, if settings.trails { &objects } else { &[] }, now)?;
        for id in objects::draw(canvas, &view, &objects, settings)? {
            clutter.add(id, Obstacle::Mark);
        }
        let dot = 3.0 * view.dot_radius(objects.len());
        for object in &objects {
            clutter.add(object.bounds, Obstacle::Object);
            clutter.add(Rect::from_center_size(object.at, (dot, dot)), Obstacle::Mark);
        }
        Writer { canvas, view: &view, settings, clutter, now }.write(
            report,
            &outlines,
            &mut self.slots,
        )
    }
}
