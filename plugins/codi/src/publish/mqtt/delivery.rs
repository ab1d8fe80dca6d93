//! Sends messages so that one which the broker will not take costs only itself.
//!
//! A broker may close the connection at a message that is too large or not allowed, and never say
//! so. The source's last will then marks it offline. Once that has happened, each doubtful message
//! is sent on a spare connection that has no will.

use std::{
    collections::HashMap,
    io::{self, ErrorKind},
};

use super::{
    broker::Broker,
    connection::{self, Connection},
    packet::{Message, Reason},
};

/// Why the broker has not taken a message, if it has not.
pub(super) type Refusal = Option<String>;

/// It outlives each connection.
pub(super) struct Delivery<'a> {
    broker: &'a Broker,
    client_id: &'a str,
    /// By the last level of the topic, since messages that share it fare alike.
    limits: HashMap<String, Limits>,
    /// The connection has broken at a doubtful message.
    is_wary: bool,
}

/// Sizes of packets.
#[derive(Clone, Copy, Default)]
struct Limits {
    largest_safe: usize,
    smallest_fatal: Option<usize>,
}

impl<'a> Delivery<'a> {
    pub(super) fn new(broker: &'a Broker, client_id: &'a str) -> Self {
        Self { broker, client_id, limits: HashMap::new(), is_wary: false }
    }

    /// The broker's settings may have changed.
    pub(super) fn retry_fatal(&mut self) {
        self.limits.values_mut().for_each(|limits| limits.smallest_fatal = None);
    }

    /// Sends as many of the first messages as can go together, and returns how each has fared.
    pub(super) async fn send(
        &mut self,
        connection: &mut Connection,
        messages: &[Message],
    ) -> io::Result<Vec<Refusal>> {
        let is_safe = |message: &&Message| {
            let limits = self.limits.get(kind(message)).copied().unwrap_or_default();
            connection.dialect.packet_bytes(message)
                <= limits.largest_safe.min(connection.max_packet_bytes)
        };
        let safe = messages.iter().take(connection.max_in_flight).take_while(is_safe).count();
        if let (0, Some(first)) = (safe, messages.first()) {
            return Ok(vec![self.send_doubtful(connection, first).await?]);
        }
        // If the broker comes back with stricter rules, nothing is known to be safe.
        let reasons =
            connection.publish(&messages[..safe]).await.inspect_err(|_| self.limits.clear());
        Ok(reasons?.into_iter().zip(messages).map(refusal).collect())
    }

    /// For a message that is larger than any of its kind so far.
    async fn send_doubtful(
        &mut self,
        connection: &mut Connection,
        message: &Message,
    ) -> io::Result<Refusal> {
        let (bytes, topic) = (connection.dialect.packet_bytes(message), &message.topic);
        let max_bytes = connection.max_packet_bytes;
        if bytes > max_bytes {
            return Ok(Some(format!(
                "a message of {bytes} bytes for {topic} is above its size limit of {max_bytes}"
            )));
        }
        let fatal = Some(format!(
            "it closes the connection at a message of {bytes} bytes for {topic}, which is above \
             its size limit or not allowed"
        ));
        let limits = self.limits.entry(kind(message).into()).or_default();
        if limits.smallest_fatal.is_some_and(|smallest| bytes >= smallest) {
            return Ok(fatal);
        }
        let mut spare = match self.is_wary {
            true => {
                Connection::open(self.broker, &format!("{}-2", self.client_id), None).await.ok()
            }
            false => None,
        };
        let messages = std::slice::from_ref(message);
        match (spare.as_mut().unwrap_or(connection).publish(messages).await, spare) {
            (Ok(reasons), spare) => {
                limits.largest_safe = bytes;
                if let Some(spare) = spare {
                    // The message has arrived, whatever becomes of this.
                    let _ = spare.disconnect().await;
                }
                Ok(reasons.into_iter().zip(messages).find_map(refusal))
            }
            (Err(error), Some(_)) if is_rejection(&error) => {
                // If this fails too, the broker has gone, and the message is not to blame.
                connection.ping().await?;
                limits.smallest_fatal = Some(bytes);
                Ok(fatal)
            }
            (Err(error), _) => {
                self.is_wary |= is_rejection(&error);
                Err(error)
            }
        }
    }
}

fn kind(message: &Message) -> &str {
    message.topic.rsplit('/').next().unwrap_or_default()
}

fn is_rejection(error: &io::Error) -> bool {
    connection::is_closed(error) || error.kind() == ErrorKind::ConnectionAborted
}

fn refusal((reason, message): (Reason, &Message)) -> Refusal {
    (!reason.is_success()).then(|| format!("it refuses {}: {}", message.topic, reason.describe()))
}
