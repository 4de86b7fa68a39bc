//! Importing a VM: the server makes it, takes its disks under a lease, and removes it if the lease fails.

use std::time::Duration;

use ovf::{Content, Meter};
use reqwest::header::{CONTENT_TYPE, COOKIE};

use super::transfer::{self, alongside, every};
use crate::prelude::*;
use crate::provider::polling::poll;

const LONGEST_RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// How long a server gets to remove the VM of a failed lease by itself.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(20);

/// Returns a complete VM, or fails and leaves none. `host` groups the imports that take turns.
pub async fn import(
    cx: &Cx,
    host: &MoRef,
    request: api::ImportVApp,
    files: &[(&api::OvfFileItem, Content)],
) -> Result<MoRef> {
    let _turn = transfer::turn(cx, &host.id).await?;
    cx.check_cancelled()?;
    let _deferral = cx.defer_cancellation();
    let lease = match cx.vim().call(request).await {
        Err(error) if error.is_outcome_unknown() => {
            return Err(error)
                .context("if the import began, vSphere removes its VM when this run's session ends");
        }
        lease => lease.context("starting the import failed")?,
    };
    let info = match cx.until_interrupted(cx.showing("creating the disks", ready(cx, &lease))).await {
        Ok(info) => info,
        Err(error) => return Err(abandon(cx, &lease, None, error).await),
    };
    let vm = info.entity().context("the server's lease names no virtual machine")?;
    match fill(cx, &lease, &info, files).await {
        Ok(()) => Ok(vm.clone()),
        Err(error) => Err(abandon(cx, &lease, Some(vm), error).await),
    }
}

async fn read(cx: &Cx, lease: &MoRef) -> Result<api::HttpNfcLease> {
    Ok(cx.vim().read(lease, &["state", "info", "error"]).await?)
}

async fn ready(cx: &Cx, lease: &MoRef) -> Result<api::HttpNfcLeaseInfo> {
    poll(|| async {
        let lease = read(cx, lease).await?;
        match lease.error() {
            Some(fault) => Err(vim::Error::from(fault)).context("the import failed"),
            None if lease.state() == Some("ready") => Ok(lease.info().cloned()),
            None => Ok(None),
        }
    })
    .await
}

async fn fill(
    cx: &Cx,
    lease: &MoRef,
    info: &api::HttpNfcLeaseInfo,
    files: &[(&api::OvfFileItem, Content)],
) -> Result<()> {
    let meter = Meter::new(files.iter().map(|(_, content)| content.size()).sum());
    let lifetime =
        info.lease_timeout().and_then(|seconds| u64::try_from(seconds).ok()).filter(|&seconds| seconds > 0);
    let interval = lifetime.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds) / 4);
    let renewal = every(interval.min(LONGEST_RENEWAL_INTERVAL), || async {
        let progress = api::HttpNfcLeaseProgress::new(lease).with_percent(i32::from(meter.percent()));
        cx.vim().call(progress).await.context("the import's lease ended during the upload")
    });
    let uploads = async {
        for (item, content) in files {
            let device = info.device_url().find(|device| device.import_key() == item.device_id());
            let device =
                device.with_context(|| format!("the server offers no place for {:?}", content.name()))?;
            transfer::upload(cx, upload_request(cx, item, device).await?, content, &meter).await?;
        }
        Ok(())
    };
    transfer::metered(cx, "uploading", &meter, alongside(renewal, uploads)).await?;
    match cx.vim().call(api::HttpNfcLeaseComplete::new(lease)).await {
        Err(error) if error.is_outcome_unknown() && read(cx, lease).await?.state() == Some("done") => Ok(()),
        outcome => outcome.context("completing the import failed"),
    }
}

async fn upload_request(
    cx: &Cx,
    item: &api::OvfFileItem,
    device: &api::HttpNfcLeaseDeviceUrl,
) -> Result<reqwest::RequestBuilder> {
    let vim = cx.vim();
    let url = vim.transfer_url(device.url().unwrap_or_default())?;
    let is_own_server = url.origin() == vim.settings().base_url()?.origin();
    let client = vim.http_for(&url, device.ssl_thumbprint()).await?;
    let request = if item.create() == Some(true) {
        client.put(url).header("Overwrite", "t")
    } else {
        client.post(url).header(CONTENT_TYPE, "application/x-vnd.vmware-streamVmdk")
    };
    Ok(if is_own_server { request.header(COOKIE, vim.session_cookie().await?) } else { request })
}

/// Aborts the lease and sees its VM gone. Returns `error`, with a note on whatever is left.
async fn abandon(cx: &Cx, lease: &MoRef, vm: Option<&MoRef>, error: anyhow::Error) -> anyhow::Error {
    let vim = cx.vim();
    let last = read(cx, lease).await.ok();
    // This fails if the lease has ended already, in which case the server removes the VM as well.
    let _ = vim.call(api::HttpNfcLeaseAbort::new(lease)).await;
    let Some(vm) = vm.or_else(|| last.as_ref()?.info()?.entity()) else { return error };
    // A broken connection is all that an upload sees of the server's reason.
    let error = match last.as_ref().and_then(|lease| lease.error()) {
        Some(fault) => error.context(format!("vSphere ended the import ({})", vim::Error::from(fault))),
        None => error,
    };
    let gone = poll(|| async {
        Ok(vim.try_read::<api::ManagedEntity>(vm, &["name"]).await?.is_none().then_some(()))
    });
    if matches!(tokio::time::timeout(REMOVAL_PATIENCE, gone).await, Ok(Ok(()))) {
        return error;
    }
    match vim.run(api::DestroyTask::new(vm)).await {
        Err(stuck) if !stuck.is_gone(vm) => {
            anyhow!("{error:#}; the incomplete VM {} could not be removed ({stuck}), so delete it", vm.id)
        }
        _ => error,
    }
}
