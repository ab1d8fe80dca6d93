//! One level of a pass's image pyramid: its canvas, and the scores on it that can be reused.

use std::time::Duration;

use super::{
    changes::{ChangeDetector, ChangedRegion, thumbnail},
    detections::Detections,
    scoring::Scoring,
};
use crate::{
    Picture, Rect, Result,
    models::{Cropping, Maps, Peaks, Scale, View},
};

/// A picture to count.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub picture: &'a Picture,
    /// In fractions of its sides. Objects outside it may be missed.
    pub window: Rect,
    pub reuse: Option<Reuse>,
}

impl<'a> Input<'a> {
    pub(super) fn whole(picture: &'a Picture) -> Self {
        Self { picture, window: Rect::WHOLE, reuse: None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reuse {
    /// Since the last picture.
    pub elapsed: Duration,
    /// How old a score may get.
    pub max_age: Duration,
}

pub(super) struct Level {
    /// It may be changed between counts.
    pub scale: Scale,
    /// Pinning scores the exemplars' picture on the way, and that is often the first to be counted.
    pub pinned: Option<(Picture, View, Vec<Maps>)>,
    cache: Option<ScoreCache>,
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

impl Level {
    pub(super) fn new(scale: Scale) -> Self {
        Self { scale, pinned: None, cache: None }
    }

    /// The next picture is counted whole.
    pub(super) fn clear_cache(&mut self) {
        self.cache = None;
    }

    /// One for each member.
    pub(super) fn detect(&mut self, scoring: &Scoring, input: Input) -> Result<Vec<Detections>> {
        let Input { picture, window, reuse } = input;
        let view = self.scale.view(picture, window);
        let pinned = self
            .pinned
            .take()
            .filter(|(pinned, seen, _)| *seen == view && pinned.is_same_as(picture));
        let score_whole = || match pinned {
            Some((.., maps)) => Ok(maps),
            None => scoring.scores(picture, &view),
        };
        let Some(Reuse { elapsed, max_age }) = reuse else {
            return Ok(scoring.detections(&scoring.peaks(&score_whole()?), &view));
        };
        // Taken, so that a count that fails leaves nothing half updated.
        let (now, cache) = (thumbnail(picture, &view)?, self.cache.take());
        let cache =
            cache.map(|cache| ScoreCache { age: cache.age.saturating_add(elapsed), ..cache });
        let plan =
            cache.filter(|cache| cache.view == view && cache.age < max_age).and_then(|cache| {
                let regions = cache.changes.regions(&now, scoring.reach(&view))?;
                (regions.is_empty() || self.scale.cropping == Cropping::Local)
                    .then_some((cache, regions))
            });
        let cache = match plan {
            Some((cache, regions)) if regions.is_empty() => cache,
            Some((mut cache, regions)) => {
                cache.rescore(scoring, picture, &regions)?;
                regions.iter().for_each(|region| cache.changes.update(&now, &region.core));
                ScoreCache { peaks: scoring.peaks(&cache.scores), ..cache }
            }
            None => {
                let (scores, changes) = (score_whole()?, ChangeDetector(now));
                let (peaks, age) = (scoring.peaks(&scores), Duration::ZERO);
                ScoreCache { view, changes, age, peaks, scores }
            }
        };
        let cache = self.cache.insert(cache);
        Ok(scoring.detections(&cache.peaks, &cache.view))
    }
}

impl ScoreCache {
    /// Only the regions' scores change, however they are computed: the rest must not flicker.
    fn rescore(
        &mut self,
        scoring: &Scoring,
        picture: &Picture,
        regions: &[ChangedRegion],
    ) -> Result<()> {
        let score = |view: &View| scoring.scores(picture, view);
        let whole =
            (regions.len() > scoring.model.max_crops()).then(|| score(&self.view)).transpose()?;
        let tile_rows = self.view.spans[0].part.len() / self.view.tile;
        for region in regions {
            let fresh = match &whole {
                Some(whole) => {
                    let cut = |maps: &Maps| maps.map(|map| region.cut_from(map, tile_rows));
                    whole.iter().map(cut).collect()
                }
                None => score(&self.view.crop(&region.crop))?,
            };
            let old = self.scores.iter_mut().flat_map(Maps::iter_mut);
            for (old, fresh) in old.zip(fresh.iter().flat_map(Maps::iter)) {
                region.blend(fresh, old);
            }
        }
        Ok(())
    }
}
