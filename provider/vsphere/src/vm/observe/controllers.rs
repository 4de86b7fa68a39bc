//! Reading storage controllers.

use super::devices::Context;
use crate::common::hardware::{Bus, Hardware};
use crate::prelude::*;
use crate::vm::schema::*;

const MOST: i32 = 4;

pub fn scsi_type(controller: &api::VirtualController) -> &'static str {
    match controller.type_name() {
        "ParaVirtualSCSIController" => "pvscsi",
        "VirtualLsiLogicController" => "lsilogic",
        "VirtualLsiLogicSASController" => "lsilogic-sas",
        _ => "buslogic",
    }
}

pub fn scsi_sharing(controller: &api::VirtualController) -> &str {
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
    pub fn read(context: &Context) -> Controllers {
        let declared = context.declared.map(|declared| &declared.controllers);
        let count = |bus: Bus| {
            let present =
                (0..MOST).take_while(|number| bus.controller(context.hardware, *number).is_some()).count();
            Some(declared.and_then(|declared| declared.count(bus)).unwrap_or(MOST).min(present as i32))
        };
        let [model, sharing] = scsi_summary(context.hardware, count(Bus::Scsi).unwrap_or_default());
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
}
