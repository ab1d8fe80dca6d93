//! A [`Count`] as a `GstStructure`. The report's fields come from the library's list of them.

use codi::{
    Report,
    unstable::{FieldReader, FieldWriter, Record, Scalar, Scale},
};
use gst::{Array, ArrayRef, Structure, StructureRef, glib::SendValue};

use super::Count;

pub(super) fn write(count: &Count, fields: &mut StructureRef) {
    let Count { report, serial, pixel_aspect, held, age, count_time, blocking } = count;
    report.write(&mut Writer(fields), Scale::new(report.width, report.height));
    fields.set("serial", serial);
    fields.set("pixel-aspect-ratio", pixel_aspect);
    fields.set("held", held);
    fields.set("blocking", blocking);
    fields.set_if_some("age", *age);
    fields.set_if_some("count-time", *count_time);
}

pub(super) fn read(fields: &StructureRef) -> Option<Count> {
    let scale = Scale::new(fields.get("width").ok()?, fields.get("height").ok()?);
    Some(Count {
        report: Report::read(&Reader(fields), scale)?.into(),
        serial: fields.get("serial").ok()?,
        pixel_aspect: fields.get("pixel-aspect-ratio").ok()?,
        held: fields.get("held").ok()?,
        age: fields.get("age").ok(),
        count_time: fields.get("count-time").ok(),
        blocking: fields.get("blocking").unwrap_or_default(),
    })
}

struct Writer<'a>(&'a mut StructureRef);

impl FieldWriter for Writer<'_> {
    fn scalar(&mut self, name: &str, value: Scalar) {
        match value {
            Scalar::U32(number) => self.0.set(name, number),
            Scalar::U64(number) => self.0.set(name, number),
            Scalar::F64(number) => self.0.set(name, number),
            // GStreamer's strings end at a NUL.
            Scalar::Text(text) => self.0.set(name, text.replace('\0', "")),
        }
    }

    fn list<R: Record>(&mut self, name: &str, items: &[R], scale: Scale) {
        let structure = |item: &R| {
            let mut fields = Structure::new_empty(R::NAME);
            item.write(&mut Writer(&mut fields), scale);
            SendValue::from_owned(fields)
        };
        self.0.set(name, Array::from_values(items.iter().map(structure)));
    }
}

struct Reader<'a>(&'a StructureRef);

impl FieldReader for Reader<'_> {
    fn scalar(&self, name: &str) -> Option<Scalar<'_>> {
        let value = self.0.value(name).ok()?;
        (value.get().map(Scalar::F64).ok())
            .or_else(|| value.get().map(Scalar::U64).ok())
            .or_else(|| value.get().map(Scalar::U32).ok())
            .or_else(|| value.get().map(Scalar::Text).ok())
    }

    fn list<R: Record>(&self, name: &str, scale: Scale) -> Option<Vec<R>> {
        let items = self.0.get::<ArrayRef>(name).ok()?;
        items.iter().map(|item| R::read(&Reader(item.get().ok()?), scale)).collect()
    }
}
