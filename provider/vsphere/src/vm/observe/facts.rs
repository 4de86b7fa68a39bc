//! Reading what state must know of a VM beyond its public properties.

use super::addresses;
use super::disks::Backing;
use super::guest_data::{is_password, names_of, vapp_properties};
use crate::common::hardware::Hardware;
use crate::prelude::*;
use crate::vm::schema::disk_matcher::Ownership;
use crate::vm::schema::*;

/// `is_new` says that the VM has just come from its source, so that all its disks are its own.
pub fn read(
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
    if !earlier.complete {
        earlier.undeclared_passwords =
            vapp_properties(config).filter(|it| is_password(it)).flat_map(names_of).collect();
    }
    let owned_disks = listed(&devices.disks)
        .iter()
        .filter(|disk| is_new || Ownership::of(disk, &earlier.owned_disks) == Ownership::Owned);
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
        fixed_cores_per_socket: None,
        has_pending_customization: is_pending,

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
