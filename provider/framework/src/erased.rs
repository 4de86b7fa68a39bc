//! Resources and functions behind JSON, so that the lifecycle is compiled once and not per resource.

use std::any::Any;
use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::context::{Context, Operation};
use crate::diff::unknowns::Unknowns;
use crate::path::Path;
use crate::preflight::Preflight;
use crate::report::Report;
use crate::resource::{
    Deletion, Function, Properties, Provider, Query, Resource, StoredState, Unfinished, Wanted,
};
use crate::schema::shape::{Kind, Shape};
use crate::update::{Comparison, ReadBack, ReadOnly, Update};
use crate::value::is_zero;

pub(crate) struct Reading {
    pub value: Value,
    pub unfinished: Option<Unfinished>,
    pub typed: Box<dyn Any + Send + Sync>,
}

/// One value of a resource's struct.
pub(crate) trait Instance<P>: Send + Sync {
    fn lock_key(&self) -> Option<String>;
    fn is_unfinished(&self) -> bool;
    fn to_watch(&self) -> Option<Value>;
    fn has_become_ready<'a>(&'a self, cx: &'a Context<P>) -> BoxFuture<'a, Result<bool>>;
    fn review_overlaps(&self, cx: &Context<P>, id: Option<&str>, report: &mut Report);
    fn refresh_for_delete<'a>(&'a mut self, cx: &'a Context<P>) -> BoxFuture<'a, Result<bool>>;
    fn delete<'a>(
        &'a self,
        cx: &'a Context<P>,
        id: &'a str,
        owned: &'a (dyn Fn() -> Value + Sync),
        is_ownership_confirmed: bool,
        successor: Option<Value>,
    ) -> BoxFuture<'a, Result<()>>;
    fn hand_over<'a>(&'a self, cx: &'a Context<P>) -> BoxFuture<'a, Result<()>>;
}

pub(crate) struct Description {
    pub token: &'static str,
    pub bridged_schema_version: Option<u32>,
    pub replacement_warning: Option<&'static str>,
    pub is_on_server: bool,
    pub normalize_inputs: fn(&mut Value),
    pub repair_state: fn(&mut StoredState),
}

pub(crate) trait AnyResource<P>: Send + Sync {
    fn describe(&self) -> Description;
    fn shape(&self) -> &Shape;
    fn unshared_shape(&self) -> Shape;
    fn instance(&self, properties: &Value) -> Result<Box<dyn Instance<P>>>;
    fn deletes_first(&self, declared: &Value, old: &Value) -> bool;
    fn erased_by_replacement(&self, comparison: &Comparison<Value>, objections: &mut Report) -> Vec<String>;
    fn has_source(&self, inputs: &Value) -> bool;
    fn privileges(&self) -> P::Privileges
    where
        P: Provider;
    fn validate(&self, declared: &Value, report: &mut Report);
    fn review_create(&self, inputs: &Value, report: &mut Report);
    fn review(&self, provider: &P, comparison: &Comparison<Value>, report: &mut Report) -> Result<()>;
    fn trim_import(&self, as_read: Box<dyn Any + Send + Sync>) -> Result<Value>;
    fn derive_inputs<'a>(
        &self,
        operation: &'a Operation,
        inputs: &'a mut Value,
        olds: &'a Value,
    ) -> BoxFuture<'a, ()>;
    fn complete_inputs(&self, inputs: &mut Value, olds: &Value, outputs: &Value);
    fn find_secrets<'a>(&self, cx: &'a Context<P>, inputs: &'a Value, olds: &'a Value) -> BoxFuture<'a, ()>;
    fn preflight<'a>(&self, cx: &'a Context<P>, preflight: Preflight<'a, Value>)
    -> BoxFuture<'a, Result<()>>;
    fn create<'a>(&self, cx: &'a Context<P>, inputs: &'a mut Value) -> BoxFuture<'a, Result<String>>;
    fn resolve_import<'a>(&self, cx: &'a Context<P>, given: &'a str)
    -> BoxFuture<'a, Result<Option<String>>>;
    fn read<'a>(&self, cx: &'a Context<P>, query: Query<'a, Value>)
    -> BoxFuture<'a, Result<Option<Reading>>>;
    fn update<'a>(&self, cx: &'a Context<P>, work: Work<'a>) -> BoxFuture<'a, Result<()>>;
}

pub(crate) struct Work<'a> {
    pub id: &'a str,
    pub comparison: Comparison<Value>,
    pub as_read: Box<dyn Any + Send + Sync>,
    pub wanted: Wanted,
    pub attempt: &'a mut Attempt,
}

/// What an update leaves behind, however it ends. It stays empty if the update never began.
#[derive(Default)]
pub(crate) struct Attempt {
    pub progress: Option<Value>,
    pub read_back: Option<ReadBack>,
    pub in_doubt: Vec<Path>,
}

pub(crate) trait AnyFunction<P>: Send + Sync {
    fn token(&self) -> &'static str;
    fn arguments(&self) -> Option<&'static [&'static str]>;
    fn lifetime_of(&self, answer: &Value) -> Duration;
    fn shape(&self) -> &Shape;
    fn unshared_shape(&self) -> Shape;
    fn invoke<'a>(&self, cx: &'a Context<P>, arguments: &'a Value) -> BoxFuture<'a, Result<Value>>;
}

/// Shapes are built on first use, because a run touches few of them and start-up is on the clock.
pub(crate) struct Erased<T>(PhantomData<T>);

impl<T> Erased<T> {
    pub fn new() -> Self {
        Erased(PhantomData)
    }
}

pub(crate) fn typed<T: Properties>(value: &Value) -> Result<T> {
    T::deserialize(value).context("the stored properties do not fit this resource")
}

pub(crate) fn untyped<T: Properties>(properties: &T) -> Result<Value> {
    Ok(serde_json::to_value(properties)?)
}

impl<R: Resource> AnyResource<R::Provider> for Erased<R> {
    fn describe(&self) -> Description {
        Description {
            token: R::TOKEN,
            bridged_schema_version: R::BRIDGED_SCHEMA_VERSION,
            replacement_warning: R::REPLACEMENT_WARNING,
            is_on_server: R::IS_ON_SERVER,
            normalize_inputs: R::normalize_inputs,
            repair_state: R::repair_state,
        }
    }

    fn shape(&self) -> &Shape {
        Shape::shared::<R>()
    }

    fn unshared_shape(&self) -> Shape {
        Shape::of::<R>()
    }

    fn instance(&self, properties: &Value) -> Result<Box<dyn Instance<R::Provider>>> {
        Ok(Box::new(Typed::<R>(typed(properties)?)))
    }

    fn deletes_first(&self, declared: &Value, old: &Value) -> bool {
        R::deletes_first(typed(declared).ok().as_ref(), typed(old).ok().as_ref())
    }

    fn erased_by_replacement(&self, comparison: &Comparison<Value>, objections: &mut Report) -> Vec<String> {
        // While a required input is unknown the program cannot be decoded, and the live object stands in for it.
        match comparison.typed().or_else(|_| comparison.unchanged().typed()) {
            Ok(comparison) => R::erased_by_replacement(&comparison, objections),
            Err(_) => vec!["its data".to_owned()],
        }
    }

    fn has_source(&self, inputs: &Value) -> bool {
        typed::<R>(&Unknowns::extract(self.shape(), inputs).0).is_ok_and(|resource| resource.has_source())
    }

    fn privileges(&self) -> <R::Provider as Provider>::Privileges {
        let mut needs = Default::default();
        R::privileges(&mut needs);
        needs
    }

    fn validate(&self, declared: &Value, report: &mut Report) {
        // It cannot be decoded while a required value is unknown; `up` checks again.
        if let Ok(resource) = typed::<R>(declared) {
            resource.validate(report);
        }
    }

    fn review_create(&self, inputs: &Value, report: &mut Report) {
        if let Ok(resource) = typed::<R>(inputs) {
            resource.review_create(report);
        }
    }

    fn review(
        &self,
        provider: &R::Provider,
        comparison: &Comparison<Value>,
        report: &mut Report,
    ) -> Result<()> {
        R::review(provider, &comparison.typed()?, report);
        Ok(())
    }

    fn trim_import(&self, as_read: Box<dyn Any + Send + Sync>) -> Result<Value> {
        let mut resource = *as_read.downcast::<R>().ok().context("the reading is of another resource")?;
        resource.trim_import();
        untyped(&resource)
    }

    fn derive_inputs<'a>(
        &self,
        operation: &'a Operation,
        inputs: &'a mut Value,
        olds: &'a Value,
    ) -> BoxFuture<'a, ()> {
        Box::pin(R::derive_inputs(operation, inputs, olds))
    }

    fn complete_inputs(&self, inputs: &mut Value, olds: &Value, outputs: &Value) {
        R::complete_inputs(inputs, olds, outputs);
    }

    fn find_secrets<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        inputs: &'a Value,
        olds: &'a Value,
    ) -> BoxFuture<'a, ()> {
        Box::pin(R::find_secrets(cx, inputs, olds))
    }

    fn preflight<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        preflight: Preflight<'a, Value>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Preflight { id, live, target, declared, findings } = preflight;
            let (target, declared) = match (typed(target), typed(declared)) {
                // No stand-in fits a type such as an asset; `up` checks again.
                (Err(_), _) | (_, Err(_)) if findings.is_preview() => return Ok(()),
                (target, declared) => (target?, declared?),
            };
            let live = live.map(typed).transpose()?;
            let preflight =
                Preflight { id, live: live.as_ref(), target: &target, declared: &declared, findings };
            R::preflight(cx, &preflight).await
        })
    }

    fn create<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        inputs: &'a mut Value,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let mut resource: R = typed(inputs)?;
            let outcome = resource.create(cx).await;
            *inputs = untyped(&resource)?;
            outcome
        })
    }

    fn resolve_import<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        given: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(R::resolve_import(cx, given))
    }

    fn read<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        query: Query<'a, Value>,
    ) -> BoxFuture<'a, Result<Option<Reading>>> {
        Box::pin(async move {
            let known: Option<R> = query.known.map(typed).transpose()?;
            // A resource from `get` has no inputs of its own.
            let declared: Option<R> = query.declared.and_then(|declared| typed(declared).ok());
            let wanted: &Wanted = query.wanted;
            let (id, given) = (query.id, query.given);
            let query = Query { id, known: known.as_ref(), declared: declared.as_ref(), given, wanted };
            let Some(live) = R::read(cx, query).await? else { return Ok(None) };
            Ok(Some(Reading { value: untyped(&live)?, unfinished: live.unfinished(), typed: Box::new(live) }))
        })
    }

    fn update<'a>(&self, cx: &'a Context<R::Provider>, work: Work<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Work { id, comparison, as_read, wanted, attempt } = work;
            let update = Update {
                id: id.to_owned(),
                as_read: *as_read.downcast::<R>().ok().context("the reading is of another resource")?,
                progress: typed(&comparison.live)?,
                comparison: ReadOnly(comparison.typed()?),
                wanted,
                read_back: None,
                in_doubt: Vec::new(),
            };
            // Many updates wait at once, and this would be much of their memory.
            drop(comparison);
            let mut running = Running { update, attempt, has_succeeded: false };
            R::update(cx, &mut running.update).await?;
            running.has_succeeded = true;
            Ok(())
        })
    }
}

struct Typed<R>(R);

impl<R: Resource> Instance<R::Provider> for Typed<R> {
    fn lock_key(&self) -> Option<String> {
        self.0.lock_key()
    }

    fn is_unfinished(&self) -> bool {
        self.0.unfinished().is_some()
    }

    fn to_watch(&self) -> Option<Value> {
        untyped(&self.0.to_watch()?).ok()
    }

    fn has_become_ready<'a>(&'a self, cx: &'a Context<R::Provider>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.0.has_become_ready(cx))
    }

    fn review_overlaps(&self, cx: &Context<R::Provider>, id: Option<&str>, report: &mut Report) {
        self.0.review_overlaps(cx, id, report);
    }

    fn refresh_for_delete<'a>(&'a mut self, cx: &'a Context<R::Provider>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.0.refresh_for_delete(cx))
    }

    fn hand_over<'a>(&'a self, cx: &'a Context<R::Provider>) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.0.hand_over(cx))
    }

    fn delete<'a>(
        &'a self,
        cx: &'a Context<R::Provider>,
        id: &'a str,
        owned: &'a (dyn Fn() -> Value + Sync),
        is_ownership_confirmed: bool,
        successor: Option<Value>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let successor = successor.and_then(|inputs| typed(&inputs).ok());
            self.0
                .delete(cx, Deletion { id, owned, is_ownership_confirmed, successor: successor.as_ref() })
                .await
        })
    }
}

/// Hands over an update's progress when it is dropped, and so even if it is abandoned.
struct Running<'a, R: Resource> {
    update: Update<R>,
    attempt: &'a mut Attempt,
    has_succeeded: bool,
}

impl<R: Resource> Drop for Running<'_, R> {
    fn drop(&mut self) {
        let is_written = self.has_succeeded || self.update.read_back.is_some();
        let progress = if is_written { self.update.after_success() } else { untyped(&self.update.progress) };
        let (read_back, in_doubt) = (self.update.read_back.take(), std::mem::take(&mut self.update.in_doubt));
        *self.attempt = Attempt { progress: progress.ok(), read_back, in_doubt };
    }
}

impl<F: Function> AnyFunction<F::Provider> for Erased<F> {
    fn token(&self) -> &'static str {
        F::TOKEN
    }

    fn arguments(&self) -> Option<&'static [&'static str]> {
        F::ARGUMENTS
    }

    fn lifetime_of(&self, answer: &Value) -> Duration {
        if F::IS_MISS_WHEN_EMPTY && lists_nothing(self.shape(), answer) {
            Duration::ZERO
        } else {
            F::ANSWER_LASTS
        }
    }

    fn shape(&self) -> &Shape {
        Shape::shared::<F>()
    }

    fn unshared_shape(&self) -> Shape {
        Shape::of::<F>()
    }

    fn invoke<'a>(&self, cx: &'a Context<F::Provider>, arguments: &'a Value) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move { untyped(&typed::<F>(arguments)?.invoke(cx).await?) })
    }
}

/// Whether a function's results include lists or maps, and all of those are empty.
fn lists_nothing(shape: &Shape, answer: &Value) -> bool {
    let collections = shape
        .fields()
        .filter(|(_, member)| member.rules.output && matches!(member.kind, Kind::List(_) | Kind::Map(_)));
    collections.map(|(name, _)| is_zero(&answer[name])).reduce(|a, b| a && b) == Some(true)
}
