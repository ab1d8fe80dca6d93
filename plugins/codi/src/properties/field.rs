//! The Rust types that a property may have.

use std::{path::PathBuf, time::Duration};

use gst::{
    glib::{self, ParamSpec, Value},
    prelude::*,
};

use super::{Declaration, Meaning};

pub(crate) trait Field {
    /// With `self` as the default.
    fn spec(&self, declaration: &Declaration) -> ParamSpec;
    fn get(&self, spec: &ParamSpec) -> Option<Value>;
    fn set(&mut self, value: &Value, spec: &ParamSpec);

    fn meaning(&self) -> Option<Meaning> {
        None
    }
}

/// Implements [`Field`] for a type that is stored as another field type, by two conversions.
macro_rules! converted {
    ($type:ty as $stored:ty, $to:expr, $from:expr $(, $meaning:expr)?) => {
        impl Field for $type {
            fn spec(&self, declaration: &Declaration) -> ParamSpec {
                <$stored>::spec(&$to(self), declaration)
            }

            fn get(&self, spec: &ParamSpec) -> Option<Value> {
                <$stored as Field>::get(&$to(self), spec)
            }

            fn set(&mut self, value: &Value, spec: &ParamSpec) {
                let mut stored: $stored = $to(self);
                Field::set(&mut stored, value, spec);
                *self = $from(stored);
            }

            $(fn meaning(&self) -> Option<Meaning> {
                Some($meaning)
            })?
        }
    };
}

/// Implements [`Field`] for a type that GLib has, from the builder of its spec.
macro_rules! native {
    ($type:ty, $builder:expr) => {
        impl Field for $type {
            fn spec(&self, declaration: &Declaration) -> ParamSpec {
                $builder(declaration).default_value(*self).build()
            }

            fn get(&self, _: &ParamSpec) -> Option<Value> {
                Some(self.to_value())
            }

            fn set(&mut self, value: &Value, _: &ParamSpec) {
                *self = value.get().unwrap_or(*self);
            }
        }
    };
}

native!(bool, |row: &Declaration| row.spec(glib::ParamSpecBoolean::builder));
native!(u64, |row: &Declaration| row.spec(glib::ParamSpecUInt64::builder));
native!(u32, |row: &Declaration| {
    row.spec(glib::ParamSpecUInt::builder).minimum(row.range[0]).maximum(row.range[1])
});
converted!(usize as u32, |&number| number as u32, |number| number as usize);
converted!(
    Duration as u64,
    |time: &Duration| time.as_nanos() as u64,
    Duration::from_nanos,
    Meaning::Nanoseconds
);
// 0 unsets.
converted!(Option<u32> as u32, |number: &Option<u32>| number.unwrap_or(0), |number| {
    Some(number).filter(|&number| number > 0)
});
converted!(
    Option<PathBuf> as Option<String>,
    |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned()),
    |text: Option<String>| text.map(PathBuf::from),
    Meaning::Path
);

/// A share from 0 to 1. A negative value unsets.
impl Field for Option<f32> {
    fn spec(&self, declaration: &Declaration) -> ParamSpec {
        let spec = declaration.spec(glib::ParamSpecDouble::builder).minimum(-1.0).maximum(1.0);
        spec.default_value(self.map_or(-1.0, f64::from)).build()
    }

    fn get(&self, _: &ParamSpec) -> Option<Value> {
        Some(self.map_or(-1.0, f64::from).to_value())
    }

    fn set(&mut self, value: &Value, _: &ParamSpec) {
        *self = value.get::<f64>().ok().map(|share| share as f32).filter(|&share| share >= 0.0);
    }
}

/// A blank string unsets, since `gst-launch-1.0` has no other way to.
impl Field for Option<String> {
    fn spec(&self, declaration: &Declaration) -> ParamSpec {
        declaration.spec(glib::ParamSpecString::builder).default_value(self.as_deref()).build()
    }

    fn get(&self, _: &ParamSpec) -> Option<Value> {
        Some(self.to_value())
    }

    fn set(&mut self, value: &Value, _: &ParamSpec) {
        *self = non_blank(value);
    }
}

/// A blank string restores the default.
impl Field for String {
    fn spec(&self, declaration: &Declaration) -> ParamSpec {
        Some(self.clone()).spec(declaration)
    }

    fn get(&self, _: &ParamSpec) -> Option<Value> {
        Some(self.to_value())
    }

    fn set(&mut self, value: &Value, spec: &ParamSpec) {
        *self = non_blank(value).or_else(|| non_blank(spec.default_value())).unwrap_or_default();
    }
}

fn non_blank(value: &Value) -> Option<String> {
    value.get().ok().filter(|text: &String| !text.trim().is_empty())
}

/// Implements [`Field`] for an enum, through a `glib::Enum` with the same variants.
macro_rules! enum_field {
    ($type:ty as $glib:ident: $($variant:ident),+) => {
        const _: () = {
            use gst::glib::{EnumClass, ParamSpec, ParamSpecEnum, Value};

            fn to_glib(value: $type) -> $glib {
                let pairs = [$((<$type>::$variant, $glib::$variant)),+];
                pairs.iter().find(|pair| pair.0 == value).map(|pair| pair.1).unwrap_or_default()
            }

            impl $crate::properties::Field for $type {
                fn spec(&self, declaration: &$crate::properties::Declaration) -> ParamSpec {
                    let builder = |name| ParamSpecEnum::builder_with_default(name, to_glib(*self));
                    declaration.spec(builder).build()
                }

                // By the spec's type: another copy of the plugin may have registered the enum.
                fn get(&self, spec: &ParamSpec) -> Option<Value> {
                    EnumClass::with_type(spec.value_type())?.to_value(to_glib(*self) as i32)
                }

                fn set(&mut self, value: &Value, _: &ParamSpec) {
                    *self = match value.get() {
                        $(Ok($glib::$variant) => Self::$variant,)+
                        Err(_) => *self,
                    };
                }
            }
        };
    };
}
pub(crate) use enum_field;
