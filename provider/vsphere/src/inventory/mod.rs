//! The inventory tree: folders, and finding things in it.

mod datacenter;
pub mod entities;
mod folder;
pub mod lookups;
mod network_lookup;
pub mod paths;
pub mod search;
mod walk;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<datacenter::Datacenter>();
    package.resource::<folder::Folder>();
    package.function::<lookups::GetComputeCluster>();
    package.function::<lookups::GetDatacenter>();
    package.function::<lookups::GetDatastore>();
    package.function::<lookups::GetFolder>();
    package.function::<lookups::GetHost>();
    package.function::<lookups::GetResourcePool>();
    package.function::<network_lookup::GetNetwork>();
}

/// A pool's id may be a vApp's, which vCenter marks with a `v`.
pub fn pool_ref(id: &str) -> MoRef {
    if id.starts_with("resgroup-v") {
        MoRef::of::<api::VirtualApp>(id)
    } else {
        MoRef::of::<api::ResourcePool>(id)
    }
}

/// The pool or vApp of this name directly in `parent`. `FindChild` could give a VM of that name instead.
pub async fn child_pool(cx: &Cx, parent: &MoRef, name: &str) -> Result<Option<MoRef>> {
    let pool: api::ResourcePool = cx.vim().read(parent, &["resourcePool"]).await?;
    let children: Vec<MoRef> = pool.resource_pool().cloned().collect();
    let reads = cx.vim().read_many::<api::ManagedEntity>(&children, &["name"]).await;
    for (child, read) in children.into_iter().zip(reads) {
        let is_gone = read.as_ref().is_err_and(|error| error.is_gone(&child));
        if !is_gone && read?.name().is_some_and(|stored| vim::unescape_name(stored) == name) {
            return Ok(Some(child));
        }
    }
    Ok(None)
}
