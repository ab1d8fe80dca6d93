//! A bus that tasks can wait on. An ordinary one takes two descriptors, and a thread to wait.

use gst::{MessageType, glib};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::pipeline::error_in;

pub struct Messages(UnboundedReceiver<gst::Message>);

pub fn new() -> (gst::Bus, Messages) {
    use MessageType::{Application, Element, Eos, Error, Warning};
    let (sender, receiver) = mpsc::unbounded_channel();
    let bus: gst::Bus = glib::Object::builder().property("enable-async", false).build();
    bus.set_sync_handler(move |_, message| {
        if matches!(message.type_(), Application | Element | Eos | Error | Warning) {
            // It fails only if nobody is listening.
            let _ = sender.send(message.clone());
        }
        gst::BusSyncReply::Drop
    });
    (bus, Messages(receiver))
}

impl Messages {
    /// `None` once the bus has gone.
    pub async fn next(&mut self) -> Option<gst::Message> {
        self.0.recv().await
    }

    pub fn try_next(&mut self) -> Option<gst::Message> {
        self.0.try_recv().ok()
    }

    /// The cause of a change of state that has failed with `failure`.
    pub fn cause_of(&mut self, failure: anyhow::Error) -> anyhow::Error {
        let is_error = |message: &gst::Message| message.type_() == MessageType::Error;
        std::iter::from_fn(|| self.try_next()).find(is_error).map_or(failure, |it| error_in(&it))
    }
}
