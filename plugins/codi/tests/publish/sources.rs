//! Many sources in one element, as `codi serve` has them.

use std::fs;

use gst::prelude::*;

use crate::{
    broker::Broker,
    common::{Rig, problems},
    count, eventually,
    mqtt::await_sent,
    report,
};

impl Rig {
    fn publish_as(&mut self, source: &str) {
        let mut report = report(0);
        report.source = source.into();
        assert!(self.harness.push_event(count(report).to_event()));
    }
}

fn threads_named(name: &str) -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|other| other.trim() == name).count()
}

#[test]
fn sources_share_their_threads_and_their_warnings() {
    let mut broker = Broker::new();
    let path = broker.folder.path().join("counts.jsonl");
    let mut rig = broker.rig(&format!("location={path:?}"));
    (0..200).for_each(|index| rig.publish_as(&index.to_string()));
    eventually("lines", || rig.stat("file-sent") == 200 && rig.status().problem.is_some());
    let down = rig.status();
    assert!(!down.connected && down.problem.unwrap().contains("refused"));
    assert_eq!((problems(&rig.bus).len(), rig.stat("mqtt-connections")), (1, 0));

    broker.start("");
    await_sent(&rig, 200);
    let up = rig.status();
    assert_eq!((up.connected, up.problem, rig.stat("mqtt-connections")), (true, None, 200));
    assert!(up.since > down.since);
    // Tests that run beside this one have files of their own.
    assert!((1..20).contains(&threads_named("codi-outputs")));
}

#[test]
fn a_removed_source_goes_offline_before_its_name_is_used_again() {
    let broker = Broker::started("");
    let (availability, mut rig) = (broker.subscribe("codi/+/availability"), broker.rig(""));
    rig.publish_as("gate");
    rig.element.emit_by_name::<()>("remove-source", &[&"gate"]);
    rig.publish_as("gate");
    await_sent(&rig, 2);
    assert_eq!(availability.so_far(), ["online", "offline", "online"]);
}

#[test]
fn sources_never_share_a_client_id() {
    for (pattern, ids) in [("site", ["site", "site-south"]), ("a-{source}", ["a-north", "a-south"])]
    {
        let broker = Broker::started("log_dest file log");
        let mut rig = broker.rig(&format!("mqtt-client-id=\"{pattern}\""));
        ["north", "south"].into_iter().for_each(|source| rig.publish_as(source));
        await_sent(&rig, 2);
        rig.stop();
        let log = fs::read_to_string(broker.folder.path().join("log")).unwrap();
        assert_eq!(ids.map(|id| log.matches(&format!(" as {id} (")).count()), [1, 1], "{log}");
    }
}
