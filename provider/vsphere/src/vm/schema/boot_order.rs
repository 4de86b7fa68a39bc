//! The boot order. Programs name devices; vSphere lists their keys.

use super::*;

pub type Bootable = api::VirtualMachineBootOptionsBootableDevice;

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

/// The device that an entry names, if the VM has it.
pub fn resolve(entry: &str, disks: &[Disk], nics: &[Nic]) -> Option<Bootable> {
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
