//! Where a disk or CD-ROM sits. Programs number the slots of each kind of controller straight through.

use std::fmt;

use super::{Devices, Hardware};
use crate::prelude::*;
use crate::vm::listed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bus {
    #[default]
    Scsi,
    Sata,
    Nvme,
    Ide,
}

/// A SCSI controller takes this unit for itself.
const SCSI_CONTROLLER_UNIT: i32 = 7;

impl Bus {
    pub fn name(self) -> &'static str {
        match self {
            Bus::Scsi => "scsi",
            Bus::Sata => "sata",
            Bus::Nvme => "nvme",
            Bus::Ide => "ide",
        }
    }

    /// How many unit numbers each controller stands for.
    pub fn slots(self) -> i32 {
        match self {
            Bus::Scsi => 15,
            Bus::Sata => 30,
            Bus::Nvme => 64,
            Bus::Ide => 2,
        }
    }

    pub fn of(controller: &api::VirtualController) -> Option<Bus> {
        let kinds = [
            (controller.is::<api::VirtualSCSIController>(), Bus::Scsi),
            (controller.is::<api::VirtualSATAController>(), Bus::Sata),
            (controller.is::<api::VirtualNVMEController>(), Bus::Nvme),
            (controller.is::<api::VirtualIDEController>(), Bus::Ide),
        ];
        kinds.into_iter().find_map(|(matches, bus)| matches.then_some(bus))
    }

    pub fn controller<'a>(self, hardware: Hardware<'a>, number: i32) -> Option<&'a api::VirtualController> {
        hardware
            .all::<api::VirtualController>()
            .find(|c| Bus::of(c) == Some(self) && c.bus_number() == Some(number))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub bus: Bus,
    pub controller: i32,
    /// The unit on that controller, as vSphere counts.
    pub unit: i32,
}

impl Address {
    pub fn from_unit_number(bus: Bus, unit_number: i32) -> Address {
        let slot = unit_number % bus.slots();
        let skips_controller = bus == Bus::Scsi && slot >= SCSI_CONTROLLER_UNIT;
        Address { bus, controller: unit_number / bus.slots(), unit: slot + i32::from(skips_controller) }
    }

    pub fn unit_number(self) -> i32 {
        let skipped_controller = self.bus == Bus::Scsi && self.unit > SCSI_CONTROLLER_UNIT;
        self.controller
            .saturating_mul(self.bus.slots())
            .saturating_add(self.unit - i32::from(skipped_controller))
    }

    pub fn of(hardware: Hardware, device: &api::VirtualDevice) -> Option<Address> {
        let controller: &api::VirtualController = hardware.by_key(device.controller_key())?;
        Some(Address {
            bus: Bus::of(controller)?,
            controller: controller.bus_number()?,
            unit: device.unit_number()?,
        })
    }

    pub fn controller_key(self, hardware: Hardware) -> Option<i32> {
        self.bus.controller(hardware, self.controller)?.key()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.bus.name(), self.controller, self.unit)
    }
}

/// The addresses that are still free once the target's disks are in place.
pub struct Slots<'a> {
    pub hardware: Hardware<'a>,
    taken: Vec<Address>,
}

impl<'a> Slots<'a> {
    pub fn new(hardware: Hardware<'a>, target: &Devices) -> Self {
        let drives = listed(&target.cdroms)
            .iter()
            .filter_map(|drive| Address::of(hardware, hardware.by_key(drive.key)?));
        Slots {
            hardware,
            taken: listed(&target.disks).iter().map(|disk| disk.address()).chain(drives).collect(),
        }
    }

    /// IDE first, because a drive on SATA would take the unit that the next disk there expects.
    pub fn take_for_cdrom(&mut self) -> Option<Address> {
        let ide = (0..4).map(|number| Address::from_unit_number(Bus::Ide, number));
        let sata = (0..Bus::Sata.slots()).rev().map(|number| Address::from_unit_number(Bus::Sata, number));
        let free = ide
            .chain(sata)
            .find(|at| at.controller_key(self.hardware).is_some() && !self.taken.contains(at))?;
        self.taken.push(free);
        Some(free)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unit_numbers_round_trip_and_skip_the_scsi_controller() {
        for bus in [Bus::Scsi, Bus::Sata, Bus::Nvme, Bus::Ide] {
            (0..256)
                .for_each(|number| assert_eq!(Address::from_unit_number(bus, number).unit_number(), number));
        }
        let shown = [6, 7, 14, 15].map(|number| Address::from_unit_number(Bus::Scsi, number).to_string());
        assert_eq!(shown, ["scsi:0:6", "scsi:0:8", "scsi:0:15", "scsi:1:0"]);
    }
}
