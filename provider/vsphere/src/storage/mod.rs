//! Datastores, datastore clusters with their rules and overrides, and storage policies.

mod datastore;
mod drs;
mod entries;
mod host;
mod io_balancing;
mod lookups;
mod nas;
mod pod;
pub mod policy;
mod tag_rules;
mod vmfs;

use crate::cluster::entries::InCluster;
use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<nas::NasDatastore>();
    package.resource::<vmfs::VmfsDatastore>();
    package.resource::<pod::DatastoreCluster>();
    package.resource::<InCluster<entries::AntiAffinityRule>>();
    package.resource::<InCluster<entries::VmOverride>>();
    package.resource::<policy::VmStoragePolicy>();
    package.function::<lookups::GetDatastoreCluster>();
    package.function::<lookups::GetDatastoreStats>();
    package.function::<lookups::GetVmfsDisks>();
    package.function::<policy::GetPolicy>();
}
