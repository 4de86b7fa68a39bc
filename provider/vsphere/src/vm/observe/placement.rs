//! Reading where a VM is.

use vim::Located;

use super::disks::Backing;
use crate::common::hardware::Hardware;
use crate::common::inventory::paths;
use crate::common::vmdk::split_as_written;
use crate::prelude::*;
use crate::vm::schema::*;

pub async fn read(
    cx: &Cx,
    at: &Located<api::VirtualMachine>,
    config: &api::VirtualMachineConfigInfo,
    known: Option<&VirtualMachine>,
    wants: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Placement> {
    let (raw, known) = (&at.object, known.map(|known| &known.placement));
    let host = raw.runtime().and_then(|runtime| runtime.host());
    let home = home_datastore(cx, config, &raw.datastore().cloned().collect::<Vec<_>>()).await?;
    let cluster = match &home {
        Some(home) if wants("datastoreClusterId") => {
            cx.vim().read::<api::Datastore>(home, &["parent"]).await?.parent().cloned()
        }
        _ => None,
    };
    // A template is in no pool. It keeps the one that it will return to.
    let resource_pool_id = match (raw.resource_pool(), known, host) {
        (Some(pool), _, _) => pool.id.clone(),
        (None, Some(known), _) => known.resource_pool_id.clone(),
        (None, None, Some(host)) if wants("resourcePoolId") => root_pool(cx, host).await?.unwrap_or_default(),
        (None, None, _) => String::new(),
    };
    let is_in_vapp = at.parent().is_some_and(|parent| parent.moref.is::<api::VirtualApp>());
    Ok(Placement {
        resource_pool_id,
        host_system_id: host.map(|host| host.id.clone()),
        datastore_id: home.map(|home| home.id),
        datastore_cluster_id: cluster.filter(|parent| parent.kind == "StoragePod").map(|pod| pod.id),
        datastore_path: None,
        folder: if is_in_vapp {
            known.and_then(|known| known.folder.clone())
        } else {
            Some(paths::normalize(&at.folder_path()))
        },
        datacenter_id: if wants("datacenterId") {
            at.datacenter().map(|it| it.moref.id.clone())
        } else {
            None
        },
    })
}

async fn root_pool(cx: &Cx, host: &MoRef) -> Result<Option<String>> {
    let owners = cx.vim().read_related::<api::ComputeResource>(host, "parent", &["resourcePool"]).await?;
    Ok(owners.first().and_then(|owner| owner.resource_pool()).map(|pool| pool.id.clone()))
}

/// The datastore that holds the VM's own files, which vSphere gives only by name.
async fn home_datastore(
    cx: &Cx,
    config: &api::VirtualMachineConfigInfo,
    used: &[MoRef],
) -> Result<Option<MoRef>> {
    let name = split_as_written(config.files().and_then(|files| files.vm_path_name()).unwrap_or_default()).0;
    let files = Hardware(config).all().flat_map(|disk| Backing::of(disk).files);
    let mut beside =
        files.filter(|file| file.file_name().is_some_and(|full| split_as_written(full).0 == name));
    if let Some(datastore) =
        beside.find_map(|file| file.datastore()).or(if used.len() == 1 { used.first() } else { None })
    {
        return Ok(Some(datastore.clone()));
    }
    for (datastore, read) in used.iter().zip(cx.vim().read_many::<api::Datastore>(used, &["name"]).await) {
        if read?.name().is_some_and(|stored| stored == name || vim::unescape_name(stored) == name) {
            return Ok(Some(datastore.clone()));
        }
    }
    Ok(None)
}
