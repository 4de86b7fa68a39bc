//! Storage controllers. A count of N speaks for controllers 0 to N-1, and any beyond are left alone.

use super::*;
use crate::common::hardware::Bus;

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

impl Controllers {
    pub fn count(&self, bus: Bus) -> Option<i32> {
        match bus {
            Bus::Scsi => self.scsi_controller_count,
            Bus::Sata => self.sata_controller_count,
            Bus::Nvme => self.nvme_controller_count,
            Bus::Ide => self.ide_controller_count,
        }
    }
}
