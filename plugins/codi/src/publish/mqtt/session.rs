//! One source's results and state, for as long as one connection lasts.

use std::{io, time::Duration};

use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Source,
    connection::Connection,
    delivery::Refusal,
    home_assistant::is_config,
    mirror::Mirror,
    packet::Message,
    problems::{Problems, RETRY_INTERVAL, Subject},
    reports::Next,
    topics::{OFFLINE, ONLINE, Retained},
};
use crate::lock;

/// Results that are taken from the queue at a time. The state is sent once for all of them.
const MAX_BATCH: usize = 64;
/// How long a message may take to come back through a subscription.
const ECHO_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Session<'s, 'a> {
    source: &'s mut Source<'a>,
    connection: Connection,
    mirror: Mirror,
    problems: Problems,
    /// What this connection last said under `availability`.
    is_online: bool,
    next_retry: Instant,
}

impl<'s, 'a> Session<'s, 'a> {
    /// Reads what is retained from a run that crashed, or that had another scene.
    pub(super) async fn open(source: &'s mut Source<'a>) -> io::Result<Self> {
        let will = Message::retained(&source.topics.availability(), OFFLINE);
        let mut connection = Connection::open(source.broker, source.client_id, Some(&will)).await?;
        let mirror = Mirror::new(connection.read_retained(&source.topics.filters()).await?);
        connection.subscribe(&will.topic).await?;
        let (problems, next_retry) =
            (Problems::new(connection.dialect), Instant::now() + RETRY_INTERVAL);
        source.delivery.retry_fatal();
        Ok(Self { source, connection, mirror, problems, is_online: false, next_retry })
    }

    /// Returns when the queue is closed and empty.
    pub(super) async fn run(mut self) -> io::Result<()> {
        let mut next = Some(true);
        while let Some(resend_all) = next {
            // Results that an earlier connection has failed to send may fail again and again.
            let is_first_attempt = self.source.results.is_empty();
            if is_first_attempt {
                self.source.take_results(MAX_BATCH);
            }
            self.send_state(resend_all, is_first_attempt).await?;
            self.send_results().await?;
            next = self.await_work().await?;
        }
        self.send_availability(false).await?;
        self.connection.disconnect().await
    }

    /// Returns whether the whole state must be sent again, or `None` at the end.
    async fn await_work(&mut self) -> io::Result<Option<bool>> {
        // Other sources share this thread.
        tokio::task::yield_now().await;
        loop {
            self.source.queue.set_health(self.problems.health());
            tokio::select! {
                biased;
                () = sleep_until(self.connection.next_ping()) => self.connection.ping().await?,
                () = sleep_until(self.next_retry) => {
                    self.next_retry = Instant::now() + RETRY_INTERVAL;
                    self.source.delivery.retry_fatal();
                    if self.problems.needs_resending() {
                        return Ok(Some(true));
                    }
                }
                // The last will of an earlier connection, or a process that had the source before.
                received = self.connection.receive() => {
                    if received.map(|()| self.has_heard(OFFLINE))? && self.is_online {
                        return Ok(Some(true));
                    }
                }
                has_more = self.source.queue.has_more() => return Ok(has_more.then_some(false)),
            }
        }
    }

    /// Whether the latest message under `availability` has this payload. It empties the inbox.
    fn has_heard(&mut self, payload: &str) -> bool {
        let last = self.connection.inbox.drain(..).rfind(|message| !message.retain);
        last.is_some_and(|message| message.payload == payload)
    }

    async fn send_state(&mut self, mut resend_all: bool, is_progress: bool) -> io::Result<()> {
        loop {
            let next = lock(self.source.reports).next();
            let Some(Next { counts, totals, is_last }) = next else { return Ok(()) };
            let wanted = self.source.topics.retained(&counts, totals.as_deref(), &self.mirror.held);
            self.retain(&wanted, std::mem::take(&mut resend_all), is_progress).await?;
            if is_last {
                return Ok(());
            }
            lock(self.source.reports).advance();
        }
    }

    async fn retain(
        &mut self,
        wanted: &Retained,
        resend_all: bool,
        is_progress: bool,
    ) -> io::Result<()> {
        let changes = self.mirror.changes(wanted, resend_all);
        let mut rest = &changes[..];
        while !rest.is_empty() {
            let refusals = self.send(rest).await?;
            for (message, refusal) in rest.iter().zip(&refusals) {
                self.mirror.record(message, refusal.is_none());
            }
            rest = &rest[refusals.len()..];
            if is_progress {
                self.source.queue.note_progress();
            }
        }
        // Last, so that no subscriber sees `online` with an old count.
        let is_online = !self.mirror.is_stale();
        if resend_all || is_online != self.is_online {
            self.send_availability(is_online).await?;
        }
        Ok(())
    }

    async fn send_availability(&mut self, is_online: bool) -> io::Result<()> {
        let topic = self.source.topics.availability();
        self.send(&[Message::retained(&topic, if is_online { ONLINE } else { OFFLINE })]).await?;
        self.is_online = is_online;
        // Such a broker discards in silence what the user may not write.
        let dialect = self.connection.dialect;
        if is_online && !(dialect.version_5 && dialect.qos_1) && !self.await_echo().await? {
            let cause = format!(
                "it does not pass {topic} back, so results may be lost: let this user read and \
                 write there"
            );
            self.problems.add(Subject::Values, &cause);
        }
        Ok(())
    }

    async fn await_echo(&mut self) -> io::Result<bool> {
        let echo = async {
            while !self.has_heard(ONLINE) {
                self.connection.receive().await?;
            }
            Ok(true)
        };
        timeout(ECHO_TIMEOUT, echo).await.unwrap_or(Ok(false))
    }

    async fn send_results(&mut self) -> io::Result<()> {
        while !self.source.results.is_empty() {
            let refusals = self.send(&self.source.results.clone()).await?;
            self.source.queue.set_health(self.problems.health());
            for (message, refusal) in self.source.results.drain(..refusals.len()).zip(refusals) {
                if message.topic.ends_with("/result") {
                    self.source.queue.settle(refusal.is_none());
                }
            }
        }
        Ok(())
    }

    /// Sends at least the first of `messages`.
    async fn send(&mut self, messages: &[Message]) -> io::Result<Vec<Refusal>> {
        let refusals = self.source.delivery.send(&mut self.connection, messages).await?;
        for (message, refusal) in messages.iter().zip(&refusals) {
            let subject = match message.retain {
                true if is_config(&message.topic) => Subject::Discovery,
                true => Subject::Values,
                false => Subject::Results,
            };
            refusal.iter().for_each(|cause| self.problems.add(subject, cause));
        }
        Ok(refusals)
    }
}
