//! One connection to the broker. Each request returns when the broker has answered it.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use bytes::BytesMut;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout},
};

use super::{
    broker::{Broker, Stream},
    packet::{Dialect, KEEP_ALIVE, MAX_PACKET_BYTES, Message, Reason, Reply, Request},
};

/// How long the broker may take over any one step.
const TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Messages that are sent but not yet acknowledged.
const MAX_IN_FLIGHT: usize = 64;

pub(super) struct Connection {
    pub dialect: Dialect,
    pub max_packet_bytes: usize,
    pub max_in_flight: usize,
    /// Messages of the subscriptions, in the order that they came.
    pub inbox: Vec<Message>,
    stream: Box<dyn Stream>,
    incoming: BytesMut,
    last_id: u16,
    keep_alive: Duration,
    last_write: Instant,
}

impl Connection {
    /// Asks for less of MQTT until the broker agrees. Version 5 comes first, since only there does
    /// a broker state its limits and say that it has refused a message.
    pub(super) async fn open(
        broker: &Broker,
        client_id: &str,
        will: Option<&Message>,
    ) -> io::Result<Self> {
        let (mut dialect, credentials) = (Dialect::FULL, broker.credentials.as_ref());
        loop {
            let stream = within(CONNECT_TIMEOUT, broker.open_stream()).await?;
            let mut connection = Self::new(stream, dialect);
            let request = Request::Connect { client_id, credentials, will };
            match within(CONNECT_TIMEOUT, connection.handshake(request)).await {
                Ok(Reason::SUCCESS) => return Ok(connection),
                Ok(Reason::NO_RETAIN) if dialect.retain => dialect.retain = false,
                Ok(Reason::NO_QOS) if dialect.qos_1 => dialect.qos_1 = false,
                Ok(reason) if reason.is_about_version() && dialect.version_5 => {
                    dialect.version_5 = false;
                }
                Ok(reason) if reason.is_about_login() => {
                    return Err(io::Error::other("it refuses the user or the password"));
                }
                Ok(reason) => return Err(closed_by_broker(reason)),
                Err(error) if is_closed(&error) && dialect.version_5 => dialect.version_5 = false,
                Err(error) if is_closed(&error) => {
                    let need = if broker.has_tls() { "a client certificate" } else { "mqtts://" };
                    return Err(io::Error::other(format!(
                        "it closes the connection without an answer. It may need {need}, or speak \
                         only MQTT 3.1.1 and lack retained messages or QoS 1"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn new(stream: Box<dyn Stream>, dialect: Dialect) -> Self {
        Self {
            dialect,
            max_packet_bytes: MAX_PACKET_BYTES,
            max_in_flight: MAX_IN_FLIGHT,
            inbox: Vec::new(),
            stream,
            incoming: BytesMut::new(),
            last_id: 0,
            keep_alive: KEEP_ALIVE,
            last_write: Instant::now(),
        }
    }

    async fn handshake(&mut self, request: Request<'_>) -> io::Result<Reason> {
        self.write([request]).await?;
        let Reply::ConnAck(reason, limits) = self.read().await? else {
            return Err(io::Error::other("it does not answer as an MQTT broker"));
        };
        if let Some(limits) = limits {
            self.dialect.retain &= limits.retain_available != Some(0);
            self.dialect.qos_1 &= limits.max_qos != Some(0);
            if let Some(bytes) = limits.max_packet_size {
                self.max_packet_bytes = MAX_PACKET_BYTES.min(bytes as usize);
            }
            if let Some(messages) = limits.receive_max {
                self.max_in_flight = usize::from(messages).clamp(1, MAX_IN_FLIGHT);
            }
            if let Some(seconds @ 1..) = limits.server_keep_alive {
                self.keep_alive = KEEP_ALIVE.min(Duration::from_secs(seconds.into()));
            }
        }
        Ok(reason)
    }

    /// Takes up to `max_in_flight` messages, and returns the broker's answer to each.
    pub(super) async fn publish(&mut self, messages: &[Message]) -> io::Result<Vec<Reason>> {
        let ids: Vec<_> = messages.iter().map(|_| self.next_id()).collect();
        let requests = ids.iter().zip(messages).map(|(&id, message)| Request::Publish(id, message));
        self.write(Vec::from_iter(requests)).await?;
        if self.dialect.qos_1 {
            return self.await_acks(&ids).await;
        }
        // The broker reads packets in order, so its answer shows that it has had the messages.
        self.ping().await.map(|()| vec![Reason::SUCCESS; messages.len()])
    }

    pub(super) async fn subscribe(&mut self, filter: &str) -> io::Result<()> {
        let id = self.next_id();
        self.write([Request::Subscribe(id, filter)]).await?;
        self.await_acks(&[id]).await.map(drop)
    }

    pub(super) async fn read_retained(&mut self, filters: &[String]) -> io::Result<Vec<Message>> {
        let (mut ids, mut requests) = (Vec::new(), Vec::new());
        for filter in filters {
            let [first, second] = [self.next_id(), self.next_id()];
            // The second's answer comes after the retained messages.
            requests
                .extend([Request::Subscribe(first, filter), Request::Unsubscribe(second, filter)]);
            ids.extend([first, second]);
        }
        self.write(requests).await?;
        self.await_acks(&ids).await?;
        Ok(self.inbox.drain(..).filter(|message| message.retain).collect())
    }

    /// Returns when `inbox` is not empty. It may be cancelled.
    pub(super) async fn receive(&mut self) -> io::Result<()> {
        while self.inbox.is_empty() {
            self.next_reply().await?;
        }
        Ok(())
    }

    pub(super) fn next_ping(&self) -> Instant {
        self.last_write + self.keep_alive
    }

    pub(super) async fn ping(&mut self) -> io::Result<()> {
        self.write([Request::Ping]).await?;
        while !matches!(within(TIMEOUT, self.next_reply()).await?, Some(Reply::PingResp)) {}
        Ok(())
    }

    /// The broker then discards the last will.
    pub(super) async fn disconnect(mut self) -> io::Result<()> {
        self.write([Request::Disconnect]).await?;
        within(TIMEOUT, self.stream.shutdown()).await
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }

    async fn await_acks(&mut self, ids: &[u16]) -> io::Result<Vec<Reason>> {
        let mut reasons = vec![None; ids.len()];
        while reasons.contains(&None) {
            if let Some(Reply::Ack(id, reason)) = within(TIMEOUT, self.next_reply()).await?
                && let Some(index) = ids.iter().position(|&other| other == id)
            {
                reasons[index] = Some(reason);
            }
        }
        Ok(reasons.into_iter().flatten().collect())
    }

    /// `None` for a message, which goes to `inbox`.
    async fn next_reply(&mut self) -> io::Result<Option<Reply>> {
        match self.read().await? {
            Reply::Message(message) => self.inbox.push(message),
            Reply::Disconnect(reason) => return Err(closed_by_broker(reason)),
            reply => return Ok(Some(reply)),
        }
        Ok(None)
    }

    async fn read(&mut self) -> io::Result<Reply> {
        loop {
            if let Some(reply) = self.dialect.decode(&mut self.incoming)? {
                return Ok(reply);
            }
            // Mosquitto leaves Nagle's algorithm on, so its replies would wait 40 ms for our ACK.
            #[cfg(target_os = "linux")]
            self.stream.socket().set_quickack(true)?;
            self.incoming.reserve(1024);
            if self.stream.read_buf(&mut self.incoming).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }

    async fn write(&mut self, requests: impl IntoIterator<Item = Request<'_>>) -> io::Result<()> {
        let mut bytes = BytesMut::new();
        requests.into_iter().try_for_each(|request| self.dialect.encode(request, &mut bytes))?;
        while !bytes.is_empty() {
            if within(TIMEOUT, self.stream.write_buf(&mut bytes)).await? == 0 {
                return Err(ErrorKind::BrokenPipe.into());
            }
        }
        self.last_write = Instant::now();
        within(TIMEOUT, self.stream.flush()).await
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::new(ErrorKind::TimedOut, "it does not answer");
    timeout(limit, step).await.map_err(late)?
}

fn closed_by_broker(reason: Reason) -> io::Error {
    let text = format!("it closed the connection: {}", reason.describe());
    io::Error::new(ErrorKind::ConnectionAborted, text)
}

/// Whether the broker has closed the connection and given no reason.
pub(super) fn is_closed(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
    )
}
