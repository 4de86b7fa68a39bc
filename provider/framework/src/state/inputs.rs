//! Stored inputs: what the program said apart from what providers filled in, and what refresh and import write.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::diff::check::{broken_constraint, convert, is_unset};
use crate::diff::pairing::pair;
use crate::path::Path;
use crate::schema::shape::{Kind, Shape};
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

/// Passes each block through `edit`, after its members.
fn map_blocks(shape: &Shape, mut value: Value, edit: &dyn Fn(&Shape, &mut Value)) -> Value {
    fn visit(shape: &Shape, value: &mut Value, edit: &dyn Fn(&Shape, &mut Value)) {
        match (&shape.kind, &mut *value) {
            (Kind::List(item), Value::Array(items)) => items.iter_mut().for_each(|it| visit(item, it, edit)),
            (Kind::Block(_), Value::Object(fields)) => {
                for (key, inner) in fields.iter_mut().filter(|(_, it)| it.is_object() || it.is_array()) {
                    if let Some(member) = shape.member(key) {
                        visit(member, inner, edit);
                    }
                }
                edit(shape, value);
            }
            _ => {}
        }
    }
    visit(shape, &mut value, edit);
    value
}

/// The inputs without what the rules `ignored_if` and `first_entry_only` take as omitted.
pub(crate) fn without_ignored(shape: &Shape, inputs: &Value) -> Value {
    map_blocks(shape, inputs.clone(), &|shape, block| {
        // One condition may test a sibling that another takes out, so all are tested first.
        let ignored: Vec<_> = shape.fields().filter(|(_, it)| it.why_ignored_in(block).is_some()).collect();
        for (name, _) in ignored {
            put(block, name, None);
        }
        for (name, _) in shape.fields().filter(|(_, member)| member.rules.first_entry_only) {
            if let Some(Value::Array(list)) = block.get_mut(name) {
                list.truncate(1);
            }
        }
    })
}

/// The inputs without the values that are ignored, or that a provider filled in.
pub(crate) fn declared(shape: &Shape, inputs: &Value) -> Value {
    map_blocks(shape, without_ignored(shape, inputs), &|_, block| {
        for name in entries(block.get(DEFAULTS)).to_vec().iter().filter_map(Value::as_str) {
            put(block, name, None);
        }
    })
}

/// What a resource sees of its program: declared values, its generated name, and the defaults of what
/// only it can know.
pub(crate) fn for_resource(shape: &Shape, inputs: &Value) -> Value {
    let mut view = fill_defaults(shape, declared(shape, inputs), |member| member.rules.write_only);
    for (name, _) in shape.fields().filter(|(_, member)| member.rules.auto_named) {
        put(&mut view, name, field(Some(inputs), name).cloned());
    }
    view
}

/// Fills in the defaults of the absent properties that `wanted` picks, in every block that is present.
pub(crate) fn with_defaults(shape: &Shape, value: &Value, wanted: fn(&Shape) -> bool) -> Value {
    fill_defaults(shape, value.clone(), wanted)
}

fn fill_defaults(shape: &Shape, value: Value, wanted: fn(&Shape) -> bool) -> Value {
    map_blocks(shape, value, &|shape, block| {
        for (name, member) in
            shape.fields().filter(|(_, member)| member.default().is_some() && wanted(member))
        {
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

/// Sets a top-level input on the program's behalf, so that it does not count as declared.
pub fn fill_in(inputs: &mut Value, name: &str, value: Value) {
    put(inputs, name, Some(value));
    if !is_filled_in(inputs, name) {
        let mut listed = entries(inputs.get(DEFAULTS)).to_vec();
        listed.push(name.into());
        listed.sort_by_key(Value::to_string);
        put(inputs, DEFAULTS, Some(listed.into()));
    }
}

/// Writes live values into the declared inputs that have drifted, except at the paths `kept`. It adds no key,
/// and keeps every entry of a list of blocks, whose indexes the ownership notes rely on.
pub(crate) fn refresh_inputs(shape: &Shape, inputs: &Value, observed: &Value, kept: &[&Path]) -> Value {
    Refresh { kept }.block(shape, &Path::default(), inputs, Some(observed))
}

struct Refresh<'a> {
    kept: &'a [&'a Path],
}

impl Refresh<'_> {
    fn block(&self, shape: &Shape, path: &Path, inputs: &Value, observed: Option<&Value>) -> Value {
        let mut block = inputs.clone();
        for (name, member) in shape.fields() {
            let is_enforced = !is_filled_in(inputs, name)
                && !member.may_drift_in(observed)
                && member.counts_in(observed)
                && member.why_ignored_in(inputs).is_none();
            if let (true, Some(input)) = (is_enforced, inputs.get(name)) {
                put(&mut block, name, self.value(member, &path.key(name), input, field(observed, name)));
            }
        }
        block
    }

    fn value(&self, shape: &Shape, path: &Path, input: &Value, observed: Option<&Value>) -> Option<Value> {
        if shape.rules.write_only || shape.rules.advisory || self.kept.contains(&path) {
            return Some(input.clone());
        }
        let holds_kept = self.kept.iter().any(|kept| path.covers(kept));
        if observed.is_none() && !shape.is_met(input, None) && !holds_kept {
            return shape.required.then(|| input.clone());
        }
        match &shape.kind {
            Kind::Block(_) => Some(self.block(shape, path, input, observed)),
            Kind::Map(element) if !shape.rules.whole => {
                let refresh = |(key, input): (&String, &Value)| {
                    let observed = field(observed, key).filter(|live| *live != "");
                    let stays = element.is_met(input, observed) || self.kept.contains(&&path.key(key));
                    Some((key.clone(), if stays { input } else { observed? }.clone()))
                };
                Some(Value::Object(members(Some(input)).filter_map(refresh).collect()))
            }
            Kind::List(item) if shape.has_entries() => {
                let (declared, observed) = (entries(Some(input)), entries(observed));
                let refresh = |(index, (entry, at)): (usize, (&Value, Option<usize>))| {
                    let path = path.index(index);
                    match at {
                        Some(at) => Some(self.block(item, &path, entry, observed.get(at))),
                        None => (item.is_block() || self.kept.contains(&&path)).then(|| entry.clone()),
                    }
                };
                Some(
                    declared
                        .iter()
                        .zip(pair(shape, declared, observed))
                        .enumerate()
                        .filter_map(refresh)
                        .collect(),
                )
            }
            _ if shape.is_met(input, observed) => Some(input.clone()),
            _ => observed.filter(|live| *live != "").or(shape.required.then_some(input)).cloned(),
        }
    }
}

/// The inputs of the shortest program that describes an observation.
pub(crate) fn import_inputs(shape: &Shape, observed: &Value) -> Value {
    let mut inputs = Map::new();
    for (name, member) in shape.fields() {
        let (rules, Some(value)) = (&member.rules, field(Some(observed), name)) else { continue };
        let value = match &member.kind {
            Kind::Block(_) => import_inputs(member, value),
            Kind::List(item) if item.is_block() => {
                entries(Some(value)).iter().map(|entry| unclaimed(import_inputs(item, entry))).collect()
            }
            _ => value.clone(),
        };
        let says_nothing = member
            .default()
            .map_or(is_zero(&value) && !member.is_block(), |default| *default == value)
            || (member.is_block() && is_zero(&value) && member.fields().all(|(_, m)| m.default().is_none()))
            || broken_constraint(member, &value).is_some()
            || !member.counts_in(Some(observed));
        let is_withheld = rules.output || rules.not_imported;
        if member.required || !(says_nothing || is_withheld) {
            inputs.insert(name.to_owned(), value);
        }
    }
    Value::Object(inputs)
}

fn unclaimed(mut entry: Value) -> Value {
    put(&mut entry, DEFAULTS, Some(Value::Array(Vec::new())));
    entry
}
