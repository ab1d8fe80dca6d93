//! Keeps one source's results and state on an MQTT broker, through any outage.

mod broker;
mod topics;

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    error::Error,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use rumqttc::{
    AsyncClient, ConnectionError, Event, EventLoop, LastWill, Outgoing, Packet,
    QoS::{AtLeastOnce, AtMostOnce},
};
use tokio::sync::{Notify, Semaphore};

pub(super) use broker::Broker;
use topics::{OFFLINE, ONLINE, Retained, Topics};

use super::{
    output::{Output, Sender},
    queue::{Queue, SourceQueues},
};

const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// Results that are sent but not yet acknowledged. A broken connection loses them.
const MAX_IN_FLIGHT: usize = 16;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each source has a separate connection, since a connection has only one last will.
impl Output for Broker {
    fn add_source(self: Arc<Self>, source: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender> {
        let source = source.to_owned();
        queues.add(Self::QUEUE, self.name.clone(), async move |queue| {
            run(&self, &source, queue).await
        })
    }
}

/// Reconnects until the queue is closed.
async fn run(broker: &Broker, source: &str, queue: &Queue) {
    let topics = Topics { source, discovery_prefix: broker.discovery_prefix.as_deref() };
    let mut backoff = MIN_BACKOFF;
    loop {
        let start = Instant::now();
        let Err(error) = connect(broker, &topics, queue).await else { return };
        queue.settle(Err(describe(&*error)));
        backoff = if start.elapsed() > MAX_BACKOFF { MIN_BACKOFF } else { backoff };
        if tokio::time::timeout(backoff, queue.closed()).await.is_ok() {
            return;
        }
        backoff = MAX_BACKOFF.min(2 * backoff);
    }
}

fn describe(error: &(dyn Error + 'static)) -> String {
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

async fn connect(broker: &Broker, topics: &Topics<'_>, queue: &Queue) -> Result<()> {
    let mut options = broker.options().map_err(|error| error.to_string())?;
    options.set_last_will(LastWill::new(topics.availability(), OFFLINE, AtLeastOnce, true));
    let (client, mut events) = AsyncClient::new(options, MAX_IN_FLIGHT);
    events.network_options.set_tcp_nodelay(true);
    // No result leaves the queue before there is a connection.
    events.poll().await?;
    let (already_retained, unconfirmed, marked_offline, ended) = Default::default();
    let connection = Connection {
        client,
        topics,
        already_retained,
        acks: Semaphore::new(0),
        unconfirmed,
        marked_offline,
        ended,
    };
    tokio::select! {
        biased;
        outcome = connection.send(queue) => outcome,
        Err(error) = connection.listen(&mut events) => Err(error),
    }
}

struct Connection<'a> {
    client: AsyncClient,
    topics: &'a Topics<'a>,
    /// What the broker has retained of this source from before.
    already_retained: RefCell<Retained>,
    /// A permit for each message that the broker has confirmed.
    acks: Semaphore,
    unconfirmed: Cell<u32>,
    /// The broker has been told that this source is offline: by the last will of an earlier
    /// connection, or by a process that had the source before.
    marked_offline: Notify,
    ended: Notify,
}

impl Connection<'_> {
    async fn listen(&self, events: &mut EventLoop) -> Result<Infallible> {
        loop {
            match events.poll().await? {
                Event::Incoming(Packet::PubAck(_) | Packet::UnsubAck(_)) => {
                    self.acks.add_permits(1)
                }
                Event::Incoming(Packet::Publish(message)) if message.retain => {
                    let payload = String::from_utf8_lossy(&message.payload).into();
                    self.already_retained.borrow_mut().insert(message.topic, payload);
                }
                Event::Incoming(Packet::Publish(message)) if message.payload == OFFLINE => {
                    self.marked_offline.notify_one();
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
    async fn read_retained(&self) -> Result<Retained> {
        for filter in self.topics.filters() {
            self.client.subscribe(&filter, AtMostOnce).await?;
            // Its answer comes after the retained messages.
            self.client.unsubscribe(filter).await?;
            self.unconfirmed.update(|count| count + 1);
        }
        self.confirm().await.map(|()| self.already_retained.take())
    }

    async fn send(&self, queue: &Queue) -> Result<()> {
        let (mut retained, mut resend_all) = (self.read_retained().await?, true);
        self.client.subscribe(self.topics.availability(), AtLeastOnce).await?;
        loop {
            let lines = queue.take(MAX_IN_FLIGHT);
            let state = queue.latest().map(|report| self.topics.retained(&report, &retained));
            self.update(&mut retained, state.unwrap_or_default(), resend_all).await?;
            for line in lines {
                self.publish(self.topics.topic(&["result"]), line.trim_ascii_end(), false).await?;
            }
            self.confirm().await?;
            queue.settle(Ok(()));
            resend_all = tokio::select! {
                biased;
                () = self.marked_offline.notified() => true,
                has_more = queue.has_more() => if has_more { false } else { break },
            };
        }
        self.publish(self.topics.availability(), OFFLINE.as_bytes(), true).await?;
        self.confirm().await?;
        self.client.disconnect().await?;
        self.ended.notified().await;
        Ok(())
    }

    /// Sends what has changed, or everything if the broker may have lost it.
    async fn update(
        &self,
        retained: &mut Retained,
        state: Retained,
        resend_all: bool,
    ) -> Result<()> {
        for gone in retained.keys().filter(|topic| !state.contains_key(*topic)) {
            self.publish(gone.clone(), b"", true).await?;
        }
        for (topic, payload) in &state {
            if resend_all || retained.get(topic) != Some(payload) {
                self.publish(topic.clone(), payload.as_bytes(), true).await?;
            }
        }
        *retained = state;
        // Last, so that no subscriber sees `online` with an old count.
        if resend_all {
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
