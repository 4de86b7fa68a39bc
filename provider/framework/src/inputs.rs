//! Views of stored inputs: what the program said, apart from what providers filled in.

use std::borrow::Cow;

use serde_json::Value;

use crate::check::{broken_constraint, convert, is_unset};
use crate::path::Path;
use crate::rules::Impact;
use crate::shape::{Kind, Shape};
use crate::value::{DEFAULTS, empty, entries, field, is_filled_in, is_unknown, is_zero, members, put};

/// Which side of stored state a value comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Inputs,
    Outputs,
}

/// Drops what bridged state writes for "unset": nulls, and zero values that the property cannot have.
pub(crate) fn tidy(shape: &Shape, mut value: Value, side: Side) -> Value {
    if tidy_value(shape, &mut value, side) { value } else { empty() }
}

/// Returns whether the value stays.
fn tidy_value(shape: &Shape, value: &mut Value, side: Side) -> bool {
    if is_unknown(value) {
        return true;
    }
    if is_unset(shape, value) {
        return false;
    }
    match (&shape.kind, &mut *value) {
        (Kind::List(item), Value::Array(items)) => items.retain_mut(|entry| tidy_value(item, entry, side)),
        (Kind::Block(_) | Kind::Map(_), Value::Object(fields)) => {
            fields.retain(|key, value| shape.member(key).is_none_or(|member| tidy_value(member, value, side)))
        }
        _ => {
            let Some(converted) = convert(shape, value) else { return false };
            if let Cow::Owned(converted) = converted {
                *value = converted;
            }
            let is_input = side == Side::Inputs || shape.rules.write_only;
            return !(is_input
                && is_zero(value)
                && !shape.required
                && broken_constraint(shape, value).is_some());
        }
    }
    true
}

/// Rebuilds a value, passing each block through `edit` after its members.
fn map_blocks(shape: &Shape, value: &Value, edit: &dyn Fn(&Shape, &mut Value)) -> Value {
    match (&shape.kind, value) {
        (Kind::List(item), Value::Array(items)) => {
            items.iter().map(|entry| map_blocks(item, entry, edit)).collect()
        }
        (Kind::Block(_), Value::Object(fields)) => {
            let map_member = |(key, value): (&String, &Value)| {
                (
                    key.clone(),
                    shape.member(key).map_or_else(|| value.clone(), |member| map_blocks(member, value, edit)),
                )
            };
            let mut block = Value::Object(fields.iter().map(map_member).collect());
            edit(shape, &mut block);
            block
        }
        _ => value.clone(),
    }
}

/// The inputs without the values that a provider filled in.
pub(crate) fn declared(shape: &Shape, inputs: &Value) -> Value {
    map_blocks(shape, inputs, &|_, block| {
        for name in entries(block.get(DEFAULTS)).to_vec().iter().filter_map(Value::as_str) {
            put(block, name, None);
        }
    })
}

/// What a resource sees of its program: declared values, its generated name, and the defaults of what
/// only it can know.
pub(crate) fn for_resource(shape: &Shape, inputs: &Value) -> Value {
    let mut view = with_defaults(shape, &declared(shape, inputs), |member| member.rules.write_only);
    for (name, _) in shape.fields().filter(|(_, member)| member.rules.auto_named) {
        put(&mut view, name, field(Some(inputs), name).cloned());
    }
    view
}

/// Fills in the defaults of the absent properties that `wanted` picks, in every block that is present.
pub(crate) fn with_defaults(shape: &Shape, value: &Value, wanted: fn(&Shape) -> bool) -> Value {
    map_blocks(shape, value, &|shape, block| {
        for (name, member) in shape.fields().filter(|(_, member)| wanted(member)) {
            if block.get(name).is_none() {
                put(block, name, member.default().cloned());
            }
        }
    })
}

/// Whether a list entry was put there by import, so that no program has named it yet.
pub(crate) fn is_unclaimed(entry: &Value) -> bool {
    entry.get(DEFAULTS).is_some_and(is_zero)
}

/// Sets a top-level input on the program's behalf.
pub(crate) fn fill_in(inputs: &mut Value, name: &str, value: Value) {
    put(inputs, name, Some(value));
    if !is_filled_in(inputs, name) {
        let mut listed = entries(inputs.get(DEFAULTS)).to_vec();
        listed.push(name.into());
        listed.sort_by_key(Value::to_string);
        put(inputs, DEFAULTS, Some(listed.into()));
    }
}

pub(crate) fn fill_in_canonical(shape: &Shape, inputs: &mut Value) {
    for (name, member) in shape.fields().filter(|(_, member)| member.rules.canonical) {
        if let (None, Some(value)) = (inputs.get(name), member.default()) {
            fill_in(inputs, name, value.clone());
        }
    }
}

/// A value that holds unknowns, made fit for the typed checks of a preview.
///
/// An unknown text stays, because the checks should see that it is set; other unknowns cannot, and are cut.
pub(crate) struct Partial {
    pub value: Value,
    unknown: Vec<Path>,
    cut: Vec<Path>,
}

impl Partial {
    pub fn of(shape: &Shape, value: &Value) -> Partial {
        let mut partial = Partial { value: empty(), unknown: Vec::new(), cut: Vec::new() };
        partial.value = partial.visit(shape, &Path::default(), value).unwrap_or_else(empty);
        partial
    }

    /// Whether a refusal at `path` could be an artefact of something unknown.
    pub fn is_doubtful(&self, path: &Path) -> bool {
        self.unknown.iter().any(|unknown| unknown.covers(path))
            || self.cut.iter().any(|cut| cut.parent().covers(path) || path.covers(cut))
    }

    fn visit(&mut self, shape: &Shape, path: &Path, value: &Value) -> Option<Value> {
        if is_unknown(value) {
            let is_text = matches!(shape.kind, Kind::Text) && shape.rules.choices.is_empty();
            if is_text { &mut self.unknown } else { &mut self.cut }.push(path.clone());
            return match shape.item() {
                // Without a required list the resource could not be decoded, and so would give no warning.
                Some(item) if shape.required => {
                    Some(self.visit(item, &path.index(0), value).into_iter().collect())
                }
                _ => is_text.then(|| value.clone()),
            };
        }
        Some(match &shape.kind {
            Kind::List(item) => {
                let items = entries(Some(value)).iter().enumerate();
                items.filter_map(|(index, entry)| self.visit(item, &path.index(index), entry)).collect()
            }
            Kind::Block(_) | Kind::Map(_) => {
                let visit_member = |(key, value): (&String, &Value)| {
                    Some((key.clone(), self.visit(shape.member(key)?, &path.key(key), value)?))
                };
                Value::Object(members(Some(value)).filter_map(visit_member).collect())
            }
            _ => value.clone(),
        })
    }
}

/// Whether dropping the property from a program resets it, rather than leaving it as it is.
pub fn resets_when_dropped(shape: &Shape) -> bool {
    let is_collection = matches!(shape.kind, Kind::List(_) | Kind::Map(_));
    !shape.rules.kept
        && match shape.impact() {
            Impact::Local | Impact::Live => is_collection || shape.rules.default.is_some(),
            Impact::Conditional(_) => is_collection,
            Impact::Restart | Impact::Replace => false,
        }
}
