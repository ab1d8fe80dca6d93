//! The part of a weights file's description that every format and version has.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

#[derive(Deserialize, Serialize)]
pub(super) struct Signature {
    pub format: String,
    pub version: u32,
}

impl Signature {
    pub(super) fn names(description: Option<&str>, format: &str) -> bool {
        description
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .is_some_and(|signature| signature.format == format)
    }

    /// The description's JSON and its version, if it is of this format and no newer than `newest`.
    pub(super) fn parse(
        description: Option<&str>,
        format: &str,
        newest: u32,
    ) -> Result<(Value, u32), String> {
        let text = description
            .ok_or_else(|| format!("it has no \"codi\" metadata, so it is not a {format} file"))?;
        let json: Value = serde_json::from_str(text).map_err(damaged)?;
        let Self { format: stated, version } = deserialize(&json)?;
        if stated != format || !(1..=newest).contains(&version) {
            let versions =
                if newest == 1 { "version 1".into() } else { format!("versions 1 to {newest}") };
            return Err(format!(
                "it is {stated:?} version {version}, and this release reads {format:?} {versions}"
            ));
        }
        Ok((json, version))
    }

    /// The whole description, of a format that needs no migration.
    pub(super) fn read<T: DeserializeOwned>(
        description: Option<&str>,
        format: &str,
        newest: u32,
    ) -> Result<T, String> {
        deserialize(&Self::parse(description, format, newest)?.0)
    }
}

pub(super) fn deserialize<T: DeserializeOwned>(json: &Value) -> Result<T, String> {
    T::deserialize(json).map_err(damaged)
}

fn damaged(error: serde_json::Error) -> String {
    format!("its description is damaged ({error})")
}
