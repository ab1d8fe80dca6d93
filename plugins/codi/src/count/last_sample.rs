//! The `last-sample` property: the frame that was last counted, with its result.

use gst_video::VideoInfo;

use super::machine::{Action, Message};
use crate::meta::Count;

#[derive(Default)]
pub(super) struct LastSample {
    /// The frame that the worker has.
    pending: Option<(gst::Buffer, VideoInfo)>,
    counted: Option<(gst::Buffer, VideoInfo, Count)>,
}

impl LastSample {
    /// Takes each action of the machine, in order.
    pub(super) fn follow(&mut self, action: &Action) {
        match action {
            Action::Detect(job) => self.pending = Some((job.buffer.clone(), job.info.clone())),
            // Other results come from an expiry or an event, and not from a count.
            Action::Post(Message::Result(count)) if count.count_time.is_some() && !count.held => {
                if let Some((buffer, info)) = self.pending.take() {
                    self.counted = Some((buffer, info, count.clone()));
                }
            }
            Action::DiscardResults => *self = Self::default(),
            _ => {}
        }
    }

    pub(super) fn sample(&self) -> Option<gst::Sample> {
        let (mut buffer, info, count) = self.counted.clone()?;
        count.attach(buffer.make_mut()).ok()?;
        Some(gst::Sample::builder().buffer(&buffer).caps(&info.to_caps().ok()?).build())
    }
}
