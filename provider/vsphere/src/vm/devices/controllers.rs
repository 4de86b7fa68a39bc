//! Storage controllers. A count of N speaks for controllers 0 to N-1, and any beyond are left alone.

use super::bus::Bus;
use super::{Devices, Edits, Hardware, Reading};
use crate::prelude::*;
use crate::vm::listed;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controllers {
    /// The number of SCSI controllers, each with 15 units.
    #[schemars(transform = restart().default(1).between(0, 4))]
    pub scsi_controller_count: Option<i32>,
    /// The model of the SCSI controllers. The output is `mixed` if they differ.
    #[schemars(transform = restart().default("pvscsi").one_of(&["pvscsi", "lsilogic", "lsilogic-sas"]))]
    pub scsi_type: Option<String>,
    /// Whether other VMs may share the SCSI buses.
    #[schemars(transform = restart().default("noSharing").one_of(&["noSharing", "physicalSharing", "virtualSharing"]))]
    pub scsi_bus_sharing: Option<String>,
    /// The number of SATA controllers, each with 30 units.
    #[schemars(transform = restart().default(0).between(0, 4))]
    pub sata_controller_count: Option<i32>,
    /// The number of NVMe controllers, each with 64 units.
    #[schemars(transform = restart().default(0).between(0, 4))]
    pub nvme_controller_count: Option<i32>,
    /// How many of the two IDE controllers that every VM has may carry disks, two each.
    #[schemars(transform = live().default(2).between(1, 2))]
    pub ide_controller_count: Option<i32>,
}

const MOST: i32 = 4;

fn scsi_type(controller: &api::VirtualController) -> &'static str {
    match controller.type_name() {
        "ParaVirtualSCSIController" => "pvscsi",
        "VirtualLsiLogicController" => "lsilogic",
        "VirtualLsiLogicSASController" => "lsilogic-sas",
        _ => "buslogic",
    }
}

fn scsi_sharing(controller: &api::VirtualController) -> &str {
    controller
        .downcast::<api::VirtualSCSIController>()
        .and_then(|scsi| scsi.shared_bus())
        .unwrap_or("noSharing")
}

/// The model and the sharing mode of the first `count` SCSI controllers.
pub fn scsi_summary(hardware: Hardware, count: i32) -> [Option<String>; 2] {
    let describers: [fn(&api::VirtualController) -> &str; 2] =
        [|controller| scsi_type(controller), scsi_sharing];
    describers.map(|describe| {
        let mut values =
            (0..count.min(MOST)).filter_map(|number| Bus::Scsi.controller(hardware, number)).map(describe);
        let first = values.next()?;
        Some(if values.all(|value| value == first) { first } else { "mixed" }.to_owned())
    })
}

impl Controllers {
    pub fn count(&self, bus: Bus) -> Option<i32> {
        match bus {
            Bus::Scsi => self.scsi_controller_count,
            Bus::Sata => self.sata_controller_count,
            Bus::Nvme => self.nvme_controller_count,
            Bus::Ide => self.ide_controller_count,
        }
    }

    pub fn read(reading: &Reading) -> Controllers {
        let declared = reading.declared.map(|declared| &declared.controllers);
        let count = |bus: Bus| {
            let present =
                (0..MOST).take_while(|number| bus.controller(reading.hardware, *number).is_some()).count();
            Some(declared.and_then(|declared| declared.count(bus)).unwrap_or(MOST).min(present as i32))
        };
        let [model, sharing] = scsi_summary(reading.hardware, count(Bus::Scsi).unwrap_or_default());
        Controllers {
            scsi_controller_count: count(Bus::Scsi),
            // With no controller there is nothing to contradict the program.
            scsi_type: model.or_else(|| declared?.scsi_type.clone()).or(Some("pvscsi".into())),
            scsi_bus_sharing: sharing
                .or_else(|| declared?.scsi_bus_sharing.clone())
                .or(Some("noSharing".into())),
            sata_controller_count: count(Bus::Sata),
            nvme_controller_count: count(Bus::Nvme),
            ide_controller_count: count(Bus::Ide),
        }
    }

    /// Adds missing controllers, and changes the model or sharing of the SCSI ones.
    pub fn additions(&self, live: &Controllers, hardware: Hardware) -> Edits {
        let mut edits = Edits::default();
        let model = self.scsi_type.as_deref().filter(|model| *model != "mixed");
        let sharing = self.scsi_bus_sharing.as_deref().filter(|sharing| *sharing != "mixed");
        let grows = self.scsi_controller_count > live.scsi_controller_count;
        let is_touched =
            grows || self.scsi_type != live.scsi_type || self.scsi_bus_sharing != live.scsi_bus_sharing;
        for number in (0..self.scsi_controller_count.unwrap_or_default()).filter(|_| is_touched) {
            let old = Bus::Scsi.controller(hardware, number);
            let sharing = sharing.or(old.map(scsi_sharing)).unwrap_or("noSharing");
            match old.and_then(|old| old.downcast::<api::VirtualSCSIController>()) {
                Some(old) if model.is_none_or(|model| model == scsi_type(old)) => {
                    if sharing != scsi_sharing(old) {
                        edits.edit(old.clone().with_shared_bus(sharing));
                    }
                }
                old => {
                    let key = edits.new_key();
                    edits.add(new_scsi(model).with_key(key).with_bus_number(number).with_shared_bus(sharing));
                    old.inspect(|old| hand_over(&mut edits, hardware, old, key));
                }
            }
        }
        let blanks: [(Bus, api::VirtualController); 2] = [
            (Bus::Sata, api::VirtualAHCIController::new().into()),
            (Bus::Nvme, api::VirtualNVMEController::new().into()),
        ];
        for (bus, blank) in blanks {
            for number in
                (0..self.count(bus).unwrap_or_default()).filter(|n| bus.controller(hardware, *n).is_none())
            {
                let key = edits.new_key();
                edits.add(blank.clone().with_key(key).with_bus_number(number));
            }
        }
        edits
    }

    /// Removes the controllers that the count no longer covers. vSphere would take their devices with them.
    pub fn removals(&self, live: &Controllers, hardware: Hardware) -> Result<Edits> {
        let mut edits = Edits::default();
        for (bus, number) in self.dropped(live) {
            let Some(controller) = bus.controller(hardware, number) else { continue };
            let is_empty = hardware
                .all::<api::VirtualDevice>()
                .all(|device| device.controller_key() != controller.key());
            ensure!(
                is_empty,
                "{0}ControllerCount: {0} controller {number} still has devices; remove them first",
                bus.name()
            );
            edits.remove(controller.clone());
        }
        Ok(edits)
    }

    fn dropped(&self, live: &Controllers) -> impl Iterator<Item = (Bus, i32)> {
        let counts = |bus| Some((bus, self.count(bus)?..live.count(bus)?));
        [Bus::Scsi, Bus::Sata, Bus::Nvme]
            .into_iter()
            .filter_map(counts)
            .flat_map(|(bus, gone)| gone.map(move |n| (bus, n)))
    }
}

pub fn refuse_removal_in_use(target: &Devices, live: &Devices, report: &mut Report) {
    for (bus, number) in target.controllers.dropped(&live.controllers) {
        let prefix = format!("{}:{number}:", bus.name());
        let disks = listed(&target.disks).iter().map(|disk| disk.address().to_string());
        let drives = listed(&target.cdroms).iter().filter_map(|drive| drive.device_address.clone());
        if let Some(address) = disks.chain(drives).find(|address| address.starts_with(&prefix)) {
            let reason = format!(
                "would remove the controller of the device at {address}; remove that first, or keep the count above {number}"
            );
            report.refuse(format!("{}ControllerCount", bus.name()), reason);
        }
    }
}

fn new_scsi(model: Option<&str>) -> api::VirtualSCSIController {
    match model {
        Some("lsilogic") => api::VirtualLsiLogicController::new().into(),
        Some("lsilogic-sas") => api::VirtualLsiLogicSASController::new().into(),
        _ => api::ParaVirtualSCSIController::new().into(),
    }
}

/// A controller's model cannot be edited: a new one replaces it and takes over its devices.
fn hand_over(edits: &mut Edits, hardware: Hardware, old: &api::VirtualSCSIController, new_key: i32) {
    edits.remove(old.clone());
    for device in hardware.all::<api::VirtualDevice>().filter(|device| device.controller_key() == old.key()) {
        edits.edit(device.clone().with_controller_key(new_key));
    }
}
