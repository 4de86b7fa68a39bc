//! What a resource, a function and a provider have to supply.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::{Context, Operation};
use crate::erased::typed;
use crate::preflight::{Obstacle, Preflight};
use crate::report::Report;
use crate::update::{Comparison, Update};

/// A struct of properties.
pub trait Properties: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> Properties for T {}

/// The configured provider, which every operation reaches through its [`Context`].
pub trait Provider: Sized + Send + Sync + 'static {
    /// Its settings.
    type Config: Properties;

    /// What each resource declares in [`Resource::privileges`].
    type Privileges: Default + Send + Sync;

    /// Must not touch the network: many runs never need it.
    fn configure(config: Self::Config) -> Result<Self>;

    /// Whether an update failed only because someone else changed the object first, so that reading it
    /// again and retrying is right.
    fn is_conflict(error: &anyhow::Error) -> bool;

    /// Why a check of a preflight failed.
    fn obstacle(_error: &anyhow::Error) -> Obstacle {
        Obstacle::Other
    }

    /// Checks that the account holds what a resource has declared. It runs beside the resource's `preflight`, and
    /// before a deletion.
    fn check_privileges(
        _cx: &Context<Self>,
        _declared: &Self::Privileges,
        _preflight: &Preflight<'_, Value>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Whether a replacement may erase data, for a resource that has no `allowReplace` of its own set.
    fn allows_replace(&self) -> bool {
        false
    }

    /// What tells the configured server from every other, at whatever address.
    fn server_id(&self) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// Whether a refresh may move objects to the configured server from the one that state names.
    fn allows_server_change(&self) -> bool {
        false
    }

    /// Whether no other server can have an object with this id.
    fn is_globally_unique(_id: &str) -> bool {
        true
    }

    /// Hears of each creation, reading, update and deletion as it begins.
    fn note_operation(&self) {}

    /// Releases sessions. It may be called more than once.
    fn close(&self) -> impl Future<Output = ()> + Send;
}

/// A resource is one struct that holds its inputs and outputs. Its methods see known, plain values and only
/// talk to the server; diffing, defaults, ownership, secrecy, previews and partial state are done for it.
pub trait Resource: Properties {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// Its type token in the package schema.
    const TOKEN: &'static str;

    /// Terraform's schema version for the resource, which the bridged provider looks for in state.
    const BRIDGED_SCHEMA_VERSION: Option<u32> = None;

    /// What a replacement costs, if a preview should spell that out.
    const REPLACEMENT_WARNING: Option<&'static str> = None;

    /// False for a resource that never talks to the provider's server.
    const IS_ON_SERVER: bool = true;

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

    /// The last step of a create or update that returns state, even a failed one. It removes whatever would let the
    /// next run find this one's work without state.
    fn hand_over(&self, _cx: &Context<Self::Provider>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Deletes the object, which `self` has just been read from.
    fn delete(
        &self,
        cx: &Context<Self::Provider>,
        deletion: Deletion<'_, Self>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Spares a deletion its `read`: brings `self`, the object as the stack holds it, up to date in just
    /// what `delete` needs. Returns whether that was possible.
    fn refresh_for_delete(
        &mut self,
        _cx: &Context<Self::Provider>,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Turns what a user gave to `pulumi import`, or to `get`, into the id. `None` if it is proven to name nothing.
    fn resolve_import(
        cx: &Context<Self::Provider>,
        given: &str,
    ) -> impl Future<Output = Result<Option<String>>> + Send {
        let _ = cx;
        async move { Ok(Some(given.to_owned())) }
    }

    /// Checks across the declared properties, offline. In a preview an unknown string holds a placeholder, and
    /// refusals that could stem from an unknown are dropped.
    fn validate(&self, _report: &mut Report) {}

    /// Warns where the declared properties overlap with those of other resources, offline. It runs in the Check of
    /// every resource, changed or not. `id` is that of an existing object, if the engine sends it.
    fn review_overlaps(&self, _cx: &Context<Self::Provider>, _id: Option<&str>, _report: &mut Report) {}

    /// Adds the inputs that the provider works out for the program, such as a local file's digest. They then count
    /// as declared. It runs first in Check, so values may be unknown or invalid.
    fn derive_inputs(
        _operation: &Operation,
        _inputs: &mut Value,
        _old_inputs: &Value,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Fills in what the program leaves for the provider to choose and then keep, such as a free slot. It then counts
    /// as declared. It runs in Check, so values may be unknown or invalid, and older engines send no outputs.
    fn complete_inputs(_inputs: &mut Value, _old_inputs: &Value, _old_outputs: &Value) {}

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

    /// Checks a creation or a change against the server, without writing and with whatever inputs are known. It runs
    /// in a preview, again before the first write, and before anything is deleted for a replacement, which
    /// `cx.is_replacing()` tells apart. Problems go into `preflight`. An error means that a check could not be made.
    fn preflight(
        _cx: &Context<Self::Provider>,
        _preflight: &Preflight<'_, Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Declares what the account needs to create, change and delete such an object.
    fn privileges(_needs: &mut <Self::Provider as Provider>::Privileges) {}

    /// Refuses or warns about an update, offline: against state in a preview, and against the live object
    /// before `update`.
    fn review(_provider: &Self::Provider, _comparison: &Comparison<Self>, _report: &mut Report) {}

    /// Names the data that replacing the live object erases. A resource that has any also has the property
    /// `allowReplace`. What goes into `objections` stops even a replacement that is allowed.
    fn erased_by_replacement(_comparison: &Comparison<Self>, _objections: &mut Report) -> Vec<String> {
        Vec::new()
    }

    /// Whether a replacement must delete first even though it reuses no `unique` value. A side is `None` if it
    /// cannot be decoded, as while a required input is unknown.
    fn deletes_first(_new: Option<&Self>, _old: Option<&Self>) -> bool {
        false
    }

    /// Operations whose resources give the same key never overlap, from the first read to the last.
    fn lock_key(&self) -> Option<String> {
        None
    }

    /// Whether a new object takes what is not declared from a source, rather than from the defaults.
    fn has_source(&self) -> bool {
        false
    }

    /// The work that remains of this object's creation.
    fn unfinished(&self) -> Option<Unfinished> {
        None
    }

    /// For an unfinished member of a rollout that may yet become ready by itself, a copy with only what
    /// `has_become_ready` needs. It is written to a local file, and so must hold no secret.
    fn to_watch(&self) -> Option<Self> {
        None
    }

    /// Whether the object that `to_watch` gave is ready by now.
    fn has_become_ready(&self, _cx: &Context<Self::Provider>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Removes from an imported object, exactly as `read` returned it, what its program should not say.
    fn trim_import(&mut self) {}

    /// Gives inputs their one form, whether a program or the bridged provider wrote them. Must be idempotent.
    fn normalize_inputs(_inputs: &mut Value) {}

    /// Mends state as it is opened, above all what the bridged provider wrote. Must be idempotent.
    fn repair_state(_state: &mut StoredState) {}
}

/// A function is one struct that holds its arguments and results.
pub trait Function: Properties {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// Its type token in the package schema.
    const TOKEN: &'static str;

    /// If the schema lists more inputs than the function can use, the ones that it can. Others are ignored,
    /// with a warning.
    const ARGUMENTS: Option<&'static [&'static str]> = None;

    /// For how long an equal call may get the same answer, if the run writes nothing meanwhile. The limit is for what
    /// others change, and for programs that ask until a guest is up.
    const ANSWER_LASTS: Duration = Duration::from_secs(5);

    /// Whether an answer whose lists are all empty says that nothing was found. It is then never given again.
    const IS_MISS_WHEN_EMPTY: bool = true;

    /// Fills in the results. `self` has its defaults filled in.
    fn invoke(self, cx: &Context<Self::Provider>) -> impl Future<Output = Result<Self>> + Send;
}

/// A resource's state on its way in.
pub struct StoredState<'a> {
    /// The stored inputs.
    pub inputs: &'a Value,
    /// The stored outputs, with the private fields in place.
    pub outputs: Value,
    /// Whether the object was imported. For bridged state this is a guess, which the resource may correct.
    pub imported: bool,
}

/// What to delete.
pub struct Deletion<'a, R> {
    /// The resource's id.
    pub id: &'a str,
    pub(crate) owned: &'a (dyn Fn() -> Value + Sync),
    /// False if import or a bridged refresh listed the [owned](Deletion::owned) entries, so that some may be someone else's.
    pub is_ownership_confirmed: bool,
    /// Under `--replace`, the program of the object that takes its place, which no Check has compared with this one.
    pub successor: Option<&'a R>,
}

impl<R: Properties> Deletion<'_, R> {
    /// The live object with only those entries of its lists that the program owns.
    pub fn owned(&self) -> Result<R> {
        typed(&(self.owned)())
    }
}

/// Work that an earlier run began, and that the next update resumes.
pub struct Unfinished {
    /// What is left to do, for the user.
    pub reason: String,
    /// Whether the object has yet to get its first configuration, defaults included.
    pub is_unconfigured: bool,
}

/// What to read.
pub struct Query<'a, R> {
    /// The resource's id.
    pub id: &'a str,
    /// The object as last seen, with an update's progress; `None` at import.
    pub known: Option<&'a R>,
    /// What its program declares, and so which entries the program owns; `None` at import.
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

#[derive(Clone)]
pub(crate) enum Wanted {
    Everything,
    Only(Vec<String>),
}
