//! The boot order. Programs name devices; vSphere lists their keys.

use super::disks::Disk;
use super::nics::Nic;
use super::{Devices, Reading};
use crate::prelude::*;
use crate::vm::listed;

type Bootable = api::VirtualMachineBootOptionsBootableDevice;

pub fn valid_entry(entry: &str) -> Result<(), String> {
    let is_valid = match entry.split_once(':') {
        None => ["disk", "ethernet", "cdrom", "floppy"].contains(&entry),
        Some((kind, which)) => {
            (kind == "disk" && !which.is_empty()) || (kind == "ethernet" && which.parse::<u8>().is_ok())
        }
    };
    is_valid.then_some(()).ok_or_else(|| {
        format!("must be disk, disk:LABEL, ethernet, ethernet:INDEX, cdrom or floppy, not {entry:?}")
    })
}

fn resolve(entry: &str, disks: &[Disk], nics: &[Nic]) -> Option<Bootable> {
    let (kind, which) = entry.split_once(':').map_or((entry, None), |(kind, which)| (kind, Some(which)));
    Some(match kind {
        "disk" => {
            let disk = disks.iter().find(|disk| which.is_none_or(|label| disk.label == label))?;
            api::VirtualMachineBootOptionsBootableDiskDevice::new().with_device_key(disk.key).into()
        }
        "ethernet" => {
            let nic = nics.get(which.unwrap_or("0").parse::<usize>().ok()?)?;
            api::VirtualMachineBootOptionsBootableEthernetDevice::new().with_device_key(nic.key).into()
        }
        "cdrom" => api::VirtualMachineBootOptionsBootableCdromDevice::new().into(),
        _ => api::VirtualMachineBootOptionsBootableFloppyDevice::new().into(),
    })
}

/// Names each entry as the program does, if the program has a name for it.
pub fn read(reading: &Reading, disks: &[Disk], nics: &[Nic]) -> Vec<String> {
    let declared = reading.declared.iter().flat_map(|declared| listed(&declared.boot_order)).cloned();
    let plain = ["disk", "ethernet", "cdrom", "floppy"].map(str::to_owned);
    let by_label = disks.iter().map(|disk| format!("disk:{}", disk.label));
    let names: Vec<String> = declared
        .chain(plain)
        .chain(by_label)
        .chain((0..nics.len()).map(|n| format!("ethernet:{n}")))
        .collect();
    let name = |device: &Bootable| {
        names.iter().find(|name| resolve(name, disks, nics).as_ref() == Some(device)).cloned()
    };
    reading
        .hardware
        .0
        .boot_options()
        .into_iter()
        .flat_map(|options| options.boot_order())
        .filter_map(name)
        .collect()
}

pub fn refuse_unknown_devices(target: &Devices, report: &mut Report) {
    for (index, entry) in listed(&target.boot_order).iter().enumerate() {
        if resolve(entry, listed(&target.disks), listed(&target.network_interfaces)).is_none() {
            report.refuse(
                format!("bootOrder[{index}]"),
                format_args!("names {entry}, which the VM does not have; correct or remove it"),
            );
        }
    }
}

/// `devices` must have their keys, so this follows the change that adds them.
pub fn spec(order: &[String], devices: &Devices) -> api::VirtualMachineConfigSpec {
    let resolved = order
        .iter()
        .filter_map(|entry| resolve(entry, listed(&devices.disks), listed(&devices.network_interfaces)));
    // An empty list would change nothing; one entry of the base type clears the order.
    let entries: Vec<Bootable> = if order.is_empty() { vec![Bootable::new()] } else { resolved.collect() };
    api::VirtualMachineConfigSpec::new()
        .with_boot_options(api::VirtualMachineBootOptions::new().with_boot_order(entries))
}
