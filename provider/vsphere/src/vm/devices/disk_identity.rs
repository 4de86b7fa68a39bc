//! Edits of `disks` that can be read in two ways, one of which loses data. They are refused.

use super::disk_changes::{Step, is_deleted, steps};
use super::disks::Disk;
use crate::prelude::*;
use crate::vm::{VirtualMachine, given, listed};

pub fn review(comparison: &Comparison<VirtualMachine>, report: &mut Report) {
    let Comparison { live, target, declared, .. } = comparison;
    let steps = steps(target, live);
    let is_added_at = |old: &Disk| {
        steps.iter().any(|step| matches!(step, Step::Add(new) if new.address() == old.address()))
    };
    let is_deleted_at = |new: &Disk| {
        let is_there = |old: &Disk| old.address() == new.address() && is_deleted(old, target, live);
        steps.iter().any(|step| matches!(step, Step::Remove(old) if is_there(old)))
    };
    let edits = || {
        steps.iter().filter_map(|step| match step {
            Step::Edit { from, to } => Some((*from, *to, to.index()?)),
            _ => None,
        })
    };
    // Labels that shift along their disks look like one disk deleted, the others moved, and one added.
    let ends_in_new_disk = edits().any(|(from, ..)| is_added_at(from));
    for (from, to, index) in edits() {
        if ends_in_new_disk && is_deleted_at(to) {
            report.refuse(
                format!("disks[{index}].label"),
                format_args!(
                    "is now that of the disk at {}, which would move onto a deleted disk's place; to rename, first give the disks labels that none has, or else remove that disk in an update of its own",
                    from.address()
                ),
            );
        }
        let names_file =
            listed(&declared.devices.disks).get(index).is_some_and(|entry| entry.file() == from.file());
        if from.is_attached() && !to.is_attached() && !names_file {
            report.refuse(
                format!("disks[{index}]"),
                format_args!(
                    "would take over the attached disk {}, and delete it with the VM; to do that, keep its path, or else remove that disk in an update of its own",
                    given(&from.path).unwrap_or(&from.label)
                ),
            );
        }
    }
}
