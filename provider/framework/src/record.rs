//! The input `__declared`: which inputs a program really wrote. Only those can count as removed.
//!
//! Old inputs alone do not tell, because import, a bridged refresh and `ignoreChanges` put values there too.
//! The record mirrors the inputs: `true` for a setting, set or map; an object for a block; and for a list
//! of blocks an array with `null` for each entry that no program has named.

use serde_json::Value;

use crate::pairing::pair;
use crate::shape::{Kind, Shape};
use crate::value::{DEFAULTS, empty, entries, field, is_unknown};

pub(crate) const RECORD: &str = "__declared";

/// The record for `declared`, given the inputs that it follows.
pub(crate) fn next_record(shape: &Shape, declared: &Value, old: Option<&Value>) -> Value {
    block(shape, declared, old, field(old, RECORD))
}

fn block(shape: &Shape, declared: &Value, old: Option<&Value>, record: Option<&Value>) -> Value {
    let note_field = |(name, member): (&str, &Shape)| {
        let noted = note(member, declared.get(name)?, field(old, name), field(record, name))?;
        // A required value cannot be removed, so it needs no note.
        (!member.required || noted != true || is_collection(member)).then(|| (name.to_owned(), noted))
    };
    Value::Object(shape.fields().filter_map(note_field).collect())
}

fn is_collection(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Map(_)) || shape.entry().is_some()
}

fn note(shape: &Shape, declared: &Value, old: Option<&Value>, record: Option<&Value>) -> Option<Value> {
    if is_unknown(declared) {
        return Some(true.into());
    }
    if shape.is_block() {
        let noted = block(shape, declared, old, record);
        return (noted != empty() || old.is_none() || record.is_some()).then_some(noted);
    }
    if let Some(item) = shape.item().filter(|item| item.is_block()) {
        let declared = entries(Some(declared));
        let note_entry = |(entry, at): (&Value, Option<usize>)| {
            let [old, record] =
                [old, record].map(|list| entries(list).get(at?).filter(|entry| !entry.is_null()));
            // Programs never write `__defaults`, so an entry that has it came through `ignoreChanges`.
            let named = entry.get(DEFAULTS).is_none() || record.is_some();
            if named { block(item, entry, old, record) } else { Value::Null }
        };
        return Some(declared.iter().zip(pair(shape, declared, entries(old))).map(note_entry).collect());
    }
    let changed = old.is_none() || !shape.is_met(declared, old);
    (is_collection(shape) || changed || record.is_some()).then(|| true.into())
}
