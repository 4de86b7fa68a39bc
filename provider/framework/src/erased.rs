//! Resources and functions behind JSON, so that the lifecycle is compiled once and not per resource.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::change::Change;
use crate::context::Context;
use crate::report::Report;
use crate::resource::{Comparison, Function, Properties, Query, Resource, Unfinished, Update, Wanted};
use crate::shape::Shape;

pub(crate) struct Reading {
    pub value: Value,
    pub unfinished: Option<Unfinished>,
    pub typed: Box<dyn Any + Send + Sync>,
}

/// One value of a resource's struct.
pub(crate) trait Instance<P>: Send + Sync {
    fn lock_key(&self) -> Option<String>;
    fn inherits(&self) -> bool;
    fn glance<'a>(&'a mut self, cx: &'a Context<P>) -> BoxFuture<'a, Result<bool>>;
    fn delete<'a>(&'a self, cx: &'a Context<P>, id: &'a str) -> BoxFuture<'a, Result<()>>;
}

pub(crate) struct Description {
    pub token: &'static str,
    pub bridged_schema_version: Option<u32>,
    pub bridged_state_marks_imports: bool,
    pub replacement_warning: Option<&'static str>,
    pub deletes_first: bool,
    pub upgrade_inputs: fn(&mut Value),
    pub upgrade_outputs: fn(&mut Value, &Value),
}

pub(crate) trait AnyResource<P>: Send + Sync {
    fn describe(&self) -> Description;
    fn shape(&self) -> &Shape;
    fn unshared_shape(&self) -> Shape;
    fn instance(&self, properties: &Value) -> Result<Box<dyn Instance<P>>>;
    fn collides(&self, declared: &Value, old: &Value) -> bool;
    fn validate(&self, declared: &Value, report: &mut Report);
    fn review_create(&self, inputs: &Value, report: &mut Report);
    fn review(&self, provider: &P, comparison: &Comparison<Value>, report: &mut Report) -> Result<()>;
    fn trim_import(&self, as_read: Box<dyn Any + Send + Sync>) -> Result<Value>;
    fn find_secrets<'a>(&self, cx: &'a Context<P>, inputs: &'a Value, olds: &'a Value) -> BoxFuture<'a, ()>;
    fn preview_create<'a>(&self, cx: &'a Context<P>, inputs: &'a Value) -> BoxFuture<'a, Result<()>>;
    fn create<'a>(&self, cx: &'a Context<P>, inputs: &'a mut Value) -> BoxFuture<'a, Result<String>>;
    fn resolve_import<'a>(&self, cx: &'a Context<P>, given: &'a str) -> BoxFuture<'a, Result<String>>;
    fn read<'a>(&self, cx: &'a Context<P>, query: Query<'a, Value>)
    -> BoxFuture<'a, Result<Option<Reading>>>;
    fn update<'a>(&self, cx: &'a Context<P>, work: Work<'a>) -> BoxFuture<'a, Result<()>>;
}

pub(crate) struct Work<'a> {
    pub id: &'a str,
    pub comparison: Comparison<Value>,
    pub previewed: Option<Comparison<Value>>,
    /// Gets the target with the resource's notes, if the update began.
    pub attempted: &'a mut Option<Value>,
    pub as_read: Box<dyn Any + Send + Sync>,
}

pub(crate) trait AnyFunction<P>: Send + Sync {
    fn token(&self) -> &'static str;
    fn arguments(&self) -> Option<&'static [&'static str]>;
    fn shape(&self) -> &Shape;
    fn unshared_shape(&self) -> Shape;
    fn invoke<'a>(&self, cx: &'a Context<P>, arguments: &'a Value) -> BoxFuture<'a, Result<Value>>;
}

/// Shapes are built on first use, because a run touches few of them and start-up is on the clock.
pub(crate) struct Erased<T>(OnceLock<Shape>, PhantomData<T>);

impl<T> Erased<T> {
    pub fn new() -> Self {
        Erased(OnceLock::new(), PhantomData)
    }
}

pub(crate) fn typed<T: Properties>(value: &Value) -> Result<T> {
    T::deserialize(value).context("the stored properties do not fit this resource")
}

fn untyped<T: Properties>(properties: &T) -> Result<Value> {
    Ok(serde_json::to_value(properties)?)
}

fn typed_comparison<R: Resource>(comparison: &Comparison<Value>) -> Result<Comparison<R>> {
    let changes: Vec<Change> = comparison.changes.clone();
    let (live, target) = (typed(&comparison.live)?, typed(&comparison.target)?);
    Ok(Comparison { live, target, declared: typed(&comparison.declared)?, changes })
}

impl<R: Resource> AnyResource<R::Provider> for Erased<R> {
    fn describe(&self) -> Description {
        Description {
            token: R::TOKEN,
            bridged_schema_version: R::BRIDGED_SCHEMA_VERSION,
            bridged_state_marks_imports: R::BRIDGED_STATE_MARKS_IMPORTS,
            replacement_warning: R::REPLACEMENT_WARNING,
            deletes_first: R::DELETES_FIRST,
            upgrade_inputs: R::upgrade_inputs,
            upgrade_outputs: R::upgrade_outputs,
        }
    }

    fn shape(&self) -> &Shape {
        self.0.get_or_init(Shape::of::<R>)
    }

    fn unshared_shape(&self) -> Shape {
        Shape::of::<R>()
    }

    fn instance(&self, properties: &Value) -> Result<Box<dyn Instance<R::Provider>>> {
        Ok(Box::new(Typed::<R>(typed(properties)?)))
    }

    fn collides(&self, declared: &Value, old: &Value) -> bool {
        matches!((typed::<R>(declared), typed(old)), (Ok(new), Ok(old)) if new.collides_with(&old))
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
        R::review(provider, &typed_comparison(comparison)?, report);
        Ok(())
    }

    fn trim_import(&self, as_read: Box<dyn Any + Send + Sync>) -> Result<Value> {
        let mut resource = *as_read.downcast::<R>().ok().context("the reading is of another resource")?;
        resource.trim_import();
        untyped(&resource)
    }

    fn find_secrets<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        inputs: &'a Value,
        olds: &'a Value,
    ) -> BoxFuture<'a, ()> {
        Box::pin(R::find_secrets(cx, inputs, olds))
    }

    fn preview_create<'a>(
        &self,
        cx: &'a Context<R::Provider>,
        inputs: &'a Value,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { typed::<R>(inputs)?.preview_create(cx).await })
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
    ) -> BoxFuture<'a, Result<String>> {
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
            let Work { id, comparison, previewed, attempted, as_read } = work;
            let update = Update {
                id: id.to_owned(),
                previewed: previewed.as_ref().map(typed_comparison).transpose()?,
                as_read: *as_read.downcast::<R>().ok().context("the reading is of another resource")?,
                comparison: typed_comparison(&comparison)?,
            };
            // Many updates wait at once, and these would be a quarter of their memory.
            drop((comparison, previewed));
            let mut running = WriteBack { update, target: attempted };
            R::update(cx, &mut running.update).await
        })
    }
}

struct Typed<R>(R);

impl<R: Resource> Instance<R::Provider> for Typed<R> {
    fn lock_key(&self) -> Option<String> {
        self.0.lock_key()
    }

    fn inherits(&self) -> bool {
        self.0.inherits()
    }

    fn glance<'a>(&'a mut self, cx: &'a Context<R::Provider>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.0.glance(cx))
    }

    fn delete<'a>(&'a self, cx: &'a Context<R::Provider>, id: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.0.delete(cx, id))
    }
}

/// Keeps an update's notes in `target` however it ends, even if it is abandoned.
struct WriteBack<'a, R: Resource> {
    update: Update<R>,
    target: &'a mut Option<Value>,
}

impl<R: Resource> Drop for WriteBack<'_, R> {
    fn drop(&mut self) {
        *self.target = untyped(&self.update.target).ok();
    }
}

impl<F: Function> AnyFunction<F::Provider> for Erased<F> {
    fn token(&self) -> &'static str {
        F::TOKEN
    }

    fn arguments(&self) -> Option<&'static [&'static str]> {
        F::ARGUMENTS
    }

    fn shape(&self) -> &Shape {
        self.0.get_or_init(Shape::of::<F>)
    }

    fn unshared_shape(&self) -> Shape {
        Shape::of::<F>()
    }

    fn invoke<'a>(&self, cx: &'a Context<F::Provider>, arguments: &'a Value) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move { untyped(&typed::<F>(arguments)?.invoke(cx).await?) })
    }
}
