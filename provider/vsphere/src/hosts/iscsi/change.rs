//! The calls that change the adapter.

use std::time::Duration;

use api::HostConfigManager as Managers;
use vim::Method;

use super::HostIscsi;
use super::adapter::{Adapter, Presence};
use super::chap::Chap;
use super::target::{Target, normalize_name};
use crate::hosts::managers::ManagedHost;
use crate::prelude::*;
use crate::provider::polling::poll;
use crate::provider::send_confirmed;

/// How long a host gets to list the adapter once it is enabled.
const START_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Change {
    pub iqn: Option<String>,
    /// `Some(None)` turns CHAP off.
    pub chap: Option<Option<Chap>>,
    pub bind: Vec<String>,
    pub unbind: Vec<String>,
    pub add: Vec<Target>,
    pub remove: Vec<Target>,
}

fn missing_from<T: PartialEq + Clone>(those: &[T], these: &[T]) -> Vec<T> {
    these.iter().filter(|it| !those.contains(it)).cloned().collect()
}

impl Change {
    pub fn between(live: &HostIscsi, target: &HostIscsi) -> Change {
        let [had, wants] = [live, target].map(HostIscsi::vnics);
        let is_new_name = |name: &&str| given(&live.iqn).map(normalize_name) != Some(normalize_name(name));
        Change {
            iqn: given(&target.iqn).filter(is_new_name).map(|name| name.trim().to_owned()),
            chap: (target.chap != live.chap).then(|| target.chap.clone()),
            bind: missing_from(&had, &wants),
            unbind: missing_from(&wants, &had),
            add: missing_from(live.targets(), target.targets()).iter().map(Target::normalized).collect(),
            remove: missing_from(target.targets(), live.targets()),
        }
    }

    /// The name, CHAP and bindings come first, because the host logs in to a target as soon as it has it. New paths
    /// come before old ones go.
    pub async fn apply(&self, cx: &Cx, host: &ManagedHost, device: &str) -> Result<()> {
        let (storage, ports) =
            (host.manager(Managers::storage_system)?, host.manager(Managers::iscsi_manager)?);
        if let Some(iqn) = &self.iqn {
            let rename = api::UpdateInternetScsiName::new(storage)
                .with_i_scsi_hba_device(device)
                .with_i_scsi_name(iqn);
            send(cx, host, rename, |now| now.iqn() == Some(iqn)).await.context("iqn could not be set")?;
        }
        if let Some(chap) = &self.chap {
            let update = api::UpdateInternetScsiAuthenticationProperties::new(storage)
                .with_i_scsi_hba_device(device)
                .with_authentication_properties(Chap::to_api(chap.as_ref()));
            // No reading shows a secret, and sending it twice does no harm.
            send(cx, host, update, |_| false).await.context("chap could not be set")?;
        }
        for vnic in &self.bind {
            let bind = api::BindVnic::new(ports).with_i_scsi_hba_name(device).with_vnic_device(vnic);
            let sent = send(cx, host, bind, |now| now.vnics().contains(vnic)).await;
            sent.with_context(|| format!("vnics: {vnic} could not be bound"))?;
        }
        for target in &self.add {
            let sent = add_target(cx, host, device, target).await;
            sent.with_context(|| format!("targets: {target} could not be added"))?;
        }
        // A static target that the host has only discovered may go with the dynamic one that revealed it.
        let (named, dynamic): (Vec<_>, Vec<_>) = self.remove.iter().partition(|it| it.name().is_some());
        for target in named.into_iter().chain(dynamic) {
            let sent = remove_target(cx, host, device, target).await;
            sent.with_context(|| format!("targets: {target} could not be removed"))?;
        }
        for vnic in &self.unbind {
            let unbind = api::UnbindVnic::new(ports).with_i_scsi_hba_name(device).with_vnic_device(vnic);
            // Unforced, a host keeps an adapter that has any path, even to a blank disk. `usage` guards those in use.
            let sent = send(cx, host, unbind.with_force(true), |now| !now.vnics().contains(vnic)).await;
            sent.with_context(|| format!("vnics: {vnic} could not be unbound"))?;
        }
        Ok(())
    }
}

/// If the reply is lost, `is_done` tells whether the call arrived.
async fn send<M: Method<Output = ()> + Clone>(
    cx: &Cx,
    host: &ManagedHost,
    method: M,
    is_done: impl Fn(&Adapter) -> bool + Sync,
) -> Result<()> {
    let confirm = async { Ok(is_done(&Adapter::of(cx, host).await?).then_some(())) };
    send_confirmed(cx, || cx.vim().call(method.clone()), confirm).await
}

fn dynamic(target: &Target) -> [api::HostInternetScsiHbaSendTarget; 1] {
    [api::HostInternetScsiHbaSendTarget::new().with_address(&target.address).with_port(target.port)]
}

fn named(target: &Target) -> [api::HostInternetScsiHbaStaticTarget; 1] {
    let spec =
        api::HostInternetScsiHbaStaticTarget::new().with_address(&target.address).with_port(target.port);
    [spec.with_i_scsi_name(&target.iqn)]
}

async fn add_target(cx: &Cx, host: &ManagedHost, device: &str, target: &Target) -> Result<()> {
    let storage = host.manager(Managers::storage_system)?;
    let is_added = |now: &Adapter| now.targets(std::slice::from_ref(target)).contains(target);
    if target.name().is_some() {
        let add = api::AddInternetScsiStaticTargets::new(storage).with_i_scsi_hba_device(device);
        send(cx, host, add.with_targets(named(target)), is_added).await
    } else {
        let add = api::AddInternetScsiSendTargets::new(storage).with_i_scsi_hba_device(device);
        send(cx, host, add.with_targets(dynamic(target)), is_added).await
    }
}

async fn remove_target(cx: &Cx, host: &ManagedHost, device: &str, target: &Target) -> Result<()> {
    let storage = host.manager(Managers::storage_system)?;
    let is_removed = |now: &Adapter| !now.targets(&[]).contains(target);
    if target.name().is_some() {
        let remove = api::RemoveInternetScsiStaticTargets::new(storage).with_i_scsi_hba_device(device);
        send(cx, host, remove.with_targets(named(target)), is_removed).await
    } else {
        let remove = api::RemoveInternetScsiSendTargets::new(storage).with_i_scsi_hba_device(device);
        send(cx, host, remove.with_targets(dynamic(target)), is_removed).await
    }
}

pub async fn set_enabled(cx: &Cx, host: &ManagedHost, enabled: bool) -> Result<()> {
    let update = api::UpdateSoftwareInternetScsiEnabled::new(host.manager(Managers::storage_system)?)
        .with_enabled(enabled);
    let confirm =
        async { Ok((matches!(Adapter::look(cx, host).await?, Presence::Off) != enabled).then_some(())) };
    let sent = send_confirmed(cx, || cx.vim().call(update.clone()), confirm).await;
    sent.with_context(|| {
        format!("the software iSCSI adapter could not be turned {}", if enabled { "on" } else { "off" })
    })
}

pub async fn wait_until_listed(cx: &Cx, host: &ManagedHost) -> Result<()> {
    let listed =
        poll(|| async { Ok(matches!(Adapter::look(cx, host).await?, Presence::On(_)).then_some(())) });
    let waited = tokio::time::timeout(START_WAIT, cx.until_interrupted(listed)).await;
    waited.context(
        "the host has not listed its software iSCSI adapter a minute after turning it on; try again",
    )?
}

/// Makes the host find the disks behind its targets, and mount the datastores that are on them.
pub async fn rescan(cx: &Cx, host: &ManagedHost, device: &str) -> Result<()> {
    let storage = host.manager(Managers::storage_system)?;
    let scans = async {
        cx.vim().call(api::RescanHba::new(storage).with_hba_device(device)).await?;
        Ok(cx.vim().call(api::RescanVmfs::new(storage)).await?)
    };
    cx.showing("scanning for disks", cx.until_interrupted(scans)).await.context("the scan for disks failed")
}
