//! The real Home Assistant, and the manual's commands for it.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use crate::{
    broker::Broker, common::TIMEOUT, mqtt::await_sent, report, two_zones, unknown, with_totals,
};

/// Runs the manual's commands for the source with this name in its topics.
fn clean_up(broker: &Broker, name: &str) {
    let manual = include_str!("../../../../docs/publishing.md");
    let (_, commands) = manual.split_once("source='north-lot'").unwrap();
    let (commands, _) = commands.split_once("```").unwrap();
    for client in ["mosquitto_sub", "mosquitto_pub"] {
        let options = format!("-h 127.0.0.1\n-p {}\n", broker.port);
        fs::write(broker.folder.path().join(client), options).unwrap();
    }
    // `mosquitto_sub -W` ends with a failure.
    broker.run(&format!("set +e; export XDG_CONFIG_HOME=$PWD; source='{name}'{commands}\ntrue"));
}

#[test]
fn the_manual_s_commands_clear_one_source_whatever_its_name() {
    let broker = Broker::started("");
    let publish = |source: &str| {
        let (mut rig, mut report) = (broker.rig(""), with_totals(report(0), 5));
        report.source = source.into();
        rig.publish(report);
        rig.stop();
    };
    publish("north");
    let others = broker.retained();
    for (source, in_topics) in [("north-lot", "north-lot"), ("Süd \"A\"/1.b", "Süd \"A\"%2F1.b")]
    {
        publish(source);
        assert_eq!(broker.retained().len(), 2 * others.len());
        clean_up(&broker, in_topics);
        assert_eq!(broker.retained(), others);
    }
}

struct HomeAssistant {
    process: Child,
    lines: mpsc::Receiver<String>,
    /// Each sensor's states, by its name and state class.
    history: BTreeMap<String, Vec<String>>,
}

impl HomeAssistant {
    fn start(broker: &Broker) -> Self {
        let python = std::env::var("CODI_HOME_ASSISTANT_PYTHON").unwrap();
        let mut command = Command::new(python);
        command.args(["-c", include_str!("run_home_assistant.py")]);
        command.arg(broker.folder.path()).arg(broker.port.to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (process.stdout.take().unwrap(), mpsc::channel());
        let mut output = BufReader::new(output).lines().map_while(Result::ok);
        assert_eq!(output.next().as_deref(), Some("started"));
        thread::spawn(move || output.try_for_each(|line| sender.send(line)));
        Self { process, lines, history: BTreeMap::new() }
    }

    /// Fails at any warning in its log.
    #[track_caller]
    fn wait_until(&mut self, is_done: impl Fn(&BTreeMap<String, Vec<String>>) -> bool) {
        while !is_done(&self.history) {
            let Ok(line) = self.lines.recv_timeout(TIMEOUT.into()) else {
                panic!("timed out at {:#?}", self.history);
            };
            assert!(!line.starts_with("LOG|"), "{line}");
            let (sensor, state) = line.rsplit_once('|').unwrap();
            self.history.entry(sensor.replace("north-lot ", "")).or_default().push(state.into());
        }
    }

    #[track_caller]
    fn await_states(&mut self, states: &[(&str, &str)]) {
        self.wait_until(|history| {
            let last = |sensor: &str| Some(history.get(sensor)?.last()?.as_str());
            states.iter().all(|&(sensor, state)| last(sensor) == Some(state))
        });
    }

    #[track_caller]
    fn await_all(&mut self, state: &str, other: &str) {
        let has_it =
            |states: &Vec<String>| states.last().is_some_and(|last| last == state || last == other);
        self.wait_until(|history| history.values().all(has_it));
    }
}

impl Drop for HomeAssistant {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
#[ignore = "scripts/test-home-assistant installs Home Assistant and runs this"]
fn sensors_follow_a_source_from_its_start_to_its_removal() {
    const FREE: &str = "Free spaces|measurement";
    const FAR: &str = "far free spaces|measurement";
    const GATE: &str = "gate in|total_increasing";
    let broker = Broker::started("");
    let (mut home, mut rig) = (HomeAssistant::start(&broker), broker.rig(""));
    let mut publish = |mut report: codi::Report| {
        report.source = "north-lot".into();
        rig.publish(report);
    };
    publish(with_totals(two_zones(false), 100));
    home.await_states(&[(FREE, "7"), (FAR, "5"), (GATE, "100"), ("Total|total_increasing", "100")]);

    let mut gap = with_totals(two_zones(true), 100);
    gap.gaps = Some(1);
    publish(gap);
    home.await_states(&[(FREE, "unknown"), (FAR, "unknown"), ("Gaps|total_increasing", "1")]);

    // From 101 straight to 99 would not be taken for a reset.
    broker.signal("STOP");
    [101, 0, 50, 99].into_iter().for_each(|total| publish(with_totals(two_zones(false), total)));
    broker.signal("CONT");
    home.await_states(&[(FREE, "7"), (GATE, "99")]);
    assert!(
        home.history[GATE].ends_with(&["100", "101", "0", "99"].map(String::from)),
        "{:?}",
        home.history
    );

    publish(with_totals(report(0), 99));
    home.await_states(&[(FREE, "2"), (FAR, "removed")]);
    let mut without_scene = unknown();
    without_scene.classes.clear();
    publish(without_scene);
    home.await_states(&[(FREE, "unknown"), (GATE, "99")]);

    await_sent(&rig, 8);
    rig.stop();
    home.await_all("unavailable", "removed");
    clean_up(&broker, "north-lot");
    home.await_all("removed", "removed");
}
