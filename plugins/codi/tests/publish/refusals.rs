//! Brokers that refuse some messages, or lack a part of MQTT.

use std::{io::Write, net::TcpListener};

use codi::{Point, Report};

use crate::{broker::Broker, common::problems, eventually, mqtt::*, report, rig};

/// About 6 kB of JSON.
fn crowded(frame: u64) -> Report {
    let mut report = report(frame);
    report.points = vec![Point::new(100.0, 100.0, 0.5); 200];
    report.count = Some(200);
    report
}

fn with_rules(rules: &str) -> Broker {
    let mut broker = Broker::new();
    broker.run(&format!("printf 'topic #\\nuser me\\n{rules}\\n' >rules"));
    broker.start("acl_file rules");
    broker
}

#[test]
fn a_result_above_the_size_limit_costs_only_itself() {
    for limit in ["max_packet_size 2000", "message_size_limit 2000"] {
        let broker = Broker::started(limit);
        let (availability, mut rig) = (broker.subscribe("codi/+/availability"), broker.rig(""));
        [report(0), crowded(1), report(2), crowded(3)].into_iter().for_each(|one| rig.publish(one));
        eventually("two drops", || rig.stat("mqtt-dropped") == 2);
        assert_eq!(rig.stat("mqtt-sent"), 2);
        assert_eq!(state(&broker), STATE.replace(" count=1", " count=200"));
        let warnings = problems(&rig.bus).join("\n");
        assert!(warnings.contains("size limit") || warnings.contains("too large"), "{warnings}");
        assert!(rig.status().connected && !warnings.contains("Cannot send"), "{warnings}");
        assert_eq!(availability.so_far(), ["online"]);
    }
}

#[test]
fn a_size_limit_that_the_broker_does_not_state_breaks_the_connection_once() {
    let broker = Broker::started("max_packet_size 2000");
    let availability = broker.subscribe("codi/+/availability");
    let mut rig = rig(&format!("mqtt-uri=127.0.0.1:{}", broker.as_version_3()));
    for frame in 0..10 {
        let mut shrinking = crowded(frame);
        shrinking.points.truncate(200 - 10 * frame as usize);
        [shrinking, report(frame)].into_iter().for_each(|one| rig.publish(one));
    }
    await_sent(&rig, 10);
    assert_eq!((rig.stat("mqtt-dropped"), state(&broker)), (10, STATE.into()));
    assert!(rig.status().problem.unwrap().contains("size limit"));
    assert_eq!(availability.so_far(), ["online", "offline", "online"]);
}

#[test]
fn results_that_the_user_may_not_write_are_lost_with_their_cause() {
    let broker = with_rules("topic read #");
    let mut rig = rig(&format!("mqtt-uri=me@127.0.0.1:{}", broker.port));
    rig.count_file(0..100);
    let error = rig.end().unwrap();
    assert!(error.contains(": 100;") && error.contains("may not write"), "{error}");
    assert_eq!([rig.stat("mqtt-sent"), rig.stat("mqtt-dropped")], [0, 100]);

    let mut rig = crate::rig(&format!("mqtt-uri=me@127.0.0.1:{}", broker.as_version_3()));
    rig.publish(report(0));
    rig.await_warning("let this user read and write");
}

#[test]
fn a_user_that_may_write_only_the_counts_loses_none() {
    let broker = with_rules("topic write codi/#");
    let mut rig = rig(&format!("mqtt-uri=me@127.0.0.1:{}", broker.port));
    rig.count_file(0..100);
    rig.await_warning("it refuses homeassistant/sensor/");
    assert_eq!((rig.end(), state(&broker)), (None, STATE.into()));
}

#[test]
fn a_count_that_cannot_be_replaced_takes_its_source_offline() {
    let broker = with_rules("topic read #\\ntopic codi/+/availability");
    let mut earlier = broker.rig("");
    earlier.publish(report(0));
    earlier.stop();
    let mut rig = rig(&format!("mqtt-uri=me@127.0.0.1:{}", broker.port));
    for (frame, report, availability) in [(1, crowded(0), "offline"), (2, report(0), "online")] {
        rig.publish(report);
        eventually("a refusal", || rig.stat("mqtt-dropped") == frame);
        assert_eq!(state(&broker), STATE.replace("online", availability));
    }
}

#[test]
fn a_broker_without_retain_or_qos_1_gets_the_results_and_is_named() {
    for (settings, causes) in [
        ("retain_available false", &["no retained messages"][..]),
        ("max_qos 0", &["no QoS 1"]),
        ("retain_available false\nmax_qos 0", &["no retained messages", "no QoS 1"]),
    ] {
        let broker = Broker::started(settings);
        let (results, mut rig) = (broker.subscribe("codi/+/result"), broker.rig(""));
        rig.count_file(0..100);
        let warnings = rig.await_warning("Connected to mqtt://127.0.0.1");
        assert!(causes.iter().all(|cause| warnings.contains(cause)), "{warnings}");
        assert!(!warnings.contains("read and write"), "{warnings}");
        assert_eq!((rig.end(), results.take(100).count()), (None, 100));
    }
}

#[test]
fn a_broker_of_version_3_gets_everything_or_its_likely_lack_is_named() {
    let broker = Broker::started("");
    let mut rig = rig(&format!("mqtt-uri=127.0.0.1:{}", broker.as_version_3()));
    rig.count_file(0..100);
    assert_eq!((rig.end(), rig.status().problem, state(&broker)), (None, None, STATE.into()));

    let broker = Broker::started("retain_available false");
    let mut rig = crate::rig(&format!("mqtt-uri=127.0.0.1:{}", broker.as_version_3()));
    rig.publish(report(0));
    rig.await_warning("retained messages");
}

#[test]
fn a_server_that_is_no_broker_is_named() {
    let cut_short = [0x20, 3, 0, 0, 0, 0x40, 1, 0];
    let taken_over = [0x20, 3, 0, 0, 0, 0xe0, 1, 0x8e];
    for (reply, cause) in [
        (
            &[b"HTTP/1.1 400 Bad Request\r\n\r\n".as_slice(), &[b' '; 99]].concat()[..],
            "as an MQTT broker",
        ),
        (&[0xff; 9], "not MQTT"),
        (&[0x20, 0], "not MQTT"),
        (&cut_short, "not MQTT"),
        (&taken_over, "the same mqtt-client-id"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut rig = rig(&format!("mqtt-uri={}", listener.local_addr().unwrap()));
        rig.publish(report(0));
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(reply).unwrap();
        rig.await_warning(cause);
    }
}
