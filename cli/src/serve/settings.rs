//! An element's properties, as a camera list gives them.

use std::{collections::BTreeMap, path::Path};

use codi::text;
use gst::{glib, prelude::*};
use toml::Value;

use crate::time::nanoseconds;

/// `codi serve` sets these itself.
const RESERVED: [&str; 3] = ["source-id", "mode", "post-messages"];
const PATHS: [&str; 8] = [
    "scene-file",
    "exemplar-image",
    "model",
    "backbone",
    "vae",
    "location",
    "mqtt-ca-file",
    "mqtt-password-file",
];
const TIMES: [&str; 3] = ["inference-period", "refresh-period", "max-age"];

#[derive(Clone, Default, PartialEq)]
pub struct Settings(BTreeMap<&'static str, Setting>);

/// A value that its property is known to take.
#[derive(Clone, PartialEq)]
enum Setting {
    Text(String),
    Choice(String),
    Flag(bool),
    Small(u32),
    Large(u64),
    Real(f64),
}

impl Settings {
    /// Fails with words that do not repeat `value`, which may be a secret. Paths are relative
    /// to the file `list`.
    pub fn read(
        &mut self,
        element: &gst::Element,
        key: &str,
        value: &Value,
        list: &Path,
    ) -> Result<(), String> {
        let properties = element.list_properties();
        let usable = properties.iter().filter(|own| {
            own.owner_type() == element.type_()
                && own.flags().contains(glib::ParamFlags::WRITABLE)
                && !RESERVED.contains(&own.name())
        });
        let Some(property) = usable.clone().find(|own| own.name() == key) else {
            let names: Vec<_> = usable.map(|own| own.name()).collect();
            return Err(format!("{key:?} is none of the keys here: {}", names.join(", ")));
        };
        let setting = match setting(property, value).map_err(|form| format!("{key} is {form}"))? {
            Setting::Text(path)
                if PATHS.contains(&key) && !["", codi::DEFAULT_MODEL].contains(&path.trim()) =>
            {
                Setting::Text(text::beside(list, &path)?.to_string_lossy().into())
            }
            setting => setting,
        };
        self.0.insert(property.name(), setting);
        Ok(())
    }

    pub fn set_text(&mut self, key: &'static str, text: String) {
        self.0.insert(key, Setting::Text(text));
    }

    /// Without the outputs that `codipublish` opens as it starts. A broker is only looked at then.
    pub fn of_the_broker(&self) -> Self {
        let mut own = self.0.clone();
        own.retain(|key, _| {
            self.0.contains_key("mqtt-uri") && !["location", "metrics-address"].contains(key)
        });
        Self(own)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `element` is of the kind that they were read for.
    pub fn apply(&self, element: &gst::Element) {
        for (name, setting) in &self.0 {
            match setting {
                Setting::Text(text) => element.set_property(name, text),
                Setting::Choice(nick) => element.set_property_from_str(name, nick),
                Setting::Flag(flag) => element.set_property(name, flag),
                Setting::Small(number) => element.set_property(name, number),
                Setting::Large(number) => element.set_property(name, number),
                Setting::Real(number) => element.set_property(name, number),
            }
        }
    }
}

/// The error says what the property takes.
fn setting(property: &glib::ParamSpec, value: &Value) -> Result<Setting, String> {
    let whole = value.as_integer().and_then(|number| u64::try_from(number).ok());
    if let Some(limits) = property.downcast_ref::<glib::ParamSpecUInt>() {
        let (least, most) = (limits.minimum(), limits.maximum());
        let number =
            whole.and_then(|own| own.try_into().ok()).filter(|own| (least..=most).contains(own));
        number.map(Setting::Small).ok_or(format!("a whole number from {least} to {most}"))
    } else if let Some(limits) = property.downcast_ref::<glib::ParamSpecDouble>() {
        let (least, most) = (limits.minimum(), limits.maximum());
        let number = value.clone().try_into().ok().filter(|own| (least..=most).contains(own));
        number.map(Setting::Real).ok_or(format!("a number from {least} to {most}"))
    } else if let Some(choices) = property.downcast_ref::<glib::ParamSpecEnum>() {
        let choices = choices.enum_class();
        let nicks: Vec<_> = choices.values().iter().map(glib::EnumValue::nick).collect();
        let nick = value.as_str().map(text::normalised).filter(|own| nicks.contains(&&**own));
        nick.map(Setting::Choice).ok_or(format!("one of {nicks:?}"))
    } else if TIMES.contains(&property.name()) {
        let time = value.as_str().and_then(nanoseconds).or(whole.filter(|&own| own == 0));
        time.map(Setting::Large).ok_or("a time in quotes, such as \"5s\" or \"2min\"".into())
    } else {
        match property.value_type() {
            glib::Type::U64 => whole.map(Setting::Large).ok_or("a whole number from 0"),
            glib::Type::BOOL => value.as_bool().map(Setting::Flag).ok_or("true or false"),
            _ => value.as_str().map(|text| Setting::Text(text.into())).ok_or("text in quotes"),
        }
        .map_err(Into::into)
    }
}
