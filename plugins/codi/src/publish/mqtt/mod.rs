//! Keeps one source's results and state on an MQTT broker, through any outage.

mod broker;
mod topics;

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    error::Error,
    time::{Duration, Instant},
};

use rumqttc::{
    AsyncClient, ConnectionError, Event, EventLoop, LastWill, Outgoing, Packet,
    QoS::{AtLeastOnce, AtMostOnce},
};
use tokio::sync::{Notify, Semaphore};

pub(super) use broker::Broker;
use topics::{OFFLINE, ONLINE, Retained, Topics};

use super::outbox::Outbox;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Results that are on their way at once. A connection that breaks loses them.
const WINDOW: usize = 16;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Connects again and again, until the outbox is closed.
pub(super) async fn run(broker: &Broker, source: &str, outbox: &Outbox) {
    let topics = Topics { source, discovery_prefix: broker.discovery_prefix.as_deref() };
    let mut pause = FIRST_PAUSE;
    loop {
        let start = Instant::now();
        let Err(error) = connect(broker, &topics, outbox).await else { return };
        outbox.settle(Err(in_words(&*error)));
        pause = if start.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
        if tokio::time::timeout(pause, outbox.closed()).await.is_ok() {
            return;
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

fn in_words(error: &(dyn Error + 'static)) -> String {
    use rumqttc::ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error.downcast_ref() {
        Some(ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized)) => {
            "it refuses the user or the password".into()
        }
        Some(ConnectionError::Io(error)) => error.to_string(),
        Some(ConnectionError::MqttState(error)) => format!("the connection broke ({error})"),
        _ => error.to_string(),
    }
}

async fn connect(broker: &Broker, topics: &Topics<'_>, outbox: &Outbox) -> Result<()> {
    let mut options = broker.options().map_err(|error| error.to_string())?;
    options.set_last_will(LastWill::new(topics.availability(), OFFLINE, AtLeastOnce, true));
    let (client, mut events) = AsyncClient::new(options, WINDOW);
    events.network_options.set_tcp_nodelay(true);
    // No result leaves the queue before there is a connection.
    events.poll().await?;
    let (found, unconfirmed, overruled, ended) = Default::default();
    let link =
        Link { client, topics, found, acks: Semaphore::new(0), unconfirmed, overruled, ended };
    tokio::select! {
        biased;
        outcome = link.send(outbox) => outcome,
        Err(error) = link.listen(&mut events) => Err(error),
    }
}

/// One connection.
struct Link<'a> {
    client: AsyncClient,
    topics: &'a Topics<'a>,
    /// What the broker has retained of this source from before.
    found: RefCell<Retained>,
    /// A permit for each message that the broker has confirmed.
    acks: Semaphore,
    unconfirmed: Cell<u32>,
    /// The broker has been told that this source is offline: by the last will of an earlier
    /// connection, or by a process that had the source before.
    overruled: Notify,
    ended: Notify,
}

impl Link<'_> {
    async fn listen(&self, events: &mut EventLoop) -> Result<Infallible> {
        loop {
            match events.poll().await? {
                Event::Incoming(Packet::PubAck(_) | Packet::UnsubAck(_)) => {
                    self.acks.add_permits(1)
                }
                Event::Incoming(Packet::Publish(own)) if own.retain => {
                    let payload = String::from_utf8_lossy(&own.payload).into();
                    self.found.borrow_mut().insert(own.topic, payload);
                }
                Event::Incoming(Packet::Publish(own)) if own.payload == OFFLINE => {
                    self.overruled.notify_one();
                }
                Event::Outgoing(Outgoing::Disconnect) => {
                    self.ended.notify_one();
                    std::future::pending::<()>().await;
                }
                _ => {}
            }
        }
    }

    /// What is retained from a run that crashed, or that had another scene.
    async fn leftovers(&self) -> Result<Retained> {
        for filter in self.topics.filters() {
            self.client.subscribe(&filter, AtMostOnce).await?;
            // Its answer comes after the retained messages.
            self.client.unsubscribe(filter).await?;
            self.unconfirmed.update(|count| count + 1);
        }
        self.confirm().await.map(|()| self.found.take())
    }

    async fn send(&self, outbox: &Outbox) -> Result<()> {
        let (mut retained, mut afresh) = (self.leftovers().await?, true);
        self.client.subscribe(self.topics.availability(), AtLeastOnce).await?;
        loop {
            let lines = outbox.take(WINDOW);
            let state = outbox.latest().map(|report| self.topics.retained(&report, &retained));
            self.update(&mut retained, state.unwrap_or_default(), afresh).await?;
            for line in lines {
                self.publish(self.topics.topic(&["result"]), line.trim_ascii_end(), false).await?;
            }
            self.confirm().await?;
            outbox.settle(Ok(()));
            afresh = tokio::select! {
                biased;
                () = self.overruled.notified() => true,
                has_more = outbox.has_more() => if has_more { false } else { break },
            };
        }
        self.publish(self.topics.availability(), OFFLINE.as_bytes(), true).await?;
        self.confirm().await?;
        self.client.disconnect().await?;
        self.ended.notified().await;
        Ok(())
    }

    /// Sends what has changed, or everything if the broker may have lost it.
    async fn update(&self, retained: &mut Retained, state: Retained, afresh: bool) -> Result<()> {
        for gone in retained.keys().filter(|topic| !state.contains_key(*topic)) {
            self.publish(gone.clone(), b"", true).await?;
        }
        for (topic, payload) in &state {
            if afresh || retained.get(topic) != Some(payload) {
                self.publish(topic.clone(), payload.as_bytes(), true).await?;
            }
        }
        *retained = state;
        // Last, so that nobody takes an old count for a new one.
        if afresh {
            self.publish(self.topics.availability(), ONLINE.as_bytes(), true).await?;
        }
        Ok(())
    }

    async fn publish(&self, topic: String, payload: &[u8], retain: bool) -> Result<()> {
        self.unconfirmed.update(|count| count + 1);
        Ok(self.client.publish(topic, AtLeastOnce, retain, payload).await?)
    }

    async fn confirm(&self) -> Result<()> {
        self.acks.acquire_many(self.unconfirmed.take()).await?.forget();
        Ok(())
    }
}
