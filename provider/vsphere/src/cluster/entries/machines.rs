//! Programs name virtual machines by UUID, and clusters by managed object id.

use futures_util::future::try_join_all;

use crate::prelude::*;

/// Each machine that still exists, with its UUID unless it is inaccessible.
async fn identify(cx: &Cx, machines: Vec<MoRef>) -> Result<Vec<(MoRef, Option<String>)>> {
    let readings = cx.vim().read_many::<api::VirtualMachine>(&machines, &["config.uuid"]).await;
    let mut identified = Vec::new();
    for (machine, reading) in machines.into_iter().zip(readings) {
        match reading {
            Err(error) if error.is_gone(&machine) => {}
            reading => {
                let uuid = reading?.config().and_then(|config| config.uuid()).map(str::to_owned);
                identified.push((machine, uuid));
            }
        }
    }
    Ok(identified)
}

pub async fn uuids(cx: &Cx, machines: Vec<MoRef>) -> Result<Vec<String>> {
    let mut uuids: Vec<String> = identify(cx, machines).await?.into_iter().filter_map(|(_, id)| id).collect();
    uuids.sort();
    Ok(uuids)
}

pub async fn uuid(cx: &Cx, machine: &MoRef) -> Result<String> {
    let uuid = uuids(cx, vec![machine.clone()]).await?.pop();
    uuid.with_context(|| format!("{machine} is gone or inaccessible; check it in vCenter and try again"))
}

/// The machine with this UUID, given the name of the property that holds it.
pub async fn find(cx: &Cx, property: &str, uuid: &str) -> Result<MoRef> {
    cx.vim().find_by_uuid(uuid).await?.with_context(|| {
        format!("{property}: there is no virtual machine {uuid}; use the id from getVirtualMachine")
    })
}

/// The members that a group or rule is to have. An inaccessible one of `current` stays, as nothing tells
/// whose it is.
pub async fn members(cx: &Cx, uuids: &[String], current: Vec<MoRef>) -> Result<Vec<MoRef>> {
    let mut members = identify(cx, current).await?;
    members.retain(|(_, id)| {
        id.as_ref().is_none_or(|id| uuids.iter().any(|uuid| uuid.eq_ignore_ascii_case(id)))
    });
    let is_member =
        |uuid: &str| members.iter().flat_map(|(_, id)| id).any(|id| id.eq_ignore_ascii_case(uuid));
    let joining = uuids.iter().filter(|uuid| !is_member(uuid));
    let searches: Vec<_> = joining.map(|uuid| find(cx, "virtualMachineIds", uuid)).collect();
    let mut all = try_join_all(searches).await?;
    all.extend(members.into_iter().map(|(machine, _)| machine));
    all.sort();
    all.dedup();
    Ok(all)
}
