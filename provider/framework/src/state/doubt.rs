//! What a failed update may or may not have written, where no reading can tell.
//!
//! State gets a string that no program says in place of each such value. So it is sent again, even if the program
//! goes back to what it said before.

use serde_json::Value;

use super::private::{self, InputNotes};
use super::{Program, inputs, ownership};
use crate::diff::change::Change;
use crate::path::{Path, Step};
use crate::schema::rules::Impact;
use crate::schema::shape::Shape;
use crate::value::{empty, members};

const IN_DOUBT: &str = "(unknown after a failed update)";

/// The paths of the strings with the rule `resent_in_doubt` that these changes send.
pub(crate) fn write_only_strings(shape: &Shape, changes: &[Change]) -> Vec<Path> {
    let mut found = Vec::new();
    for change in changes.iter().filter(|change| !matches!(change.impact, Impact::Local | Impact::Replace)) {
        let member = change.path.steps().iter().try_fold(shape, |shape, step| match step {
            Step::Key(key) => shape.member(key),
            _ => None,
        });
        if let Some(member) = member {
            collect(member, &change.path, change.to.as_ref().or(change.from.as_ref()), &mut found);
        }
    }
    found
}

fn collect(shape: &Shape, path: &Path, value: Option<&Value>, found: &mut Vec<Path>) {
    if shape.rules.resent_in_doubt && value.is_some_and(Value::is_string) {
        found.push(path.clone());
    }
    for (key, value) in members(value) {
        if let Some(member) = shape.member(key) {
            collect(member, &path.key(key), Some(value), found);
        }
    }
}

/// The stored form of `program` with the values at `paths` in doubt, and owned.
pub(crate) fn in_inputs(shape: &Shape, program: &Program, paths: &[Path]) -> Value {
    let mut doubted = program.inputs.clone();
    cast(&mut doubted, paths);
    let ownership = ownership::next(shape, &inputs::declared(shape, &doubted), Some(program));
    private::store_inputs(doubted, &InputNotes { ownership: Some(ownership), ..program.notes.clone() })
}

pub(crate) fn cast(properties: &mut Value, paths: &[Path]) {
    for path in paths {
        let place = path.steps().iter().try_fold(&mut *properties, |value, step| match step {
            Step::Key(key) => Some(value.as_object_mut()?.entry(key).or_insert_with(empty)),
            _ => None,
        });
        if let Some(place) = place {
            *place = IN_DOUBT.into();
        }
    }
}
