//! Applies a draft's changes to a scene file that has changed as well.

use std::collections::HashMap;

use super::draft::{Draft, Entry, TABLES, are_equal};

/// `theirs` with the changes that `ours` has made to `ancestor`. Where both have changed one value,
/// ours is taken. An entry that one side has changed and the other has removed is kept.
pub fn merged(ancestor: &Draft, ours: &Draft, theirs: &Draft) -> Draft {
    let [class, zone, ignore, line] = std::array::from_fn(|list| {
        let [ancestor, ours, theirs] = [ancestor, ours, theirs].map(|draft| draft.lists()[list]);
        merged_list(ancestor, ours, theirs, TABLES[list].1)
    });
    let Draft { picture, size, .. } = *if ours.picture == ancestor.picture { theirs } else { ours };
    Draft { picture, size, class, zone, ignore, line }
}

fn merged_list(ancestor: &[Entry], ours: &[Entry], theirs: &[Entry], keys: &[&str]) -> Vec<Entry> {
    let (in_ancestor, in_theirs) = (counterparts(ours, ancestor), counterparts(ancestor, theirs));
    // Our order holds too, unless they have changed the list.
    if are_equal(ancestor, theirs, keys) {
        let origins = in_ancestor.into_iter().map(|old| theirs[old?].origin);
        let entries = ours.iter().cloned().zip(origins);
        return entries.map(|(entry, origin)| Entry { origin, ..entry }).collect();
    }
    // A slot for each of their entries, and one before the first, holds what we have added after it.
    let mut added = vec![Vec::new(); theirs.len() + 1];
    let mut kept: Vec<_> = theirs.iter().cloned().map(Some).collect();
    for (old, &index) in ancestor.iter().zip(&in_theirs) {
        if let Some(index) = index.filter(|&index| theirs[index].equals(old, keys)) {
            kept[index] = None;
        }
    }
    let mut slot = 0;
    for (entry, old) in ours.iter().zip(in_ancestor) {
        // Both may have added it, as when the answer to a save was lost.
        let same = || theirs.iter().position(|other| other.equals(entry, keys));
        match (old.map(|old| &ancestor[old]), old.map_or_else(same, |old| in_theirs[old])) {
            (old, Some(index)) => {
                kept[index] = Some(merged_entry(old.unwrap_or(entry), entry, &theirs[index], keys));
                slot = index + 1;
            }
            (Some(old), None) if entry.equals(old, keys) => {}
            (_, None) => added[slot].push(Entry { origin: None, ..entry.clone() }),
        }
    }
    let slots = [None].into_iter().chain(kept).zip(added);
    slots.flat_map(|(entry, added)| entry.into_iter().chain(added)).collect()
}

fn merged_entry(ancestor: &Entry, ours: &Entry, theirs: &Entry, keys: &[&str]) -> Entry {
    let mut entry = theirs.clone();
    for &key in keys.iter().filter(|key| ours.text_of(key) != ancestor.text_of(key)) {
        entry.fields.remove(key);
        entry.fields.extend(ours.fields.get(key).map(|value| (key.into(), value.clone())));
    }
    entry
}

/// For each of `entries`, the index in `others` of one with its shapes, or else with its name.
fn counterparts(entries: &[Entry], others: &[Entry]) -> Vec<Option<usize>> {
    let (mut indices, mut is_taken) = (vec![None; entries.len()], vec![false; others.len()]);
    for key in ["points", "exemplars", "name"] {
        let free = others.iter().enumerate().rev().filter(|&(index, _)| !is_taken[index]);
        let mut by_value: HashMap<_, _> =
            free.filter_map(|(index, other)| Some((other.text_of(key)?, index))).collect();
        for (entry, found) in entries.iter().zip(&mut indices).filter(|(_, found)| found.is_none())
        {
            *found = entry.text_of(key).and_then(|value| by_value.remove(&value));
            if let Some(index) = *found {
                is_taken[index] = true;
            }
        }
    }
    indices
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a zone: its name, a digit for where it is, and one for its capacity.
    fn draft(words: &str) -> Draft {
        let zone = |word: &str| {
            let (name, x, capacity) = (&word[..1], &word[1..2], &word[2..]);
            format!("[[zone]]\nname = '{name}'\npoints = [[{x}, 0]]\ncapacity = {capacity}\n")
        };
        Draft::of(&format!("version = 1\n{}", words.split(' ').map(zone).collect::<String>()))
            .unwrap()
    }

    #[test]
    fn the_changes_of_both_sides_are_kept() {
        let ancestor = draft("a11 b21 c31");
        for (case, ours, theirs, expected) in [
            ("only ours", "d41 a11 e51 c32", "a11 b21 c31", "d41 a11 e51 c32"),
            ("drawn again", "b21 c31 a41", "a11 b21 c31", "b21 c31 a41"),
            ("only theirs", "a11 b21 c31", "c31 d41 a12", "c31 d41 a12"),
            ("other keys", "x11 b51 c31", "a17 b28 c31", "x17 b58 c31"),
            ("one key", "a12 b21 c31", "a13 b21 c31", "a12 b21 c31"),
            ("names swapped", "b11 a21 c31", "a15 b21 c31", "b15 a21 c31"),
            ("both add", "a11 b21 c31 d41", "a11 b21 c31 e51", "a11 b21 c31 d41 e51"),
            ("both add the same", "a11 b21 c31 d41", "a11 b21 c31 d41", "a11 b21 c31 d41"),
            ("changed and removed", "a12 c31", "b22 c31", "a12 b22 c31"),
        ] {
            let result = merged(&ancestor, &draft(ours), &draft(theirs));
            assert!(result.equals(&draft(expected)), "{case}");
        }
    }
}
