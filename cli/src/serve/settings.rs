//! An element's properties, as a camera list gives them.

use std::{collections::BTreeMap, path::Path, time::Duration};

use codi::text;
use gst::{glib, prelude::*};
use gstcodi::unstable::{Meaning, meaning_of};
use toml::Value;

use crate::{args, time::nanoseconds};

/// `codi serve` sets these itself.
const RESERVED: [&str; 4] = ["source-id", "mode", "post-messages", "enable-last-sample"];

#[derive(Clone, Default, PartialEq)]
pub struct Settings(BTreeMap<&'static str, Setting>);

/// A value that its property is known to take.
#[derive(Clone, PartialEq)]
enum Setting {
    Text(String),
    Choice(String),
    Flag(bool),
    U32(u32),
    U64(u64),
    F64(f64),
}

impl Settings {
    /// The error never repeats `value`, which may be a secret. Paths are relative
    /// to the file `list`.
    pub fn read(
        &mut self,
        element: &gst::Element,
        key: &str,
        value: &Value,
        list: &Path,
    ) -> Result<(), String> {
        let properties = element.list_properties();
        let usable = properties.iter().filter(|spec| {
            spec.owner_type() == element.type_()
                && spec.flags().contains(glib::ParamFlags::WRITABLE)
                && !RESERVED.contains(&spec.name())
        });
        let Some(property) = usable.clone().find(|spec| spec.name() == key) else {
            let names: Vec<_> = usable.map(|spec| spec.name()).collect();
            return Err(format!("{key:?} is none of the keys here: {}", names.join(", ")));
        };
        let setting = match setting(property, value).map_err(|form| format!("{key} is {form}"))? {
            Setting::Text(path)
                if meaning_of(key) == Some(Meaning::Path)
                    && !["", codi::DEFAULT_MODEL].contains(&path.trim()) =>
            {
                Setting::Text(text::beside(list, &path)?.to_string_lossy().into())
            }
            setting => setting,
        };
        self.0.insert(property.name(), setting);
        Ok(())
    }

    /// `cameras` is their number in all shards together.
    pub fn apply_publish_flags(&mut self, args: &args::Serve, cameras: usize) {
        let flags = [
            ("metrics-address", args.metrics_address.map(|address| address.to_string())),
            ("mqtt-client-id", args.mqtt_client_id.clone()),
            ("mqtt-cert-file", args.mqtt_cert_file.clone()),
            ("mqtt-key-file", args.mqtt_key_file.clone()),
        ];
        self.0
            .extend(flags.into_iter().filter_map(|(key, text)| Some((key, Setting::Text(text?)))));
        // Cameras with one id would disconnect each other, also from shard to shard.
        if let Some(Setting::Text(id)) = self.0.get_mut("mqtt-client-id")
            && cameras > 1
            && !id.trim().is_empty()
            && !id.contains("{source}")
        {
            *id = format!("{}-{{source}}", id.trim());
        }
    }

    /// Without the file and the port, which `codipublish` would open. It connects to no broker
    /// until it has a result.
    pub fn mqtt_only(&self) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|key, _| {
            self.0.contains_key("mqtt-uri") && !["location", "metrics-address"].contains(key)
        });
        Self(kept)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|setting| *setting != Setting::Text(String::new()))
    }

    /// Of a property that is a time.
    pub fn time(&self, key: &str) -> Option<Duration> {
        let Setting::U64(nanoseconds) = self.0.get(key)? else { return None };
        Some(Duration::from_nanos(*nanoseconds))
    }

    /// Those that `element` takes only as it starts: for `codicount`, the model and its device.
    pub fn fixed_while_playing(&self, element: &gst::Element) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|key, _| !is_mutable_while_playing(element, key));
        Self(kept)
    }

    /// Gives `new` to the `element` that has these settings, if it can take every difference while
    /// it plays. Text is left to a restart: it says what to count, and a bad value must fail.
    pub fn change_while_playing(&self, new: &Self, element: &gst::Element) -> bool {
        let all = || self.0.iter().chain(&new.0);
        let changed = || all().filter(|&(key, _)| self.0.get(key) != new.0.get(key));
        let is_mutable = |(key, setting): (&&str, &Setting)| {
            !matches!(setting, Setting::Text(_)) && is_mutable_while_playing(element, key)
        };
        if !changed().all(is_mutable) {
            return false;
        }
        for (key, _) in changed() {
            match (new.0.get(key), element.find_property(key)) {
                (Some(setting), _) => setting.apply(element, key),
                (None, Some(property)) => {
                    element.set_property_from_value(key, property.default_value());
                }
                (None, None) => {}
            }
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `element` must be of the type that they were read for.
    pub fn apply(&self, element: &gst::Element) {
        self.0.iter().for_each(|(name, setting)| setting.apply(element, name));
    }
}

impl Setting {
    fn apply(&self, element: &gst::Element, name: &str) {
        match self {
            Self::Text(text) => element.set_property(name, text),
            Self::Choice(nick) => element.set_property_from_str(name, nick),
            Self::Flag(flag) => element.set_property(name, flag),
            Self::U32(number) => element.set_property(name, number),
            Self::U64(number) => element.set_property(name, number),
            Self::F64(number) => element.set_property(name, number),
        }
    }
}

fn is_mutable_while_playing(element: &gst::Element, key: &str) -> bool {
    let flags = element.find_property(key).map(|property| property.flags());
    flags.is_some_and(|flags| flags.contains(gst::PARAM_FLAG_MUTABLE_PLAYING))
}

/// The error says what the property takes.
fn setting(property: &glib::ParamSpec, value: &Value) -> Result<Setting, String> {
    let whole = value.as_integer().and_then(|number| u64::try_from(number).ok());
    if let Some(limits) = property.downcast_ref::<glib::ParamSpecUInt>() {
        let (min, max) = (limits.minimum(), limits.maximum());
        let number = whole
            .and_then(|number| number.try_into().ok())
            .filter(|number| (min..=max).contains(number));
        number.map(Setting::U32).ok_or(format!("a whole number from {min} to {max}"))
    } else if let Some(limits) = property.downcast_ref::<glib::ParamSpecDouble>() {
        let (min, max) = (limits.minimum(), limits.maximum());
        let number = value.clone().try_into().ok().filter(|number| (min..=max).contains(number));
        number.map(Setting::F64).ok_or(format!("a number from {min} to {max}"))
    } else if let Some(choices) = property.downcast_ref::<glib::ParamSpecEnum>() {
        let choices = choices.enum_class();
        let nicks: Vec<_> = choices.values().iter().map(glib::EnumValue::nick).collect();
        let nick =
            value.as_str().map(text::normalised).filter(|nick| nicks.contains(&nick.as_str()));
        nick.map(Setting::Choice).ok_or(format!("one of {nicks:?}"))
    } else if meaning_of(property.name()) == Some(Meaning::Nanoseconds) {
        let time = value.as_str().and_then(nanoseconds).or(whole.filter(|&number| number == 0));
        time.map(Setting::U64).ok_or("a time in quotes, such as \"5s\" or \"2min\"".into())
    } else {
        match property.value_type() {
            glib::Type::U64 => whole.map(Setting::U64).ok_or("a whole number from 0"),
            glib::Type::BOOL => value.as_bool().map(Setting::Flag).ok_or("true or false"),
            _ => value.as_str().map(|text| Setting::Text(text.into())).ok_or("text in quotes"),
        }
        .map_err(Into::into)
    }
}
