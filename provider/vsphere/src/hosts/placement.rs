//! Disconnecting a host, and moving into and out of clusters.

use crate::prelude::*;

/// The cluster with this id, or else the datacenter's host folder.
pub async fn destination(cx: &Cx, cluster: Option<&str>, datacenter: Option<&str>) -> Result<MoRef> {
    if let Some(id) = cluster {
        let cluster = MoRef::of::<api::ClusterComputeResource>(id);
        let found = cx.vim().try_read::<api::ManagedEntity>(&cluster, &["name"]).await?;
        found.with_context(|| {
            format!("cluster: there is no cluster {id}; use the id from getComputeCluster")
        })?;
        return Ok(cluster);
    }
    let id = datacenter.context("datacenter is missing; set it, or set cluster")?;
    let found =
        cx.vim().try_read::<api::Datacenter>(&MoRef::of::<api::Datacenter>(id), &["hostFolder"]).await?;
    let folder = found.as_ref().and_then(|datacenter| datacenter.host_folder()).cloned();
    folder.with_context(|| format!("datacenter: there is no datacenter {id}; use the id from getDatacenter"))
}

/// A host that is in a cluster must be in maintenance mode.
pub async fn move_into(cx: &Cx, host: &MoRef, destination: &MoRef) -> Result<()> {
    if destination.is::<api::Folder>() {
        cx.run("leaving the cluster", api::MoveIntoFolderTask::new(destination).with_list([host])).await
    } else {
        cx.run("joining the cluster", api::MoveIntoTask::new(destination).with_host([host])).await
    }
}

pub async fn disconnect(cx: &Cx, host: &MoRef) -> Result<()> {
    cx.run("disconnecting the host", api::DisconnectHostTask::new(host)).await
}

/// Disconnects a host for `work`. If that fails, even by Ctrl-C, it connects the host again as it was.
pub async fn disconnect_for(cx: &Cx, host: &MoRef, work: impl Future<Output = Result<()>>) -> Result<()> {
    let _deferral = cx.defer_cancellation();
    disconnect(cx, host).await?;
    let outcome = work.await;
    if outcome.is_err()
        && let Err(error) = cx.vim().run(api::ReconnectHostTask::new(host)).await
    {
        cx.warn(format!("the host is left disconnected, because connecting it again failed: {error}")).await;
    }
    outcome
}
