//! The requests for CD-ROM drives.

use super::edits::{Edits, connection};
use crate::common::hardware::{Address, Bus, Hardware};
use crate::prelude::*;
use crate::vm::plan::DeviceChange;
use crate::vm::schema::*;
use crate::vm::site;

/// `disks` are the addresses that the VM's disks will have, and `home` is the id of the VM's datastore.
pub async fn add_changes(
    cx: &Cx,
    edits: &mut Edits,
    hardware: Hardware<'_>,
    planned: &[DeviceChange<Cdrom>],
    disks: &[Address],
    home: &str,
) -> Result<()> {
    let is_removed =
        |key| planned.iter().any(|it| matches!(it, DeviceChange::Remove(drive) if drive.key == key));
    let staying = hardware.all::<api::VirtualCdrom>().filter(|drive| !is_removed(drive.key()));
    let mut taken: Vec<Address> = staying.filter_map(|drive| Address::of(hardware, drive)).collect();
    taken.extend(disks);
    for change in planned {
        match change {
            DeviceChange::Remove(drive) => edits.remove_by_key(hardware, drive.key),
            DeviceChange::Edit { from, to } => {
                let device: &api::VirtualCdrom = hardware.expect(from.key, "a CD-ROM drive")?;
                edits.edit(load(cx, device.clone(), to, home).await?);
            }
            DeviceChange::Add(drive) => {
                let index = drive.position.unwrap_or_default();
                let full = || format!("cdroms[{index}]: no IDE unit is free; set sataControllerCount to 1");
                let address = free_address(hardware, &taken).with_context(full)?;
                taken.push(address);
                let device =
                    api::VirtualCdrom::new().with_key(edits.new_key()).with_unit_number(address.unit);
                edits.add(
                    load(cx, device.with_controller_key(address.controller_key(hardware)), drive, home)
                        .await?,
                );
            }
        }
    }
    Ok(())
}

/// IDE first, because a drive on SATA would take the unit that the next disk there expects.
fn free_address(hardware: Hardware, taken: &[Address]) -> Option<Address> {
    let ide = (0..4).map(|number| Address::from_unit_number(Bus::Ide, number));
    let sata = (0..Bus::Sata.slots()).rev().map(|number| Address::from_unit_number(Bus::Sata, number));
    ide.chain(sata).find(|at| at.controller_key(hardware).is_some() && !taken.contains(at))
}

async fn load(cx: &Cx, device: api::VirtualCdrom, drive: &Cdrom, home: &str) -> Result<api::VirtualCdrom> {
    let Some(path) = given(&drive.path) else {
        let client = api::VirtualCdromRemoteAtapiBackingInfo::new().with_device_name("");
        // It is connected at boot, when vCenter may have the vApp properties to put in it.
        return Ok(device
            .with_backing(client)
            .with_connectable(connection(false).with_start_connected(true)));
    };
    let (id, index) = (given(&drive.datastore_id).unwrap_or(home), drive.position.unwrap_or_default());
    let name = site::datastore_name(cx, &format!("cdroms[{index}].datastoreId"), id).await?;
    site::require_same_datastore(&format!("cdroms[{index}]"), path, &name)?;
    let iso = api::VirtualCdromIsoBackingInfo::new()
        .with_datastore(MoRef::of::<api::Datastore>(id))
        .with_file_name(format!("[{name}] {}", disks::trim_path(path)));
    Ok(device.with_backing(iso).with_connectable(connection(true)))
}
