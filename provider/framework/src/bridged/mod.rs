//! State that a bridged Terraform provider wrote. It is converted when it is opened, and written back in a
//! form that such a provider can still read.

mod mapping;

use serde_json::{Value, json};

use crate::diff::change::Change;
use crate::diff::pairing::pair;
use crate::path::Path;
use crate::schema::rules::Impact;
use crate::schema::shape::Shape;
use crate::state::Program;
use crate::state::inputs::is_unclaimed;
use crate::value::{DEFAULTS, at, entries, field, is_zero, put};

/// The key describes the exact outputs that the bridge wrote, and crashes the bridge when it is stale.
pub(crate) fn without_raw_state(mut outputs: Value) -> Value {
    put(&mut outputs, "__pulumi_raw_state_delta", None);
    outputs
}

/// Adds the Terraform schema version that the bridge looks for.
pub(crate) fn set_schema_version(outputs: &mut Value, version: Option<u32>) {
    let meta = version.map(|version| json!({"schema_version": version.to_string()}).to_string());
    put(outputs, "__meta", meta.map(Value::from));
}

/// The bridge marks few imports. Its state could be one if it says nothing of how the object was made.
pub(crate) fn may_be_imported(shape: &Shape, program: &Program) -> bool {
    if program.notes.ownership.is_some() || is_zero(&program.inputs) {
        return false;
    }
    let mut values = Vec::new();
    creation_only_values(shape, Some(&program.declared), &mut values);
    !values.is_empty() && values.into_iter().flatten().all(is_zero)
}

fn creation_only_values<'a>(block: &Shape, value: Option<&'a Value>, found: &mut Vec<Option<&'a Value>>) {
    for (name, member) in block.fields() {
        if member.is_creation_only() {
            found.push(field(value, name));
        } else {
            creation_only_values(member, field(value, name), found);
        }
    }
}

/// Whether a program wrote these inputs. An import or a refresh by the bridge drops its list of defaults.
pub(crate) fn is_from_program(inputs: &Value) -> bool {
    inputs[DEFAULTS].is_array()
}

/// A bridged refresh drops the empty `__defaults` of the entries that import wrote. When such an entry comes back
/// unchanged, `ignoreChanges` may have copied it, so it gets that mark again. A program's own entry loses it next time.
pub(crate) fn disclaim_doubtful_entries(shape: &Shape, inputs: &mut Value, old: &Program) {
    if old.notes.ownership.is_some() {
        return;
    }
    for (name, _) in
        shape.fields().filter(|(_, list)| list.rules.kept && list.item().is_some_and(Shape::is_block))
    {
        for entry in inputs.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten() {
            if entry.get(DEFAULTS).is_none() && entries(old.inputs.get(name)).contains(entry) {
                put(entry, DEFAULTS, Some(json!([])));
            }
        }
    }
}

/// Import cannot know the settings that only the provider uses, so the first program to give one changes nothing.
pub(crate) fn is_adopted_setting(change: &Change, imported: &Program) -> bool {
    let input = |path: &Path| at(&imported.declared, path);
    let is_given = input(&change.path).is_some_and(|value| value != "")
        && !input(&change.path.parent()).is_some_and(|entry| change.entry.is_some() && is_unclaimed(entry));
    matches!(change.impact, Impact::Local) && !is_given
}

/// A bridged refresh overwrites a list's inputs by position, so an entry can lose a value that no server
/// reports, or gain its neighbour's. For such entries the outputs are right.
pub(crate) fn unscramble_lists(shape: &Shape, program: &mut Program, outputs: &Value) {
    let is_bridged = program.notes.ownership.is_none();
    for (name, list) in shape.fields() {
        let (Some(item), Some(Value::Array(inputs))) = (list.item(), program.declared.get_mut(name)) else {
            continue;
        };
        // Programs never write `__defaults`, so an entry that has it came through `ignoreChanges`.
        let may_be_scrambled = |entry: &Value| is_bridged || entry.get(DEFAULTS).is_some();
        if !inputs.iter().any(may_be_scrambled) {
            continue;
        }
        let outputs = entries(outputs.get(name));
        let pairs = pair(list, inputs, outputs);
        for (entry, at) in inputs.iter_mut().zip(pairs) {
            let (true, Some(at)) = (may_be_scrambled(entry), at) else { continue };
            for (name, _) in item.fields().filter(|(_, member)| member.rules.write_only) {
                if let Some(stored) = field(outputs.get(at), name) {
                    put(entry, name, Some(stored.clone()));
                }
            }
        }
    }
}
