//! Between observations and state: what outputs, refreshed inputs and imported inputs hold.

use serde_json::{Map, Value};

use crate::inputs::is_unclaimed;
use crate::pairing::{pair, set_position};
use crate::record::RECORD;
use crate::rules::Impact;
use crate::shape::{Kind, Shape};
use crate::value::{DEFAULTS, empty, entries, field, is_filled_in, is_hidden, is_zero, members, put};

/// Where an observation comes from, which decides what a gap in it means.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// Just read: what is missing is not there.
    Server,
    /// Old outputs: what is missing may never have been recorded, so the last input stands in.
    State,
}

/// Completes an observation with what no server reports, from the declared inputs or else from `prior`.
pub(crate) fn remember(
    shape: &Shape,
    observed: Value,
    declared: &Value,
    prior: &Value,
    source: Source,
) -> Value {
    let declared = unscrambled(shape, declared, prior, declared.get(RECORD).is_none());
    remember_block(shape, observed, Some(&declared), Some(prior), source)
}

/// A bridged refresh overwrites a list's inputs by position, so an entry can lose a value that no server
/// reports, such as a disk's `attach`, or gain its neighbour's. For such entries the outputs are right.
fn unscrambled(shape: &Shape, declared: &Value, prior: &Value, is_bridged: bool) -> Value {
    let mut block = declared.clone();
    for (name, list) in shape.fields() {
        let (Some(item), Some(Value::Array(inputs))) = (list.item(), block.get_mut(name)) else { continue };
        let outputs = entries(prior.get(name));
        let pairs = pair(list, inputs, outputs);
        for (entry, at) in inputs.iter_mut().zip(pairs) {
            // Programs never write `__defaults`, so an entry that has it came through `ignoreChanges`.
            let Some(at) = at.filter(|_| is_bridged || entry.get(DEFAULTS).is_some()) else { continue };
            for (name, _) in item.fields().filter(|(_, member)| member.rules.write_only) {
                if let Some(recorded) = field(outputs.get(at), name) {
                    put(entry, name, Some(recorded.clone()));
                }
            }
        }
    }
    block
}

fn remember_block(
    shape: &Shape,
    mut block: Value,
    declared: Option<&Value>,
    prior: Option<&Value>,
    source: Source,
) -> Value {
    for (name, member) in shape.fields().filter(|(_, member)| !member.rules.output) {
        let observed = block.get_mut(name).map(Value::take).filter(|value| !value.is_null());
        let [declared, prior] = [declared, prior].map(|side| field(side, name));
        put(&mut block, name, remember_value(member, observed, declared, prior, source));
    }
    block
}

fn remember_value(
    shape: &Shape,
    observed: Option<Value>,
    declared: Option<&Value>,
    prior: Option<&Value>,
    source: Source,
) -> Option<Value> {
    let rules = &shape.rules;
    if rules.write_only {
        return match declared {
            Some(_) if shape.is_block() => Some(remember_block(shape, empty(), declared, prior, source)),
            Some(_) => declared.cloned(),
            None if matches!(shape.impact(), Impact::Local) => shape.default().cloned(),
            None => prior.or(observed.as_ref()).or(shape.default()).cloned(),
        };
    }
    let is_gap = observed.as_ref().is_none_or(|value| value == "" && !shape.required);
    match &shape.kind {
        _ if is_gap && rules.canonical => declared.or(prior).or(shape.default()).cloned(),
        _ if is_gap && source == Source::State && declared.is_some() => declared.cloned(),
        Kind::Block(_) => observed.map(|block| remember_block(shape, block, declared, prior, source)),
        Kind::List(item) if item.is_block() => {
            let Value::Array(mut list) = observed? else { return None };
            let declared = entries(declared);
            let (now, before) = (pair(shape, declared, &list), pair(shape, declared, entries(prior)));
            for (index, entry) in declared.iter().enumerate().filter(|(_, entry)| !is_unclaimed(entry)) {
                if let Some(known) = now[index].and_then(|at| list.get_mut(at)) {
                    let prior = before[index].and_then(|at| entries(prior).get(at));
                    *known = remember_block(item, known.take(), Some(entry), prior, source);
                    set_position(item, known, index);
                }
            }
            Some(list.into())
        }
        Kind::Map(_) if rules.write_only_keys.is_some() => {
            let mut map = observed.unwrap_or_else(empty);
            let unreadable =
                members(declared).filter(|(key, _)| rules.write_only_keys.is_some_and(|test| test(key)));
            unreadable.for_each(|(key, value)| put(&mut map, key, Some(value.clone())));
            Some(map)
        }
        _ => observed,
    }
}

/// The outputs to store for a completed observation.
pub(crate) fn publish(shape: &Shape, observed: &Value, declared: Option<&Value>) -> Value {
    let mut outputs = observed.clone();
    let has_program = declared.is_some_and(|declared| !is_zero(declared));
    for (name, member) in shape.fields() {
        let declared = field(declared, name);
        let value = match (field(Some(observed), name), &member.kind) {
            _ if member.rules.declared_only && has_program && declared.is_none() => None,
            (Some(map), _) if member.rules.named_keys_only => {
                let named = members(Some(map)).filter(|(key, _)| field(declared, key).is_some());
                Some(Value::Object(named.map(|(key, value)| (key.clone(), value.clone())).collect()))
            }
            (Some(block), Kind::Block(_)) => Some(publish(member, block, declared)),
            (Some(Value::Array(list)), Kind::List(item)) => {
                Some(list.iter().map(|v| publish(item, v, None)).collect())
            }
            (Some(value), _) => Some(value.clone()),
            (None, _) if member.rules.always && !is_hidden(name) => zero(member),
            (None, _) => None,
        };
        put(&mut outputs, name, value);
    }
    outputs
}

fn zero(shape: &Shape) -> Option<Value> {
    match shape.kind {
        _ if !shape.rules.choices.is_empty() => None,
        Kind::Bool => Some(false.into()),
        Kind::Integer | Kind::Number => Some(0.into()),
        Kind::Text => Some("".into()),
        Kind::List(_) => Some(Value::Array(Vec::new())),
        Kind::Map(_) => Some(empty()),
        Kind::Any | Kind::Block(_) => None,
    }
}

/// Writes live values into the declared inputs that have drifted. It adds no key, and keeps every entry of
/// a list of blocks, whose indexes the record relies on.
pub(crate) fn refresh_inputs(shape: &Shape, inputs: &Value, observed: Option<&Value>) -> Value {
    let mut block = inputs.clone();
    let is_enforced =
        |(name, member): &(&str, &Shape)| !is_filled_in(inputs, name) && !member.may_wander(observed);
    for (name, member) in shape.fields().filter(is_enforced) {
        let counts = |(sibling, value): &(&str, Value)| field(observed, sibling) == Some(value);
        if let Some(input) = inputs.get(name).filter(|_| member.rules.only_when.as_ref().is_none_or(counts)) {
            put(&mut block, name, refresh_input(member, input, field(observed, name)));
        }
    }
    block
}

fn refresh_input(shape: &Shape, input: &Value, observed: Option<&Value>) -> Option<Value> {
    if shape.rules.write_only || shape.rules.advisory {
        return Some(input.clone());
    }
    match &shape.kind {
        _ if observed.is_none() && !shape.is_met(input, None) => shape.required.then(|| input.clone()),
        Kind::Block(_) => Some(refresh_inputs(shape, input, observed)),
        Kind::Map(element) => {
            let refresh = |(key, input): (&String, &Value)| {
                let observed = field(observed, key).filter(|live| *live != "");
                let value = if element.is_met(input, observed) { input } else { observed? };
                Some((key.clone(), value.clone()))
            };
            Some(Value::Object(members(Some(input)).filter_map(refresh).collect()))
        }
        Kind::List(item) if shape.entry().is_some() => {
            let (declared, observed) = (entries(Some(input)), entries(observed));
            let refresh = |(entry, at): (&Value, Option<usize>)| match at {
                Some(at) => Some(refresh_inputs(item, entry, observed.get(at))),
                None => item.is_block().then(|| entry.clone()),
            };
            Some(declared.iter().zip(pair(shape, declared, observed)).filter_map(refresh).collect())
        }
        _ if shape.is_met(input, observed) => Some(input.clone()),
        _ => observed.filter(|live| *live != "").or(shape.required.then_some(input)).cloned(),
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
            || crate::check::broken_constraint(member, &value).is_some()
            || rules.only_when.as_ref().is_some_and(|(sibling, value)| observed.get(sibling) != Some(value));
        let is_withheld = rules.output || rules.not_imported || rules.named_keys_only;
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
