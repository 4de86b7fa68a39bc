//! The inventory tree: folders, and finding things in it.

pub mod entities;
mod folder;
pub mod lookups;
mod network_lookup;
pub mod paths;
pub mod search;
mod walk;

use crate::prelude::*;

pub fn register(package: &mut Package) {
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
