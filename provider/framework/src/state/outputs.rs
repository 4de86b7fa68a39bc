//! From an observation to the outputs that state holds.

use serde_json::Value;

use super::inputs::is_unclaimed;
use crate::diff::pairing::{pair, set_position};
use crate::schema::rules::Impact;
use crate::schema::shape::{Kind, Shape};
use crate::value::{empty, entries, field, is_zero, members, put};

/// Where an observation comes from, which decides what a gap in it means.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// Just read: what is missing is not there.
    Server,
    /// Old outputs: what is missing may never have been recorded, so the last input stands in.
    State,
}

/// Completes an observation with what no server reports, from the declared inputs or else from `prior`.
pub(crate) fn complete(
    shape: &Shape,
    observed: Value,
    declared: &Value,
    prior: &Value,
    source: Source,
) -> Value {
    complete_block(shape, observed, Some(declared), Some(prior), source)
}

/// Completes an observation that is its own past.
pub(crate) fn complete_alone(shape: &Shape, observed: Value, declared: &Value, source: Source) -> Value {
    let is_needed = |(name, _): &(&String, &Value)| shape.member(name).is_some_and(looks_back);
    let prior = members(Some(&observed)).filter(is_needed).map(|(name, value)| (name.clone(), value.clone()));
    let prior = Value::Object(prior.collect());
    complete(shape, observed, declared, &prior, source)
}

/// Whether completing a property can depend on its prior value.
fn looks_back(shape: &Shape) -> bool {
    shape.rules.write_only
        || shape.rules.as_written
        || shape.is_block()
        || shape.item().is_some_and(Shape::is_block)
}

fn complete_block(
    shape: &Shape,
    mut block: Value,
    declared: Option<&Value>,
    prior: Option<&Value>,
    source: Source,
) -> Value {
    for (name, member) in shape.fields().filter(|(_, member)| !member.rules.output) {
        let slot = block.get_mut(name);
        if !looks_back(member) && slot.as_ref().is_some_and(|value| !value.is_null() && **value != "") {
            continue;
        }
        let observed = slot.map(Value::take).filter(|value| !value.is_null());
        let [declared, prior] = [declared, prior].map(|side| field(side, name));
        put(&mut block, name, complete_value(member, observed, declared, prior, source));
    }
    block
}

fn complete_value(
    shape: &Shape,
    observed: Option<Value>,
    declared: Option<&Value>,
    prior: Option<&Value>,
    source: Source,
) -> Option<Value> {
    let rules = &shape.rules;
    if rules.write_only {
        return match declared {
            Some(_) if shape.is_block() => Some(complete_block(shape, empty(), declared, prior, source)),
            Some(_) => declared.cloned(),
            None if matches!(shape.impact(), Impact::Local) => shape.default().cloned(),
            None => prior.or(observed.as_ref()).or(shape.default()).cloned(),
        };
    }
    let is_gap = observed.as_ref().is_none_or(|value| value == "" && !shape.required);
    if is_gap && source == Source::State && declared.is_some() {
        return declared.cloned();
    }
    // A generated name is not declared, and has the spelling that it was last seen with.
    if rules.as_written
        && let Some(spelling) = declared.or(prior)
        && shape.is_met(spelling, observed.as_ref())
    {
        return Some(spelling.clone());
    }
    match &shape.kind {
        Kind::Block(_) => observed.map(|block| complete_block(shape, block, declared, prior, source)),
        Kind::List(item) if item.is_block() => {
            let Value::Array(mut list) = observed? else { return None };
            let declared = entries(declared);
            let (now, before) = (pair(shape, declared, &list), pair(shape, declared, entries(prior)));
            for (index, entry) in declared.iter().enumerate().filter(|(_, entry)| !is_unclaimed(entry)) {
                if let Some(known) = now[index].and_then(|at| list.get_mut(at)) {
                    let prior = before[index].and_then(|at| entries(prior).get(at));
                    *known = complete_block(item, known.take(), Some(entry), prior, source);
                    set_position(item, known, index);
                }
            }
            Some(list.into())
        }
        _ => observed,
    }
}

/// The outputs to store for a completed observation.
pub(crate) fn publish(shape: &Shape, mut outputs: Value, declared: Option<&Value>) -> Value {
    let has_program = declared.is_some_and(|declared| !is_zero(declared));
    for (name, member) in shape.fields() {
        let declared = field(declared, name);
        let observed = outputs.get_mut(name).map(Value::take).filter(|value| !value.is_null());
        let value = match (observed, &member.kind) {
            (Some(map), Kind::Map(_)) if member.rules.declared_only => {
                let named = members(Some(&map)).filter(|(key, _)| field(declared, key).is_some());
                Some(Value::Object(named.map(|(key, value)| (key.clone(), value.clone())).collect()))
            }
            _ if member.rules.declared_only && has_program && declared.is_none() => None,
            (Some(block), Kind::Block(_)) => Some(publish(member, block, declared)),
            (Some(Value::Array(list)), Kind::List(item)) => {
                Some(list.into_iter().map(|entry| publish(item, entry, None)).collect())
            }
            (Some(value), _) => Some(value),
            (None, _) if member.rules.always && !member.rules.absent_if_unread => zero(member),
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
        Kind::String => Some("".into()),
        Kind::List(_) => Some(Value::Array(Vec::new())),
        Kind::Map(_) => Some(empty()),
        Kind::Any | Kind::Block(_) => None,
    }
}
