//! The paths that objects have just taken.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use kurbo::Point;

use super::{
    render::{Canvas, Figure, Result},
    view::{Object, View},
};

const MAX_AGE: Duration = Duration::from_secs(2);
const MAX_STEPS: usize = 20;
/// A trail narrows towards its end in this many stages.
const WIDTHS: usize = 4;

/// For each track, the newest place first. The steps between them have one length, so that a few
/// sprites serve for all, and an object that only trembles leaves no trail.
#[derive(Default)]
pub(super) struct Trails(HashMap<u64, VecDeque<(Point, Duration)>>);

impl Trails {
    pub(super) fn draw(
        &mut self,
        canvas: &mut Canvas,
        view: &View,
        objects: &[Object],
        now: Duration,
    ) -> Result<()> {
        let (step, mut earlier) = ((view.side / 110.0).max(6.0), std::mem::take(&mut self.0));
        let widest = (view.side / 260.0).max(2.5);
        for object in objects {
            let Some(id) = object.id else { continue };
            let mut trail = earlier.remove(&id).unwrap_or_default();
            extend(&mut trail, object.at, step, now);
            for index in (1..trail.len()).rev() {
                let [from, to] = [index, index - 1].map(|index| canvas.pixel(trail[index].0));
                let stage = WIDTHS - index * WIDTHS / trail.len();
                let width = (widest * stage as f64 / WIDTHS as f64).into();
                let reach = [to[0] - from[0], to[1] - from[1]];
                canvas
                    .put_on_pixel(Figure::Segment { reach, width, colour: object.colour }, from)?;
            }
            self.0.insert(id, trail);
        }
        Ok(())
    }
}

fn extend(trail: &mut VecDeque<(Point, Duration)>, at: Point, step: f64, now: Duration) {
    let Some(&(mut head, _)) =
        trail.front().filter(|(head, _)| head.distance(at) < step * MAX_STEPS as f64)
    else {
        *trail = [(at, now)].into();
        return;
    };
    while head.distance(at) >= step {
        head += step * (at - head).normalize();
        trail.push_front((head, now));
    }
    let recent = trail.iter().take_while(|&&(_, time)| now.saturating_sub(time) <= MAX_AGE).count();
    trail.truncate(recent.clamp(1, MAX_STEPS + 1));
}
