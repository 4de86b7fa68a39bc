//! Reading disks.

use crate::common::hardware::{Address, Hardware};
use crate::common::vmdk::split_as_written;
use crate::prelude::*;
use crate::vm::schema::disks::{FOREIGN_LABEL, KIB_PER_GIB, directory};
use crate::vm::schema::*;

/// Sorted by unit number, as the bridged provider has them. Each disk gets the label and standing of its known
/// self, and any other is foreign. `known` is `None` when the VM is first seen.
pub fn read(hardware: Hardware, known: Option<&Devices>) -> Vec<Disk> {
    let mut described: Vec<_> = hardware
        .all::<api::VirtualDisk>()
        .filter_map(|device| Some((describe(hardware, device)?, device)))
        .collect();
    described.sort_by_key(|(disk, _)| (disk.unit_number, disk.controller_type));
    let (mut disks, devices): (Vec<_>, Vec<_>) = described.into_iter().unzip();
    let Some(known) = known.map(|known| listed(&known.disks)) else { return disks };
    let vmx = hardware.0.files().and_then(|files| files.vm_path_name()).unwrap_or_default();
    let known_selves = disk_matcher::recognize(known, &disks, directory(split_as_written(vmx).1));
    let mut free_labels =
        (0..).map(|n| format!("{FOREIGN_LABEL}{n}")).filter(|label| known.iter().all(|d| d.label != *label));
    for ((disk, device), known) in disks.iter_mut().zip(devices).zip(known_selves) {
        match known {
            Some(known) => carry(disk, device, known),
            None => (disk.label, disk.position) = (free_labels.next().unwrap_or_default(), Some(FOREIGN)),
        }
    }
    disks
}

/// What the kinds of disk backing have in common.
#[derive(Default)]
pub struct Backing<'a> {
    pub uuid: Option<&'a str>,
    mode: Option<&'a str>,
    /// The disk's own file, and then those that it is a delta of.
    pub files: Vec<&'a api::VirtualDeviceFileBackingInfo>,
}

impl<'a> Backing<'a> {
    pub fn of(disk: &'a api::VirtualDisk) -> Backing<'a> {
        macro_rules! first_of {
            ($($kind:ident),*) => {$(
                if let Some(backing) = disk.backing().and_then(|backing| backing.downcast::<api::$kind>()) {
                    let files = std::iter::successors(Some(backing), |file| file.parent()).map(|file| &**file).collect();
                    return Backing { uuid: backing.uuid(), mode: backing.disk_mode(), files };
                }
            )*};
        }
        first_of!(
            VirtualDiskFlatVer2BackingInfo,
            VirtualDiskSeSparseBackingInfo,
            VirtualDiskSparseVer2BackingInfo,
            VirtualDiskRawDiskMappingVer1BackingInfo
        );
        Backing::default()
    }

    fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().filter_map(|file| file.file_name()).map(|full| split_as_written(full).1)
    }
}

pub fn flat(disk: &api::VirtualDisk) -> Option<&api::VirtualDiskFlatVer2BackingInfo> {
    disk.backing()?.downcast()
}

fn describe(hardware: Hardware, device: &api::VirtualDisk) -> Option<Disk> {
    let (address, backing, flat) = (Address::of(hardware, device)?, Backing::of(device), flat(device));
    let io = device.storage_io_allocation();
    let shares = io.and_then(|io| io.shares());
    let gib = u64::try_from(device.capacity_in_kb()?).ok()?.div_ceil(KIB_PER_GIB as u64);
    Some(Disk {
        label: owned(device.device_info().and_then(|info| info.label()))
            .unwrap_or_else(|| address.to_string()),
        size: i32::try_from(gib).ok(),
        controller_type: Some(address.bus),
        unit_number: Some(address.unit_number()),
        datastore_id: backing
            .files
            .first()
            .and_then(|file| file.datastore())
            .map(|datastore| datastore.id.clone()),
        path: owned(backing.paths().next()),
        attach: Some(false),
        keep_on_remove: Some(true),
        thin_provisioned: Some(flat.and_then(|flat| flat.thin_provisioned()) == Some(true)),
        eagerly_scrub: Some(flat.and_then(|flat| flat.eagerly_scrub()) == Some(true)),
        disk_mode: owned(backing.mode),
        disk_sharing: owned(
            flat.and_then(|flat| flat.sharing()).filter(|mode| !mode.is_empty()).or(Some("sharingNone")),
        ),
        write_through: Some(flat.and_then(|flat| flat.write_through()) == Some(true)),
        io_limit: io.and_then(|io| io.limit()).or(Some(-1)),
        io_reservation: io.and_then(|io| io.reservation()).or(Some(0)),
        io_share_level: owned(shares.and_then(|shares| shares.level()).or(Some("normal"))),
        io_share_count: shares.and_then(|shares| shares.shares()),
        storage_policy_id: None,
        uuid: owned(backing.uuid),
        key: device.key(),
        device_address: Some(address.to_string()),
        position: None,
        is_from_source: None,
        was_attached: None,
    })
}

fn carry(disk: &mut Disk, device: &api::VirtualDisk, known: &Disk) {
    (disk.label, disk.position) = (known.label.clone(), known.position);
    (disk.attach, disk.keep_on_remove) = (known.attach, known.keep_on_remove);
    // A snapshot puts a delta file in front of the one that the program names.
    if let Some(file) = known.file().filter(|file| Backing::of(device).paths().any(|path| path == file)) {
        disk.path = Some(file);
    }
    // Older bridged releases rounded a fractional size down.
    if known.size.map(i64::from) == device.capacity_in_kb().map(|kib| kib / KIB_PER_GIB) {
        disk.size = known.size;
    }
    if known.is_attached() {
        disk.was_attached = Some(true);
        // These belong to whoever made the file. The bridged provider expects its defaults here.
        (disk.size, disk.thin_provisioned, disk.eagerly_scrub) = (Some(0), Some(true), Some(false));
    }
}
