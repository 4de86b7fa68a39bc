//! The vCLS machines that vCenter puts into every cluster, and stops, moves and deletes by itself.

use crate::common::datastore_file::DatastoreFile;
use crate::common::inventory::entities::contents;
use crate::prelude::*;

const PREFIX: &str = "vCLS";

/// The machines of a host, pool or datastore that are not such agents, with their names.
pub async fn users_machines(cx: &Cx, container: &MoRef) -> Result<Vec<(MoRef, String)>> {
    let mut machines = Vec::new();
    for (machine, name) in contents(cx, container, &["vm"]).await? {
        if !(name.starts_with(PREFIX) && is_managed_or_gone(cx, &machine).await?) {
            machines.push((machine, name));
        }
    }
    Ok(machines)
}

/// The top-level folders of a vSAN datastore that are not vSAN's own or an agent's. They also hold what belongs to no
/// machine, such as libraries and volumes. Each is listed by its name and again by its UUID.
pub async fn users_folders(cx: &Cx, vsan: &MoRef) -> Result<Vec<String>> {
    let spec = api::HostDatastoreBrowserSearchSpec::new().with_query([api::FileQuery::new()]);
    let listing = DatastoreFile::on(cx, vsan, "*").await?.search_beside(cx, spec).await?;
    let names = listing.iter().flat_map(|listing| listing.file()).filter_map(|file| file.path());
    let is_users = |name: &&str| !(name.starts_with('.') || name.starts_with(PREFIX) || ids::is_uuid(name));
    Ok(names.filter(is_users).map(str::to_owned).collect())
}

/// Anyone can give a machine such a name.
async fn is_managed_or_gone(cx: &Cx, machine: &MoRef) -> Result<bool> {
    let found = cx.vim().try_read::<api::VirtualMachine>(machine, &["config.managedBy"]).await?;
    Ok(found.is_none_or(|vm| vm.config().is_some_and(|config| config.managed_by().is_some())))
}
