//! Reads a few small properties of thousands of objects in a handful of requests.
//!
//! `RetrievePropertiesEx` answers in pages of about a hundred objects. Its predecessor has no pages, and is what
//! community.vmware's inventory plugins list whole vCenters with.

use super::{Contents, Selection};
use crate::client::Delivery;
use crate::connection::{Effect, RequestLabel};
use crate::model::{Managed, MoRef, Object, TypeId};
use crate::types::{ObjectContent, ObjectSpec, PropertyFilterSpec, RetrieveProperties, ServiceContent};
use crate::{Result, Vim};

/// Bounds the size of a reply, and so memory.
const OBJECTS_AT_ONCE: usize = 2000;

impl Vim {
    /// Like [`Vim::retrieve`], in one reply however many objects it holds.
    pub async fn retrieve_unpaged(&self, filter: PropertyFilterSpec) -> Result<Vec<ObjectContent>> {
        let collector = self.manager(ServiceContent::property_collector).await?;
        let request = RetrieveProperties::new(collector).with_spec_set([filter]);
        let mut retry = self.retry(RequestLabel::of(&request), Effect::Idempotent);
        loop {
            let session = self.session().await?;
            let contents = self.call_once(request.clone(), Delivery::within(&session)).await;
            match contents.and_then(|contents| self.accept(contents, &session)) {
                Err(error) => retry.after(error).await?,
                contents => return contents,
            }
        }
    }

    /// Each object has its own result, in the order given. `None` is for one that the server passed over, which
    /// does not prove it gone.
    pub async fn read_bulk<T: Managed>(
        &self,
        objects: &[&MoRef],
        paths: &[&str],
    ) -> Result<Vec<Option<Result<T>>>> {
        let reads = self.read_objects_in_bulk(T::TYPE, objects, paths).await?;
        Ok(reads.into_iter().map(|read| Some(read?.map(T::from_object))).collect())
    }

    async fn read_objects_in_bulk(
        &self,
        ty: TypeId,
        objects: &[&MoRef],
        paths: &[&str],
    ) -> Result<Vec<Option<Result<Object>>>> {
        let selection = Selection::new(ty, paths, self.api_version().await?)?;
        let mut reads = Vec::with_capacity(objects.len());
        for chunk in objects.chunks(OBJECTS_AT_ONCE) {
            let specs: Vec<_> = chunk.iter().map(|&object| ObjectSpec::new().with_obj(object)).collect();
            let filter =
                selection.filter().with_object_set(specs).with_report_missing_objects_in_results(true);
            let contents = Contents::new(self.retrieve_unpaged(filter).await?);
            reads.extend(chunk.iter().map(|object| contents.select(object, &selection)));
        }
        Ok(reads)
    }
}
