//! Multi-object tracking by detection.
//!
//! [`Tracker::predict`] runs on every frame. [`Tracker::correct`] runs when a frame's detections
//! arrive, which may be many frames later. There is no motion model: a track stays where it was
//! last detected.

mod matching;
mod pace;
mod state;

use std::time::Duration;

use kurbo::{Point, Size};
pub(crate) use pace::MAX_AGREEING_COUNTS;
use pace::Pace;
pub(crate) use state::Track;

/// One object in one frame.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// An index into the scene's classes.
    pub class: usize,
    /// In pixels of the scene's picture.
    pub position: Point,
    /// Of the object's own box, in the same pixels, if the model gives one.
    pub size: Option<Size>,
    /// From 0 to 1.
    pub score: f32,
    /// Whether the score reaches the threshold. Only such a detection starts a track.
    pub confident: bool,
}

/// When a frame came, on the tracker's clock.
#[derive(Clone, Copy, Debug)]
pub struct FrameTime {
    pub(crate) at: Duration,
    /// Since the frame before, whether or not that was analysed.
    pub(crate) elapsed: Duration,
}

impl FrameTime {
    /// The time from `earlier` to this frame.
    pub fn since(self, earlier: Self) -> Duration {
        self.at.saturating_sub(earlier.at)
    }
}

/// Whether a place can be seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Visibility {
    Clear,
    /// No track starts here.
    Spoilt,
    /// It was not seen in the last count, so a new track is confirmed at once.
    Regained,
}

/// One count, as the tracker needs it.
pub(crate) struct Observation<'a> {
    pub detections: &'a [Detection],
    /// The side of an object of each class.
    pub sizes: &'a [f64],
    /// Since the count before.
    pub interval: Duration,
    pub visibility: &'a dyn Fn(&Detection) -> Visibility,
}

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// In order of id.
    tracks: Vec<Track>,
    /// The last count's low-confidence detections that matched no track.
    near_misses: Vec<Detection>,
    last_id: u64,
    /// The time of the latest frame.
    now: Duration,
}

impl Tracker {
    pub(crate) fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// Advances to a frame that comes `elapsed` after the last.
    pub(crate) fn predict(&mut self, elapsed: Duration) -> FrameTime {
        self.now = self.now.saturating_add(elapsed);
        FrameTime { at: self.now, elapsed }
    }

    /// Applies a frame's detections. The outcome does not depend on how many frames have passed
    /// since.
    pub(crate) fn correct(&mut self, observation: &Observation) {
        let Observation { detections, sizes, interval, visibility } = *observation;
        let pace = Pace::new(interval);
        let (matches, unmatched) = matching::associate(&self.tracks, detections, sizes);
        for (track, detection) in self.tracks.iter_mut().zip(matches) {
            track.update(detection, pace, sizes[track.class]);
        }
        self.tracks.retain(|track| !track.is_lost());

        let (confident, near_misses): (Vec<_>, _) =
            unmatched.into_iter().copied().partition(|detection| detection.confident);
        let [earlier, now] = [&self.near_misses, detections].map(matching::Band::new);
        for detection in &confident {
            let at_once = match visibility(detection) {
                Visibility::Spoilt => continue,
                Visibility::Regained => true,
                Visibility::Clear => false,
            };
            self.last_id += 1;
            let scores = [&earlier, &now]
                .map(|band| band.score_at(detection.position, sizes[detection.class]));
            self.tracks.push(Track::new(self.last_id, detection, scores, pace, at_once));
        }
        self.near_misses = near_misses;
    }

    /// Counts leave a frozen track as it is. The others thaw.
    pub(crate) fn freeze(&mut self, is_hidden: impl Fn(&Track) -> bool) {
        for track in &mut self.tracks {
            track.set_frozen(is_hidden(track));
        }
    }

    /// Keeps the tracks, but lets the next count alone confirm or delete them.
    pub(crate) fn mark_gap(&mut self) {
        self.tracks.iter_mut().for_each(Track::mark_gap);
    }

    /// As [`Self::mark_gap`], and only a confident detection keeps a track: the threshold may
    /// have been raised.
    pub(crate) fn mark_new_settings(&mut self) {
        self.mark_gap();
        self.tracks.iter_mut().for_each(Track::mark_new_settings);
    }

    /// Deletes every track. Ids are not reused.
    pub(crate) fn clear(&mut self) {
        self.tracks.clear();
        self.near_misses.clear();
    }
}
