//! Reading the objects that another one leads to, at a cost that the caller can bound.

use super::{Contents, Selection};
use crate::model::{Managed, MoRef, Object, TypeId};
use crate::types::*;
use crate::{Result, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::sync::Arc;

/// The way from one object to others: each step is a type, and its property that leads on.
pub type Route = &'static [(&'static str, &'static str)];

impl Vim {
    /// Reads all the `T`s at the end of a short route, such as the hosts of a pool's owner. Unlike
    /// [`Vim::read_related`] it shares a request with concurrent reads, and fails if any of them is hidden.
    pub async fn read_along<T: Managed>(&self, from: &MoRef, route: Route, paths: &[&str]) -> Result<Vec<T>> {
        let selection = Selection::new(T::TYPE, paths, self.api_version().await?)?;
        let objects = self.enqueue_route(Arc::new(selection), from.clone(), route).await?;
        Ok(objects.into_iter().map(T::from_object).collect())
    }

    /// Like [`Vim::read_related`], but gives up with `None` once there prove to be more than `most`. It leaves out
    /// what the user may not see.
    pub async fn read_few_related<T: Managed>(
        &self,
        from: &MoRef,
        property: &str,
        paths: &[&str],
        most: u16,
    ) -> Result<Option<Vec<T>>> {
        let objects = self.read_few(T::TYPE, from, property, paths, most).await?;
        Ok(objects.map(|objects| objects.into_iter().map(T::from_object).collect()))
    }

    fn read_few<'a>(
        &'a self,
        ty: TypeId,
        from: &'a MoRef,
        property: &'a str,
        paths: &'a [&str],
        most: u16,
    ) -> BoxFuture<'a, Result<Option<Vec<Object>>>> {
        async move {
            let selection = Selection::new(ty, paths, self.api_version().await?)?;
            let collector = self.manager(ServiceContent::property_collector).await?;
            let request = RetrievePropertiesEx::new(collector)
                .with_spec_set([selection.filter_through(from, property)])
                .with_options(RetrieveOptions::new().with_max_objects(i32::from(most)));
            let Some(found) = self.retrieve_up_to(request, usize::from(most)).await? else { return Ok(None) };
            let found = Contents::new(found);
            let objects =
                found.objects().into_iter().filter_map(|object| found.select(object, &selection)?.ok());
            Ok(Some(objects.collect()))
        }
        .boxed()
    }
}
