//! Where a disk can sit in a virtual machine, numbered as a VM's `disks[].unitNumber` is.

use crate::common::hardware::Address;
pub use crate::common::hardware::Bus;
use crate::prelude::*;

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
    let controllers = devices.filter_map(|device| device.downcast::<api::VirtualController>());
    let controllers = controllers.filter_map(|c| Some((Bus::of(c)?, c.key()?, c.bus_number()?)));
    let slots = controllers.flat_map(|(bus, controller_key, bus_number)| {
        (0..bus.slots()).map(move |index| {
            let address = Address { controller: bus_number, ..Address::from_unit_number(bus, index) };
            Slot { bus, controller_key, unit: address.unit, number: address.unit_number(), bus_number }
        })
    });
    slots.collect()
}
