//! One pass of the backbone, for kinds that share a canvas, and the scores that it can reuse.

use std::{sync::Arc, time::Duration};

use candle_core::Context;

use super::{
    changes::{ChangeDetector, ChangedRegion, thumbnail},
    evidence::Evidence,
};
use crate::{
    Model, Picture, Point, Rect, Result,
    models::{Cropping, Cue, Maps, Peaks, Sampling, Scale, Survey, View},
    runtime::Scorers,
};

/// The objects' size, as a share of the picture, for a model that was given no boxes.
const UNKNOWN_SIZE: f64 = 0.05;
/// A predicted box may be so many times its object's size, and take in the markings around it.
const MAX_BOX_EXCESS: f32 = 1.4;

/// A kind to pin.
pub(super) struct Target {
    pub kind: usize,
    pub picture: Picture,
    /// Its boxes are in fractions of the picture's sides.
    pub cue: Cue,
    pub threshold: Option<f32>,
}

#[derive(Clone, Copy)]
pub(super) struct Reuse {
    /// Since the last picture.
    pub elapsed: Duration,
    /// How old a score may get.
    pub max_age: Duration,
}

/// What a picture holds of one kind, in fractions of its sides.
#[derive(Clone, Debug)]
pub(crate) struct Detections {
    /// The most confident first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub low_confidence: Vec<Point>,
    /// How many points make one object, if the count is not the number of points.
    pub points_per_object: Option<f64>,
    /// The exemplars' mean width and height, or for a built-in kind those of its objects.
    pub size: [f64; 2],
}

impl Detections {
    /// Of the confident ones, if the model predicts boxes.
    pub(super) fn boxes(&self) -> Vec<Rect> {
        self.points.iter().filter_map(Rect::around).collect()
    }

    /// Of all, in the usual size unless an object is clearly larger.
    pub(super) fn footprints(&self) -> impl Iterator<Item = Rect> {
        self.points.iter().chain(&self.low_confidence).filter_map(|point| {
            let [width, height] =
                [(point.width, self.size[0]), (point.height, self.size[1])].map(|(side, usual)| {
                    Some((side.unwrap_or(0.0) / MAX_BOX_EXCESS).max(usual as f32))
                });
            Rect::around(&Point { width, height, ..Point::new(point.x, point.y, 0.0) })
        })
    }
}

pub(super) struct Pass {
    /// Dropped before the model, which then returns all GPU memory.
    scorers: Scorers,
    model: Model,
    /// The scorers work at any, so it may be changed between counts.
    pub scale: Scale,
    members: Vec<Member>,
    /// Pinning scores the exemplars' picture on the way, and that is often the first to be counted.
    pinned: Option<(Picture, View, Vec<Maps>)>,
    /// Of the exemplars' picture, until the first count.
    survey: Option<Arc<Survey>>,
    cache: Option<ScoreCache>,
    /// The exemplars' picture, and each member's objects in it.
    pub objects: (Picture, Vec<Detections>),
}

struct Member {
    kind: usize,
    threshold: f32,
    points_per_object: Option<f64>,
    size: [f64; 2],
    /// Whether `size` follows the objects, for want of exemplars.
    is_built_in: bool,
}

struct ScoreCache {
    view: View,
    changes: ChangeDetector,
    /// The age of its oldest scores.
    age: Duration,
    /// One for each member, as are the peaks.
    scores: Vec<Maps>,
    peaks: Vec<Peaks>,
}

impl Pass {
    pub(super) fn pin(
        model: &Model,
        sampling: Sampling,
        threshold: f32,
        scale: Scale,
        targets: &[&Target],
        surveys: bool,
    ) -> Result<Self> {
        let picture = &targets.first().context("there is nothing to count")?.picture;
        let view = scale.view(picture, Rect::WHOLE);
        let [height, width] = view.spans.each_ref().map(|span| span.whole as f64);
        let on_canvas =
            |target: &&Target| target.cue.filter_map(|rect| Some(rect.scaled(width, height)));
        let cues: Vec<_> = targets.iter().map(on_canvas).collect();
        let (scorers, maps, survey) = model.pin(picture, &view, &cues, sampling, surveys)?;
        let members = targets.iter().zip(&maps).zip(&cues).map(|((target, maps), cue)| {
            let threshold = target.threshold.unwrap_or(threshold);
            Member {
                kind: target.kind,
                threshold,
                points_per_object: model.network().points_per_object(
                    &maps.scores,
                    threshold,
                    cue.exemplars(),
                ),
                size: mean_size(target.cue.exemplars()).unwrap_or([UNKNOWN_SIZE; 2]),
                is_built_in: matches!(cue, Cue::BuiltIn(_)),
            }
        });
        let mut pass = Self {
            model: model.clone(),
            scale,
            scorers,
            members: members.collect(),
            pinned: None,
            survey: survey.map(Arc::new),
            cache: None,
            objects: (picture.clone(), Vec::new()),
        };
        let found = pass.detections(&pass.peaks(&maps), &view);
        pass.objects.1 = found.into_iter().map(|(_, found)| found).collect();
        Ok(Self { pinned: Some((picture.clone(), view, maps)), ..pass })
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|member| member.kind)
    }

    /// What a pinning with a survey has shown, if `kind` is a member and nothing has been counted.
    pub(super) fn evidence(&self, kind: usize) -> Option<Evidence> {
        let member = self.kinds().position(|member| member == kind)?;
        Some(Evidence {
            survey: self.survey.clone()?,
            scores: self.pinned.as_ref()?.2.get(member)?.scores.clone(),
            objects: self.objects.1.get(member)?.points.clone(),
            scale: self.scale,
        })
    }

    /// The next picture is counted whole.
    pub(super) fn clear_cache(&mut self) {
        self.cache = None;
    }

    /// Each member's kind, and what `picture` holds of it.
    pub(super) fn detect(
        &mut self,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<Vec<(usize, Detections)>> {
        self.survey = None;
        let view = self.scale.view(picture, window);
        let pinned = self
            .pinned
            .take()
            .filter(|(pinned, seen, _)| *seen == view && pinned.is_same_as(picture));
        let score_whole = || match pinned {
            Some((.., maps)) => Ok(maps),
            None => self.model.score(&self.scorers, picture, &view),
        };
        let Some(Reuse { elapsed, max_age }) = reuse else {
            let peaks = self.peaks(&score_whole()?);
            return Ok(self.detections(&peaks, &view));
        };
        // Taken, so that a count that fails leaves nothing half updated.
        let (now, cache) = (thumbnail(picture, &view)?, self.cache.take());
        let cache =
            cache.map(|cache| ScoreCache { age: cache.age.saturating_add(elapsed), ..cache });
        let plan =
            cache.filter(|cache| cache.view == view && cache.age < max_age).and_then(|cache| {
                let regions = cache.changes.regions(&now, self.reach(&view))?;
                (regions.is_empty() || self.scale.cropping == Cropping::Local)
                    .then_some((cache, regions))
            });
        let cache = match plan {
            Some((cache, regions)) if regions.is_empty() => cache,
            Some((mut cache, regions)) => {
                self.rescore(picture, &mut cache, &regions)?;
                regions.iter().for_each(|region| cache.changes.update(&now, &region.core));
                ScoreCache { peaks: self.peaks(&cache.scores), ..cache }
            }
            None => {
                let (scores, changes) = (score_whole()?, ChangeDetector(now));
                ScoreCache {
                    view,
                    changes,
                    age: Duration::ZERO,
                    peaks: self.peaks(&scores),
                    scores,
                }
            }
        };
        let detections = self.detections(&cache.peaks, &cache.view);
        self.cache = Some(cache);
        Ok(detections)
    }

    /// Only the regions' scores change, however they are computed: the rest must not flicker.
    fn rescore(
        &self,
        picture: &Picture,
        cache: &mut ScoreCache,
        regions: &[ChangedRegion],
    ) -> Result<()> {
        let score = |view: &View| self.model.score(&self.scorers, picture, view);
        let whole =
            (regions.len() > self.model.max_crops()).then(|| score(&cache.view)).transpose()?;
        let tile_rows = cache.view.spans[0].part.len() / cache.view.tile;
        for region in regions {
            let fresh = match &whole {
                Some(whole) => {
                    let cut = |maps: &Maps| maps.map(|map| region.cut_from(map, tile_rows));
                    whole.iter().map(cut).collect()
                }
                None => score(&cache.view.crop(&region.crop))?,
            };
            let old = cache.scores.iter_mut().flat_map(Maps::iter_mut);
            for (old, fresh) in old.zip(fresh.iter().flat_map(Maps::iter)) {
                region.blend(fresh, old);
            }
        }
        Ok(())
    }

    /// How many tiles away a change can move an object's centre.
    fn reach(&self, view: &View) -> usize {
        let sides = self.members.iter().map(|member| view.tiles_across(member.size));
        sides.fold(2, usize::max)
    }

    fn peaks(&self, scores: &[Maps]) -> Vec<Peaks> {
        let members = self.members.iter().zip(scores);
        members
            .map(|(member, scores)| self.model.network().peaks(scores, member.threshold))
            .collect()
    }

    fn detections(&mut self, peaks: &[Peaks], view: &View) -> Vec<(usize, Detections)> {
        let area = view.area();
        let [left, top, across, down] =
            [area.x, area.y, area.width, area.height].map(|at| at as f32);
        let on_picture = |at: &Point| Point {
            width: at.width.map(|width| width * across),
            height: at.height.map(|height| height * down),
            ..Point::new(left + at.x * across, top + at.y * down, at.score)
        };
        let detections = |(member, peaks): (&mut Member, &Peaks)| {
            let [points, low_confidence] = [&peaks.points, &peaks.low_confidence]
                .map(|points| points.iter().map(on_picture).collect());
            let points_per_object = member.points_per_object.or(peaks.points_per_object);
            let mut found =
                Detections { points, low_confidence, points_per_object, size: member.size };
            if member.is_built_in {
                member.size = mean_size(&found.boxes()).unwrap_or(member.size);
                found.size = member.size;
            }
            (member.kind, found)
        };
        self.members.iter_mut().zip(peaks).map(detections).collect()
    }
}

pub(super) fn mean_size(boxes: &[Rect]) -> Option<[f64; 2]> {
    let real = || boxes.iter().filter(|rect| rect.width > 0.0);
    let mean = |side: fn(&Rect) -> f64| real().map(side).sum::<f64>() / real().count() as f64;
    real().next().map(|_| [mean(|rect| rect.width), mean(|rect| rect.height)])
}
