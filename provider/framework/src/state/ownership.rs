//! Which inputs a program really wrote. Only those can count as removed.
//!
//! Old inputs alone do not tell, because import, a bridged refresh and `ignoreChanges` put values there too.
//! So Check keeps notes that mirror the inputs: `true` for a setting, set or map; an object for a block; and
//! for a list of blocks an array with `null` for each entry that no program has named.

use serde_json::Value;

use super::Program;
use super::inputs::without_ignored;
use crate::bridged;
use crate::diff::pairing::pair;
use crate::schema::shape::{Kind, Shape};
use crate::value::{DEFAULTS, empty, entries, field, is_unknown, members, put};

/// The notes for `declared`, given the program that it follows.
pub(crate) fn next(shape: &Shape, declared: &Value, old: Option<&Program>) -> Value {
    let old_inputs = old.map(|old| without_ignored(shape, &old.inputs));
    block(shape, declared, old_inputs.as_ref(), old.and_then(|old| old.notes.ownership.as_ref()))
}

/// Whether a program has named every entry of these inputs, so that none can be someone else's.
pub(crate) fn is_confirmed(program: &Program) -> bool {
    match &program.notes.ownership {
        Some(notes) => members(Some(notes)).all(|(_, list)| !entries(Some(list)).contains(&Value::Null)),
        None => bridged::is_from_program(&program.inputs),
    }
}

/// `object` with only those entries of its top-level lists that `declared` names.
pub(crate) fn owned_entries(shape: &Shape, declared: &Value, mut object: Value) -> Value {
    for (name, list) in shape.fields().filter(|(_, member)| member.has_entries() && !member.rules.output) {
        let Some(Value::Array(live)) = object.get(name) else { continue };
        let owned = pair(list, entries(declared.get(name)), live).into_iter().flatten();
        let owned = owned.filter_map(|at| live.get(at).cloned()).collect();
        put(&mut object, name, Some(owned));
    }
    object
}

fn block(shape: &Shape, declared: &Value, old: Option<&Value>, notes: Option<&Value>) -> Value {
    let note_field = |(name, member): (&str, &Shape)| {
        let noted = note(member, declared.get(name)?, field(old, name), field(notes, name))?;
        // A required value cannot be removed, so it needs no note.
        (!member.required || noted != true || is_collection(member)).then(|| (name.to_owned(), noted))
    };
    Value::Object(shape.fields().filter_map(note_field).collect())
}

fn is_collection(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Map(_)) || shape.has_entries()
}

fn note(shape: &Shape, declared: &Value, old: Option<&Value>, notes: Option<&Value>) -> Option<Value> {
    if is_unknown(declared) {
        return Some(true.into());
    }
    if shape.is_block() {
        let noted = block(shape, declared, old, notes);
        return (noted != empty() || old.is_none() || notes.is_some()).then_some(noted);
    }
    if let Some(item) = shape.item().filter(|item| item.is_block()) {
        let declared = entries(Some(declared));
        let note_entry = |(entry, at): (&Value, Option<usize>)| {
            let [old, notes] =
                [old, notes].map(|list| entries(list).get(at?).filter(|entry| !entry.is_null()));
            // Programs never write `__defaults`, so an entry that has it came through `ignoreChanges`.
            let named = entry.get(DEFAULTS).is_none() || notes.is_some();
            if named { block(item, entry, old, notes) } else { Value::Null }
        };
        return Some(declared.iter().zip(pair(shape, declared, entries(old))).map(note_entry).collect());
    }
    let changed = old.is_none() || !shape.is_met(declared, old);
    (is_collection(shape) || changed || notes.is_some()).then(|| true.into())
}
