//! Kinds of about one size, which share a canvas and its features.

use std::time::Duration;

use super::{
    canvas::{FEWEST_TILES, Scale, View},
    changes::{Part, Watch},
    peaks::{self, Peaks},
};
use crate::{
    Model, Picture, Point, Rect, Result,
    models::{Learnt, PeakRule, Sampling},
};

/// The objects' size, as a share of the picture, for a model that was given no boxes.
pub(super) const UNKNOWN_SIZE: f64 = 0.05;

/// What every count of a search has in common.
pub(super) struct Method {
    pub model: Model,
    pub sampling: Sampling,
}

/// A kind's index, its boxes and negatives in fractions of the picture's sides, and its threshold.
pub(super) type Wanted<'a> = (usize, &'a [Vec<Rect>; 2], f32);

/// The time since the last picture, and how old the last whole count may get.
pub(super) type Reuse = Option<[Duration; 2]>;

/// What a picture holds of one kind, in fractions of its sides.
pub(crate) struct Detections {
    /// The surest first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub low_confidence: Vec<Point>,
    /// How many points make one object, if the model has a figure of its own.
    pub points_per_object: Option<f64>,
    /// The exemplars' mean width and height.
    pub size: [f64; 2],
}

pub(super) struct Pass {
    scale: Scale,
    members: Vec<Member>,
    /// Pinning counts the exemplars' own picture on the way, and that is often asked for first.
    pinned: Option<(Picture, Vec<Peaks>)>,
    last: Option<Last>,
}

struct Member {
    kind: usize,
    learnt: Learnt,
    threshold: f32,
    points_per_object: Option<f64>,
    size: [f64; 2],
}

struct Last {
    view: View,
    watch: Watch,
    /// Of its oldest scores.
    age: Duration,
    peaks: Vec<Peaks>,
}

impl Pass {
    pub(super) fn pin(
        Method { model, sampling }: &Method,
        scale: Scale,
        picture: &Picture,
        kinds: &[Wanted],
    ) -> Result<Self> {
        let (view, rule) = (scale.view(picture, Rect::WHOLE), model.loaded.network.recipe().peaks);
        let [height, width] = view.spans.each_ref().map(|span| span.whole as f64);
        let (members, peaks) = model.in_turn(|| {
            let features = model.loaded.features(view.draw(picture, &model.loaded.handle)?)?;
            let member = |&(kind, [boxes, negatives], threshold): &Wanted| {
                let [on_canvas, negatives]: [Vec<_>; 2] = [boxes, negatives]
                    .map(|boxes| boxes.iter().map(|rect| rect.scaled(width, height)).collect());
                let (learnt, scores) =
                    model.loaded.learn(&features, [&on_canvas, &negatives], *sampling)?;
                let peaks = Peaks::find(&scores, rule, threshold)?;
                let points_per_object = (rule == PeakRule::Paper)
                    .then(|| peaks::in_each(&peaks.cells, &on_canvas) as f64);
                let size = mean_size(boxes);
                Ok((Member { kind, learnt, threshold, points_per_object, size }, peaks))
            };
            kinds.iter().map(member).collect()
        })?;
        Ok(Self { scale, members, pinned: Some((picture.clone(), peaks)), last: None })
    }

    /// The next picture is counted whole.
    pub(super) fn forget(&mut self) {
        self.last = None;
    }

    /// Each member's kind, and what `picture` holds of it.
    pub(super) fn find(
        &mut self,
        method: &Method,
        picture: &Picture,
        window: Rect,
        reuse: Reuse,
    ) -> Result<Vec<(usize, Detections)>> {
        let view = self.scale.view(picture, window);
        let is_asked_for = |own: &Picture| view.area() == Rect::WHOLE && own.is_same_as(picture);
        let known = self.pinned.take().filter(|(own, _)| is_asked_for(own));
        let whole =
            |pass: &Self| known.map_or_else(|| pass.count(method, picture, &view), |own| Ok(own.1));
        let Some([elapsed, longest]) = reuse else {
            return Ok(self.found(&whole(self)?, &view));
        };
        // Taken, so that a count that fails leaves nothing half renewed.
        let (now, last) = (view.thumbnail(picture)?, self.last.take());
        let last = last.map(|last| Last { age: last.age.saturating_add(elapsed), ..last });
        let plan = last.filter(|last| last.view == view && last.age < longest).and_then(|last| {
            let parts = last.watch.parts(&now, self.reach(&view), FEWEST_TILES)?;
            (parts.is_empty() || self.scale.has_parts()).then_some((last, parts))
        });
        let last = match plan {
            Some((mut last, parts)) => {
                for part in parts {
                    self.renew(method, picture, &mut last, &part)?;
                    last.watch.note(&now, &part.core);
                }
                last
            }
            None => {
                let peaks = whole(self)?;
                Last { view, watch: Watch(now), age: Duration::ZERO, peaks }
            }
        };
        let found = self.found(&last.peaks, &last.view);
        self.last = Some(last);
        Ok(found)
    }

    fn count(&self, method: &Method, picture: &Picture, view: &View) -> Result<Vec<Peaks>> {
        let (loaded, network) = (&method.model.loaded, &method.model.loaded.network);
        method.model.in_turn(|| {
            let features = loaded.features(view.draw(picture, &loaded.handle)?)?;
            let peaks = |member: &Member| {
                let scores = loaded.scores(&features, &member.learnt, method.sampling)?;
                Ok(Peaks::find(&scores, network.recipe().peaks, member.threshold)?)
            };
            self.members.iter().map(peaks).collect()
        })
    }

    fn renew(
        &self,
        method: &Method,
        picture: &Picture,
        last: &mut Last,
        part: &Part,
    ) -> Result<()> {
        let fresh = self.count(method, picture, &last.view.part(&part.shown))?;
        for (peaks, fresh) in last.peaks.iter_mut().zip(fresh) {
            peaks.revise(|scores| part.blend(fresh.scores(), scores));
        }
        Ok(())
    }

    /// How many tiles away a change can move an object's centre.
    fn reach(&self, view: &View) -> usize {
        let sides = self.members.iter().map(|member| view.tiles_across(member.size));
        sides.fold(2, usize::max)
    }

    fn found(&self, peaks: &[Peaks], view: &View) -> Vec<(usize, Detections)> {
        let found = |(member, peaks): (&Member, &Peaks)| {
            let [points, low_confidence] =
                [&peaks.cells, &peaks.low_confidence].map(|cells| peaks.points(cells, view.area()));
            let points_per_object =
                member.points_per_object.or_else(|| peaks.for_each_of_the_sum());
            (
                member.kind,
                Detections { points, low_confidence, points_per_object, size: member.size },
            )
        };
        self.members.iter().zip(peaks).map(found).collect()
    }
}

fn mean_size(boxes: &[Rect]) -> [f64; 2] {
    let real = || boxes.iter().filter(|rect| rect.width > 0.0);
    match real().count() as f64 {
        0.0 => [UNKNOWN_SIZE; 2],
        count => [
            real().map(|rect| rect.width).sum::<f64>() / count,
            real().map(|rect| rect.height).sum::<f64>() / count,
        ],
    }
}
