//! Checks the names that pipelines and scripts rely on. `tests/interface.txt` lists them.

use std::{collections::BTreeSet, fs, time::SystemTime};

use clap::{CommandFactory, Parser};
use codi::{
    ClassCount, Crossing, Direction, LineClassCount, LineCount, Point, Report, Unknown, ZoneCount,
};
use gst::{glib, prelude::*};
use gstcodi::meta::{self, Count};
use serde_json::Value;

use crate::{args::Command, pipeline};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/interface.txt");

type Lines = BTreeSet<String>;

fn element(name: &str, lines: &mut Lines) {
    let element = gst::ElementFactory::make(name).build().unwrap();
    let properties = element.list_properties();
    for property in properties.iter().filter(|spec| spec.owner_type() == element.type_()) {
        let (at, value) =
            (format!("{name} {}", property.name()), element.property_value(property.name()));
        assert!(property.blurb().is_some_and(|blurb| blurb.len() > 20), "{at} is not explained");
        let access = match property.flags() {
            flags if !flags.contains(glib::ParamFlags::WRITABLE) => "read-only",
            flags if flags.contains(gst::PARAM_FLAG_MUTABLE_PLAYING) => "set while playing",
            _ => "set before",
        };
        lines.insert(format!("property {at}: {}, {access}", value.type_()));
        if let Ok(stats) = value.get::<gst::Structure>() {
            fields(&format!("field {at} "), &stats, lines);
            continue;
        }
        // A null sample cannot be serialised.
        if value.is::<gst::Sample>() {
            continue;
        }
        let shown = |value: &glib::Value| value.serialize().map_or("unset".into(), String::from);
        let default = shown(&value);
        assert_eq!(shown(property.default_value()), default, "{at}");
        lines.insert(format!("default {at} = {default}"));
        if let Some(choices) = glib::EnumClass::with_type(value.type_()) {
            let choice = |value: &glib::EnumValue| {
                format!("choice {at} {} = {}", value.nick(), value.value())
            };
            lines.extend(choices.values().iter().map(choice));
        }
    }
    for pad in element.pad_template_list() {
        let caps = pad.caps().iter().filter_map(|fields| fields.get::<gst::List>("format").ok());
        for format in caps.flat_map(|formats| formats.to_vec()) {
            lines.insert(format!("format {name} {} {}", pad.name(), format.get::<&str>().unwrap()));
        }
    }
}

fn fields(prefix: &str, structure: &gst::StructureRef, lines: &mut Lines) {
    for (name, value) in structure.iter() {
        lines.insert(format!("{prefix}{name}: {}", value.type_()));
        for item in value.get::<gst::Array>().iter().flat_map(|items| items.iter()) {
            fields(&format!("{prefix}{name}[]."), item.get().unwrap(), lines);
        }
    }
}

fn keys(prefix: &str, object: &Value, lines: &mut Lines) {
    for (name, value) in object.as_object().unwrap() {
        let kind = match value {
            Value::Array(items) => {
                items.iter().for_each(|item| keys(&format!("{prefix}{name}[]."), item, lines));
                "array"
            }
            Value::Number(number) if number.is_u64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            other => panic!("give {name} a value in the full report: it is {other}"),
        };
        lines.insert(format!("{prefix}{name}: {kind}"));
    }
}

fn flags(command: &clap::Command, lines: &mut Lines) {
    let name = command.get_bin_name().unwrap_or("codi");
    lines.insert(format!("command {name}"));
    for argument in command.get_arguments() {
        let at = match (argument.get_long(), argument.get_index()) {
            (Some(long), _) => format!("{name} --{long}"),
            (None, index) => format!("{name} #{}", index.unwrap()),
        };
        let kind = if argument.get_action().takes_values() { "value" } else { "switch" };
        let need = if argument.is_required_set() { ", required" } else { "" };
        let default = argument.get_default_values().first().filter(|_| kind == "value");
        let default = default.map(|value| format!(" = {}", value.display())).unwrap_or_default();
        lines.insert(format!("flag {at}: {kind}{need}{default}"));
        lines.extend(argument.get_short().map(|short| format!("flag {at}: -{short}")));
    }
    command.get_subcommands().for_each(|subcommand| flags(subcommand, lines));
}

/// With every field that can be left out.
fn full_count() -> Count {
    let mut point = Point::new(0.5, 0.5, 0.5);
    (point.id, point.dwell) = (Some(1), Some(1));
    (point.width, point.height) = (Some(0.5), Some(0.5));
    (point.class, point.zone) = (Some("car".into()), Some("row".into()));
    let mut class = ClassCount::new("car".into(), 0);
    let mut zone = ZoneCount::new("row".into(), Some(1), vec![[0.0; 2]]);
    zone.unknown = Some(Unknown::Blind);
    [class.count, class.steady, zone.count, zone.steady, zone.free] = [Some(1); 5];
    class.total = Some(1);
    let mut line = LineCount::new("gate".into(), vec![[0.0; 2]]);
    (line.r#in, line.out, line.classes) = (2, 1, vec![LineClassCount::new("car".into())]);
    let mut crossing = Crossing::new("gate".into(), Direction::Out, 1);
    (crossing.class, crossing.pts) = (Some("car".into()), Some(1));
    crossing.time = Some(SystemTime::now());

    let mut report = Report::new("lot", 1, 1, vec![point.clone()]);
    [report.lingering, report.arrivals, report.departures] = [(); 3].map(|()| vec![point.clone()]);
    (report.classes, report.zones) = (vec![class], vec![zone]);
    (report.lines, report.crossings) = (vec![line], vec![crossing]);
    [report.total, report.gaps, report.downtime, report.resets] = [Some(1); 4];
    (report.pts, report.time) = (Some(1), Some(SystemTime::now()));
    (report.unknown, report.estimate) = (Some(Unknown::Stale), Some(0.5));
    [report.capacity, report.free] = [Some(1); 2];
    let mut count = Count::new(report, (1, 1).into());
    count.count_time = Some(gst::ClockTime::ZERO);
    count
}

fn interface() -> Lines {
    pipeline::init().unwrap();
    let mut lines = Lines::new();
    ["codicount", "codioverlay", "codipublish"].iter().for_each(|name| element(name, &mut lines));
    let counter = gst::ElementFactory::make("codicount").build().unwrap();
    for name in ["choose-again", "source-lost", "reset-totals", "restore-totals"] {
        let signal = glib::subclass::SignalId::lookup(name, counter.type_());
        lines.extend(signal.map(|signal| format!("signal codicount {}", signal.name())));
    }

    let (count, mut buffer) = (full_count(), gst::Buffer::new());
    count.attach(buffer.make_mut()).unwrap();
    let attached = gst::meta::CustomMeta::from_buffer(&buffer, meta::META_NAME).unwrap();
    fields(&format!("meta {} ", meta::META_NAME), attached.structure(), &mut lines);
    lines.insert(format!("message {}", meta::MESSAGE_NAME));
    keys("json ", &serde_json::to_value(&*count.report).unwrap(), &mut lines);

    let mut command = Command::command().disable_help_subcommand(true).disable_help_flag(true);
    command.build();
    flags(&command, &mut lines);
    lines
}

#[test]
fn every_field_survives_the_meta() {
    pipeline::init().unwrap();
    let (count, mut buffer) = (full_count(), gst::Buffer::new());
    count.attach(buffer.make_mut()).unwrap();
    assert_eq!(Count::of_buffer(&buffer), Some(count));
}

#[test]
fn flags_become_properties() {
    pipeline::init().unwrap();
    let flags = "codi count input --exemplars 1,2,3,4 --exemplar-mode every-frame --no-reuse \
                 --refresh-period 2s --backbone folder --device cpu --precision full --threads 3 \
                 --steps 4 --sampler ddim --threshold 0.5 --mode LIVE --max-age 1s";
    let Command::Count(args) = Command::parse_from(flags.split_whitespace()) else { panic!() };
    let counter = gst::ElementFactory::make("codicount").build().unwrap();
    args.subject.apply(&args.inference, &counter);
    args.schedule.apply(&counter);
    let expected = r#"exemplars="1\,2\,3\,4" exemplar-mode=every-frame reuse=false
        refresh-period=2000000000 backbone=folder device=cpu precision=full threads=3 steps=4
        sampler=ddim threshold=0.5 mode=live max-age=1000000000 model=codi-small seed=0"#;
    for (name, value) in expected.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        assert_eq!(counter.property_value(name).serialize().unwrap(), value, "{name}");
    }
}

#[test]
fn the_interface_only_grows() {
    let stored: Lines = fs::read_to_string(SNAPSHOT).unwrap().lines().map(Into::into).collect();
    let now = interface();
    let lost: Vec<_> = stored.difference(&now).collect();
    assert!(lost.is_empty(), "users rely on these, which are gone or have changed: {lost:#?}");
    if std::env::var_os("CODI_RECORD").is_some() {
        return fs::write(SNAPSHOT, now.into_iter().map(|line| line + "\n").collect::<String>())
            .unwrap();
    }
    let new: Vec<_> = now.difference(&stored).collect();
    assert!(new.is_empty(), "run this with CODI_RECORD=1 to promise these too: {new:#?}");
}
