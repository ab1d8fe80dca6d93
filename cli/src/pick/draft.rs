//! A scene as the page edits it. Edits are applied to the file's text, so that comments and
//! unchanged entries are preserved.

use anyhow::Result;
use codi::{
    Boxes, Scene,
    text::{Document, normalised},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use super::frames::FrameId;

pub const EXEMPLAR_IMAGE: &str = "exemplar-image";
const TABLES: [(&str, &[&str]); 3] = [
    ("class", &["name", "exemplars", "negative-exemplars", "colour", "threshold"]),
    ("zone", &["name", "capacity", "points"]),
    ("ignore", &["points"]),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    /// The exemplar image, once there is one.
    pub picture: Option<FrameId>,
    class: Vec<Entry>,
    pub zone: Vec<Entry>,
    ignore: Vec<Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    /// The index of its table in the file.
    origin: Option<usize>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl Entry {
    pub fn name(&self) -> Option<&str> {
        self.fields.get("name")?.as_str().map(str::trim)
    }

    fn get(&self, key: &str) -> Option<toml_edit::Value> {
        to_toml(self.fields.get(key)?)
    }
}

impl Draft {
    /// `text` is that of a valid scene file, or has no tables.
    pub fn of(text: &str) -> Result<Self> {
        let document: Value = Document(text).parse(Scene::VERSION)?;
        let [class, zone, ignore] = TABLES.map(|(name, keys)| {
            let tables = document[name].as_array().into_iter().flatten().enumerate();
            tables.map(|(origin, table)| entry(origin, table, keys)).collect::<Result<_>>()
        });
        Ok(Self { picture: None, class: class?, zone: zone?, ignore: ignore? })
    }

    fn lists(&self) -> [&Vec<Entry>; 3] {
        [&self.class, &self.zone, &self.ignore]
    }

    /// `text` is what the entries' origins refer to.
    pub fn written_over(&self, text: &str) -> Result<DocumentMut> {
        let (mut document, before) = (text.parse::<DocumentMut>()?, Self::of(text)?);
        let lists = self.lists().into_iter().zip(before.lists());
        for ((name, keys), (entries, before)) in TABLES.into_iter().zip(lists) {
            let name = &spelling(&document, name);
            let old = document.remove(name).and_then(|item| item.into_array_of_tables().ok());
            let table = |entry: &Entry| {
                let origin = |index| Some((old.as_ref()?.get(index)?.clone(), before.get(index)?));
                let (mut table, before) = entry.origin.and_then(origin).unzip();
                let table = table.get_or_insert_default();
                for key in keys {
                    let shown =
                        |value: Option<toml_edit::Value>| value.map(|value| value.to_string());
                    if shown(entry.get(key)) != shown(before.and_then(|old| old.get(key))) {
                        set(table, key, entry.get(key));
                    }
                }
                std::mem::take(table)
            };
            document.insert(name, entries.iter().map(table).collect::<ArrayOfTables>().into());
        }
        Ok(document)
    }
}

fn entry(origin: usize, table: &Value, keys: &[&str]) -> Result<Entry> {
    let mut fields = Map::new();
    for key in keys {
        let value = match table.get(key) {
            None => continue,
            Some(Value::String(text)) if key.ends_with("exemplars") => {
                let boxes: Boxes = text.parse()?;
                boxes.iter().map(|rect| json!([rect.x, rect.y, rect.width, rect.height])).collect()
            }
            Some(value) => value.clone(),
        };
        fields.insert(key.to_string(), value);
    }
    Ok(Entry { origin: Some(origin), fields })
}

/// How the file writes `key`.
pub fn spelling(table: &Table, key: &str) -> String {
    table.iter().map(|(name, _)| name).find(|name| normalised(name) == key).unwrap_or(key).into()
}

/// Keeps the key's spelling, and the comments around its value.
pub fn set(table: &mut Table, key: &str, value: Option<toml_edit::Value>) {
    let name = &spelling(table, key);
    match (table.get_mut(name).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(table.insert(name, new.into())),
        (_, None) => drop(table.remove(name)),
    }
}

fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::String(text) => text.into(),
        Value::Number(number) => match number.as_f64()? {
            whole if whole.fract() == 0.0 => (whole as i64).into(),
            number => number.into(),
        },
        Value::Array(items) if !items.is_empty() => items.iter().filter_map(to_toml).collect(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"# The north camera
version = 1
parking_json = "spaces.json"

[[class]]  # by day
name = "car"
exemplars = "1,2,3,4; 5,6,7.5,8"
color = "FF8800"  # orange

# Reserved
[[Zone]]
Name = "a"
points = [
  [0, 0], [9.0, 0], [9, 9],
]

[[class]]
name = "bus"
exemplars = [[1, 2, 3, 4]]
"#;

    fn edited(edit: impl FnOnce(&mut Value)) -> String {
        let mut draft = serde_json::to_value(Draft::of(TEXT).unwrap()).unwrap();
        edit(&mut draft);
        serde_json::from_value::<Draft>(draft).unwrap().written_over(TEXT).unwrap().to_string()
    }

    #[test]
    fn only_what_was_edited_changes() {
        assert_eq!(edited(|draft| draft["zone"][0]["points"][1][0] = 9.into()), TEXT);
        let recoloured = edited(|draft| draft["class"][0]["colour"] = "#123456".into());
        assert_eq!(recoloured, TEXT.replace("FF8800", "#123456"));
    }

    #[test]
    fn entries_come_and_go() {
        let text = edited(|draft| {
            draft["class"][0] = draft["class"][1].take();
            draft["class"][1] = json!({"name": "a \"van\"", "exemplars": [[5, 5, 9, 9]]});
            draft["zone"] = json!([]);
        });
        let scene: Value = toml::from_str(&text).unwrap();
        let classes = json!([
            {"name": "bus", "exemplars": [[1, 2, 3, 4]]},
            {"name": "a \"van\"", "exemplars": [[5, 5, 9, 9]]},
        ]);
        assert_eq!(scene, json!({"version": 1, "parking_json": "spaces.json", "class": classes}));
    }
}
