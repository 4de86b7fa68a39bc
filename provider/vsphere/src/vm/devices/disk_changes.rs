//! Changing a VM's disks: what cannot be done, and the requests for what can.

use super::disks::{Disk, KIB_PER_GIB, flat};
use super::{Edits, Hardware, change, split_path};
use crate::prelude::*;
use crate::vm::{VirtualMachine, given, listed, placement, policies, shares};

/// One disk's way from live to target.
pub enum Step<'a> {
    Add(&'a Disk),
    Edit { from: &'a Disk, to: &'a Disk },
    Remove(&'a Disk),
}

/// An attached disk that names another file is a different disk, even under the same label.
fn is_swapped(from: &Disk, to: &Disk) -> bool {
    to.is_attached() && (from.file() != to.file() || from.datastore_id != to.datastore_id)
}

pub fn steps<'a>(target: &'a VirtualMachine, live: &'a VirtualMachine) -> Vec<Step<'a>> {
    let (wanted, present) = (listed(&target.devices.disks), listed(&live.devices.disks));
    let is_same = |from: &Disk, to: &Disk| to.key.is_some() && from.key == to.key && !is_swapped(from, to);
    let removed = present.iter().filter(|from| !wanted.iter().any(|to| is_same(from, to))).map(Step::Remove);
    let others = wanted.iter().map(|to| match present.iter().find(|from| is_same(from, to)) {
        Some(from) => Step::Edit { from, to },
        None => Step::Add(to),
    });
    removed.chain(others).collect()
}

/// Makes the target say what a change implies: a new disk has no identity yet, and an eager one is thick.
pub fn settle(target: &mut VirtualMachine, live: &VirtualMachine) {
    for disk in target.devices.disks.iter_mut().flatten() {
        if listed(&live.devices.disks).iter().any(|from| from.key == disk.key && is_swapped(from, disk)) {
            (disk.key, disk.uuid) = (None, None);
        }
        if disk.key.is_none() && disk.eagerly_scrub == Some(true) {
            disk.thin_provisioned = Some(false);
        }
    }
}

/// Whether removing the disk deletes its file. One that gives way to an attached disk is only detached.
pub fn is_deleted(disk: &Disk, target: &VirtualMachine, live: &VirtualMachine) -> bool {
    let gives_way =
        |other: &Disk| other.is_attached() && (other.key == disk.key || other.label == disk.label);
    disk.is_owned(&live.facts.owned_disks) && !listed(&target.devices.disks).iter().any(gives_way)
}

pub fn review(target: &VirtualMachine, live: &VirtualMachine, report: &mut Report) {
    let snapshot = live.facts.snapshots.first();
    let is_delta = |disk: &Disk| disk.uuid.as_ref().is_some_and(|uuid| live.facts.delta_disks.contains(uuid));
    for step in steps(target, live) {
        match step {
            Step::Remove(disk) => match snapshot.filter(|_| is_delta(disk)) {
                Some(name) => report.refuse("disks", format_args!("cannot lose {} while it is part of the snapshot {name:?}; delete the snapshots first", disk.label)),
                None if is_deleted(disk, target, live) => report.warn(format!(
                    "{} will lose the disk {} and its data; to keep the file, first apply keepOnRemove to it",
                    live.name, disk.label
                )),
                None => report.warn(format!("{} will detach the disk {}; its file stays", live.name, disk.label)),
            },
            Step::Add(disk) => {
                if !disk.is_attached() && disk.size.is_none() {
                    report.refuse(path(disk, "size"), "is required for a new disk; give it in GiB, or set attach");
                }
                refuse_bad_address(disk, target, live, report);
            }
            Step::Edit { from, to } => {
                if from.address() != to.address() {
                    refuse_bad_address(to, target, live, report);
                }
                refuse_bad_edit(from, to, is_delta(from), snapshot, report);
            }
        }
    }
}

fn path(disk: &Disk, property: &str) -> String {
    format!("disks[{}].{property}", disk.index().unwrap_or_default())
}

fn refuse_bad_edit(from: &Disk, to: &Disk, is_delta: bool, snapshot: Option<&String>, report: &mut Report) {
    let size = from.size.unwrap_or_default();
    match (to.size.filter(|_| size > 0 && !to.is_attached()), snapshot) {
        (Some(new), _) if new < size => {
            report.refuse(
                path(to, "size"),
                format_args!("cannot shrink from {size} to {new} GiB; set it to {size} or more"),
            );
        }
        (Some(new), Some(name)) if new > size && is_delta => {
            report.refuse(
                path(to, "size"),
                format_args!(
                    "cannot grow while the VM has the snapshot {name:?}; delete the snapshots first"
                ),
            );
        }
        (Some(new), None) if new > size && is_delta => {
            report.refuse(path(to, "size"), format_args!("cannot grow in a linked clone; set it to {size}"));
        }
        _ => {}
    }
    let fixed = [
        ("thinProvisioned", from.thin_provisioned, to.thin_provisioned),
        ("eagerlyScrub", from.eagerly_scrub, to.eagerly_scrub),
    ];
    for (name, old, _) in fixed.into_iter().filter(|(_, old, new)| old != new && to.index().is_some()) {
        report.refuse(
            path(to, name),
            format_args!("cannot change on an existing disk; set it back to {}", old == Some(true)),
        );
    }
    if from.file() != to.file() {
        report.refuse(
            path(to, "path"),
            format_args!("cannot change, as the file is {}; remove it", from.file().unwrap_or_default()),
        );
    }
}

fn refuse_bad_address(disk: &Disk, target: &VirtualMachine, live: &VirtualMachine, report: &mut Report) {
    let (address, devices) = (disk.address(), &target.devices);
    let others = listed(&devices.disks).iter().filter(|other| !std::ptr::eq(*other, disk));
    let has_controller = listed(&live.devices.disks)
        .iter()
        .map(Disk::address)
        .any(|at| (at.bus, at.controller) == (address.bus, address.controller));
    if let Some(other) = others.into_iter().find(|other| other.address() == address) {
        let file = other.file().unwrap_or_default();
        let remedy = format!("choose another unit, or to take that disk over set path to {file:?}");
        report.refuse(
            path(disk, "unitNumber"),
            format_args!("puts it at {address}, where the disk {} is; {remedy}", other.label),
        );
    } else if listed(&devices.cdroms).iter().any(|drive| drive.device_address == Some(address.to_string())) {
        report.refuse(
            path(disk, "unitNumber"),
            format_args!("puts it at {address}, where a CD-ROM drive is; choose another unit"),
        );
    } else if !has_controller
        && devices.controllers.count(address.bus).unwrap_or_default() <= address.controller
    {
        let remedy = format!("set {}ControllerCount to {}", address.bus.name(), address.controller + 1);
        report.refuse(
            path(disk, "unitNumber"),
            format_args!("puts it at {address}, on a controller that the VM lacks; {remedy}"),
        );
    }
}

/// Moves between datastores are not among these: they are a relocation.
pub async fn add_to(
    cx: &Cx,
    edits: &mut Edits,
    hardware: Hardware<'_>,
    target: &VirtualMachine,
    live: &VirtualMachine,
) -> Result<()> {
    for step in steps(target, live) {
        match step {
            Step::Remove(disk) => {
                // The key of a vanished disk may have gone to someone else's since.
                let is_it = |device: &&api::VirtualDisk| {
                    super::disks::Backing::of(device).uuid == disk.uuid.as_deref()
                };
                if let Some(device) = hardware.by_key::<api::VirtualDisk>(disk.key).filter(is_it) {
                    let deletion = is_deleted(disk, target, live).then_some("destroy");
                    edits.push(change("remove", device.clone()).with_file_operation(deletion));
                }
            }
            Step::Edit { from, to } => {
                let device: &api::VirtualDisk =
                    hardware.expect(from.key, &format!("the disk {}", from.label))?;
                let policy = policies::change(&to.storage_policy_id, &from.storage_policy_id);
                let edited = edit(device.clone(), hardware, from, to)?;
                if edited != *device || policy.is_some() {
                    edits.push(change("edit", edited).with_profile(policy));
                }
            }
            Step::Add(disk) => {
                let backing = new_backing(cx, hardware, disk).await?;
                let blank = api::VirtualDisk::new()
                    .with_key(edits.new_key())
                    .with_capacity_in_kb(0)
                    .with_backing(backing);
                let device = edit(blank, hardware, &Disk::default(), disk)?;
                let creation = (!disk.is_attached()).then_some("create");
                edits.push(
                    change("add", device)
                        .with_file_operation(creation)
                        .with_profile(policies::change(&disk.storage_policy_id, &None)),
                );
            }
        }
    }
    Ok(())
}

async fn new_backing(
    cx: &Cx,
    hardware: Hardware<'_>,
    disk: &Disk,
) -> Result<api::VirtualDiskFlatVer2BackingInfo> {
    let datastore = given(&disk.datastore_id).map(MoRef::of::<api::Datastore>);
    let name = match &datastore {
        Some(datastore) => placement::datastore_name(cx, &path(disk, "datastoreId"), &datastore.id).await?,
        None => split_path(hardware.0.files().and_then(|files| files.vm_path_name()).unwrap_or_default())
            .0
            .to_owned(),
    };
    // Given a datastore alone, vSphere names the file and puts it in the VM's directory there.
    let file = format!("[{name}] {}", disk.file().unwrap_or_default());
    let backing =
        api::VirtualDiskFlatVer2BackingInfo::new().with_file_name(file.trim_end()).with_datastore(datastore);
    Ok(if disk.is_attached() {
        backing
    } else {
        backing.with_thin_provisioned(disk.thin_provisioned).with_eagerly_scrub(disk.eagerly_scrub)
    })
}

/// Writes into `device` the properties in which `to` differs from `from`.
fn edit(
    mut device: api::VirtualDisk,
    hardware: Hardware,
    from: &Disk,
    to: &Disk,
) -> Result<api::VirtualDisk> {
    let address = to.address();
    if from.key.is_none() || from.address() != address {
        let missing = || {
            format!(
                "{}: the VM has no controller for {address}; raise {}ControllerCount",
                path(to, "unitNumber"),
                address.bus.name()
            )
        };
        device = device
            .with_controller_key(address.controller_key(hardware).with_context(missing)?)
            .with_unit_number(address.unit);
    }
    if let Some(size) = to.size.filter(|_| to.size > from.size && !to.is_attached()) {
        let kib = i64::from(size) * KIB_PER_GIB;
        if device.capacity_in_kb() < Some(kib) {
            device = device.with_capacity_in_kb(kib).with_capacity_in_bytes(kib * 1024);
        }
    }
    let modes = |disk: &Disk| (disk.disk_mode.clone(), disk.disk_sharing.clone(), disk.write_through);
    if modes(from) != modes(to) {
        let backing = flat(&device).with_context(|| {
            format!("{}: only an ordinary disk's modes can be changed", path(to, "diskMode"))
        })?;
        let backing = backing
            .clone()
            .with_disk_mode(&to.disk_mode)
            .with_sharing(&to.disk_sharing)
            .with_write_through(to.write_through);
        device = device.with_backing(backing);
    }
    let io =
        |disk: &Disk| (disk.io_limit, disk.io_reservation, shares(&disk.io_share_level, disk.io_share_count));
    if io(from) != io(to) {
        let (limit, reservation, shares) = io(to);
        device.set_storage_io_allocation(
            api::StorageIOAllocationInfo::new()
                .with_limit(limit)
                .with_reservation(reservation)
                .with_shares(shares),
        );
    }
    Ok(device)
}
