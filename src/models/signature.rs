//! The part of a weights file's description that every format and version has.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Deserialize, Serialize)]
pub(super) struct Signature {
    pub format: String,
    pub version: u32,
}

impl Signature {
    pub(super) fn names(description: Option<&str>, format: &str) -> bool {
        description
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .is_some_and(|own| own.format == format)
    }

    /// The whole description, if it is of this format and version.
    pub(super) fn read<T: DeserializeOwned>(
        description: Option<&str>,
        format: &str,
        version: u32,
    ) -> Result<T, String> {
        let text = description
            .ok_or_else(|| format!("it has no \"codi\" metadata, so it is not a {format} file"))?;
        let damaged = |error| format!("its description is damaged ({error})");
        let own: Self = serde_json::from_str(text).map_err(damaged)?;
        if (own.format.as_str(), own.version) != (format, version) {
            return Err(format!(
                "it is {:?} version {}, and this release reads {format:?} version {version}",
                own.format, own.version
            ));
        }
        serde_json::from_str(text).map_err(damaged)
    }
}
