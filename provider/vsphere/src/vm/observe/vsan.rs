//! vSAN reports a top-level folder by its UUID, and programs name it. Both spellings are one file.

use crate::common::vmdk::{may_be_vsan_spelling, normalize, vsan_spelling};
use crate::prelude::*;
use crate::vm::schema::*;

/// The datastore and the path of each disk and ISO image.
fn files(devices: &mut Devices) -> impl Iterator<Item = (&Option<String>, &mut String)> {
    let disks = devices.disks.iter_mut().flatten().map(|disk| (&disk.datastore_id, &mut disk.path));
    let images = devices.cdroms.iter_mut().flatten().map(|drive| (&drive.datastore_id, &mut drive.path));
    disks.chain(images).filter_map(|(datastore, path)| Some((datastore, path.as_mut()?)))
}

/// A VM's stored devices as the server spells them, so that they are recognized.
pub fn as_reported(known: &VirtualMachine) -> Devices {
    let mut devices = known.devices.clone();
    for (datastore, path) in files(&mut devices) {
        *path = known.facts.reported_path(given(datastore), path).to_owned();
    }
    devices
}

/// Spells each file as the program does, and notes the server's spelling for the steps that are offline.
pub async fn use_declared_spelling(cx: &Cx, vm: &mut VirtualMachine, declared: &Devices) -> Result<()> {
    let declared: Vec<String> =
        files(&mut declared.clone()).map(|(_, path)| normalize(disks::trim_path(path).as_str())).collect();
    let earlier = std::mem::take(&mut vm.facts.vsan_paths);
    for (datastore, reported) in files(&mut vm.devices) {
        let datastore = given(datastore).unwrap_or_default();
        let known: Vec<_> =
            earlier.iter().filter(|it| it.datastore == datastore && it.reported == *reported).collect();
        vm.facts.vsan_paths.extend(known.iter().copied().cloned());
        for named in declared.iter().filter(|named| may_be_vsan_spelling(reported, named)).collect::<Vec<_>>()
        {
            if known.iter().all(|it| it.named != *named) {
                if vsan_spelling(cx, datastore, named).await?.as_ref() != Some(reported) {
                    continue;
                }
                let (datastore, named, reported) = (datastore.to_owned(), named.clone(), reported.clone());
                vm.facts.vsan_paths.push(VsanPath { datastore, named, reported });
            }
            reported.clone_from(named);
            break;
        }
    }
    Ok(())
}
