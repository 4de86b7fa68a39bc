//! The key `__private`: the one place in inputs and in outputs for what is not a public property.
//!
//! A resource declares its share as typed fields with the rule `private`, which may lie in list entries too.
//! They are gathered under the key when state is written, and put back when it is opened.

use anyhow::{Context as _, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::format_1;
use super::mismatch::Mismatch;
use crate::path::Path;
use crate::schema::shape::Shape;
use crate::value::{empty, entries, field, members, put};

pub(crate) const PRIVATE: &str = "__private";

/// The state format that this version writes.
const FORMAT: u64 = 2;

/// What Check notes in the inputs, which the engine stores even when it calls no Update.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct InputNotes {
    /// See [`super::ownership`]. It is absent from inputs that import or a bridged provider wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ownership: Option<Value>,
    /// Passes on what [`crate::bridged::may_be_imported`] found in the inputs that these replace.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
}

/// What the framework notes in the outputs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OutputNotes {
    /// Whether the object was imported, so that its creation-only inputs are adopted from the program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// Whether its creation failed before all of it was written, so that these outputs may only repeat the program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_half_made: bool,
    /// Whether a refresh found another name while `server` was not known. It may have read another server's object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_renamed_unverified: bool,
    /// The identity of the server that has the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// See [`super::additions`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mismatches: Vec<Mismatch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<Applied>,
}

/// The inputs of an update that made all its writes and then failed. The engine keeps the older inputs after a
/// failure, and going by those would send again whatever cannot be read back. These stand in for them until
/// the next update or refresh. After an earlier failure they are the older inputs, with [`super::doubt`] cast.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub inputs: Value,
    pub secrets: Vec<Path>,
    #[serde(default)]
    pub is_in_doubt: bool,
}

/// Takes the private key out of stored inputs.
pub(crate) fn open_inputs(inputs: &mut Value) -> Result<InputNotes> {
    notes(&take(inputs, format_1::migrate_inputs)?)
}

/// Takes the private key out of stored outputs, and puts the resource's fields back in their places.
pub(crate) fn open_outputs(shape: &Shape, outputs: &mut Value) -> Result<OutputNotes> {
    let private = take(outputs, format_1::migrate_outputs)?;
    scatter(shape, outputs, private.get("resource"));
    notes(&private)
}

pub(crate) fn store_inputs(mut inputs: Value, notes: &InputNotes) -> Value {
    if notes.ownership.is_some() {
        put(&mut inputs, PRIVATE, Some(versioned(json!(notes))));
    }
    inputs
}

pub(crate) fn store_outputs(shape: &Shape, mut outputs: Value, notes: &OutputNotes) -> Value {
    let mut private = versioned(json!(notes));
    put(&mut private, "resource", gather(shape, &mut outputs));
    put(&mut outputs, PRIVATE, Some(private));
    outputs
}

/// Whether stored outputs hold a private field that is secret by its type.
pub(crate) fn holds_secret(shape: &Shape, outputs: &Value) -> bool {
    let mut fields = members(outputs[PRIVATE].get("resource"));
    fields.any(|(name, _)| shape.member(name).is_some_and(|it| it.rules.private && it.holds_secret()))
}

pub(crate) fn has_mismatches(outputs: &Value) -> bool {
    outputs[PRIVATE].get("mismatches").is_some()
}

fn versioned(mut private: Value) -> Value {
    put(&mut private, "version", Some(FORMAT.into()));
    private
}

/// State without the key is of format 1, or a bridged provider's, which is format 1 with nothing to migrate.
fn take(properties: &mut Value, migrate: fn(&mut Value) -> Value) -> Result<Value> {
    let Some(private) = properties.as_object_mut().and_then(|fields| fields.remove(PRIVATE)) else {
        return Ok(migrate(properties));
    };
    let version = private["version"].as_u64().context(DAMAGED)?;
    ensure!(
        version <= FORMAT,
        "its state is of format {version}, and this provider reads formats up to {FORMAT}; upgrade the provider"
    );
    Ok(private)
}

const DAMAGED: &str = "the key __private in its state is damaged; restore the stack from an earlier export";

fn notes<T: DeserializeOwned>(private: &Value) -> Result<T> {
    T::deserialize(private).ok().context(DAMAGED)
}

/// Moves the private fields of `value` into a tree of the same form, if it has any.
fn gather(shape: &Shape, value: &mut Value) -> Option<Value> {
    if let (Some(item), Value::Array(list)) = (shape.item(), &mut *value) {
        let gathered: Vec<_> = list.iter_mut().map(|entry| gather(item, entry)).collect();
        return gathered.iter().any(Option::is_some).then(|| json!(gathered));
    }
    let (fields, mut gathered) = (value.as_object_mut()?, empty());
    for (name, member) in shape.fields() {
        let private = match member.rules.private {
            true => fields.remove(name),
            false => fields.get_mut(name).and_then(|value| gather(member, value)),
        };
        put(&mut gathered, name, private);
    }
    (gathered != empty()).then_some(gathered)
}

/// The reverse of [`gather`]. What the resource no longer has a field for is dropped.
fn scatter(shape: &Shape, value: &mut Value, private: Option<&Value>) {
    if let (Some(item), Value::Array(list)) = (shape.item(), &mut *value) {
        for (index, entry) in list.iter_mut().enumerate() {
            scatter(item, entry, entries(private).get(index));
        }
    }
    for (name, member) in shape.fields() {
        if member.rules.private {
            put(value, name, field(private, name).cloned());
        } else if let Some(value) = value.get_mut(name) {
            scatter(member, value, field(private, name));
        }
    }
}
