//! Multi-object tracking: by the pixels on every frame, and by detections at each count.
//!
//! [`Tracker::predict`] runs on every frame. [`Tracker::correct`] runs when a frame's detections
//! arrive, which may be many frames later. It matches them with the tracks as they were in that
//! frame, and carries the outcome forward to the latest.

mod follower;
mod grid;
mod history;
mod matching;
mod motion;
mod pace;
mod patch;
mod pose;
mod pyramid;
mod review;
mod spot;
mod state;

use std::time::{Duration, SystemTime};

use follower::Follower;
pub(crate) use follower::{MAX_FRAME_TIME, Step};
pub(crate) use grid::Grid;
use history::History;
use kurbo::{Point, Size, Vec2};
use matching::Crowd;
use motion::{CommonMotion, Motion};
pub(crate) use pace::MAX_AGREEING_COUNTS;
use pace::Pace;
pub(crate) use pose::{Pose, Projection};
pub use pyramid::LumaFrame;
use review::Review;
pub(crate) use state::Track;

/// How far before its first detection an object is followed to find its velocity.
const MIN_LOOKBACK: Duration = Duration::from_millis(150);
/// To find where it came from, it is followed back to the count before, within these limits.
const MIN_TRACE: Duration = Duration::from_secs(2);
const MAX_TRACE: Duration = Duration::from_secs(10);
/// Of the frames that are kept. On a large site, every camera may be waiting for its count.
const MAX_HISTORY_BYTES: usize = 24 << 20;
const MAX_TRACE_BYTES: usize = 96 << 20;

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

/// A frame, as the tracker takes it.
#[derive(Clone, Copy, Default)]
pub struct NextFrame<'a> {
    /// Since the frame before.
    pub elapsed: Duration,
    /// `None` if the pixels cannot be read or trusted.
    pub luma: Option<LumaFrame<'a>>,
    /// The earliest frame whose detections are still to come.
    pub awaited: Option<FrameTime>,
    /// The timestamp that its crossings are given.
    pub pts: Option<u64>,
    /// And their time.
    pub wall_time: Option<SystemTime>,
}

impl From<Duration> for NextFrame<'_> {
    fn from(elapsed: Duration) -> Self {
        Self { elapsed, ..Self::default() }
    }
}

/// When a frame came.
#[derive(Clone, Copy, Debug)]
pub struct FrameTime {
    /// From 0.
    pub(crate) number: u64,
    /// On the tracker's clock.
    pub(crate) at: Duration,
    /// Since the frame before, whether or not that was analysed.
    pub(crate) elapsed: Duration,
    pub(crate) pts: Option<u64>,
    pub(crate) wall_time: Option<SystemTime>,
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
    pub time: FrameTime,
    pub detections: &'a [Detection],
    /// Of an object of each class, in fractions of the frame's sides.
    pub sizes: &'a [Size],
    pub projection: Projection,
    /// Since the count before.
    pub interval: Duration,
    pub visibility: &'a dyn Fn(&Detection) -> Visibility,
}

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// Whether it matters where an object was before its first detection.
    pub traces_back: bool,
    /// In order of id.
    tracks: Vec<Track>,
    /// Tracks that have ended, but get their id back if their object is seen again. In order of id.
    lost: Vec<Track>,
    /// The last count's low-confidence detections that matched no track.
    near_misses: Vec<Detection>,
    last_id: u64,
    history: History,
    review: Review,
    common_motion: Option<CommonMotion>,
    /// The smallest class's share of the frame's area.
    object_area: Option<f64>,
    /// The latest frame.
    now: Option<FrameTime>,
    /// The time of the last count's frame.
    corrected_at: Duration,
}

impl Tracker {
    pub(crate) fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// The tracks, and then the lost ones.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Track> {
        self.tracks.iter().chain(&self.lost)
    }

    /// Lost or not.
    pub(crate) fn find(&self, id: u64) -> Option<&Track> {
        [&self.tracks, &self.lost]
            .into_iter()
            .find_map(|tracks| tracks.get(tracks.binary_search_by_key(&id, |track| track.id).ok()?))
    }

    /// Follows every object into the next frame.
    pub(crate) fn predict(&mut self, frame: &NextFrame) -> FrameTime {
        let NextFrame { elapsed, awaited, pts, wall_time, .. } = *frame;
        let (number, at) = self.now.map_or((0, Duration::ZERO), |now| (now.number + 1, now.at));
        let time = FrameTime { number, at: at.saturating_add(elapsed), elapsed, pts, wall_time };
        self.now = Some(time);
        for track in self.tracks.iter_mut().chain(&mut self.lost) {
            track.motion.follower.trim(awaited);
            track.motion.follower.trail.clear();
        }
        let has_pixels =
            frame.luma.is_some_and(|luma| self.history.push(time, &luma, self.object_area));
        if has_pixels && let [.., from, to] = self.history.frames() {
            let tracks = self.tracks.iter_mut().chain(&mut self.lost);
            if to.time.since(from.time) > MAX_FRAME_TIME {
                self.common_motion = None;
                tracks.for_each(|track| track.motion.skip_frames());
            } else {
                self.common_motion = motion::advance(tracks.collect(), from, to);
            }
        }
        let max_bytes = if self.traces_back { MAX_TRACE_BYTES } else { MAX_HISTORY_BYTES };
        self.history.trim(self.lookback(awaited.unwrap_or(time)), max_bytes, awaited);
        time
    }

    /// How far back an object is followed that is first detected at `time`.
    fn lookback(&self, time: FrameTime) -> Duration {
        let span = match self.traces_back {
            true => time.at.saturating_sub(self.corrected_at).clamp(MIN_TRACE, MAX_TRACE),
            false => MIN_LOOKBACK.max(time.elapsed.min(MAX_FRAME_TIME)),
        };
        time.at.saturating_sub(span)
    }

    /// Applies a frame's detections, however many frames have passed since.
    pub(crate) fn correct(&mut self, observation: &Observation) {
        let Observation { time, detections, sizes, projection, interval, visibility } =
            *observation;
        self.object_area = sizes.iter().map(|size| size.area()).reduce(f64::min);
        let sides: Vec<_> =
            sizes.iter().map(|&size| projection.size_in_scene(size).area().sqrt()).collect();
        let (pace, crowd) =
            (Pace::new(interval, self.review.is_due(time)), Crowd::new(detections, &sides));
        let frames = self.history.around(time);
        let count = motion::Count { time, frames, sizes, projection, crowd: &crowd };

        let mut tracks = std::mem::take(&mut self.tracks);
        tracks.extend(self.lost.drain(..).filter(|track| track.motion.may_return(time)));
        tracks.sort_by_key(|track| track.id);
        let unmatched = update(&mut tracks, &count, pace, &mut self.review);
        self.lost.extend(tracks.extract_if(.., |track| track.is_lost()));
        self.lost.retain(|track| track.is_distinct() && track.motion.follower.has_look());

        let (confident, near_misses): (Vec<_>, _) =
            unmatched.into_iter().copied().partition(|detection| detection.confident);
        let earlier = Crowd::new(&self.near_misses, &sides);
        let guess = self.common_motion.map_or(Vec2::ZERO, |common| common.velocity);
        for detection in &confident {
            let at_once = match visibility(detection) {
                Visibility::Spoilt => continue,
                Visibility::Regained => true,
                Visibility::Clear => false,
            };
            self.last_id += 1;
            let side = crowd.side_of(detection);
            let scores = [&earlier, &crowd].map(|crowd| crowd.score_at(detection.position, side));
            let follower = Follower::new(time, count.pose_of(detection), guess, frames);
            let (was_there, motion) =
                (self.review.has_seen(&follower, time), Motion::new(follower, time));
            let mut track = Track::new(self.last_id, detection, motion, scores, pace, at_once);
            track.was_there = was_there;
            tracks.push(track);
        }
        self.review.remember(frames[1].first());
        motion::mark_duplicates(&mut tracks);
        (self.tracks, self.near_misses, self.corrected_at) = (tracks, near_misses, time.at);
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
        self.lost.clear();
        self.near_misses.clear();
        self.review = Review::default();
    }

    /// The next frame does not follow on from the last.
    pub(crate) fn forget_frames(&mut self) {
        self.history.clear();
        self.common_motion = None;
    }
}

/// Updates each track with its detection, and returns the detections that matched none.
fn update<'a>(
    tracks: &mut [Track],
    count: &motion::Count<'a>,
    pace: Pace,
    review: &mut Review,
) -> Vec<&'a Detection> {
    let expectations: Vec<_> = tracks.iter().map(|track| count.expect(track)).collect();
    let (matches, unmatched) = matching::associate(tracks, &expectations, count.crowd);
    let follows_gap = tracks.iter().any(|track| track.follows_gap() && !track.frozen);
    let objects = tracks.iter().filter(|track| track.is_counted()).count();
    let mut changed = Vec::new();
    for ((track, detection), expected) in tracks.iter_mut().zip(matches).zip(&expectations) {
        let was_counted = track.is_counted();
        let presence = count.apply(track, detection, expected);
        if track.is_lost() && detection.is_some() {
            track.was_there = review.has_seen(&track.motion.follower, count.time);
        }
        track.update(detection, presence, pace, expected.side());
        changed.extend((track.is_counted() != was_counted).then_some(track));
    }
    if !follows_gap && review.postpones(changed.len(), objects, count.time, pace) {
        changed.into_iter().for_each(Track::postpone_change);
    }
    unmatched
}
