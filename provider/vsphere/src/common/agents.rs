//! The vCLS machines that vCenter puts into every cluster, and stops, moves and deletes by itself.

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

/// Anyone can give a machine such a name.
async fn is_managed_or_gone(cx: &Cx, machine: &MoRef) -> Result<bool> {
    let found = cx.vim().try_read::<api::VirtualMachine>(machine, &["config.managedBy"]).await?;
    Ok(found.is_none_or(|vm| vm.config().is_some_and(|config| config.managed_by().is_some())))
}
