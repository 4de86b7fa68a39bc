//! Where a VM is: its pool, host, datastore and folder.

use super::{Restart, restart_if};
use crate::common::inventory::paths;
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The resource pool or vApp to run in.
    #[schemars(transform = restart_if(&Restart::Move).valid(ids::pool))]
    pub resource_pool_id: String,
    /// The host to run on. If DRS starts the VM elsewhere, it is moved back once. When omitted, vSphere chooses, and DRS may move the VM.
    #[schemars(transform = restart_if(&Restart::Move).always().valid(ids::host))]
    #[schemars(transform = mismatch_advice("DRS may have moved the VM; a ComputeClusterVmHostRule keeps it on a host"))]
    pub host_system_id: Option<String>,
    /// The datastore of the VM's files, and of the disks that name none. When omitted, the source's.
    #[schemars(transform = live().always().valid(ids::datastore).conflicts_with(&["datastoreClusterId"]))]
    pub datastore_id: Option<String>,
    /// A datastore cluster, in which Storage DRS chooses the datastore. Needs vCenter.
    #[schemars(transform = live().valid(ids::datastore_cluster))]
    pub datastore_cluster_id: Option<String>,
    /// For a VM built from nothing, the directory of the datastore in which its own is made.
    #[schemars(transform = replace().write_only())]
    pub datastore_path: Option<String>,
    /// The folder's path below the datacenter's VM folder, such as `web/frontend`; `/` is that folder itself.
    #[schemars(transform = live().default("").normalized(paths::normalize))]
    pub folder: Option<String>,
    /// The datacenter. The pool implies it, so this only asserts it.
    #[schemars(transform = live().assumed().valid(ids::datacenter))]
    pub datacenter_id: Option<String>,
}
