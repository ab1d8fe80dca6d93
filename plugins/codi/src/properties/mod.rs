//! Declares each property once, as a row of a table that points at a field of the settings.
//! The field gives the property its type and its default.

mod field;

pub(crate) use field::{Field, enum_field};
use gst::{glib, prelude::*};

/// What a property's text or number stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Path,
    Nanoseconds,
}

/// The part of a property's declaration that does not depend on the type of the settings.
pub(crate) struct Declaration {
    name: &'static str,
    nick: &'static str,
    blurb: &'static str,
    flags: glib::ParamFlags,
    /// For a 32-bit integer.
    range: [u32; 2],
    meaning: Option<Meaning>,
}

impl Declaration {
    /// Starts a spec with `builder`, such as `ParamSpecBoolean::builder`.
    pub(crate) fn spec<B: ParamSpecBuilderExt<'static>>(
        &self,
        builder: impl FnOnce(&'static str) -> B,
    ) -> B {
        builder(self.name).nick(self.nick).blurb(self.blurb).flags(self.flags)
    }
}

pub(crate) struct Property<S> {
    declaration: Declaration,
    field: fn(&mut S) -> &mut dyn Field,
}

impl<S> Property<S> {
    /// A property that is read when the element starts.
    pub(crate) const fn ready(
        name: &'static str,
        nick: &'static str,
        blurb: &'static str,
        field: fn(&mut S) -> &mut dyn Field,
    ) -> Self {
        let flags = glib::ParamFlags::READWRITE.union(gst::PARAM_FLAG_MUTABLE_READY);
        let range = [0, u32::MAX];
        Self { declaration: Declaration { name, nick, blurb, flags, range, meaning: None }, field }
    }

    /// A property that may change while playing.
    pub(crate) const fn playing(
        name: &'static str,
        nick: &'static str,
        blurb: &'static str,
        field: fn(&mut S) -> &mut dyn Field,
    ) -> Self {
        let mut property = Self::ready(name, nick, blurb, field);
        property.declaration.flags =
            glib::ParamFlags::READWRITE.union(gst::PARAM_FLAG_MUTABLE_PLAYING);
        property
    }

    pub(crate) const fn range(mut self, min: u32, max: u32) -> Self {
        self.declaration.range = [min, max];
        self
    }

    /// Marks a `String` as a path. A `PathBuf` is one anyway.
    pub(crate) const fn path(mut self) -> Self {
        self.declaration.meaning = Some(Meaning::Path);
        self
    }
}

/// The values of an element's writable properties.
pub(crate) trait Properties: Default + 'static {
    const TABLE: &[Property<Self>];

    fn specs() -> Vec<glib::ParamSpec> {
        let mut defaults = Self::default();
        Self::TABLE.iter().map(|row| (row.field)(&mut defaults).spec(&row.declaration)).collect()
    }

    fn row(name: &str) -> Option<&'static Property<Self>> {
        Self::TABLE.iter().find(|row| row.declaration.name == name)
    }

    fn get(&mut self, spec: &glib::ParamSpec) -> glib::Value {
        let value = Self::row(spec.name()).and_then(|row| (row.field)(self).get(spec));
        value.unwrap_or_else(|| spec.default_value().clone())
    }

    /// GObject has already checked the name, the type and the range.
    fn set(&mut self, spec: &glib::ParamSpec, value: &glib::Value) {
        if let Some(row) = Self::row(spec.name()) {
            (row.field)(self).set(value, spec);
        }
    }

    fn meaning(name: &str) -> Option<Meaning> {
        let row = Self::row(name)?;
        row.declaration.meaning.or((row.field)(&mut Self::default()).meaning())
    }

    /// Sets the properties of `element` whose values here are not the defaults.
    fn apply_to(&mut self, element: &gst::Element) {
        for spec in Self::TABLE.iter().filter_map(|row| element.find_property(row.declaration.name))
        {
            let value = self.get(&spec);
            if !value.eq(spec.default_value()) {
                element.set_property_from_value(spec.name(), &value);
            }
        }
    }
}
