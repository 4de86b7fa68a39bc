//! Reading a VM.

use std::sync::Arc;

use vim::Located;

use super::devices::disks::Backing;
use super::devices::{Devices, Hardware, Reading, split_path};
use super::facts::Facts;
use super::guest_data::{GuestData, Unnamed};
use super::placement::{self, Placement};
use super::power::Power;
use super::readiness::addresses::{self, Addresses};
use super::settings::Settings;
use super::settings_wire::has_two_clock_switches;
use super::source::Origin;
use super::timing::Timing;
use super::{VirtualMachine, evc, given, listed, owned, policies};
use crate::inventory::paths;
use crate::labels::Labels;
use crate::prelude::*;

const PROPERTIES: &[&str] = &[
    "config",
    "customValue",
    "datastore",
    "network",
    "resourcePool",
    "runtime.featureMask",
    "runtime.host",
    "snapshot.rootSnapshotList",
];

pub type Found = (MoRef, Located<api::VirtualMachine>);

pub async fn fetch(cx: &Cx, vm: MoRef) -> Result<Option<Found>> {
    let properties = [PROPERTIES, addresses::PROPERTIES].concat();
    Ok(cx.vim().try_read_located(&vm, &properties).await?.map(|located| (vm, located)))
}

pub async fn config(cx: &Cx, vm: &MoRef) -> Result<api::VirtualMachineConfigInfo> {
    let read: api::VirtualMachine = cx.vim().read(vm, &["config"]).await?;
    read.config().cloned().context(UNREADABLE)
}

pub const UNREADABLE: &str =
    "vSphere has the VM but cannot read its configuration; check that its host and datastore are connected";

pub async fn import_id(cx: &Cx, given: &str) -> Result<String> {
    if ids::is_uuid(given) {
        return Ok(given.to_lowercase());
    }
    let vm = MoRef::of::<api::VirtualMachine>(paths::import_id::<api::VirtualMachine>(cx, given).await?);
    let found = cx.vim().try_read::<api::VirtualMachine>(&vm, &["config.uuid"]).await?;
    let found = found.with_context(|| {
        format!("there is no VM {given}; give its inventory path, UUID or managed object id")
    })?;
    owned(found.config().and_then(|config| config.uuid())).context(UNREADABLE)
}

/// The managed object id is tried first, since such reads share a request. It changes when a VM is
/// registered again, and the UUID when it is moved by hand, so each backs up the other.
async fn find(cx: &Cx, id: &str, known: Option<&VirtualMachine>) -> Result<Option<Found>> {
    let by_moid = match known.filter(|known| given(&known.moid).is_some()) {
        Some(known) => match cx.provider().first_readings.take(&known.moref()) {
            None => fetch(cx, known.moref()).await?,
            first => first,
        },
        None => None,
    };
    let config = by_moid.as_ref().and_then(|(_, at)| at.object.config());
    let has_id = config.and_then(|config| config.uuid()).is_some_and(|uuid| uuid.eq_ignore_ascii_case(id));
    let instance = config.and_then(|config| config.instance_uuid());
    let is_same_instance =
        instance.is_some() && instance == known.and_then(|known| known.facts.instance_uuid.as_deref());
    if has_id || is_same_instance || by_moid.as_ref().is_some_and(|(vm, _)| vm.id == id) {
        return Ok(by_moid);
    }
    match cx.vim().find_by_uuid(id).await? {
        Some(vm) => fetch(cx, vm).await,
        None if by_moid.is_some() && config.is_none() => bail!(UNREADABLE),
        None => Ok(None),
    }
}

pub async fn read(cx: &Cx, query: Query<'_, VirtualMachine>) -> Result<Option<VirtualMachine>> {
    let Some(found) = find(cx, query.id, query.known).await? else { return Ok(None) };
    let mut vm = describe(cx, &found, query.known, query.declared, &|property| query.wants(property)).await?;
    if found.1.object.config().and_then(|config| config.hardware()?.auto_cores_per_socket()) == Some(true) {
        // The number that vSphere reports is only its choice for this boot.
        vm.settings.num_cores_per_socket = Some(0);
    }
    let declared_disks = query.declared.map_or(&[][..], |declared| listed(&declared.devices.disks));
    if query.wants("storagePolicyId")
        || declared_disks.iter().any(|disk| given(&disk.storage_policy_id).is_some())
    {
        read_policies(cx, &mut vm, query.declared.is_some()).await?;
    }
    Ok(Some(vm))
}

/// Where no program asks for policies, lacking the right to read them is no reason to fail.
pub async fn read_policies(cx: &Cx, vm: &mut VirtualMachine, is_declared: bool) -> Result<()> {
    if !cx.vim().is_vcenter().await? {
        return Ok(());
    }
    match policies::read(cx, vm).await {
        Err(error) if !is_declared => cx.warn(format!("storage policies were left out: {error:#}")).await,
        outcome => outcome.context("cannot read storage policies")?,
    }
    Ok(())
}

pub async fn describe(
    cx: &Cx,
    (moref, at): &Found,
    known: Option<&VirtualMachine>,
    declared: Option<&VirtualMachine>,
    wants: &(dyn Fn(&str) -> bool + Sync),
) -> Result<VirtualMachine> {
    let (raw, config) = (&at.object, at.object.config().context(UNREADABLE)?);
    let power_state = Power::of(raw);
    // A VM that has just come from its source has been described only by its program.
    let seen_before = known.filter(|known| given(&known.change_version).is_some() || !known.is_bare());
    let reading = Reading {
        hardware: Hardware(config),
        known: seen_before.map(|known| &known.devices),
        declared: declared.map(|declared| &declared.devices),
        is_running: power_state == Some(Power::On),
        wants_video_card: wants("videoCard"),
    };
    let devices = Devices::read(cx, &reading, &raw.network().cloned().collect::<Vec<_>>()).await?;
    let settings = Settings::read(config, has_two_clock_switches(cx).await?);

    let is_new = known.is_some() && seen_before.is_none();
    let mut facts = facts(raw, config, known, &devices, is_new);
    facts.reports_virtualization_modes = settings.hv_mode.is_some();
    let timing = declared.map(|declared| declared.timing.clone()).unwrap_or_default();
    let mut addresses = Addresses::of(raw, &facts, &timing).ranked();
    if addresses.is_empty() {
        // Dependents would otherwise lose their host whenever the guest is down.
        addresses = known.and_then(|known| known.guest_ip_addresses.clone()).unwrap_or_default();
    } else if facts.stage.is_none() {
        facts.stale_addresses.clear();
    }

    let mut guest_data = GuestData::read(config, known.map(|known| &known.guest_data), wants("vapp"));
    if facts.ovf_properties.is_some() {
        // A standalone host cannot be asked for them.
        guest_data.vapp = known.and_then(|known| known.guest_data.vapp.clone());
    }
    let imported = known.is_none_or(|known| known.imported == Some(true));
    let evc_mode = match raw.runtime().filter(|_| wants("evcMode")) {
        Some(runtime) => evc::read(cx, runtime, known.and_then(|known| given(&known.evc_mode))).await?,
        None => None,
    };
    Ok(VirtualMachine {
        name: at.name.clone(),
        power_state,
        template: config.template().or(Some(false)),
        storage_policy_id: Some(String::new()),
        evc_mode,
        origin: Origin::default(),
        placement: read_placement(cx, at, config, known, wants).await?,
        settings,
        devices,
        guest_data,
        labels: Labels::read(cx, moref, raw, wants("tags")).await?,
        timing: Timing::default(),
        uuid: owned(config.uuid()),
        moid: Some(moref.id.clone()),
        change_version: owned(config.change_version().or(Some(""))),
        vmx_path: owned(config.files().and_then(|files| files.vm_path_name()).map(|full| split_path(full).1)),
        default_ip_address: addresses.first().cloned(),
        guest_ip_addresses: Some(addresses::ipv4_first(addresses)),
        vmware_tools_status: owned(raw.guest().and_then(|guest| guest.tools_running_status())),
        vapp_transports: Some(
            config
                .v_app_config()
                .iter()
                .flat_map(|vapp| vapp.ovf_environment_transport())
                .map(str::to_owned)
                .collect(),
        ),
        imported: Some(imported),
        reboot_required: Some(false),
        facts,
        unnamed: imported.then(|| Unnamed::of(config)),
        config: Some(Arc::new(config.clone())),
    })
}

fn facts(
    raw: &api::VirtualMachine,
    config: &api::VirtualMachineConfigInfo,
    known: Option<&VirtualMachine>,
    devices: &Devices,
    is_new: bool,
) -> Facts {
    let mut earlier = known.map(|known| known.facts.clone()).unwrap_or_default();
    let is_pending =
        config.tools().and_then(|tools| tools.pending_customization()).is_some_and(|file| !file.is_empty());
    if earlier.stage.is_none() && !is_pending && Power::of(raw) == Some(Power::On) {
        // It was created off and someone else has started it. The events of that boot will not be kept for ever.
        (earlier.customization, earlier.awaits_static_addresses) = (None, false);
    }
    let owned_disks =
        listed(&devices.disks).iter().filter(|disk| is_new || disk.is_owned(&earlier.owned_disks));
    let deltas = Hardware(config).all().map(Backing::of).filter(|backing| backing.files.len() > 1);
    let mut trees: Vec<_> = raw.snapshot().into_iter().flat_map(|info| info.root_snapshot_list()).collect();
    let mut snapshots = Vec::new();
    while let Some(tree) = trees.pop() {
        snapshots.extend(tree.name().map(vim::unescape_name));
        trees.extend(tree.child_snapshot_list());
    }
    let inherited = if is_new { addresses::reported(raw) } else { Vec::new() };
    Facts {
        complete: true,
        instance_uuid: owned(config.instance_uuid()),
        hot_plug_memory_limit: config.hot_plug_memory_limit().filter(|limit| *limit > 0),
        hot_plug_memory_increment: config.hot_plug_memory_increment_size().filter(|size| *size > 0),
        snapshots,
        delta_disks: deltas.filter_map(|backing| owned(backing.uuid)).collect(),
        owned_disks: owned_disks.filter_map(|disk| disk.uuid.clone()).collect(),
        stale_addresses: [&earlier.stale_addresses[..], &inherited].concat(),
        ..earlier
    }
}

async fn read_placement(
    cx: &Cx,
    at: &Located<api::VirtualMachine>,
    config: &api::VirtualMachineConfigInfo,
    known: Option<&VirtualMachine>,
    wants: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Placement> {
    let (raw, known) = (&at.object, known.map(|known| &known.placement));
    let host = raw.runtime().and_then(|runtime| runtime.host());
    let home = placement::home_datastore(cx, config, &raw.datastore().cloned().collect::<Vec<_>>()).await?;
    let cluster = match home.as_ref().filter(|_| wants("datastoreClusterId")) {
        Some(home) => cx.vim().read::<api::Datastore>(home, &["parent"]).await?.parent().cloned(),
        None => None,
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
        datacenter_id: at
            .datacenter()
            .filter(|_| wants("datacenterId"))
            .map(|datacenter| datacenter.moref.id.clone()),
    })
}

async fn root_pool(cx: &Cx, host: &MoRef) -> Result<Option<String>> {
    let owners = cx.vim().read_related::<api::ComputeResource>(host, "parent", &["resourcePool"]).await?;
    Ok(owners.first().and_then(|owner| owner.resource_pool()).map(|pool| pool.id.clone()))
}
