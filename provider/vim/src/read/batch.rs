//! Reads that queue up while one request is in flight share the next.

use super::{Contents, Route, Selection};
use crate::connection::is_transient;
use crate::inventory::InventoryObject;
use crate::model::{MoRef, Object};
use crate::types::*;
use crate::{Error, Result, Vim, lock};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;

/// Bounds the size of a reply, and so memory.
const MAX_BATCH: usize = 100;
/// After this long, a slow request no longer holds up the next.
const MAX_BLOCKING_TIME: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Queue {
    /// `None` while nothing is dispatching.
    waiting: Mutex<Option<Vec<Read>>>,
}

impl Queue {
    pub fn len(&self) -> usize {
        lock(&self.waiting).as_ref().map_or(0, Vec::len)
    }
}

struct Read {
    selection: Arc<Selection>,
    object: MoRef,
    /// Leads to the objects that are wanted. It is empty if that is `object` itself.
    route: Route,
    with_ancestry: bool,
    reply: oneshot::Sender<Result<Answer>>,
}

type Answer = (Vec<Object>, Vec<InventoryObject>);

impl Vim {
    pub(crate) async fn enqueue(
        &self,
        selection: Arc<Selection>,
        object: MoRef,
        with_ancestry: bool,
    ) -> Result<(Object, Vec<InventoryObject>)> {
        let (mut objects, ancestry) = self.wait_for_turn(selection, object, &[], with_ancestry).await?;
        Ok((objects.pop().ok_or(Error::Closed)?, ancestry))
    }

    pub(crate) async fn enqueue_route(
        &self,
        selection: Arc<Selection>,
        from: MoRef,
        route: Route,
    ) -> Result<Vec<Object>> {
        Ok(self.wait_for_turn(selection, from, route, false).await?.0)
    }

    async fn wait_for_turn(
        &self,
        selection: Arc<Selection>,
        object: MoRef,
        route: Route,
        with_ancestry: bool,
    ) -> Result<Answer> {
        let (reply, replied) = oneshot::channel();
        let start = || {
            tokio::spawn(self.clone().dispatch());
            Vec::new()
        };
        lock(&self.0.reads.waiting).get_or_insert_with(start).push(Read {
            selection,
            object,
            route,
            with_ancestry,
            reply,
        });
        self.0.pacer.notify_arrival();
        replied.await.unwrap_or(Err(Error::Closed))
    }

    async fn dispatch(self) {
        while self.has_reads() {
            self.pace().await;
            let (vim, batch) = (self.clone(), self.next_batch());
            let _ =
                tokio::time::timeout(MAX_BLOCKING_TIME, tokio::spawn(async move { vim.answer(batch).await }))
                    .await;
        }
    }

    /// If there are none, the next read starts a dispatcher of its own.
    fn has_reads(&self) -> bool {
        let mut queue = lock(&self.0.reads.waiting);
        queue.take_if(|reads| reads.is_empty());
        queue.is_some()
    }

    fn next_batch(&self) -> Vec<Read> {
        let mut queue = lock(&self.0.reads.waiting);
        queue.as_mut().map(|reads| reads.drain(..reads.len().min(MAX_BATCH)).collect()).unwrap_or_default()
    }

    fn answer(&self, mut batch: Vec<Read>) -> BoxFuture<'_, ()> {
        async move {
            let shared = batch.iter().any(|read| read.object != batch[0].object);
            match self.retrieve(filters(&batch, shared)).await {
                Ok(contents) => {
                    let _on_their_way = self.0.pacer.note_request();
                    let omitted = distribute(Contents::new(contents), batch, shared).await;
                    // An object that is missing from a shared reply is not proven to be gone. When it is read
                    // alone, the server gives the reason.
                    join_all(omitted.into_iter().map(|read| self.answer(vec![read]))).await;
                }
                // Splitting the batch in half finds the read that is at fault, and lets the others succeed.
                Err(error @ (Error::Fault(_) | Error::BadReply(_)))
                    if batch.len() > 1 && !is_transient(&error) =>
                {
                    let half = batch.split_off(batch.len() / 2);
                    tokio::join!(self.answer(batch), self.answer(half));
                }
                Err(error) => batch.into_iter().for_each(|read| drop(read.reply.send(Err(error.clone())))),
            }
        }
        .boxed()
    }
}

/// Answers the reads, except those of a shared request whose objects are not in the reply.
async fn distribute(contents: Contents, batch: Vec<Read>, shared: bool) -> Vec<Read> {
    let mut omitted = Vec::new();
    for read in batch {
        let result = match contents.select_along(&read.object, read.route, &read.selection) {
            None if shared => {
                omitted.push(read);
                continue;
            }
            None => Err(Error::BadReply(format!("it says nothing about {}", read.object))),
            Some(object) if read.with_ancestry => {
                object.and_then(|object| Ok((object, contents.ancestry(&read.object)?)))
            }
            Some(object) => object.map(|object| (object, Vec::new())),
        };
        // The reader may have given up.
        let _ = read.reply.send(result);
        // What this reader does next is then on its way while the others are still being served.
        tokio::task::yield_now().await;
    }
    omitted
}

fn filters(batch: &[Read], shared: bool) -> Vec<PropertyFilterSpec> {
    let spec = |object: &MoRef| ObjectSpec::new().with_obj(object).with_skip(false);
    let mut groups = HashMap::<(&Selection, Route), BTreeSet<&MoRef>>::new();
    for read in batch {
        groups.entry((&read.selection, read.route)).or_default().insert(&read.object);
    }
    let mut filters: Vec<_> = (groups.into_iter())
        .map(|((selection, route), objects)| {
            let mut filter = selection.filter();
            // A shared reply does not say how an object was reached, so each link is read too.
            for (ty, link) in route {
                filter.push_prop_set(PropertySpec::new().with_type(*ty).with_path_set([*link]));
            }
            filter.with_object_set(objects.into_iter().map(|it| spec(it).with_select_set(steps_along(route))))
        })
        .collect();
    // Ancestors get a filter of their own. Otherwise each would be asked for the readers' properties too.
    let located: BTreeSet<_> =
        batch.iter().filter(|read| read.with_ancestry).map(|read| &read.object).collect();
    if !located.is_empty() {
        let properties = [
            PropertySpec::new().with_type("ManagedEntity").with_path_set(["name", "parent"]),
            PropertySpec::new().with_type("VirtualMachine").with_path_set(["parentVApp"]),
            PropertySpec::new().with_type("Datacenter").with_path_set(["vmFolder"]),
        ];
        let objects = located.into_iter().map(|object| spec(object).with_select_set(steps_upwards()));
        filters.push(PropertyFilterSpec::new().with_prop_set(properties).with_object_set(objects));
    }
    if shared {
        filters.iter_mut().for_each(|filter| filter.set_report_missing_objects_in_results(true));
    }
    filters
}

fn steps_along(route: Route) -> Option<TraversalSpec> {
    let ((ty, link), rest) = route.split_first()?;
    Some(
        TraversalSpec::new()
            .with_type(*ty)
            .with_path(*link)
            .with_skip(false)
            .with_select_set(steps_along(rest)),
    )
}

/// Follows `parent`, and also `parentVApp`, because a virtual machine in a vApp has no `parent`.
fn steps_upwards() -> [TraversalSpec; 2] {
    [("ManagedEntity", "parent"), ("VirtualMachine", "parentVApp")].map(|(ty, path)| {
        let step = TraversalSpec::new().with_name(path).with_type(ty).with_path(path).with_skip(false);
        step.with_select_set([SelectionSpec::new().with_name("parent")])
    })
}
