//! Planning the plain settings.

use super::Observed;
use crate::prelude::*;
use crate::vm::schema::*;

impl Settings {
    /// What to send to go from `before` to these settings, with everything else unset.
    pub fn changed_from(&self, before: &Settings) -> Settings {
        let (mut changed, old) = (serde_json::json!(self), serde_json::json!(before));
        if let Some(fields) = changed.as_object_mut() {
            fields.retain(|name, value| *value != old[name]);
        }
        // Every field is optional, so any subset of them decodes.
        let mut changed: Settings = serde_json::from_value(changed).unwrap_or_default();
        // A task of its own upgrades it.
        changed.hardware_version = None;
        // vSphere takes a level and its count together.
        if changed.cpu_share_level.is_some() || changed.cpu_share_count.is_some() {
            (changed.cpu_share_level, changed.cpu_share_count) =
                (self.cpu_share_level.clone(), self.cpu_share_count);
        }
        if changed.memory_share_level.is_some() || changed.memory_share_count.is_some() {
            changed.memory_share_level.clone_from(&self.memory_share_level);
            changed.memory_share_count = self.memory_share_count;
        }
        // vSphere refuses periodic synchronization where none is allowed.
        if changed.sync_time_with_host == Some(false) && before.sync_time_with_host_periodically == Some(true)
        {
            changed.sync_time_with_host_periodically = Some(false);
        }
        if changed.num_cores_per_numa_node == Some(0) && before.num_cores_per_numa_node.is_none() {
            changed.num_cores_per_numa_node = None;
        }
        changed
    }

    /// Where a source's value conflicts with a declared one, the default takes its place.
    pub fn resolve_conflicts(&mut self, declared: &Settings) {
        if declared.num_cores_per_socket.is_none_or(|cores| cores == 0) && !self.cores_divide_cpus() {
            self.num_cores_per_socket = Some(1);
        }
        if declared.memory_reservation.is_some_and(|reserved| Some(reserved) != self.memory) {
            self.memory_reservation_locked_to_max = declared.memory_reservation_locked_to_max.or(Some(false));
        }
        if declared.memory_reservation.is_none() && self.memory_reservation > self.memory {
            self.memory_reservation =
                if self.memory_reservation_locked_to_max == Some(true) { self.memory } else { Some(0) };
        }
        if self.firmware.as_deref() == Some("bios") {
            self.efi_secure_boot_enabled = declared.efi_secure_boot_enabled.or(Some(false));
            self.vbs_enabled = declared.vbs_enabled.or(Some(false));
        }
    }

    fn cores_divide_cpus(&self) -> bool {
        self.num_cpus
            .zip(self.num_cores_per_socket)
            .is_none_or(|(cpus, cores)| cores <= 0 || cpus % cores == 0)
    }

    /// Refuses what vSphere would, among the settings that differ from `before`.
    pub fn refuse_impossible(&self, before: &Settings, is_new: bool, report: &mut Report) {
        let shown = |number: Option<i32>| number.unwrap_or_default();
        let cpus_change =
            (self.num_cpus, self.num_cores_per_socket) != (before.num_cpus, before.num_cores_per_socket);
        if cpus_change && !self.cores_divide_cpus() {
            let (cpus, cores) = (shown(self.num_cpus), shown(self.num_cores_per_socket));
            report.refuse(
                "numCpus",
                format_args!("{cpus} is not a multiple of numCoresPerSocket {cores}; change one of them"),
            );
        }
        if let Some(memory) = self.memory {
            if self.memory != before.memory && memory % 4 != 0 {
                report.refuse("memory", "must be a multiple of 4 MiB");
            }
            let changes =
                (self.memory, self.memory_reservation) != (before.memory, before.memory_reservation);
            if changes
                && self.memory_reservation > self.memory
                && self.memory_reservation_locked_to_max != Some(true)
            {
                report.refuse(
                    "memoryReservation",
                    format_args!("exceeds the {memory} MiB of memory; set it to that or less"),
                );
            }
        }
        let boot_changes = (&self.firmware, self.efi_secure_boot_enabled)
            != (&before.firmware, before.efi_secure_boot_enabled);
        if boot_changes
            && self.efi_secure_boot_enabled == Some(true)
            && self.firmware.as_deref() == Some("bios")
        {
            report.refuse("efiSecureBootEnabled", "needs EFI; set firmware to \"efi\", or set this to false");
        }
        let turns_periodic =
            self.sync_time_with_host_periodically > before.sync_time_with_host_periodically.or(Some(false));
        if turns_periodic && self.sync_time_with_host == Some(false) {
            report.refuse("syncTimeWithHostPeriodically", "needs syncTimeWithHost; set that to true");
        }
        if self.hardware_version.is_some() && self.hardware_version < before.hardware_version {
            let current = shown(before.hardware_version);
            let problem = if is_new { "be below the source's" } else { "be lowered from" };
            report.refuse(
                "hardwareVersion",
                format_args!("cannot {problem} {current}; set it to that or more"),
            );
        }
    }
}

/// Old hardware keeps its cores per socket when the program leaves the choice to vSphere.
pub fn refuse_uneven_sockets(goal: &Settings, observed: &Observed, report: &mut Report) {
    if let (Some(cpus), Some(cores)) = (goal.num_cpus, observed.facts.fixed_cores_per_socket)
        && goal.num_cores_per_socket == Some(0)
        && !goal.has_cpu_topology()
        && cpus.checked_rem(cores) > Some(0)
    {
        report.refuse(
            "numCpus",
            format_args!(
                "{cpus} is not a multiple of the VM's {cores} cores per socket; set numCoresPerSocket"
            ),
        );
    }
}
