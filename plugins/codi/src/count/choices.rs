//! The enumerations among `codicount`'s properties.

use gst::glib;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiExemplarMode")]
pub(super) enum ExemplarMode {
    #[default]
    #[enum_value(name = "Learn the exemplars once, from their own picture", nick = "pinned")]
    Pinned,
    #[enum_value(name = "Take whatever the boxes hold in each frame", nick = "every-frame")]
    EveryFrame,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiSampler")]
pub(super) enum Sampler {
    #[default]
    #[enum_value(name = "With fresh noise at every step, as in the paper", nick = "ddpm")]
    Ddpm,
    #[enum_value(name = "With no noise but the first", nick = "ddim")]
    Ddim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiCountMode")]
pub(super) enum Mode {
    #[default]
    #[enum_value(name = "Live if the source is", nick = "auto")]
    Auto,
    #[enum_value(name = "Count every due frame, while video waits", nick = "blocking")]
    Blocking,
    #[enum_value(name = "Count the newest frame, and never hold video up", nick = "live")]
    Live,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiPrecision")]
pub(super) enum Precision {
    #[default]
    #[enum_value(name = "Half for codi-small on the CPU, and else full", nick = "auto")]
    Auto,
    #[enum_value(name = "32-bit floats", nick = "full")]
    Full,
    #[enum_value(name = "16-bit integers on the CPU, 16-bit floats on a GPU", nick = "half")]
    Half,
}
