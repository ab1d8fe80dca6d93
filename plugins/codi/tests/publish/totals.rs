//! Lines and totals on the broker.

use codi::Report;
use serde_json::{Value, json};

use crate::{
    broker::Broker,
    mqtt::{ROOT, await_sent, state},
    report, unknown, with_totals,
};

#[test]
fn totals_are_retained_counters_that_outlast_a_gap_and_a_restart() {
    let broker = Broker::started("");
    let totals = || {
        let is_total = |pair: &&str| {
            ["total=", "gaps=", "downtime=", "line/"].iter().any(|key| pair.contains(key))
        };
        state(&broker).split(' ').filter(is_total).collect::<Vec<_>>().join(" ")
    };
    let mut rig = broker.rig("");
    rig.publish(with_totals(report(0), 5));
    await_sent(&rig, 1);
    let expected = "class/car/total=5 downtime=0 gaps=0 line/gate/class/car/in=5 line/gate/class/car/out=2 \
                    line/gate/in=5 line/gate/out=2 total=5";
    assert_eq!(totals(), expected);
    let config = |(_, config): (_, String)| serde_json::from_str::<Value>(&config).ok();
    let configs = broker.retained().into_iter().filter_map(config);
    let counters = configs.filter(|config| config["state_class"] == "total_increasing");
    let names: Vec<_> = counters.map(|config| config["name"].clone()).collect();
    assert_eq!(
        names,
        ["car total", "Gaps", "gate car in", "gate car out", "gate in", "gate out", "Total"]
    );

    let mut gap = with_totals(unknown(), 5);
    (gap.gaps, gap.downtime) = (Some(1), Some(7));
    rig.publish(gap);
    rig.stop();
    let expected = expected.replace("downtime=0 gaps=0", "downtime=7 gaps=1");
    assert_eq!(totals(), expected);

    // A counter that has not started has no totals, which is not the same as 0.
    let mut rig = broker.rig("");
    rig.publish(unknown());
    await_sent(&rig, 1);
    assert_eq!(totals(), expected);

    let mut without_lines = with_totals(report(0), 6);
    without_lines.lines.clear();
    rig.publish(without_lines);
    await_sent(&rig, 2);
    assert!(!broker.retained().keys().any(|topic| topic.contains("gate")));
}

#[test]
fn a_broker_that_is_behind_sees_each_reset_and_each_crossing() {
    let broker = Broker::started("");
    let [totals, crossings] =
        ["in", "crossing"].map(|key| broker.subscribe(&format!("{ROOT}line/gate/{key}")));
    let mut rig = broker.rig("");
    broker.signal("STOP");
    for total in [1, 2, 3, 0, 4, 5] {
        let mut report: Report = with_totals(report(total), total);
        report.crossings = vec![codi::Crossing::new("gate".into(), codi::Direction::In, total)];
        rig.publish(report);
    }
    broker.signal("CONT");
    await_sent(&rig, 6);
    assert_eq!(totals.so_far(), ["1", "3", "0", "5"]);
    let crossing =
        |id| json!({"line": "gate", "direction": "in", "id": id, "frame": 0, "pts": null});
    let heard =
        crossings.so_far().into_iter().map(|text| serde_json::from_str::<Value>(&text).unwrap());
    assert!(heard.eq([1, 2, 3, 0, 4, 5].map(crossing)));
}
