//! Mosquitto on loopback, and a client that looks at it.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use rumqttc::{Client, Connection, Event, MqttOptions, Packet, Publish, QoS::AtLeastOnce};

use crate::{common::TIMEOUT, eventually, free_port};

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

    /// With nothing retained. `listeners` go before the open one in its configuration.
    pub fn start(&mut self, listeners: &str) {
        let configuration = format!(
            "user root\nper_listener_settings true\n{listeners}\nlistener {} 127.0.0.1\nallow_anonymous true\n",
            self.port
        );
        fs::write(self.folder.path().join("mosquitto.conf"), configuration).unwrap();
        let mut command = Command::new("mosquitto");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder).stderr(Stdio::null());
        self.process = Some(command.spawn().expect("scripts/test installs mosquitto"));
        eventually("a broker", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn run(&self, script: &str) {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }

    pub fn freeze(&self) {
        self.run(&format!("kill -STOP {}", self.process.as_ref().unwrap().id()));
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
