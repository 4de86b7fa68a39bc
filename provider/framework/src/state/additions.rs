//! The entries that an update added to collections before it failed halfway.
//!
//! The engine keeps the old inputs after a failure, so without it they would count as someone else's, and
//! a grant would outlive both its removal from the program and the resource.

use serde_json::{Value, json};

use crate::diff::change::{Change, ChangeKind};
use crate::diff::pairing::pair;
use crate::path::Step;
use crate::schema::rules::Impact;
use crate::schema::shape::{Kind, Shape};
use crate::value::{empty, entries, field, is_zero, members, put};

/// Entries whose removal can disrupt the object or lose data stay in place.
fn is_noted(collection: &Shape) -> bool {
    matches!(collection.impact(), Impact::Live)
        && !(collection.rules.kept || collection.rules.write_only || collection.is_exclusive())
}

/// Adds to `added`, which mirrors the top-level collections, the entries that `changes` add, but no secret.
pub(crate) fn note(shape: &Shape, changes: &[Change], added: &mut Value) {
    for change in changes.iter().filter(|change| change.kind == ChangeKind::Add && !change.secret) {
        let ([Step::Key(name), step], Some(entry)) = (change.path.steps(), &change.to) else { continue };
        let Some(collection) = shape.member(name).filter(|member| is_noted(member)) else { continue };
        match (&collection.kind, step) {
            (Kind::List(_), _) => extend(collection, added, name, &json!([entry])),
            (Kind::Map(_), Step::Key(key)) => extend(collection, added, name, &json!({key: entry})),
            _ => {}
        }
    }
}

/// Those of `added` that the object is seen to have. One that never arrived may be someone else's, now or later.
pub(crate) fn confirmed(shape: &Shape, added: &Value, seen: &Value) -> Option<Value> {
    let mut confirmed = empty();
    for (name, more) in members(Some(added)) {
        let Some(collection) = shape.member(name) else { continue };
        let arrived = match more {
            Value::Array(more) => {
                let pairs = more.iter().zip(pair(collection, more, entries(seen.get(name))));
                pairs.filter_map(|(entry, at)| at.map(|_| entry.clone())).collect()
            }
            _ => {
                let present = members(Some(more)).filter(|(key, _)| field(seen.get(name), key).is_some());
                Value::Object(present.map(|(key, value)| (key.clone(), value.clone())).collect())
            }
        };
        put(&mut confirmed, name, Some(arrived).filter(|arrived| !is_zero(arrived)));
    }
    Some(confirmed).filter(|confirmed| !is_zero(confirmed))
}

/// Makes stored inputs, and their ownership notes, say that the program named the added entries.
pub(crate) fn claim(shape: &Shape, added: &Value, inputs: &mut Value, ownership: &mut Value) {
    for (name, more) in members(Some(added)) {
        let Some(collection) = shape.member(name) else { continue };
        // One note covers a whole set, and would claim what import put there too.
        if inputs.get(name).is_some() && ownership.get(name).is_none() {
            continue;
        }
        let before = entries(inputs.get(name)).len();
        extend(collection, inputs, name, more);
        let mut notes = entries(ownership.get(name)).to_vec();
        notes.resize(before, Value::Null);
        notes.resize(entries(inputs.get(name)).len(), empty());
        let has_notes = collection.item().is_some_and(Shape::is_block);
        put(ownership, name, Some(if has_notes { notes.into() } else { true.into() }));
    }
}

/// Gives a collection of `block` those entries of `more` that it lacks.
fn extend(collection: &Shape, block: &mut Value, name: &str, more: &Value) {
    let extended = match &collection.kind {
        Kind::List(_) => {
            let (present, more) = (entries(block.get(name)), entries(Some(more)));
            let new = more.iter().zip(pair(collection, more, present)).filter(|(_, at)| at.is_none());
            present.iter().chain(new.map(|(entry, _)| entry)).cloned().collect()
        }
        Kind::Map(_) => {
            let all = members(Some(more)).chain(members(block.get(name)));
            Value::Object(all.map(|(key, value)| (key.clone(), value.clone())).collect())
        }
        _ => return,
    };
    put(block, name, Some(extended));
}
