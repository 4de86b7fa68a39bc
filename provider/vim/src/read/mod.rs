//! Reading managed objects' properties.

mod batch;
mod bulk;
mod contents;
mod related;
mod selection;
mod unknown_types;

pub(crate) use batch::Queue;
pub(crate) use contents::is_same_object;
pub use related::Route;
pub(crate) use selection::Selection;
pub(crate) use unknown_types::UnknownTypes;

use crate::client::Delivery;
use crate::connection::{Effect, RequestLabel, Session};
use crate::inventory::{InventoryObject, Located};
use crate::model::{Managed, MoRef, Object, TypeId};
use crate::types::*;
use crate::{Error, Result, Vim};
use contents::Contents;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use std::sync::Arc;

impl Vim {
    /// Reads the named properties. All others read as unset, as do those newer than the server.
    ///
    /// Concurrent reads share a request.
    pub async fn read<T: Managed>(&self, object: &MoRef, paths: &[&str]) -> Result<T> {
        Ok(T::from_object(self.read_object(T::TYPE, object, paths, false).await?.0))
    }

    /// Like [`Vim::read`], but `None` if the server says that the object does not exist.
    pub async fn try_read<T: Managed>(&self, object: &MoRef, paths: &[&str]) -> Result<Option<T>> {
        unless_gone(self.read(object, paths).await, object)
    }

    /// Reads several objects in one request. Each has its own result, in the order given.
    pub async fn read_many<T: Managed>(&self, objects: &[MoRef], paths: &[&str]) -> Vec<Result<T>> {
        let reads = objects.iter().map(|object| self.read_object(T::TYPE, object, paths, false));
        join_all(reads).await.into_iter().map(|read| Ok(T::from_object(read?.0))).collect()
    }

    /// Like [`Vim::read`], and in the same request finds the object's place in the inventory.
    pub async fn read_located<T: Managed>(&self, object: &MoRef, paths: &[&str]) -> Result<Located<T>> {
        let (object, ancestry) = self.read_object(T::TYPE, object, paths, true).await?;
        Located::new(T::from_object(object), ancestry)
    }

    /// Like [`Vim::read_located`], but `None` if the server says that the object does not exist.
    pub async fn try_read_located<T: Managed>(
        &self,
        object: &MoRef,
        paths: &[&str],
    ) -> Result<Option<Located<T>>> {
        unless_gone(self.read_located(object, paths).await, object)
    }

    /// Reads the `T`s that a property of `from` refers to, such as a datacenter's `network`, in one request.
    pub async fn read_related<T: Managed>(
        &self,
        from: &MoRef,
        property: &str,
        paths: &[&str],
    ) -> Result<Vec<T>> {
        let objects = self.read_through(T::TYPE, from, property, paths).await?;
        Ok(objects.into_iter().map(T::from_object).collect())
    }

    fn read_object<'a>(
        &'a self,
        ty: TypeId,
        object: &'a MoRef,
        paths: &'a [&str],
        ancestry: bool,
    ) -> BoxFuture<'a, Result<(Object, Vec<InventoryObject>)>> {
        async move {
            let selection = Selection::new(ty, paths, self.api_version().await?)?;
            selection.check(object)?;
            self.enqueue(Arc::new(selection), object.clone(), ancestry).await
        }
        .boxed()
    }

    fn read_through<'a>(
        &'a self,
        ty: TypeId,
        from: &'a MoRef,
        property: &'a str,
        paths: &'a [&str],
    ) -> BoxFuture<'a, Result<Vec<Object>>> {
        async move {
            let selection = Selection::new(ty, paths, self.api_version().await?)?;
            let contents =
                Contents::new(self.retrieve(vec![selection.filter_through(from, property)]).await?);
            let objects = contents.objects().into_iter().map(|object| contents.select(object, &selection));
            // An object that vanishes while it is being listed is not in the list.
            objects.flatten().filter(|read| !read.as_ref().is_err_and(Error::is_not_found)).collect()
        }
        .boxed()
    }

    /// Everything that the filters select, through all pages.
    pub async fn retrieve(&self, filters: Vec<PropertyFilterSpec>) -> Result<Vec<ObjectContent>> {
        let collector = self.manager(ServiceContent::property_collector).await?;
        let request =
            RetrievePropertiesEx::new(collector).with_spec_set(filters).with_options(RetrieveOptions::new());
        Ok(self.retrieve_up_to(request, usize::MAX).await?.unwrap_or_default())
    }

    /// `None` if there are more than `most` objects.
    async fn retrieve_up_to(
        &self,
        request: RetrievePropertiesEx,
        most: usize,
    ) -> Result<Option<Vec<ObjectContent>>> {
        let collector = self.manager(ServiceContent::property_collector).await?;
        let mut retry = self.retry(RequestLabel::of(&request), Effect::Idempotent);
        loop {
            // A page can be asked for only once, so any failure starts over.
            let session = self.session().await?;
            match self.retrieve_pages(collector, request.clone(), &session, most).await {
                Err(error) => retry.after(error).await?,
                contents => return contents,
            }
        }
    }

    async fn retrieve_pages(
        &self,
        collector: &MoRef,
        request: RetrievePropertiesEx,
        session: &Session,
        most: usize,
    ) -> Result<Option<Vec<ObjectContent>>> {
        let mut contents: Vec<ObjectContent> = Vec::new();
        let mut next = self.call_once(request, Delivery::within(session)).await?;
        while let Some(page) = next.take() {
            if let Some(token) = page.token().filter(|token| !token.is_empty()) {
                if contents.len() + page.objects().count() >= most {
                    // If this fails, the server drops the rest with the session.
                    let cancel = CancelRetrievePropertiesEx::new(collector).with_token(token);
                    let _ = self.call_once(cancel, Delivery::within(session)).await;
                    return Ok(None);
                }
                let more = ContinueRetrievePropertiesEx::new(collector).with_token(token);
                next = Some(self.call_once(more, Delivery::within(session)).await?);
            }
            contents.extend(contents::into_objects(page));
        }
        self.accept(contents, session).map(Some)
    }

    /// A read without a session succeeds, with the fault in place of each property.
    fn accept(&self, contents: Vec<ObjectContent>, session: &Session) -> Result<Vec<ObjectContent>> {
        let faults =
            contents.iter().flat_map(|content| content.missing_set()).filter_map(|missing| missing.fault());
        if let Some(expired) = faults.map(Error::from).find(Error::is_session_expired) {
            self.0.soap.slot.expire(session);
            return Err(expired);
        }
        if self.0.settings.read_only {
            self.note_unknown_types(&contents);
        }
        Ok(contents)
    }
}

fn unless_gone<T>(read: Result<T>, object: &MoRef) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_gone(object) => Ok(None),
        read => read.map(Some),
    }
}
