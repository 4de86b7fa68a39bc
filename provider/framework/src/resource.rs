//! What a resource, a function and a provider have to supply.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::change::Change;
use crate::context::Context;
use crate::report::Report;

/// A struct of properties.
pub trait Properties: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> Properties for T {}

/// The configured provider, which every operation reaches through its [`Context`].
pub trait Provider: Sized + Send + Sync + 'static {
    type Config: Properties;

    /// Must not touch the network: many runs never need it.
    fn configure(config: Self::Config) -> Result<Self>;

    /// Whether an update failed only because someone else changed the object first, so that reading it
    /// again and retrying is right.
    fn is_conflict(error: &anyhow::Error) -> bool;

    /// Releases sessions. It may be called more than once.
    fn close(&self) -> impl Future<Output = ()> + Send;
}

/// A resource is one struct that holds its inputs and outputs. Its methods see known, plain values and only
/// talk to the server; diffing, defaults, ownership, secrecy, previews and partial state are done for it.
pub trait Resource: Properties {
    type Provider: Provider;

    const TOKEN: &'static str;

    /// Terraform's schema version for the resource, which the bridged provider looks for in state.
    const BRIDGED_SCHEMA_VERSION: Option<u32> = None;

    /// Whether bridged state says that the object was imported, which `upgrade_outputs` then passes on.
    const BRIDGED_STATE_MARKS_IMPORTS: bool = false;

    /// What a replacement costs, if a preview should spell that out.
    const REPLACEMENT_WARNING: Option<&'static str> = None;

    /// Whether every replacement deletes first, and not only one that reuses a `unique` value.
    const DELETES_FIRST: bool = false;

    /// Makes the object and returns its id as soon as it has one. `self` has its defaults filled in.
    ///
    /// Write-only values must be applied here. Whatever else is left undone, `update` is then asked to do.
    /// What is stored in `self` reaches the first `read` as `known`.
    fn create(&mut self, cx: &Context<Self::Provider>) -> impl Future<Output = Result<String>> + Send;

    /// The live object, or `None` if it is proven to be gone. Write-only values may be left out.
    fn read(
        cx: &Context<Self::Provider>,
        query: Query<'_, Self>,
    ) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// Takes the object from `update.live` to `update.target`. They differ only where something is to be done.
    fn update(
        cx: &Context<Self::Provider>,
        update: &mut Update<Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        let _ = cx;
        let paths: Vec<String> = update.changes.iter().map(|change| change.path.to_string()).collect();
        async move { anyhow::bail!("{} cannot be changed on an existing object", paths.join(", ")) }
    }

    /// Deletes the object, which `self` has just been read from.
    fn delete(&self, cx: &Context<Self::Provider>, id: &str) -> impl Future<Output = Result<()>> + Send;

    /// Spares a deletion its `read`: brings `self`, the object as the stack holds it, up to date in just
    /// what `delete` needs. Returns whether that was possible.
    fn glance(&mut self, _cx: &Context<Self::Provider>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Turns what a user gave to `pulumi import`, or to `get`, into the id.
    fn resolve_import(
        cx: &Context<Self::Provider>,
        given: &str,
    ) -> impl Future<Output = Result<String>> + Send {
        let _ = cx;
        async move { Ok(given.to_owned()) }
    }

    /// Checks across the declared properties, offline. In a preview an unknown text holds a placeholder, and
    /// refusals that could stem from an unknown are dropped.
    fn validate(&self, _report: &mut Report) {}

    /// Finds the inputs that only another source knows to be secret, and passes each to `cx.conceal`. It
    /// runs in Check, so values may be unknown. Unchanged values that were secret stay so without it.
    fn find_secrets(
        _cx: &Context<Self::Provider>,
        _inputs: &Value,
        _old_inputs: &Value,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Refuses or warns about a creation, offline and even if some inputs are unknown. `self` has its
    /// defaults filled in.
    fn review_create(&self, _report: &mut Report) {}

    /// Looks ahead at a creation during preview, when all inputs are known.
    fn preview_create(&self, _cx: &Context<Self::Provider>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Refuses or warns about an update, offline: against state in a preview, and against the live object
    /// before `update`.
    fn review(_provider: &Self::Provider, _comparison: &Comparison<Self>, _report: &mut Report) {}

    /// Whether a replacement would collide with `old` in a way that no `unique` value shows.
    fn collides_with(&self, _old: &Self) -> bool {
        false
    }

    /// Operations whose resources give the same key never overlap, from the first read to the last.
    fn lock_key(&self) -> Option<String> {
        None
    }

    /// Whether a new object takes what is not declared from a source, rather than from the defaults.
    fn inherits(&self) -> bool {
        false
    }

    /// The work that remains of this object's creation.
    fn unfinished(&self) -> Option<Unfinished> {
        None
    }

    /// Removes from an imported object, exactly as `read` returned it, what its program should not say.
    fn trim_import(&mut self) {}

    /// Repairs stored inputs that the bridged provider wrote. Must be idempotent.
    fn upgrade_inputs(_inputs: &mut Value) {}

    /// Repairs stored outputs that the bridged provider wrote. Must be idempotent.
    fn upgrade_outputs(_outputs: &mut Value, _inputs: &Value) {}
}

/// A function is one struct that holds its arguments and results.
pub trait Function: Properties {
    type Provider: Provider;

    const TOKEN: &'static str;

    /// If the schema lists more inputs than the function can use, the ones that it can. Others are refused.
    const ARGUMENTS: Option<&'static [&'static str]> = None;

    /// Fills in the results. `self` has its defaults filled in.
    fn invoke(self, cx: &Context<Self::Provider>) -> impl Future<Output = Result<Self>> + Send;
}

pub struct Unfinished {
    /// What is left to do, for the user.
    pub reason: String,
    /// Whether the object has yet to get its first configuration, defaults included.
    pub is_bare: bool,
}

/// What to read.
pub struct Query<'a, R> {
    pub id: &'a str,
    /// The object as last seen or intended; `None` at import.
    pub known: Option<&'a R>,
    /// What its program declares; `None` at import.
    pub declared: Option<&'a R>,
    /// What the user gave to import, which can say more than the id does; `None` otherwise.
    pub given: Option<&'a str>,
    pub(crate) wanted: &'a Wanted,
}

impl<R> Query<'_, R> {
    /// Whether a top-level property matters. Ask before reading what needs another service or privilege.
    pub fn wants(&self, property: &str) -> bool {
        match self.wanted {
            Wanted::Everything => true,
            Wanted::Only(properties) => properties.iter().any(|wanted| wanted == property),
        }
    }
}

pub(crate) enum Wanted {
    Everything,
    Only(Vec<String>),
}

/// An object beside what it should become.
pub struct Comparison<R> {
    /// As it is. Write-only values are the last ones applied.
    pub live: R,
    /// `live` with the program applied: what the program never mentioned, foreign entries included, is as
    /// in `live`, and so is a value that is only spelt differently. New list entries come last.
    pub target: R,
    /// Only what the program says.
    pub declared: R,
    pub changes: Vec<Change>,
}

impl<R> Comparison<R> {
    /// The target value of a property, if it differs from the live one.
    pub fn changed<T: PartialEq + ?Sized>(&self, property: impl Fn(&R) -> &T) -> Option<&T> {
        Some(property(&self.target)).filter(|target| *target != property(&self.live))
    }

    /// The target value of an optional property, if it has one and that differs from the live one.
    pub fn set<T: PartialEq + Clone>(&self, property: impl Fn(&R) -> &Option<T>) -> Option<T> {
        self.changed(property)?.clone()
    }
}

/// An update to carry out. What is left in `target` reaches the next `read` as `known`, even on failure.
pub struct Update<R> {
    pub id: String,
    /// The same comparison against state, which is what the preview saw. `None` during creation.
    pub previewed: Option<Comparison<R>>,
    /// Exactly what `read` returned, with the fields that serde skips.
    pub as_read: R,
    pub(crate) comparison: Comparison<R>,
}

impl<R> Deref for Update<R> {
    type Target = Comparison<R>;

    fn deref(&self) -> &Comparison<R> {
        &self.comparison
    }
}

impl<R> DerefMut for Update<R> {
    fn deref_mut(&mut self) -> &mut Comparison<R> {
        &mut self.comparison
    }
}
