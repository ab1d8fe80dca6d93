//! A count as a structure. What is `None` is left out, and places are fractions of the frame's
//! sides, which stay right when it is scaled.

use std::time::{Duration, UNIX_EPOCH};

use codi::{ClassCount, Point, Report, Unknown, ZoneCount};
use gst::{
    Array, ArrayRef, Structure, StructureRef,
    glib::{SendValue, gstr},
};

use super::Count;

/// The frame's width and height.
#[derive(Clone, Copy)]
struct Sides([f64; 2]);

impl Sides {
    fn of(report: &Report) -> Self {
        Self([report.width, report.height].map(|side| side.max(1).into()))
    }

    fn write(self, name: &'static gst::glib::GStr, [x, y]: [f32; 2]) -> Structure {
        let mut fields = Structure::new_empty_from_static(name);
        fields.set_with_static(gstr!("x"), f64::from(x) / self.0[0]);
        fields.set_with_static(gstr!("y"), f64::from(y) / self.0[1]);
        fields
    }

    fn read(self, fields: &StructureRef) -> Option<[f32; 2]> {
        let (x, y): (f64, f64) = (fields.get("x").ok()?, fields.get("y").ok()?);
        Some([(x * self.0[0]) as f32, (y * self.0[1]) as f32])
    }
}

fn array<T>(items: &[T], write: impl Fn(&T) -> Structure) -> Array {
    Array::from_values(items.iter().map(|item| SendValue::from_owned(write(item))))
}

fn items<T>(
    fields: &StructureRef,
    name: &str,
    read: impl Fn(&StructureRef) -> Option<T>,
) -> Option<Vec<T>> {
    fields.get::<ArrayRef>(name).ok()?.iter().map(|value| read(value.get().ok()?)).collect()
}

/// GStreamer's strings end at a NUL.
fn text(text: &str) -> String {
    text.replace('\0', "")
}

pub(super) fn write(count: &Count, fields: &mut StructureRef) {
    let (report, sides) = (&count.report, Sides::of(&count.report));
    fields.set("source", text(&report.source));
    fields.set("serial", count.serial);
    fields.set("frame", report.frame);
    fields.set_if_some("pts", report.pts);
    let since_epoch = report.time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    fields.set_if_some("time", since_epoch.map(|time| time.as_nanos() as u64));
    fields.set("width", report.width);
    fields.set("height", report.height);
    fields.set("pixel-aspect-ratio", count.pixel_aspect);
    fields.set("held", count.held);
    fields.set_if_some("age", count.age);
    fields.set_if_some("count-time", count.count_time);
    fields.set_if_some("unknown", report.unknown.map(Unknown::name));
    fields.set_if_some("count", report.count);
    fields.set_if_some("steady", report.steady);
    fields.set_if_some("estimate", report.estimate);
    fields.set_if_some("capacity", report.capacity);
    fields.set_if_some("free", report.free);
    fields.set("classes", array(&report.classes, write_class));
    fields.set("zones", array(&report.zones, |zone| write_zone(zone, sides)));
    for (name, points) in [
        ("points", &report.points),
        ("lingering", &report.lingering),
        ("arrivals", &report.arrivals),
        ("departures", &report.departures),
    ] {
        fields.set(name, array(points, |point| write_point(point, sides)));
    }
}

pub(super) fn read(fields: &StructureRef) -> Option<Count> {
    let mut report = Report::default();
    report.source = fields.get("source").ok()?;
    report.frame = fields.get("frame").ok()?;
    report.pts = fields.get("pts").ok();
    report.time = fields.get("time").ok().map(|nanos| UNIX_EPOCH + Duration::from_nanos(nanos));
    report.width = fields.get("width").ok()?;
    report.height = fields.get("height").ok()?;
    report.unknown = fields.get("unknown").ok().and_then(Unknown::named);
    report.count = fields.get("count").ok();
    report.steady = fields.get("steady").ok();
    report.estimate = fields.get("estimate").ok();
    report.capacity = fields.get("capacity").ok();
    report.free = fields.get("free").ok();
    let sides = Sides::of(&report);
    let points = |name| items(fields, name, |point| read_point(point, sides));
    report.classes = items(fields, "classes", read_class)?;
    report.zones = items(fields, "zones", |zone| read_zone(zone, sides))?;
    report.points = points("points")?;
    report.lingering = points("lingering")?;
    report.arrivals = points("arrivals")?;
    report.departures = points("departures")?;
    Some(Count {
        report: report.into(),
        serial: fields.get("serial").ok()?,
        pixel_aspect: fields.get("pixel-aspect-ratio").ok()?,
        held: fields.get("held").ok()?,
        age: fields.get("age").ok(),
        count_time: fields.get("count-time").ok(),
    })
}

fn write_point(point: &Point, sides: Sides) -> Structure {
    let mut fields = sides.write(gstr!("point"), [point.x, point.y]);
    fields.set_with_static(gstr!("score"), f64::from(point.score));
    fields.set_if_some("id", point.id);
    fields.set_if_some("class", point.class.as_deref().map(text));
    fields.set_if_some("zone", point.zone.as_deref().map(text));
    fields.set_if_some("dwell", point.dwell);
    fields
}

fn read_point(fields: &StructureRef, sides: Sides) -> Option<Point> {
    let [x, y] = sides.read(fields)?;
    let mut point = Point::new(x, y, fields.get::<f64>("score").ok()? as f32);
    point.id = fields.get("id").ok();
    point.class = fields.get("class").ok();
    point.zone = fields.get("zone").ok();
    point.dwell = fields.get("dwell").ok();
    Some(point)
}

fn write_class(class: &ClassCount) -> Structure {
    Structure::builder("class")
        .field("name", text(&class.name))
        .field("colour", class.colour)
        .field_if_some("count", class.count)
        .field_if_some("steady", class.steady)
        .build()
}

fn read_class(fields: &StructureRef) -> Option<ClassCount> {
    let mut class = ClassCount::new(fields.get("name").ok()?, fields.get("colour").ok()?);
    (class.count, class.steady) = (fields.get("count").ok(), fields.get("steady").ok());
    Some(class)
}

fn write_zone(zone: &ZoneCount, sides: Sides) -> Structure {
    Structure::builder("zone")
        .field("name", text(&zone.name))
        .field_if_some("count", zone.count)
        .field_if_some("steady", zone.steady)
        .field_if_some("capacity", zone.capacity)
        .field_if_some("free", zone.free)
        .field("outline", array(&zone.outline, |&corner| sides.write(gstr!("corner"), corner)))
        .build()
}

fn read_zone(fields: &StructureRef, sides: Sides) -> Option<ZoneCount> {
    let outline = items(fields, "outline", |corner| sides.read(corner))?;
    let mut zone = ZoneCount::new(fields.get("name").ok()?, fields.get("capacity").ok(), outline);
    [zone.count, zone.steady, zone.free] =
        ["count", "steady", "free"].map(|name| fields.get(name).ok());
    Some(zone)
}
