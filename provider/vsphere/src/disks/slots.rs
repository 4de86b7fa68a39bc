//! Where a disk can sit in a virtual machine, numbered as a VM's `disks[].unitNumber` is.

use crate::prelude::*;

/// The slot that a SCSI controller takes itself.
const SCSI_OWN_UNIT: i32 = 7;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bus {
    Scsi,
    Sata,
    Nvme,
    Ide,
}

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
    fn span(self) -> i32 {
        match self {
            Bus::Scsi => 15,
            Bus::Sata => 30,
            Bus::Nvme => 64,
            Bus::Ide => 2,
        }
    }

    fn of(device: &api::VirtualDevice) -> Option<Bus> {
        let kinds = [
            (device.is::<api::VirtualSCSIController>(), Bus::Scsi),
            (device.is::<api::VirtualSATAController>(), Bus::Sata),
            (device.is::<api::VirtualNVMEController>(), Bus::Nvme),
            (device.is::<api::VirtualIDEController>(), Bus::Ide),
        ];
        kinds.into_iter().find_map(|(is, bus)| is.then_some(bus))
    }
}

pub struct Slot {
    pub bus: Bus,
    pub controller_key: i32,
    /// The unit on its controller, which is what vSphere counts.
    pub unit: i32,
    /// The unit across all controllers of its type, which is what programs write.
    pub number: i32,
    pub bus_number: i32,
}

impl Slot {
    pub fn holds(&self, device: &api::VirtualDevice) -> bool {
        (device.controller_key(), device.unit_number()) == (Some(self.controller_key), Some(self.unit))
    }

    /// Before hardware version 21 an NVMe controller has no more than these.
    pub fn exists_everywhere(&self) -> bool {
        self.bus != Bus::Nvme || self.unit < 15
    }
}

/// Every slot of every controller, taken or not.
pub fn all<'a>(devices: impl Iterator<Item = &'a api::VirtualDevice>) -> Vec<Slot> {
    let controllers = devices.filter_map(|device| {
        Some((Bus::of(device)?, device.key()?, device.downcast::<api::VirtualController>()?.bus_number()?))
    });
    let slots = controllers.flat_map(|(bus, controller_key, bus_number)| {
        (0..bus.span()).map(move |index| Slot {
            bus,
            controller_key,
            unit: index + i32::from(bus == Bus::Scsi && index >= SCSI_OWN_UNIT),
            number: bus_number.saturating_mul(bus.span()).saturating_add(index),
            bus_number,
        })
    });
    slots.collect()
}
