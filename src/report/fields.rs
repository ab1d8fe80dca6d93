//! Writes and reads a report field by field, for a container such as a `GstStructure`.
//!
//! A field that is `None` is left out. Positions are fractions of the frame's sides, so that they
//! stay correct when the frame is scaled.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Direction, Unknown};

/// The value of a field that is not a list.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Scalar<'a> {
    U32(u32),
    U64(u64),
    F64(f64),
    Text(&'a str),
}

/// A container that a [`Record`] is written to.
#[allow(missing_docs)]
pub trait FieldWriter {
    fn scalar(&mut self, name: &str, value: Scalar);
    fn list<R: Record>(&mut self, name: &str, items: &[R], scale: Scale);
}

/// A container that a [`Record`] is read from.
#[allow(missing_docs)]
pub trait FieldReader {
    fn scalar(&self, name: &str) -> Option<Scalar<'_>>;
    fn list<R: Record>(&self, name: &str, scale: Scale) -> Option<Vec<R>>;
}

/// A report, or an item of one of its lists.
pub trait Record: Sized {
    /// The name of its container.
    const NAME: &str;
    /// Writes every field.
    fn write(&self, writer: &mut impl FieldWriter, scale: Scale);
    /// `None` if a required field is missing.
    fn read(reader: &impl FieldReader, scale: Scale) -> Option<Self>;
}

/// The frame's size, and the divisor for the field at hand.
#[derive(Clone, Copy)]
pub struct Scale {
    frame: [f64; 2],
    divisor: f64,
}

impl Scale {
    /// For a frame of this size in pixels.
    pub fn new(width: u32, height: u32) -> Self {
        Self { frame: [width, height].map(|side| side.max(1).into()), divisor: 1.0 }
    }

    pub(super) fn width(self) -> Self {
        Self { divisor: self.frame[0], ..self }
    }

    pub(super) fn height(self) -> Self {
        Self { divisor: self.frame[1], ..self }
    }
}

/// Implements [`Record`]. It does not compile unless every field of the struct is listed.
/// `x / width` stores `x` as a fraction of the frame's width.
macro_rules! record {
    ($type:ty as $name:literal: $($field:ident $(/ $side:ident)?),+) => {
        impl fields::Record for $type {
            const NAME: &str = $name;

            fn write(&self, writer: &mut impl fields::FieldWriter, scale: fields::Scale) {
                $(fields::Field::write(&self.$field, fields::key(stringify!($field)), writer, scale$(.$side())?);)+
            }

            fn read(reader: &impl fields::FieldReader, scale: fields::Scale) -> Option<Self> {
                Some(Self {
                    $($field: fields::Field::read(fields::key(stringify!($field)), reader, scale$(.$side())?)?),+
                })
            }
        }
    };
}
pub(super) use record;

/// A field's name without the prefix that a Rust keyword needs.
pub(super) fn key(field: &str) -> &str {
    field.trim_start_matches("r#")
}

/// A corner of an outline.
impl Record for [f32; 2] {
    const NAME: &str = "corner";

    fn write(&self, writer: &mut impl FieldWriter, scale: Scale) {
        self[0].write("x", writer, scale.width());
        self[1].write("y", writer, scale.height());
    }

    fn read(reader: &impl FieldReader, scale: Scale) -> Option<Self> {
        Some([f32::read("x", reader, scale.width())?, f32::read("y", reader, scale.height())?])
    }
}

/// A type that a record's field may have.
pub(super) trait Field: Sized {
    fn write(&self, name: &str, writer: &mut impl FieldWriter, scale: Scale);
    fn read(name: &str, reader: &impl FieldReader, scale: Scale) -> Option<Self>;
}

impl<T: Field> Field for Option<T> {
    fn write(&self, name: &str, writer: &mut impl FieldWriter, scale: Scale) {
        if let Some(value) = self {
            value.write(name, writer, scale);
        }
    }

    fn read(name: &str, reader: &impl FieldReader, scale: Scale) -> Option<Self> {
        Some(T::read(name, reader, scale))
    }
}

impl<R: Record> Field for Vec<R> {
    fn write(&self, name: &str, writer: &mut impl FieldWriter, scale: Scale) {
        writer.list(name, self, scale);
    }

    fn read(name: &str, reader: &impl FieldReader, scale: Scale) -> Option<Self> {
        reader.list(name, scale)
    }
}

impl Field for f32 {
    fn write(&self, name: &str, writer: &mut impl FieldWriter, scale: Scale) {
        (f64::from(*self) / scale.divisor).write(name, writer, scale);
    }

    fn read(name: &str, reader: &impl FieldReader, scale: Scale) -> Option<Self> {
        Some((f64::read(name, reader, scale)? * scale.divisor) as f32)
    }
}

/// Implements [`Field`] from a variant of [`Scalar`] and the conversions to and from it.
macro_rules! scalar {
    ($type:ty, $variant:ident, $encode:expr, $decode:expr) => {
        impl Field for $type {
            fn write(&self, name: &str, writer: &mut impl FieldWriter, _: Scale) {
                writer.scalar(name, Scalar::$variant($encode(self)));
            }

            fn read(name: &str, reader: &impl FieldReader, _: Scale) -> Option<Self> {
                let Scalar::$variant(value) = reader.scalar(name)? else { return None };
                $decode(value)
            }
        }
    };
}

scalar!(u32, U32, Clone::clone, Some);
scalar!(u64, U64, Clone::clone, Some);
scalar!(f64, F64, Clone::clone, Some);
scalar!(String, Text, String::as_str, |text: &str| Some(text.into()));
scalar!(Unknown, Text, |reason: &Unknown| reason.name(), Unknown::named);
scalar!(Direction, Text, |direction: &Direction| direction.name(), Direction::named);
scalar!(
    SystemTime,
    U64,
    |time: &SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64,
    |nanoseconds| UNIX_EPOCH.checked_add(Duration::from_nanos(nanoseconds))
);
