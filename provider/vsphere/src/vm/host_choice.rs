//! The host for a VM, where the program names none.

use crate::cluster::configuration::configuration_of;
use crate::prelude::*;
use crate::provider::is_fault;

/// Sends a clone or a move to `location`, and again with a host if vSphere will not choose one. Asking about
/// DRS beforehand would cost every clone two reads.
pub async fn send_to<T, Sending: Future<Output = Result<T>>>(
    cx: &Cx,
    location: api::VirtualMachineRelocateSpec,
    name: &str,
    send: impl Fn(api::VirtualMachineRelocateSpec) -> Sending,
) -> Result<T> {
    match (send(location.clone()).await, location.pool(), location.host()) {
        (Err(refusal), Some(pool), None) if is_fault::<api::InvalidArgument>(&refusal) => {
            let host = choose(cx, pool, location.datastore(), name).await?.ok_or(refusal)?;
            send(location.with_host(host)).await
        }
        (outcome, ..) => outcome,
    }
}

/// `None` where vSphere chooses by itself, which in a cluster takes DRS that places machines unasked.
pub async fn choose(cx: &Cx, pool: &MoRef, datastore: Option<&MoRef>, name: &str) -> Result<Option<MoRef>> {
    let pool: api::ResourcePool = cx.vim().read(pool, &["owner"]).await?;
    let Some(owner) = pool.owner().filter(|owner| owner.is::<api::ClusterComputeResource>()) else {
        return Ok(None);
    };
    let cluster: api::ComputeResource = match cx.vim().read(owner, &["configurationEx"]).await {
        // An account that is confined to a pool sees no hosts to choose from either.
        Err(error) if error.is_fault::<api::NoPermission>() => return Ok(None),
        cluster => cluster?,
    };
    let drs = configuration_of(&cluster)?.drs_config();
    if drs.is_some_and(|drs| drs.enabled() == Some(true) && drs.default_vm_behavior() != Some("manual")) {
        return Ok(None);
    }
    let properties = ["runtime.connectionState", "runtime.inMaintenanceMode", "datastore"];
    let hosts = cx.vim().read_related::<api::HostSystem>(owner, "host", &properties).await?;
    let is_fit = |host: &&api::HostSystem| {
        let is_working = host.runtime().is_some_and(|runtime| {
            runtime.connection_state() == Some("connected") && runtime.in_maintenance_mode() != Some(true)
        });
        is_working && datastore.is_none_or(|wanted| host.datastore().any(|mounted| mounted == wanted))
    };
    let mut fit: Vec<&MoRef> = hosts.iter().filter(is_fit).filter_map(|host| host.moref()).collect();
    fit.sort();
    // Going by the name spreads machines that are deployed at once, before any of them shows as load.
    let turn = name.bytes().map(usize::from).sum::<usize>().checked_rem(fit.len());
    let host = turn.and_then(|turn| fit.get(turn)).context(
        "hostSystemId: no host of the cluster is connected, out of maintenance mode and reaches the datastore; \
         bring one back, or choose another datastore",
    )?;
    Ok(Some((*host).clone()))
}
