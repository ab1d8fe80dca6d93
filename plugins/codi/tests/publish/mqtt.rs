use rumqttc::QoS::AtLeastOnce;
use serde_json::Value;

use crate::{
    SOURCE,
    broker::Broker,
    common::{Rig, start_error},
    eventually, free_port, report, rig, two_zones, unknown,
};

pub const ROOT: &str = "codi/lot \"A\"%2F%231/";
pub const STATE: &str = "availability=online class/car/count=1 class/car/steady=1 count=1 free=2 steady=1 \
                     zone/row %2B/count=1 zone/row %2B/free=2 zone/row %2B/steady=1";

fn connected(properties: &str) -> (Broker, Rig) {
    let broker = Broker::started("");
    let rig = broker.rig(properties);
    (broker, rig)
}

pub fn state(broker: &Broker) -> String {
    let of_source =
        |(topic, payload): (String, _)| Some(format!("{}={payload}", topic.strip_prefix(ROOT)?));
    broker.retained().into_iter().filter_map(of_source).collect::<Vec<_>>().join(" ")
}

pub fn await_sent(rig: &Rig, count: u64) {
    eventually("results at the broker", || rig.stat("mqtt-sent") == count);
}

#[test]
fn results_go_out_in_order_and_their_counts_are_retained() {
    let (broker, mut rig) = connected("");
    let results = broker.subscribe("codi/+/result");
    (0..40).for_each(|frame| rig.publish(report(frame)));
    for (frame, message) in (0..40).zip(results) {
        assert_eq!(message.payload, serde_json::to_vec(&report(frame)).unwrap());
    }
    assert_eq!(state(&broker), STATE);

    rig.publish(unknown());
    rig.stop();
    let gone =
        "availability=offline class/car/count=null class/car/steady=null count=null steady=null";
    assert_eq!(state(&broker), gone);
    assert_eq!([rig.stat("mqtt-sent"), rig.stat("mqtt-dropped")], [41, 0]);
}

#[test]
fn only_spoilt_zones_and_the_totals_become_null() {
    let (broker, mut rig) = connected("");
    rig.publish(two_zones(false));
    await_sent(&rig, 1);
    let before = broker.retained();
    rig.publish(two_zones(true));
    await_sent(&rig, 2);
    let expected = "availability=online class/car/count=null class/car/steady=null count=null \
                    free=null steady=null zone/far/count=null zone/far/free=null zone/far/steady=null \
                    zone/row %2B/count=1 zone/row %2B/free=2 zone/row %2B/steady=1";
    assert_eq!(state(&broker), expected);
    // Every sensor stays, and shows its topic's null as unknown.
    assert!(broker.retained().keys().eq(before.keys()));
    rig.publish(two_zones(false));
    await_sent(&rig, 3);
    assert_eq!(broker.retained(), before);
}

#[test]
fn each_sensor_has_a_discovery_message() {
    let (broker, mut rig) = connected("");
    rig.publish(report(0));
    await_sent(&rig, 1);
    let (retained, mut sensors) = (broker.retained(), Vec::new());
    for (topic, config) in retained.iter().filter(|(topic, _)| !topic.starts_with(ROOT)) {
        let levels: Vec<_> = topic.split('/').collect();
        assert!(matches!(levels[..], ["homeassistant", "sensor", _, _, "config"]), "{topic}");
        assert!(levels.concat().chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        let config: Value = serde_json::from_str(config).unwrap();
        let under = |key: &str| &retained[config[key].as_str().unwrap()];
        assert_eq!(
            (&config["device"]["name"], &**under("availability_topic")),
            (&SOURCE.into(), "online")
        );
        sensors.push(format!("{}={}", config["name"].as_str().unwrap(), under("state_topic")));
    }
    assert_eq!(sensors, ["car=1", "Free spaces=2", "Count=1", "row + free spaces=2", "row +=1"]);

    let (broker, mut rig) = connected("discovery-prefix=\"\"");
    rig.publish(report(0));
    await_sent(&rig, 1);
    assert!(broker.retained().keys().all(|topic| topic.starts_with(ROOT)));
}

#[test]
fn a_restarted_broker_gets_the_state_again_and_what_it_has_missed() {
    let (mut broker, mut rig) = connected("");
    rig.publish(report(0));
    await_sent(&rig, 1);
    let before = broker.retained();
    for missed in [0, 3] {
        broker.kill();
        rig.await_warning("Cannot send results to mqtt://127.0.0.1");
        (1..=missed).for_each(|frame| rig.publish(report(frame)));
        broker.start("");
        eventually("the same state", || broker.retained() == before);
        await_sent(&rig, 1 + missed);
        crate::problems(&rig.bus);
    }
    assert_eq!(rig.stat("mqtt-dropped"), 0);
}

#[test]
fn what_an_earlier_run_has_left_is_made_unknown_or_cleared() {
    let (broker, mut earlier) = connected("");
    earlier.publish(report(0));
    earlier.stop();
    let (mut rig, topics) =
        (rig(&format!("mqtt-uri=127.0.0.1:{}", broker.port)), broker.retained().len());
    let mut without_scene = unknown();
    without_scene.classes.clear();
    rig.publish(without_scene);
    await_sent(&rig, 1);
    assert_eq!(state(&broker), STATE.replace("=1", "=null").replace("=2", "=null"));
    assert_eq!(broker.retained().len(), topics);

    rig.publish(unknown());
    await_sent(&rig, 2);
    assert!(
        !broker.retained().keys().any(|topic| topic.contains("zone") || topic.contains("free"))
    );
}

#[test]
fn a_late_last_will_is_corrected() {
    let (broker, mut rig) = connected("");
    rig.publish(report(0));
    await_sent(&rig, 1);
    let topic = format!("{ROOT}availability");
    let other = broker.subscribe(&topic);
    other.0.publish(topic, AtLeastOnce, true, "offline").unwrap();
    let heard: Vec<_> = other.take(3).map(|message| message.payload).collect();
    assert_eq!(heard, ["online", "offline", "online"]);
}

#[test]
fn an_absent_or_frozen_broker_does_not_block_the_video() {
    let (mut broker, mut rig) = connected("max-queue-bytes=5000");
    rig.publish(report(0));
    await_sent(&rig, 1);
    broker.signal("STOP");
    (1..=500).for_each(|frame| rig.publish(report(frame)));
    broker.kill();
    (501..=1000).for_each(|frame| rig.publish(report(frame)));
    rig.await_warning("dropped so far");
    assert!(rig.stat("mqtt-dropped") > 900);
    rig.stop();
    assert_eq!([rig.stat("mqtt-sent"), rig.stat("mqtt-dropped")], [1, 1000]);
}

#[test]
fn tls_and_passwords_are_checked_and_never_repeated() {
    let (mut broker, port) = (Broker::new(), free_port());
    broker.run(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
         for name in ca other; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
         $new -subj /CN=broker -CA ca.pem -CAkey ca.key -keyout broker.key -out broker.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
         echo 'me:s3cret/@#' >passwords && mosquitto_passwd -U passwords
         printf 's3cret/@#\\r\\n' >password",
    );
    broker.start_with(&format!(
        "listener {port} 127.0.0.1\ncertfile broker.pem\nkeyfile broker.key\npassword_file passwords"
    ), "");
    let file = |name| broker.folder.path().join(name);
    let attempt = |user: &str, ca, more: &str| {
        let mut rig = rig(&format!(
            "mqtt-uri=mqtts://{user}@127.0.0.1:{port} mqtt-ca-file={:?} {more}",
            file(ca)
        ));
        rig.publish(report(0));
        rig
    };
    await_sent(&attempt("me:s3cret%2F@%23", "ca.pem", ""), 1);
    await_sent(&attempt("me", "ca.pem", &format!("mqtt-password-file={:?}", file("password"))), 1);
    for (ca, cause) in
        [("ca.pem", "refuses the user or the password"), ("other.pem", "certificate")]
    {
        assert!(!attempt("me:s3cret", ca, "").await_warning(cause).contains("s3cret"));
    }
}

#[test]
fn a_bad_uri_is_an_error_that_does_not_repeat_it() {
    for uri in [
        "mqtt://me:s3cret/@localhost",
        "mqtt://me:1/s3cret@localhost",
        "http://me:s3cret@localhost",
    ] {
        let error = start_error(&format!("codipublish mqtt-uri={uri}"));
        assert!(error.contains("mqtt-uri") && !error.contains("s3cret"), "{error}");
    }
}

#[test]
fn the_zones_of_the_largest_scene_are_retained_and_cleared_by_a_later_run() {
    let (broker, mut earlier) = connected("");
    let mut large = report(0);
    let zone = |number: u32| codi::ZoneCount::new(number.to_string(), Some(1), Vec::new());
    large.zones.extend((1..2000).map(zone));
    earlier.publish(large);
    await_sent(&earlier, 1);
    earlier.stop();
    let last = broker.subscribe(&format!("{ROOT}zone/1999/free"));
    assert_eq!(last.so_far(), ["null"]);

    let mut rig = broker.rig("");
    rig.publish(report(0));
    await_sent(&rig, 1);
    assert_eq!((state(&broker), broker.retained().len()), (STATE.into(), 14));
}
