//! The packets of MQTT 5 and 3.1.1 that a publisher needs.
//!
//! rumqttc encodes them. Its clients are not used, since they drop the connection at a reason code
//! that they do not expect, such as Mosquitto's for a message above its `message_size_limit`.

use std::{io, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use rumqttc::{
    PacketType,
    mqttbytes::v4,
    v5::mqttbytes::{QoS, v5},
};

pub(super) const MAX_PACKET_BYTES: usize = 16 << 20;
/// The broker sends the last will after one and a half of these without traffic.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Message {
    pub topic: String,
    pub payload: Bytes,
    pub retain: bool,
}

impl Message {
    pub(super) fn retained(topic: &str, payload: &str) -> Self {
        let payload = Bytes::copy_from_slice(payload.as_bytes());
        Self { topic: topic.into(), payload, retain: true }
    }
}

/// What of MQTT a broker supports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dialect {
    pub version_5: bool,
    pub retain: bool,
    pub qos_1: bool,
}

pub(super) enum Request<'a> {
    Connect { client_id: &'a str, credentials: Option<&'a [String; 2]>, will: Option<&'a Message> },
    Publish(u16, &'a Message),
    Subscribe(u16, &'a str),
    Unsubscribe(u16, &'a str),
    Ping,
    Disconnect,
}

pub(super) enum Reply {
    ConnAck(Reason, Option<Box<v5::ConnAckProperties>>),
    /// For the request with this id. Only that of a publication may have a reason.
    Ack(u16, Reason),
    Message(Message),
    PingResp,
    Disconnect(Reason),
}

impl Dialect {
    pub(super) const FULL: Self = Self { version_5: true, retain: true, qos_1: true };

    pub(super) fn encode(self, request: Request, buffer: &mut BytesMut) -> io::Result<()> {
        match self.version_5 {
            true => self.v5_packet(request).write(buffer, None).map_err(io::Error::other)?,
            false => self.v4_packet(request).write(buffer, usize::MAX).map_err(io::Error::other)?,
        };
        Ok(())
    }

    /// In MQTT 5, which takes one byte more than 3.1.1.
    pub(super) fn packet_bytes(self, message: &Message) -> usize {
        self.v5_packet(Request::Publish(1, message)).size()
    }

    fn v5_packet(self, request: Request) -> v5::Packet {
        let qos = if self.qos_1 { QoS::AtLeastOnce } else { QoS::AtMostOnce };
        match request {
            Request::Connect { client_id, credentials, will } => v5::Packet::Connect(
                v5::Connect {
                    keep_alive: KEEP_ALIVE.as_secs() as u16,
                    client_id: client_id.into(),
                    clean_start: true,
                    properties: None,
                },
                will.map(|will| {
                    v5::LastWill::new(&will.topic, will.payload.clone(), qos, self.retain, None)
                }),
                credentials.map(|[user, password]| v5::Login::new(user, password)),
            ),
            Request::Publish(pkid, message) => v5::Packet::Publish(v5::Publish {
                pkid,
                retain: message.retain && self.retain,
                ..v5::Publish::new(&message.topic, qos, message.payload.clone(), None)
            }),
            Request::Subscribe(pkid, filter) => v5::Packet::Subscribe(v5::Subscribe {
                pkid,
                ..v5::Subscribe::new(v5::Filter::new(filter, QoS::AtMostOnce), None)
            }),
            Request::Unsubscribe(pkid, filter) => v5::Packet::Unsubscribe(v5::Unsubscribe {
                pkid,
                ..v5::Unsubscribe::new(filter, None)
            }),
            Request::Ping => v5::Packet::PingReq(v5::PingReq),
            Request::Disconnect => v5::Packet::Disconnect(v5::Disconnect::new(
                v5::DisconnectReasonCode::NormalDisconnection,
            )),
        }
    }

    fn v4_packet(self, request: Request) -> v4::Packet {
        use rumqttc::QoS::{AtLeastOnce, AtMostOnce};
        let qos = if self.qos_1 { AtLeastOnce } else { AtMostOnce };
        match request {
            Request::Connect { client_id, credentials, will } => v4::Packet::Connect(v4::Connect {
                keep_alive: KEEP_ALIVE.as_secs() as u16,
                last_will: will.map(|will| {
                    v4::LastWill::new(&will.topic, will.payload.clone(), qos, self.retain)
                }),
                login: credentials.map(|[user, password]| v4::Login::new(user, password)),
                ..v4::Connect::new(client_id)
            }),
            Request::Publish(pkid, message) => v4::Packet::Publish(v4::Publish {
                pkid,
                retain: message.retain && self.retain,
                ..v4::Publish::from_bytes(&message.topic, qos, message.payload.clone())
            }),
            Request::Subscribe(pkid, filter) => v4::Packet::Subscribe(v4::Subscribe {
                pkid,
                ..v4::Subscribe::new(filter, AtMostOnce)
            }),
            Request::Unsubscribe(pkid, filter) => {
                v4::Packet::Unsubscribe(v4::Unsubscribe { pkid, ..v4::Unsubscribe::new(filter) })
            }
            Request::Ping => v4::Packet::PingReq,
            Request::Disconnect => v4::Packet::Disconnect,
        }
    }

    /// Takes the first packet out of `buffer`, once it is whole.
    pub(super) fn decode(self, buffer: &mut BytesMut) -> io::Result<Option<Reply>> {
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, "what it sends is not MQTT");
        let header = match rumqttc::check(buffer.iter(), MAX_PACKET_BYTES) {
            Err(rumqttc::Error::InsufficientBytes(_)) => return Ok(None),
            header => header.map_err(|_| malformed())?,
        };
        let mut packet = buffer.split_to(header.frame_length());
        let kind = header.packet_type().map_err(|_| malformed())?;
        let reply = match kind {
            PacketType::Publish if self.version_5 => v5_message(&mut packet).map(Reply::Message),
            PacketType::Publish => v4::Publish::read(header, packet.freeze()).ok().map(
                |v4::Publish { topic, payload, retain, .. }| {
                    Reply::Message(Message { topic, payload, retain })
                },
            ),
            _ => control_reply(kind, packet.freeze()),
        };
        reply.map(Some).ok_or_else(malformed)
    }
}

fn v5_message(packet: &mut BytesMut) -> Option<Message> {
    let v5::Packet::Publish(message) = v5::Packet::read(packet, None).ok()? else { return None };
    let topic = String::from_utf8(message.topic.into()).ok()?;
    Some(Message { topic, payload: message.payload, retain: message.retain })
}

/// These begin alike in both versions.
fn control_reply(kind: PacketType, mut packet: Bytes) -> Option<Reply> {
    // The type's byte is followed by the length, of which only the last byte is below 0x80.
    packet.advance(2 + packet.iter().skip(1).position(|&byte| byte < 0x80)?);
    let reason = |packet: &mut Bytes| Reason(packet.try_get_u8().unwrap_or(0));
    Some(match kind {
        PacketType::ConnAck => {
            let [_flags, code] = packet.try_get_u16().ok()?.to_be_bytes();
            let properties = v5::ConnAckProperties::read(&mut packet).unwrap_or_default();
            Reply::ConnAck(Reason(code), properties.map(Box::new))
        }
        PacketType::PubAck => Reply::Ack(packet.try_get_u16().ok()?, reason(&mut packet)),
        PacketType::SubAck | PacketType::UnsubAck => {
            Reply::Ack(packet.try_get_u16().ok()?, Reason::SUCCESS)
        }
        PacketType::PingResp => Reply::PingResp,
        PacketType::Disconnect => Reply::Disconnect(reason(&mut packet)),
        _ => return None,
    })
}

/// A reason code of MQTT 5, or a return code of 3.1.1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reason(u8);

impl Reason {
    pub(super) const SUCCESS: Self = Self(0);
    pub(super) const NO_RETAIN: Self = Self(0x9a);
    pub(super) const NO_QOS: Self = Self(0x9b);

    pub(super) fn is_success(self) -> bool {
        // The second is for a message that has no subscriber.
        matches!(self.0, 0 | 0x10)
    }

    pub(super) fn is_about_version(self) -> bool {
        // A broker of 3.1.1 may also take the packet for a malformed one.
        matches!(self.0, 1 | 0x81 | 0x82 | 0x84)
    }

    pub(super) fn is_about_login(self) -> bool {
        matches!(self.0, 4 | 5 | 0x86 | 0x87)
    }

    pub(super) fn describe(self) -> String {
        let text = match self.0 {
            1 | 0x84 => "it speaks neither MQTT 5 nor 3.1.1",
            2 | 0x85 => "it does not take this mqtt-client-id",
            3 | 0x88 | 0x89 => "it is busy",
            // Mosquitto gives the first for a message above its `message_size_limit`.
            0x83 => "the message is too large, or against another of its rules",
            0x87 => "this user may not write there",
            0x8a => "this client is banned",
            0x8b => "it is shutting down",
            0x8d => "it has heard nothing for too long",
            0x8e => "another client has the same mqtt-client-id",
            0x90 => "it does not take the topic's name",
            0x95 => "the message is above its size limit",
            0x96 | 0x97 | 0x9f => "a quota or a rate limit is exceeded",
            0x9a => "it has no retained messages",
            0x9b => "it has no QoS 1",
            code => return format!("reason code {code:#04x}"),
        };
        text.into()
    }
}
