//! CD-ROM drives.

use super::bus::{Address, Slots};
use super::{Edits, Positional, Reading, altered, carry_positions, connection, dropped, split_path};
use crate::prelude::*;
use crate::vm::{VirtualMachine, given, listed, owned, placement};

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
    #[schemars(transform = live().default("").normalized(|path| path.trim_start_matches('/').to_owned()))]
    pub path: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    pub key: Option<i32>,
    /// Where it sits, such as `ide:0:0`.
    #[schemars(transform = optional_output())]
    pub device_address: Option<String>,
    #[serde(rename = "__position")]
    #[schemars(transform = optional_output())]
    pub position: Option<i32>,
}

impl Positional for Cdrom {
    fn key(&self) -> Option<i32> {
        self.key
    }

    fn position(&mut self) -> &mut Option<i32> {
        &mut self.position
    }

    fn resembles(&self, known: &Cdrom) -> bool {
        known.key.is_none() || self.device_address == known.device_address
    }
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

/// An emptied drive becomes a client device, so only one that is otherwise already can be neither.
pub fn review(declared: &[Cdrom], live: &[Cdrom], report: &mut Report) {
    for (index, drive) in declared.iter().enumerate() {
        let position = i32::try_from(index).ok();
        let unclaimed = || live.get(index).filter(|old| old.position.is_none());
        let old = live.iter().find(|old| old.position == position).or_else(unclaimed);
        let is_empty = given(&drive.path).is_none() && old.is_none_or(|old| old.client_device == Some(true));
        if drive.client_device == Some(false) && is_empty {
            report.refuse(
                format!("cdroms[{index}].path"),
                "is required when clientDevice is false; name an ISO image, or set clientDevice to true",
            );
        }
    }
}

pub fn read(reading: &Reading) -> Vec<Cdrom> {
    let describe = |drive: &api::VirtualCdrom| {
        let iso = drive.backing().and_then(|backing| backing.downcast::<api::VirtualCdromIsoBackingInfo>());
        Cdrom {
            client_device: drive
                .backing()
                .map(|backing| backing.is::<api::VirtualDeviceRemoteDeviceBackingInfo>()),
            datastore_id: Some(
                iso.and_then(|iso| iso.datastore())
                    .map_or_else(String::new, |datastore| datastore.id.clone()),
            ),
            path: owned(iso.and_then(|iso| iso.file_name()).map(|full| split_path(full).1).or(Some(""))),
            key: drive.key(),
            device_address: Address::of(reading.hardware, drive).map(|address| address.to_string()),
            position: None,
        }
    };
    let mut drives: Vec<Cdrom> = reading.hardware.all().map(describe).collect();
    drives.sort_by_key(|drive| drive.key);
    carry_positions(&mut drives, reading.known.map(|known| listed(&known.cdroms)));
    drives
}

pub async fn add_changes(
    cx: &Cx,
    edits: &mut Edits,
    slots: &mut Slots<'_>,
    target: &VirtualMachine,
    live: &VirtualMachine,
    declared: &VirtualMachine,
) -> Result<()> {
    let (hardware, wanted, present) =
        (slots.hardware, listed(&target.devices.cdroms), listed(&live.devices.cdroms));
    for drive in dropped(wanted, present).filter_map(|drive| hardware.by_key::<api::VirtualDevice>(drive.key))
    {
        edits.remove(drive.clone());
    }
    let medium = |drive: &Cdrom| (drive.client_device, drive.datastore_id.clone(), drive.path.clone());
    for (drive, old) in
        altered(wanted, present).filter(|(new, old)| old.map(medium) != Some(medium(new))).collect::<Vec<_>>()
    {
        let index = drive.position.unwrap_or_default();
        // The target may still hold an image that the program never named.
        let is_emptied = listed(&declared.devices.cdroms)
            .get(index as usize)
            .is_some_and(|d| d.client_device == Some(true));
        let (backing, is_connected): (api::VirtualDeviceBackingInfo, _) = match given(&drive.path)
            .filter(|_| !is_emptied)
        {
            Some(path) => {
                let id =
                    given(&drive.datastore_id).or(given(&target.placement.datastore_id)).unwrap_or_default();
                let name = placement::datastore_name(cx, &format!("cdroms[{index}].datastoreId"), id).await?;
                let iso =
                    api::VirtualCdromIsoBackingInfo::new().with_datastore(MoRef::of::<api::Datastore>(id));
                (iso.with_file_name(format!("[{name}] {}", path.trim_start_matches('/'))).into(), true)
            }
            None => (api::VirtualCdromRemoteAtapiBackingInfo::new().with_device_name("").into(), false),
        };
        let load = |device: api::VirtualCdrom| {
            device.with_backing(backing).with_connectable(connection(is_connected))
        };
        match old {
            Some(old) => {
                edits.edit(load(hardware.expect::<api::VirtualCdrom>(old.key, "a CD-ROM drive")?.clone()))
            }
            None => {
                let full = || format!("cdroms[{index}]: no IDE unit is free; set sataControllerCount to 1");
                let address = slots.take_for_cdrom().with_context(full)?;
                let device =
                    api::VirtualCdrom::new().with_key(edits.new_key()).with_unit_number(address.unit);
                edits.add(load(device.with_controller_key(address.controller_key(hardware))));
            }
        }
    }
    Ok(())
}
