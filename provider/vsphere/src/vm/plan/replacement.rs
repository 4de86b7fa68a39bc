//! What replacing a VM does to its disks.

use crate::prelude::*;
use crate::vm::schema::disk_matcher::{Ownership, match_disks};
use crate::vm::schema::*;

/// The old VM is deleted as the stack holds it, so a protection that comes with the same edit is too late.
pub fn erased_disks(comparison: &Comparison<VirtualMachine>, objections: &mut Report) -> Vec<String> {
    let (live, target) = (&comparison.live, &comparison.target);
    let (owned_uuids, mut erased) = (&live.facts.owned_disks, Vec::new());
    for pair in match_disks(listed(&target.devices.disks), listed(&live.devices.disks), owned_uuids) {
        let (Some(disk), Ownership::Owned) = (pair.present, pair.ownership) else { continue };
        erased.push(format!("the disk {}", disk.label));
        if let Some(wanted) = pair.wanted.filter(|it| Ownership::of(it, owned_uuids) != Ownership::Owned) {
            let property = if wanted.is_attached() { "attach" } else { "keepOnRemove" };
            objections.refuse(
                wanted.input_path(property),
                "comes with a change that replaces the VM, which would still erase that disk; apply it first, by itself",
            );
        }
    }
    // Inputs, which are all that some engines give to Check, do not list what came from the source.
    if live.uuid.is_none() && live.origin.has_source() && erased.is_empty() {
        erased.push("its disks".to_owned());
    }
    erased
}
