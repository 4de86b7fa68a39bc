//! The migration from state format 1, which kept each private value under a hidden key of its own.
//!
//! Each function takes those keys out of stored properties, and returns what `__private` holds in format 2.

use serde_json::{Value, json};

use crate::value::{empty, put};

/// The hidden keys of resources. Each became the private field of the same name. Format 1 also stored three
/// values that are now worked out when they are needed: `__foreignClusters`, `__ownHosts` and `__unconfirmed`.
const RESOURCE_KEYS: [&str; 15] = [
    "datastoreId",
    "drained",
    "facts",
    "foreignClusters",
    "hostId",
    "move",
    "ownHosts",
    "pendingReboot",
    "placed",
    "proxyHostKeys",
    "sentPassword",
    "starting",
    "unconfirmed",
    "unnamed",
    "vmIsOff",
];

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.remove(&format!("__{name}")).filter(|value| !value.is_null())
}

pub(super) fn migrate_inputs(inputs: &mut Value) -> Value {
    let Some(mut ownership) = take(inputs, "declared") else { return empty() };
    let imported = take(&mut ownership, "imported").is_some();
    json!({"ownership": ownership, "imported": imported})
}

pub(super) fn migrate_outputs(outputs: &mut Value) -> Value {
    let mut resource = empty();
    for name in RESOURCE_KEYS {
        put(&mut resource, name, take(outputs, name));
    }
    for (name, value) in outputs.as_object_mut().into_iter().flatten() {
        if let Value::Array(list) = value {
            let positions = list.iter_mut().map(|entry| json!({"position": take(entry, "position")}));
            put(&mut resource, name, Some(positions.collect()));
        }
    }
    json!({"imported": take(outputs, "imported").is_some(), "added": take(outputs, "added"), "resource": resource})
}
