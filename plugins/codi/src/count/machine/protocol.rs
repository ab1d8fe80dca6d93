//! What goes into the state machine, and what comes out.

use codi::{Report, Scene};
use gst_video::VideoInfo;

use crate::{
    count::{
        regions::Region,
        worker::{Job, Reply},
    },
    meta::Count,
};

pub(in crate::count) enum Event<'a> {
    /// Resets everything but the settings. `name` is the element's.
    Start {
        scene: Scene,
        name: String,
    },
    Play,
    Pause,
    Stop,
    Caps(VideoInfo),
    /// Upstream's answers to queries, just before the first frame.
    Upstream {
        is_live: bool,
        name: Option<String>,
    },
    /// Answered by one [`Action::Release`], now or later.
    Frame {
        buffer: &'a gst::BufferRef,
        running_time: Option<gst::ClockTime>,
    },
    /// The stream is about to end. Answered as a frame is: with the result of a last count, or else
    /// with `FlowError::Eos`.
    Drain,
    FlushStart,
    /// A flush has ended, or another stream begins.
    NewStream,
    /// The stream has ended, or the application says that the source is gone.
    SourceLost,
    ChooseAgain,
    ResetTotals,
    /// The totals go on from those of this result.
    RestoreTotals(&'a Report),
    /// Time has passed.
    Tick,
    Worker(Reply),
}

#[derive(Debug)]
pub(in crate::count) enum Action {
    Detect(Box<Job>),
    /// Interrupt the running job.
    Cancel,
    /// Let the frame go on with this result, or fail it.
    Release(Result<Attachment, gst::FlowError>),
    Post(Message),
    /// Drop the results that have not been posted yet.
    DiscardResults,
}

#[derive(Debug)]
pub(in crate::count) enum Message {
    Result(Count),
    Warning(String),
    Error(String),
}

impl Message {
    pub(in crate::count) fn is_result(&self) -> bool {
        matches!(self, Self::Result(_))
    }
}

/// What one frame carries.
#[derive(Debug)]
pub(in crate::count) struct Attachment {
    pub count: Count,
    /// Empty if no meta needs them.
    pub regions: Vec<Region>,
    /// The frame's width and height.
    pub frame_size: [u32; 2],
    pub region_meta: bool,
}
