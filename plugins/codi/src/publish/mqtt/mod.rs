//! Keeps one source's results and state on an MQTT broker, through any outage.

mod broker;
mod connection;
mod delivery;
mod home_assistant;
mod mirror;
mod packet;
mod problems;
mod reports;
mod session;
mod tls;
mod topics;

use std::{
    io,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub(super) use broker::Broker;
use delivery::Delivery;
use packet::Message;
use reports::Reports;
use session::Session;
use topics::Topics;

use super::{
    destination::{Destination, Health},
    output::{Output, Sender},
    queue::{Entry, Queue, SourceQueues},
};
use crate::lock;

const MIN_BACKOFF: Duration = Duration::from_millis(500);
/// Well below the time that a file waits for a broker.
const MAX_BACKOFF: Duration = Duration::from_secs(4);

/// Each source has a separate connection, since a connection has only one last will.
impl Output for Broker {
    fn add_source(self: Arc<Self>, source: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender> {
        let (name, client_id) = (source.to_owned(), self.client_id(source)?);
        let turn = self.turns.get_or(name.clone(), Default::default);
        let reports = Arc::<Mutex<Reports>>::default();
        let pushed = reports.clone();
        let mut enqueue = queues.add(self.destination.clone(), async move |queue| {
            // All of it, so that the id stays reserved.
            let (client_id, _turn) = (client_id, turn.lock().await);
            Source::new(&self, &name, &client_id.text, &queue, &reports).run().await;
        })?;
        Ok(Box::new(move |count, line| {
            lock(&pushed).push(&count.report);
            enqueue(count, line);
        }))
    }

    fn destination(&self) -> Option<Arc<Destination>> {
        Some(self.destination.clone())
    }
}

/// What outlasts each connection.
struct Source<'a> {
    broker: &'a Broker,
    client_id: &'a str,
    topics: Topics<'a>,
    queue: &'a Queue,
    reports: &'a Mutex<Reports>,
    delivery: Delivery<'a>,
    /// Results from the queue, each after its crossings, that the broker has not yet answered.
    results: Vec<Message>,
}

impl<'a> Source<'a> {
    fn new(
        broker: &'a Broker,
        name: &'a str,
        client_id: &'a str,
        queue: &'a Queue,
        reports: &'a Mutex<Reports>,
    ) -> Self {
        let topics = Topics { source: name, discovery_prefix: broker.discovery_prefix.as_deref() };
        let delivery = Delivery::new(broker, client_id);
        Self { broker, client_id, topics, queue, reports, delivery, results: Vec::new() }
    }

    /// Reconnects until the queue is closed.
    async fn run(&mut self) {
        let mut backoff = MIN_BACKOFF;
        loop {
            let start = Instant::now();
            let Err(error) = async { Session::open(self).await?.run().await }.await else { return };
            self.queue.set_health(Health::Down(describe(&error, self.broker)));
            backoff = if start.elapsed() > MAX_BACKOFF { MIN_BACKOFF } else { backoff };
            if tokio::time::timeout(backoff, self.queue.closed()).await.is_ok() {
                return;
            }
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
    }

    fn take_results(&mut self, limit: usize) {
        for Entry { mut line, crossings } in self.queue.take(limit) {
            let mut add = |path: &[&str], payload: Vec<u8>| {
                let (topic, payload) = (self.topics.topic(path), payload.into());
                self.results.push(Message { topic, payload, retain: false });
            };
            for crossing in &crossings {
                // It cannot fail: the result, of which it is a part, has been written.
                let json = serde_json::to_vec(crossing).unwrap_or_default();
                add(&["line", &crossing.line, "crossing"], json);
            }
            line.pop_if(|last| *last == b'\n');
            add(&["result"], line);
        }
    }
}

fn describe(error: &io::Error, broker: &Broker) -> String {
    match error.get_ref().and_then(|error| error.downcast_ref()) {
        Some(error) => tls::describe(error),
        None if connection::is_closed(error) && broker.has_fixed_client_id() => {
            "the connection broke, as it does if another client has the same mqtt-client-id".into()
        }
        None if connection::is_closed(error) => "the connection broke".into(),
        None => error.to_string(),
    }
}
