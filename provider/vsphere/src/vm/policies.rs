//! Storage policies, which another service knows about and so are read only when asked for.

use super::schema::*;
use crate::prelude::*;

/// Fills in the policies of the VM and of its disks.
pub async fn read(cx: &Cx, vm: &mut VirtualMachine) -> Result<()> {
    let moid = vm.moref().id;
    let entity = |kind: &str, key: &str| api::PbmServerObjectRef::new().with_object_type(kind).with_key(key);
    let disk_key = |key: Option<i32>| format!("{moid}:{}", key.unwrap_or_default());
    let disks = vm.devices.disks.iter().flatten().map(|disk| entity("virtualDiskId", &disk_key(disk.key)));
    let entities: Vec<_> = std::iter::once(entity("virtualMachine", &moid)).chain(disks).collect();

    let manager =
        cx.vim().pbm().await?.profile_manager().context("the server has no storage policy manager")?;
    let results =
        cx.vim().call(api::PbmQueryAssociatedProfiles::new(manager).with_entities(entities)).await?;
    let policy = |key: &str| {
        let result =
            results.iter().find(|result| result.object().and_then(|object| object.key()) == Some(key));
        Some(result.and_then(|result| result.profile_id().next()?.unique_id()).unwrap_or("").to_owned())
    };
    vm.storage_policy_id = policy(&moid);
    vm.devices
        .disks
        .iter_mut()
        .flatten()
        .for_each(|disk| disk.storage_policy_id = policy(&disk_key(disk.key)));
    Ok(())
}

/// The request for a policy. An empty id takes the policy away.
pub fn spec(id: &str) -> api::VirtualMachineProfileSpec {
    match id {
        "" => api::VirtualMachineEmptyProfileSpec::new().into(),
        id => api::VirtualMachineDefinedProfileSpec::new().with_profile_id(id).into(),
    }
}
