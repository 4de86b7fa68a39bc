//! Following objects as they change. One update stream serves all watchers, and reads fill its gaps.

mod recheck;
mod registry;
mod stream;

pub(crate) use registry::Registry;

use crate::model::{Managed, MoRef, Object, TypeId};
use crate::read::Selection;
use crate::{Error, Result, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::marker::PhantomData;
use tokio::sync::watch::Receiver;

/// The changing properties of one object. Dropping it ends the watch.
pub struct Watch<T>(Untyped, PhantomData<fn() -> T>);

struct Untyped {
    vim: Vim,
    ty: TypeId,
    object: MoRef,
    paths: Vec<String>,
    subscription: Option<(u64, Receiver<Option<Result<Object>>>)>,
}

impl Vim {
    /// Watches the named properties, from the first call of [`Watch::next`].
    pub fn watch<T: Managed>(&self, object: &MoRef, paths: &[&str]) -> Watch<T> {
        let paths = paths.iter().map(|&path| path.to_owned()).collect();
        Watch(
            Untyped { vim: self.clone(), ty: T::TYPE, object: object.clone(), paths, subscription: None },
            PhantomData,
        )
    }
}

impl<T: Managed> Watch<T> {
    /// The current properties at the first call, and after that the latest ones once any has changed.
    /// States that pass between two calls are skipped. Safe to cancel, as in a `select!`.
    ///
    /// Fails if the object is gone or forbidden, or if the server stays away for the API timeout.
    pub async fn next(&mut self) -> Result<T> {
        self.0.next().await.map(T::from_object)
    }

    /// Makes the next call give the latest properties at once, even if they were given before.
    pub fn repeat(&mut self) {
        if let Some((_, latest)) =
            self.0.subscription.as_mut().filter(|(_, latest)| latest.borrow().is_some())
        {
            latest.mark_changed();
        }
    }
}

impl Untyped {
    fn next(&mut self) -> BoxFuture<'_, Result<Object>> {
        async move {
            let (_, latest) = match &mut self.subscription {
                Some(subscription) => subscription,
                empty => {
                    let paths: Vec<_> = self.paths.iter().map(String::as_str).collect();
                    let selection = Selection::new(self.ty, &paths, self.vim.api_version().await?)?;
                    selection.check(&self.object)?;
                    empty.insert(self.vim.0.watches.subscribe(&self.vim, selection, self.object.clone()))
                }
            };
            if !matches!(*latest.borrow(), Some(Err(_))) {
                let changed = self.vim.0.closed.run_until_cancelled(latest.changed()).await;
                changed.and_then(Result::ok).ok_or(Error::Closed)?;
            }
            latest.borrow_and_update().clone().unwrap_or(Err(Error::Closed))
        }
        .boxed()
    }
}

impl Drop for Untyped {
    fn drop(&mut self) {
        if let Some((id, _)) = self.subscription {
            self.vim.0.watches.unsubscribe(id);
        }
    }
}
