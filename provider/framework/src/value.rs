//! Property values. They are JSON, in which one reserved string stands for "not known until `up`".

use serde_json::{Map, Value};

use crate::path::{Path, Step};

/// Pulumi's sentinel for an unknown string, which it accepts in place of any type.
const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// The key that marks an object as a secret, an asset or another of Pulumi's own values.
pub(crate) const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";

/// In each block of inputs, the keys that a provider filled in. A program never writes it.
pub(crate) const DEFAULTS: &str = "__defaults";

pub fn unknown() -> Value {
    UNKNOWN.into()
}

/// Whether a string that `validate` or `review` was given stands for one that the preview does not know.
pub fn is_placeholder(text: &str) -> bool {
    text == UNKNOWN
}

pub fn is_unknown(value: &Value) -> bool {
    value.as_str() == Some(UNKNOWN)
}

pub fn has_unknown(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(fields) => fields.values().any(has_unknown),
        other => is_unknown(other),
    }
}

/// Terraform cannot tell these from "unset", so bridged state uses them interchangeably with absence.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.keys().all(|key| is_hidden(key)),
    }
}

/// Equality, in which assets and archives count by their hash: the engine often leaves out the rest.
pub(crate) fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) if a.contains_key(SIGNATURE) && a.contains_key("hash") => {
            [SIGNATURE, "hash"].iter().all(|key| a.get(*key) == b.get(*key))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

/// Bookkeeping that the engine stores but does not display.
pub(crate) fn is_hidden(key: &str) -> bool {
    key.starts_with("__")
}

pub(crate) fn empty() -> Value {
    Value::Object(Map::new())
}

pub(crate) fn field<'a>(object: Option<&'a Value>, name: &str) -> Option<&'a Value> {
    object?.get(name).filter(|value| !value.is_null())
}

pub(crate) fn entries(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(crate) fn members(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

/// Sets or, given `None`, removes a key of an object.
pub(crate) fn put(object: &mut Value, name: &str, value: Option<Value>) {
    if let Some(fields) = object.as_object_mut() {
        match (fields.get_mut(name), value) {
            (Some(present), Some(value)) => *present = value,
            (Some(_), None) => drop(fields.remove(name)),
            (None, Some(value)) => drop(fields.insert(name.to_owned(), value)),
            (None, None) => {}
        }
    }
}

pub(crate) fn at<'a>(root: &'a Value, path: &Path) -> Option<&'a Value> {
    path.steps().iter().try_fold(root, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
        Step::Any => None,
    })
}

pub(crate) fn is_filled_in(block: &Value, name: &str) -> bool {
    entries(block.get(DEFAULTS)).iter().any(|listed| listed == name)
}
