//! What the `codi` command takes from the tables of properties. It is not a public interface.

use codi::{CountOptions, ModelOptions};

pub use crate::publish::{OutputStatus, outputs_of};
use crate::{count, properties::Properties, publish};
pub use crate::{overlay::colours, properties::Meaning};

/// Sets the properties of a new `codicount` that stand for these options. The options must have
/// passed [`codi::Scene::check`]: GLib panics on a value that is out of range.
pub fn set_options(counter: &gst::Element, model: &ModelOptions, options: &CountOptions) {
    count::Settings::with_options(model, options).apply_to(counter);
}

/// For a property of `codicount` or `codipublish`.
pub fn meaning_of(property: &str) -> Option<Meaning> {
    count::Settings::meaning(property).or_else(|| publish::Settings::meaning(property))
}
