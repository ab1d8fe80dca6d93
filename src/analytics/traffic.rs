//! From tracks to the totals: which objects are new, and which have crossed a line.

use std::collections::HashMap;

use kurbo::Point;

use super::{
    Counters, Line,
    passage::Passage,
    recent::{Counted, Recent},
    zones::Areas,
};
use crate::{
    Crossing,
    track::{Projection, Step, Track, Tracker},
};

/// What the totals need to know of the scene.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub lines: &'a [Line],
    pub areas: &'a Areas,
    pub projection: Projection,
    pub class_count: usize,
    pub class_name: &'a dyn Fn(usize) -> Option<&'a str>,
}

/// What is known of one track.
#[derive(Clone, Default)]
struct Record {
    /// Where it was last seen, in pixels of the scene's picture.
    seen_at: Option<Point>,
    /// By the line's index.
    passages: Vec<(usize, Passage)>,
    has_been_in_zone: bool,
    is_in_total: bool,
}

/// Objects of the next count that are in the total already, although their tracks are gone.
#[derive(Clone)]
enum Credit {
    /// By the class's name.
    Some(HashMap<Option<String>, u64>),
    All,
}

impl Default for Credit {
    fn default() -> Self {
        Self::Some(HashMap::new())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Traffic {
    pub counters: Counters,
    /// Those that no report has had yet.
    pub crossings: Vec<Crossing>,
    /// By track id.
    records: HashMap<u64, Record>,
    recent: Recent,
    credit: Credit,
}

impl Traffic {
    /// Call this after each frame and each correction. While the view is not `trusted`, crossings
    /// wait.
    pub(crate) fn follow(&mut self, tracker: &Tracker, site: &Site, trusted: bool) {
        if site.lines.is_empty() {
            return;
        }
        self.recent.extend_paths(tracker);
        let mut crossed = Vec::new();
        for track in tracker.all() {
            let record = self.records.entry(track.id).or_default();
            track.motion.follower.trail.iter().for_each(|step| record.go_to(step, site));
            if trusted && !track.frozen {
                crossed.extend(record.settle(track, site).into_iter().map(|new| (track, new)));
            }
        }
        crossed.sort_by_key(|(_, counted)| counted.step.time.number);
        for (track, counted) in crossed {
            if !self.recent.has(&counted) {
                self.count(track, &counted, site);
            }
            self.records.entry(track.id).or_default().is_in_total = true;
            self.recent.push(counted);
        }
    }

    fn count(
        &mut self,
        track: &Track,
        &Counted { line, direction, id, step, .. }: &Counted,
        site: &Site,
    ) {
        let (line, class) = (&site.lines[line].name, (site.class_name)(track.class));
        self.counters.add_crossing(line, class, direction);
        if !self.records.get(&id).is_some_and(|record| record.is_in_total) {
            self.counters.add_object(class);
        }
        self.crossings.push(Crossing {
            class: class.map(Into::into),
            frame: step.time.number,
            pts: step.time.pts,
            time: step.time.wall_time,
            ..Crossing::new(line.clone(), direction, id)
        });
    }

    /// Call this after each correction, before [`Self::follow`]. `in_zones` are the ids of the
    /// tracks that are in a zone.
    pub(crate) fn add_new_objects(&mut self, tracker: &Tracker, in_zones: &[u64], site: &Site) {
        let mut earlier = std::mem::take(&mut self.records);
        in_zones.iter().for_each(|&id| earlier.entry(id).or_default().has_been_in_zone = true);
        let mut credit = std::mem::take(&mut self.credit);
        credit.follow_renaming(site);
        for track in tracker.all() {
            let Some(mut record) = earlier.remove(&track.id) else { continue };
            if record.has_been_in_zone
                && !record.is_in_total
                && track.is_distinct()
                && !track.motion.is_duplicate
            {
                let class = (site.class_name)(track.class);
                if !credit.take(class) {
                    self.counters.add_object(class);
                }
                record.is_in_total = true;
            }
            self.records.insert(track.id, record);
        }
    }

    /// `tracks` are about to be deleted. As many objects of the next count are taken to be these.
    pub(crate) fn credit_tracks(&mut self, tracks: &[Track], site: &Site) {
        let Credit::Some(credit) = &mut self.credit else { return };
        for track in tracks {
            if self.records.get(&track.id).is_some_and(|record| record.is_in_total) {
                *credit.entry((site.class_name)(track.class).map(Into::into)).or_default() += 1;
            }
        }
    }

    /// The objects of the next count are in the total already.
    pub(crate) fn credit_all(&mut self) {
        self.credit = Credit::All;
    }

    /// An object that is crossing a line goes on doing so if `new` has one in the same place.
    pub(crate) fn change_lines(&mut self, old: &[Line], new: &[Line]) {
        let same = |old: &Line| new.iter().position(|line| line.corners == old.corners);
        let indices: Vec<_> = old.iter().map(same).collect();
        let renumber = |line: &mut usize| indices[*line].map(|index| *line = index).is_some();
        self.recent.renumber_lines(renumber);
        for record in self.records.values_mut() {
            record.passages.retain_mut(|(line, _)| renumber(line));
            record.seen_at.take_if(|_| new.is_empty());
        }
    }
}

impl Credit {
    /// What is left of the classes that are gone goes to the first that has no credit.
    fn follow_renaming(&mut self, site: &Site) {
        let Self::Some(credit) = self else { return };
        let names =
            || (0..site.class_count).map(|class| (site.class_name)(class).map(String::from));
        let gone = credit.extract_if(|name, _| !names().any(|kept| kept == *name));
        let left: u64 = gone.map(|(_, left)| left).sum();
        if left > 0
            && let Some(new) = names().find(|name| !credit.contains_key(name))
        {
            credit.insert(new, left);
        }
    }

    fn take(&mut self, class: Option<&str>) -> bool {
        let Self::Some(credit) = self else { return true };
        let left = credit.get_mut(&class.map(Into::into)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }
}

impl Record {
    fn go_to(&mut self, step: &Step, site: &Site) {
        let to = site.projection.point_in_scene(step.pose.centre);
        let Some(from) = self.seen_at.replace(to) else { return };
        for (index, line) in site.lines.iter().enumerate() {
            let Some(direction) = line.crossed_by(from, to) else { continue };
            let known = self.passages.iter().position(|&(line, _)| line == index);
            let place = known.unwrap_or_else(|| {
                self.passages.push((index, Passage::default()));
                self.passages.len() - 1
            });
            self.passages[place].1.go(direction, *step);
        }
    }

    /// The crossings that are now certain.
    fn settle(&mut self, track: &Track, site: &Site) -> Vec<Counted> {
        let Some(at) = self.seen_at.filter(|_| !self.passages.is_empty()) else {
            return Vec::new();
        };
        let (now, detected) = (track.motion.follower.now().pose, &track.motion.at_detection);
        let (size, has_left) = (site.projection.size_in_scene(now.size), !now.is_in_view());
        let mut counted = Vec::new();
        for (line, passage) in &mut self.passages {
            // Something that passes in front may drag a parked object's track with it.
            let is_vouched_for = |(_, step): (_, Step)| {
                has_left || detected.is_moving() || detected.time.number >= step.time.number
            };
            let is_credible = track.may_cross() && passage.pending.is_some_and(is_vouched_for);
            let depth = if has_left { f64::INFINITY } else { site.lines[*line].depth(at, size) };
            if let Some((direction, step)) = passage.settle(depth, is_credible)
                && !site.areas.ignores(site.projection.point_in_scene(step.pose.centre), 0.0)
            {
                counted.push(Counted::new(*line, direction, track, step));
            }
        }
        self.passages.retain(|(_, passage)| !passage.is_over());
        counted
    }
}
