//! The recent frames, through which a late count's objects are followed forwards and backwards.

use std::{sync::Arc, time::Duration};

use super::{FrameTime, LumaFrame, pyramid::Pyramid};

/// Above this, frames are thinned out.
const MAX_FRAMES: usize = 1024;

#[derive(Clone)]
pub(super) struct Frame {
    pub time: FrameTime,
    /// Shared with the frame before, if nothing has changed.
    pub pyramid: Arc<Pyramid>,
}

impl Frame {
    pub(super) fn repeats(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pyramid, &other.pyramid)
    }
}

/// The oldest first.
#[derive(Clone, Default)]
pub(super) struct History(Vec<Frame>);

impl History {
    /// Returns whether the frame could be used. `object_area` is a share of the frame's.
    pub(super) fn push(
        &mut self,
        time: FrameTime,
        luma: &LumaFrame,
        object_area: Option<f64>,
    ) -> bool {
        let reduction = luma.reduction(object_area);
        let same = self.0.last().filter(|last| last.pyramid.shows(luma, reduction));
        let pyramid = same.map(|last| last.pyramid.clone());
        let pyramid = pyramid.or_else(|| Pyramid::new(luma, reduction).map(Arc::new));
        pyramid.map(|pyramid| self.0.push(Frame { time, pyramid })).is_some()
    }

    pub(super) fn frames(&self) -> &[Frame] {
        &self.0
    }

    /// The frames up to the one at `time`, and those from it on. Both are empty without it.
    pub(super) fn around(&self, time: FrameTime) -> [&[Frame]; 2] {
        match self.0.binary_search_by_key(&time.number, |frame| frame.time.number) {
            Ok(index) => [&self.0[..=index], &self.0[index..]],
            Err(_) => [&[], &[]],
        }
    }

    /// Drops the frames before `start`, and thins the rest out to `max_bytes`. The last and
    /// `awaited` always stay.
    pub(super) fn trim(&mut self, start: Duration, max_bytes: usize, awaited: Option<FrameTime>) {
        let old = self.0.partition_point(|frame| frame.time.at < start);
        self.0.drain(..old.min(self.0.len().saturating_sub(1)));
        while self.0.len() > MAX_FRAMES || self.bytes() > max_bytes {
            let may_go = |&index: &usize| {
                awaited.is_none_or(|awaited| awaited.number != self.0[index].time.number)
            };
            let hole = |&index: &usize| self.0[index + 1].time.since(self.0[index - 1].time);
            let Some(index) = (1..self.0.len() - 1).filter(may_go).min_by_key(hole) else { break };
            self.0.remove(index);
        }
    }

    fn bytes(&self) -> usize {
        self.0.chunk_by(Frame::repeats).map(|run| run[0].pyramid.bytes()).sum()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
