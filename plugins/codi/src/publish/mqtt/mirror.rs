//! What the broker has retained of one source, and the messages that bring it up to date.

use super::{home_assistant::is_config, packet::Message, topics::Retained};

pub(super) struct Mirror {
    pub held: Retained,
    /// Changes that the broker has refused. An empty payload is a removal.
    refused: Retained,
}

impl Mirror {
    pub(super) fn new(messages: Vec<Message>) -> Self {
        let held = messages.iter().map(|message| (message.topic.clone(), text(message))).collect();
        Self { held, refused: Retained::new() }
    }

    /// With `resend_all`, also what has not changed and what was refused.
    pub(super) fn changes(&mut self, wanted: &Retained, resend_all: bool) -> Vec<Message> {
        self.refused.retain(|topic, payload| {
            !resend_all && wanted.get(topic).map_or("", String::as_str) == payload
        });
        let gone = self.held.keys().filter(|topic| !wanted.contains_key(*topic));
        let changed = wanted
            .iter()
            .filter(|&(topic, payload)| resend_all || self.held.get(topic) != Some(payload));
        let mut changes: Vec<_> = (gone.map(|topic| (topic, "")))
            .chain(changed.map(|(topic, payload)| (topic, payload.as_str())))
            .filter(|(topic, _)| !self.refused.contains_key(*topic))
            .map(|(topic, payload)| Message::retained(topic, payload))
            .collect();
        // A sensor exists only while its value does.
        changes.sort_by_key(|message| {
            match (is_config(&message.topic), message.payload.is_empty()) {
                (true, true) => 0,
                (false, _) => 1,
                (true, false) => 2,
            }
        });
        changes
    }

    pub(super) fn record(&mut self, message: &Message, is_accepted: bool) {
        match (is_accepted, message.payload.is_empty()) {
            (false, _) => self.refused.insert(message.topic.clone(), text(message)),
            (true, false) => self.held.insert(message.topic.clone(), text(message)),
            (true, true) => self.held.remove(&message.topic),
        };
    }

    /// Whether the broker holds a value that it has refused to replace.
    pub(super) fn is_stale(&self) -> bool {
        self.refused.iter().any(|(topic, payload)| {
            !is_config(topic) && self.held.get(topic).is_some_and(|held| held != payload)
        })
    }
}

fn text(message: &Message) -> String {
    String::from_utf8_lossy(&message.payload).into()
}
