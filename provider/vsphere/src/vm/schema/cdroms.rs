//! CD-ROM drives.

use super::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cdrom {
    /// Leaves the drive empty, for a console's own disc or for vApp properties.
    #[schemars(transform = live().default(false))]
    pub client_device: Option<bool>,
    /// The datastore that holds the ISO image. When omitted, the VM's.
    #[schemars(transform = live().default("").valid(ids::datastore))]
    pub datastore_id: Option<String>,
    /// The ISO image's path in that datastore.
    #[schemars(transform = live().default("").normalized(super::disks::trim_path))]
    pub path: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    pub key: Option<i32>,
    /// Where it sits, such as `ide:0:0`.
    #[schemars(transform = optional_output())]
    pub device_address: Option<String>,
    #[schemars(transform = private())]
    pub position: Option<i32>,
}

pub fn validate(drives: &[Cdrom], report: &mut Report) {
    for (index, drive) in drives.iter().enumerate() {
        match (drive.client_device == Some(true), given(&drive.path)) {
            (true, Some(_)) => report.refuse(
                format!("cdroms[{index}].path"),
                "cannot be set with clientDevice; remove one of them",
            ),
            (_, None) if given(&drive.datastore_id).is_some() => {
                report.refuse(
                    format!("cdroms[{index}].path"),
                    "is required with datastoreId, to name the ISO image",
                );
            }
            _ => {}
        }
    }
}
