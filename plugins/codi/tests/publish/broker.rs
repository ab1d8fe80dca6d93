//! Mosquitto on loopback, and a client that looks at it.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
};

use rumqttc::{Client, Connection, Event, MqttOptions, Packet, Publish, QoS::AtLeastOnce};

use crate::{
    common::{Rig, TIMEOUT},
    eventually, free_port, rig,
};

pub struct Broker {
    pub folder: tempfile::TempDir,
    /// It needs no password.
    pub port: u16,
    process: Option<Child>,
}

impl Broker {
    /// Not yet started.
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), port: free_port(), process: None }
    }

    pub fn started(settings: &str) -> Self {
        let mut broker = Self::new();
        broker.start(settings);
        broker
    }

    /// With nothing retained.
    pub fn start(&mut self, settings: &str) {
        self.start_with("", settings);
    }

    /// `listeners` go before the open one in its configuration, and `settings` after it.
    pub fn start_with(&mut self, listeners: &str, settings: &str) {
        let configuration = format!(
            "user root\nper_listener_settings true\n{listeners}\nlistener {} 127.0.0.1\nallow_anonymous true\n{settings}\n",
            self.port
        );
        fs::write(self.folder.path().join("mosquitto.conf"), configuration).unwrap();
        let mut command = Command::new("mosquitto");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.env("OPENSSL_CONF", "openssl.cnf");
        command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder).stderr(Stdio::null());
        self.process = Some(command.spawn().expect("scripts/test installs mosquitto"));
        eventually("a broker", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn run(&self, script: &str) {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }

    pub fn rig(&self, properties: &str) -> Rig {
        rig(&format!("mqtt-uri=mqtt://127.0.0.1:{} {properties}", self.port))
    }

    /// A port on which it answers MQTT 5 as a broker of 3.1.1 must, and passes on the rest.
    pub fn as_version_3(&self) -> u16 {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.port);
        let port = listener.local_addr().unwrap().port();
        let relay = |mut from: TcpStream, mut to: TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Both);
        };
        let serve = move |mut client: TcpStream| {
            let mut start = [0; 10];
            io::Read::read_exact(&mut client, &mut start)?;
            if start.windows(5).any(|bytes| bytes == b"MQTT\x05") {
                client.write_all(&[0x20, 2, 0, 1])?;
                return io::copy(&mut client, &mut io::sink()).map(drop);
            }
            let mut server = TcpStream::connect(("127.0.0.1", target))?;
            server.write_all(&start)?;
            let (from, to) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || relay(from, to));
            relay(client, server);
            Ok(())
        };
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| _ = thread::spawn(move || serve(client)));
        });
        port
    }

    pub fn signal(&self, name: &str) {
        self.run(&format!("kill -{name} {}", self.process.as_ref().unwrap().id()));
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn subscribe(&self, filter: &str) -> Subscriber {
        let options = MqttOptions::new("", "127.0.0.1", self.port);
        let (client, mut connection) = Client::new(options, 8);
        client.subscribe(filter, AtLeastOnce).unwrap();
        connection
            .iter()
            .find(|event| matches!(event.as_ref().unwrap(), Event::Incoming(Packet::SubAck(_))));
        Subscriber(client, connection)
    }

    pub fn retained(&self) -> BTreeMap<String, String> {
        let mut subscriber = self.subscribe("#");
        subscriber.0.publish("end", AtLeastOnce, false, "").unwrap();
        let messages = subscriber
            .by_ref()
            .take_while(|message| message.topic != "end")
            .filter(|message| message.retain);
        messages
            .map(|message| (message.topic, String::from_utf8(message.payload.into()).unwrap()))
            .collect()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Subscriber(pub Client, Connection);

impl Subscriber {
    /// The payloads of all that the broker has taken until now.
    pub fn so_far(self) -> Vec<String> {
        self.0.subscribe("last", AtLeastOnce).unwrap();
        self.0.publish("last", AtLeastOnce, false, "").unwrap();
        let messages = self.take_while(|message| message.topic != "last");
        messages.map(|message| String::from_utf8(message.payload.into()).unwrap()).collect()
    }
}

impl Iterator for Subscriber {
    type Item = Publish;

    fn next(&mut self) -> Option<Publish> {
        loop {
            let event = self.1.recv_timeout(TIMEOUT.into()).unwrap().unwrap();
            if let Event::Incoming(Packet::Publish(message)) = event {
                return Some(message);
            }
        }
    }
}
