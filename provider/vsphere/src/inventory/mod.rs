//! Datacenters, folders, and the functions that find objects by name.

mod datacenter;
mod folder;
mod lookups;
mod network_lookup;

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
