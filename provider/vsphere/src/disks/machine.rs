//! A virtual machine as far as attaching a disk needs it.

use super::slots::{self, Bus, Slot};
use crate::common::vmdk;
use crate::prelude::*;

pub type Backing = api::VirtualDiskFlatVer2BackingInfo;

/// A VM's devices at one moment.
pub struct Machine {
    moref: MoRef,
    pub is_off: bool,
    is_suspended: bool,
    change_version: Option<String>,
    devices: Vec<api::VirtualDevice>,
}

/// The file that a disk is, then those that its snapshots froze.
pub fn chain(disk: &api::VirtualDisk) -> impl Iterator<Item = &Backing> {
    std::iter::successors(disk.backing().and_then(|backing| backing.downcast()), |link: &&Backing| {
        link.parent()
    })
}

pub fn location(link: &Backing) -> Option<(&str, String)> {
    Some((&link.datastore()?.id, vmdk::split(link.file_name()?)?.1))
}

impl Machine {
    pub async fn read(cx: &Cx, uuid: &str) -> Result<Option<Machine>> {
        let Some(moref) = cx.vim().find_by_uuid(uuid).await? else { return Ok(None) };
        let properties = ["config.changeVersion", "config.hardware.device", "runtime.powerState"];
        let Some(vm) = cx.vim().try_read::<api::VirtualMachine>(&moref, &properties).await? else {
            return Ok(None);
        };
        let hardware = vm.config().and_then(|config| config.hardware());
        let devices: Vec<_> = hardware.into_iter().flat_map(|hardware| hardware.device()).cloned().collect();
        ensure!(!devices.is_empty(), "{moref} does not list its devices; check that its host is connected");
        let power = vm.runtime().and_then(|runtime| runtime.power_state());
        Ok(Some(Machine {
            is_off: power == Some("poweredOff"),
            is_suspended: power == Some("suspended"),
            change_version: vm.config().and_then(|config| config.change_version()).map(str::to_owned),
            moref,
            devices,
        }))
    }

    pub fn disks(&self) -> impl Iterator<Item = &api::VirtualDisk> {
        self.devices.iter().filter_map(|device| device.downcast())
    }

    pub fn disk(&self, fits: impl Fn(&Backing) -> bool) -> Option<&api::VirtualDisk> {
        self.disks().find(|disk| chain(disk).any(&fits))
    }

    /// A disk's controller type, bus and unit, such as `scsi:0:15`.
    pub fn address_of(&self, disk: &api::VirtualDisk) -> Option<String> {
        self.slot_of(disk).map(|slot| format!("{}:{}:{}", slot.bus.name(), slot.bus_number, slot.unit))
    }

    pub fn slot_of(&self, disk: &api::VirtualDisk) -> Option<Slot> {
        slots::all(self.devices.iter()).into_iter().find(|slot| slot.holds(disk))
    }

    pub fn free_slot(&self, bus: Bus, number: Option<i32>) -> Result<Slot> {
        let mut slots = slots::all(self.devices.iter());
        slots.retain(|slot| slot.bus == bus && number.map_or(slot.exists_everywhere(), |n| n == slot.number));
        let bus = bus.name();
        ensure!(
            !slots.is_empty(),
            "the VM has no such {bus} controller; add one, or change controllerType or unitNumber"
        );
        slots.retain(|slot| !self.devices.iter().any(|device| slot.holds(device)));
        slots.into_iter().min_by_key(|slot| (slot.bus_number, -slot.unit)).with_context(|| match number {
            Some(number) => format!("unitNumber {number} is taken on {bus}; choose another, or leave it out"),
            None => format!("the VM's {bus} controllers are full; add one, or change controllerType"),
        })
    }

    pub fn require_hot_plug(&self, bus: Option<Bus>) -> Result<()> {
        ensure!(!self.is_suspended, "a suspended VM cannot gain or lose a disk; resume or stop it first");
        ensure!(
            self.is_off || bus != Some(Bus::Ide),
            "a running VM cannot gain or lose an IDE disk; stop it first"
        );
        Ok(())
    }

    /// There is never a file operation, so no file is made or deleted.
    pub async fn change(&self, cx: &Cx, doing: &str, operation: &str, disk: api::VirtualDisk) -> Result<()> {
        let change = api::VirtualDeviceConfigSpec::new().with_operation(operation).with_device(disk);
        let spec = api::VirtualMachineConfigSpec::new().with_change_version(self.change_version.as_deref());
        cx.run(doing, api::ReconfigVmTask::new(&self.moref).with_spec(spec.with_device_change([change])))
            .await
    }
}
