//! The metrics of each source, in Prometheus's text format.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, SystemTime},
};

use codi::{Report, Unknown};
use gst::ClockTime;
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{meta::Count, publish::queue::SourceQueues};

#[derive(Clone)]
pub(super) struct SourceMetrics {
    report: Arc<Report>,
    /// The last report that had totals. A counter that vanished in a gap would lose its rate.
    totals: Option<Arc<Report>>,
    /// The time of the last counted frame with any known count.
    time: Option<SystemTime>,
    count_time: Option<ClockTime>,
    next_frame: u64,
    counted: u64,
    skipped: u64,
    total_count_time: ClockTime,
    queues: Arc<SourceQueues>,
}

impl SourceMetrics {
    pub(super) fn new(queues: Arc<SourceQueues>) -> Self {
        Self {
            report: Arc::default(),
            totals: None,
            time: None,
            count_time: None,
            next_frame: 0,
            counted: 0,
            skipped: 0,
            total_count_time: ClockTime::ZERO,
            queues,
        }
    }

    pub(super) fn record(&mut self, Count { report, count_time, .. }: &Count) {
        self.report = report.clone();
        if report.total.is_some() {
            self.totals = Some(report.clone());
        }
        // A crossing or a reset repeats the last count, and may come before a late one.
        if let Some(count_time) = count_time.filter(|_| report.has_counts()) {
            // Frame numbers begin again when `codicount` does.
            let skipped = report.frame.checked_sub(self.next_frame).unwrap_or(report.frame);
            self.skipped = self.skipped.saturating_add(skipped);
            self.next_frame = report.frame.saturating_add(1);
            self.counted += 1;
            self.total_count_time = self.total_count_time.saturating_add(count_time);
            (self.time, self.count_time) = (report.time, Some(count_time));
        }
    }

    fn add_to(&self, scrape: &mut Scrape) {
        let (report, source) = (&self.report, vec![("source", self.report.source.clone())]);
        let with = |name, value: &str| with(&source, name, value);
        scrape.counts("", &source, [report.count, report.steady, report.free, report.capacity]);
        scrape.reason("", &source, report.unknown);
        for class in &report.classes {
            let counts = [class.count, class.steady, None, None];
            scrape.counts("class_", &with("class", &class.name), counts);
        }
        for zone in &report.zones {
            let counts = [zone.count, zone.steady, zone.free, zone.capacity];
            let (labels, is_known) = (with("zone", &zone.name), zone.count.is_some());
            scrape.counts("zone_", &labels, counts);
            let help = "1 while the zone's count is known, else 0";
            scrape.gauge("zone_known", help, &labels, Some(is_known.into()));
            scrape.reason("zone_", &labels, zone.unknown.or(report.unknown).filter(|_| !is_known));
        }
        self.totals.iter().for_each(|report| scrape.totals(&source, report));
        let age = self.time.map(|time| time.elapsed().unwrap_or_default().as_secs_f64());
        let count_time = self.count_time.map(ClockTime::seconds_f64);
        for (name, help, value) in [
            ("known", "1 while the count is known, else 0", Some(report.count.is_some().into())),
            ("result_age_seconds", "Time since the last counted frame came", age),
            ("last_inference_seconds", "Time that the last count took", count_time),
        ] {
            scrape.gauge(name, help, &source, value);
        }
        for (name, help, value) in [
            ("inference_seconds", "Time that all counts took", self.total_count_time.seconds_f64()),
            ("counted_frames", "Frames that were counted", self.counted as f64),
            ("skipped_frames", "Frames that passed without being counted", self.skipped as f64),
        ] {
            scrape.counter(name, help, &source, value);
        }
        for queue in self.queues.all() {
            let labels = with("output", queue.destination.name);
            let help = "Results that an output has dropped";
            scrape.counter("dropped_results", help, &labels, queue.dropped() as f64);
            let help = "1 while an output is connected, else 0";
            scrape.gauge("output_connected", help, &labels, Some(queue.is_connected().into()));
        }
    }
}

type Labels = Vec<(&'static str, String)>;

fn with(labels: &Labels, name: &'static str, value: &str) -> Labels {
    [&labels[..], &[(name, value.into())]].concat()
}

/// Built for each request, so that an unknown count or a removed zone has no series.
struct Scrape {
    registry: Registry,
    gauges: BTreeMap<String, Family<Labels, Gauge<f64, AtomicU64>>>,
    counters: BTreeMap<&'static str, Family<Labels, Counter<f64, AtomicU64>>>,
}

impl Scrape {
    fn counts(&mut self, prefix: &str, labels: &Labels, values: [Option<u32>; 4]) {
        const NAMES: [(&str, &str); 4] = [
            ("objects", "Objects in the last counted frame"),
            ("steady_objects", "The steady count, of confirmed tracks"),
            ("free_spaces", "The capacity less the steady count"),
            ("capacity_spaces", "The capacity in the scene file"),
        ];
        for ((name, help), value) in NAMES.into_iter().zip(values) {
            self.gauge(&format!("{prefix}{name}"), help, labels, value.map(f64::from));
        }
    }

    fn totals(&mut self, source: &Labels, report: &Report) {
        let downtime = Duration::from_nanos(report.downtime.unwrap_or(0)).as_secs_f64();
        let distinct = "Distinct objects that have been seen";
        for (name, help, value) in [
            ("distinct_objects", distinct, report.total.unwrap_or(0) as f64),
            ("gaps", "Spells in which objects could pass unseen", report.gaps.unwrap_or(0) as f64),
            ("downtime_seconds", "Time in which objects could pass unseen", downtime),
        ] {
            self.counter(name, help, source, value);
        }
        for class in &report.classes {
            let Some(total) = class.total else { continue };
            let labels = with(source, "class", &class.name);
            self.counter("class_distinct_objects", distinct, &labels, total as f64);
        }
        let mut crossings = |name, labels: &Labels, values: [u64; 2]| {
            for (direction, value) in ["in", "out"].into_iter().zip(values) {
                let labels = with(labels, "direction", direction);
                self.counter(name, "Objects that have crossed a line", &labels, value as f64);
            }
        };
        for line in &report.lines {
            let labels = with(source, "line", &line.name);
            crossings("line_crossings", &labels, [line.r#in, line.out]);
            for class in &line.classes {
                let labels = with(&labels, "class", &class.name);
                crossings("line_class_crossings", &labels, [class.r#in, class.out]);
            }
        }
    }

    fn reason(&mut self, prefix: &str, labels: &Labels, reason: Option<Unknown>) {
        let Some(reason) = reason else { return };
        let labels = with(labels, "reason", reason.name());
        let help = "1, with the reason, while the count is unknown";
        self.gauge(&format!("{prefix}unknown"), help, &labels, Some(1.0));
    }

    fn gauge(&mut self, name: &str, help: &str, labels: &Labels, value: Option<f64>) {
        let Some(value) = value else { return };
        let family = self.gauges.entry(name.into()).or_insert_with(|| {
            let family = Family::default();
            self.registry.register(name, help, family.clone());
            family
        });
        family.get_or_create(labels).set(value);
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: &Labels, value: f64) {
        let family = self.counters.entry(name).or_insert_with(|| {
            let family = Family::default();
            self.registry.register(name, help, family.clone());
            family
        });
        family.get_or_create(labels).inc_by(value);
    }
}

pub(super) fn text(sources: &[SourceMetrics]) -> Result<String, std::fmt::Error> {
    let (gauges, counters) = Default::default();
    let mut scrape = Scrape { registry: Registry::with_prefix("codi"), gauges, counters };
    sources.iter().for_each(|source| source.add_to(&mut scrape));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &scrape.registry).map(|()| text)
}
