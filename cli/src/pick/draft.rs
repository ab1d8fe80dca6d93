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
pub const TABLES: [(&str, &[&str]); 4] = [
    ("class", &["name", "kind", "exemplars", "negative-exemplars", "colour", "threshold"]),
    ("zone", &["name", "capacity", "points"]),
    ("ignore", &["points"]),
    ("line", &["name", "points"]),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    /// The exemplar image, once there is one.
    pub picture: Option<FrameId>,
    /// The exemplar image's width and height, in whose pixels the shapes are.
    pub size: Option<[u32; 2]>,
    pub class: Vec<Entry>,
    pub zone: Vec<Entry>,
    pub ignore: Vec<Entry>,
    #[serde(default)]
    pub line: Vec<Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    /// The index of its table in the file.
    pub origin: Option<usize>,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Entry {
    pub fn name(&self) -> Option<&str> {
        self.fields.get("name")?.as_str().map(str::trim)
    }

    fn get(&self, key: &str) -> Option<toml_edit::Value> {
        to_toml(self.fields.get(key)?)
    }

    /// The value as it would be written, so that 9 equals 9.0 and an empty list equals none.
    pub fn text_of(&self, key: &str) -> Option<String> {
        self.get(key).map(|value| value.to_string())
    }

    pub fn equals(&self, other: &Self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.text_of(key) == other.text_of(key))
    }
}

impl Draft {
    /// `text` is that of a valid scene file, or has no tables.
    pub fn of(text: &str) -> Result<Self> {
        let document: Value = Document(text).parse(Scene::VERSION)?;
        let [class, zone, ignore, line] = TABLES.map(|(name, keys)| {
            let tables = document[name].as_array().into_iter().flatten().enumerate();
            tables.map(|(origin, table)| entry(origin, table, keys)).collect::<Result<_>>()
        });
        Ok(Self { class: class?, zone: zone?, ignore: ignore?, line: line?, ..Self::default() })
    }

    /// In the order of [`TABLES`].
    pub fn lists(&self) -> [&Vec<Entry>; 4] {
        [&self.class, &self.zone, &self.ignore, &self.line]
    }

    /// Whether both are the same scene on the same picture.
    pub fn equals(&self, other: &Self) -> bool {
        let mut lists = TABLES.into_iter().zip(self.lists().into_iter().zip(other.lists()));
        self.picture == other.picture
            && lists.all(|((_, keys), (ours, theirs))| are_equal(ours, theirs, keys))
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
                    if entry.text_of(key) != before.and_then(|old| old.text_of(key)) {
                        set(table, key, entry.get(key));
                    }
                }
                std::mem::take(table)
            };
            let mut tables: ArrayOfTables = entries.iter().map(table).collect();
            // Tables are written in the order of their positions. One with none follows the last.
            let mut positions: Vec<_> = tables.iter().filter_map(Table::position).collect();
            positions.sort_unstable();
            for (index, table) in tables.iter_mut().enumerate() {
                table.set_position(positions.get(index).copied());
            }
            document.insert(name, tables.into());
        }
        Ok(document)
    }
}

pub fn are_equal(a: &[Entry], b: &[Entry], keys: &[&str]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.equals(b, keys))
}

/// The list and the index of the entry that a line of `text` belongs to. Lines count from 1.
pub fn entry_at(text: &str, line: usize) -> Option<(&'static str, usize)> {
    let end: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let document = toml_edit::Document::parse(text).ok()?;
    let last_begun = |(name, _)| {
        let tables = document.get(&spelling(&document, name))?.as_array_of_tables()?;
        let starts = tables.iter().filter_map(Table::span).map(|span| span.start);
        let (index, start) = starts.take_while(|&start| start < end).enumerate().last()?;
        Some((start, name, index))
    };
    TABLES.into_iter().filter_map(last_begun).max().map(|(_, name, index)| (name, index))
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
    fn a_new_zone_can_come_first() {
        let lot = json!({"name": "lot", "points": [[0, 0], [99, 0], [99, 99]]});
        let text = edited(|draft| draft["zone"].as_array_mut().unwrap().insert(0, lot));
        let zones = Draft::of(&text).unwrap().zone;
        assert_eq!(zones.iter().filter_map(Entry::name).collect::<Vec<_>>(), ["lot", "a"]);
    }

    #[test]
    fn a_line_belongs_to_the_table_above_it() {
        let entries = [3, 7, 12, 14, 19].map(|line| entry_at(TEXT, line));
        let (car, zone, bus) = (Some(("class", 0)), Some(("zone", 0)), Some(("class", 1)));
        assert_eq!(entries, [None, car, zone, zone, bus]);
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
