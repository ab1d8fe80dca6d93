//! The enumerations among `codicount`'s properties.

use gst::glib;

use crate::properties::enum_field;

enum_field!(codi::ExemplarMode as ExemplarMode: Pinned, EveryFrame);
enum_field!(codi::Sampler as Sampler: Ddpm, Ddim);
enum_field!(codi::Precision as Precision: Auto, Full, Half);
enum_field!(Mode as Mode: Auto, Blocking, Live);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiExemplarMode")]
enum ExemplarMode {
    #[default]
    #[enum_value(name = "Learn the exemplars once, from the exemplar image", nick = "pinned")]
    Pinned,
    #[enum_value(name = "Learn the contents of the boxes in every frame", nick = "every-frame")]
    EveryFrame,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiSampler")]
enum Sampler {
    #[default]
    #[enum_value(name = "Fresh noise at every step, as in the paper", nick = "ddpm")]
    Ddpm,
    #[enum_value(name = "Noise only at the start", nick = "ddim")]
    Ddim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiCountMode")]
pub(super) enum Mode {
    #[default]
    #[enum_value(name = "Live if the source is live", nick = "auto")]
    Auto,
    #[enum_value(name = "Count every due frame; the video waits", nick = "blocking")]
    Blocking,
    #[enum_value(name = "Count the newest frame; the video never waits", nick = "live")]
    Live,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiPrecision")]
enum Precision {
    #[default]
    #[enum_value(
        name = "8-bit integers for codi-small on the CPU, TF32 on a GPU that has it, otherwise 32-bit floats",
        nick = "auto"
    )]
    Auto,
    #[enum_value(name = "32-bit floats", nick = "full")]
    Full,
    #[enum_value(name = "16-bit integers on the CPU, 16-bit floats on a GPU", nick = "half")]
    Half,
}
