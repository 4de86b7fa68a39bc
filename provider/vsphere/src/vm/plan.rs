//! The planner: what an update will do to a VM's power, and what it must refuse. It has no connection, and
//! judges state in a preview exactly as it judges the live VM before the update.

use std::any::Any;

use framework::Change;

use super::VirtualMachine;
use super::conditions::{Hot, Verdict};
use super::devices::disk_changes::{self, Step};
use super::devices::{boot_order, controllers};
use super::facts::Stage;
use super::power::Power;
use crate::prelude::*;

pub struct Plan {
    /// The changes that need the VM off, each with its reason.
    cold: Vec<String>,
    /// The changes that may.
    unsure: Vec<String>,
    /// Whether the VM must be off before it moves, and not only before it is reconfigured.
    pub moves_cold: bool,
    pub power_before: Power,
    pub power_after: Power,
    /// The UUIDs of the disks whose files go.
    deleted_disks: Vec<Option<String>>,
}

/// What can be changed on a template without turning it back into a VM.
const TEMPLATE_PROPERTIES: [&str; 8] =
    ["name", "folder", "annotation", "tags", "customAttributes", "template", "powerState", "resourcePoolId"];

fn hot(change: &Change) -> Option<&'static Hot> {
    let Impact::Conditional(condition) = change.impact else { return None };
    (condition as &dyn Any).downcast_ref()
}

fn reaches_vsphere(change: &&Change) -> bool {
    !matches!(change.impact, Impact::Local | Impact::Replace)
}

pub fn needs_a_vm(changes: &[Change]) -> Option<&Change> {
    changes.iter().filter(reaches_vsphere).find(|change| !TEMPLATE_PROPERTIES.contains(&change.path.root()))
}

impl Plan {
    pub fn of(comparison: &Comparison<VirtualMachine>) -> Plan {
        let (live, target) = (&comparison.live, &comparison.target);
        let is_deleted = |step| match step {
            Step::Remove(disk) if disk_changes::is_deleted(disk, target, live) => Some(disk.uuid.clone()),
            _ => None,
        };
        let mut plan = Plan {
            cold: Vec::new(),
            unsure: Vec::new(),
            moves_cold: false,
            power_before: live.power_state.unwrap_or(Power::On),
            power_after: power_after(comparison),
            deleted_disks: disk_changes::steps(target, live).into_iter().filter_map(is_deleted).collect(),
        };
        for change in comparison.changes.iter().filter(|_| plan.power_before != Power::Off) {
            let verdict = match (change.impact, hot(change)) {
                (Impact::Restart, _) if change.is_unknown() => {
                    Verdict::Unsure("is not known until the update runs")
                }
                (Impact::Restart, _) => Verdict::cold(),
                (_, Some(hot)) => hot.judge(change, live, target),
                _ => Verdict::Live,
            };
            plan.moves_cold |= matches!((hot(change), &verdict), (Some(Hot::Move), Verdict::Restart(_)));
            match verdict {
                Verdict::Live => {}
                Verdict::Unsure(reason) => plan.unsure.push(format!("{change} {reason}")),
                Verdict::Restart(reason) => plan.cold.push(format!("{change} {reason}")),
            }
        }
        plan
    }

    /// Whether the VM has to be stopped before the changes are made.
    pub fn stops(&self) -> bool {
        self.power_before != Power::Off && (!self.cold.is_empty() || self.power_after == Power::Off)
    }

    /// Fails if this plan, made from the live VM, does something that the previewed one gave no warning of.
    pub fn require_no_harsher_than(&self, previewed: &Plan, name: &str) -> Result<()> {
        let advice = "nothing was changed; run `pulumi refresh` and preview again";
        let surprise = match self.cold.first() {
            _ if !self.stops() || previewed.stops() || !previewed.unsure.is_empty() => None,
            Some(cause) => Some(format!("would restart ({cause})")),
            None => Some("would be powered off".to_owned()),
        };
        let loses_more = self.deleted_disks.iter().any(|disk| !previewed.deleted_disks.contains(disk));
        match surprise.or(loses_more.then(|| "would lose a disk".to_owned())) {
            Some(surprise) => bail!(
                "{name} has changed since the last refresh and {surprise}, which the preview did not show; {advice}"
            ),
            None => Ok(()),
        }
    }

    pub fn review(&self, provider: &Vsphere, comparison: &Comparison<VirtualMachine>, report: &mut Report) {
        let (live, mut target) = (&comparison.live, comparison.target.clone());
        super::apply::settle(&mut target, comparison);
        self.review_power(target.timing.allow_restart.unwrap_or(provider.allow_restart), comparison, report);
        target.settings.refuse_impossible(&live.settings, report);
        target.devices.peripherals.refuse_impossible(
            &live.devices.peripherals,
            target.settings.firmware.as_deref(),
            report,
        );
        // While the whole list is unknown, it would seem to have lost every disk.
        if target.devices.disks.is_some() {
            disk_changes::review(&target, live, report);
            controllers::refuse_removal_in_use(&target.devices, &live.devices, report);
        }
        if target.devices.boot_order != live.devices.boot_order {
            boot_order::refuse_unknown_devices(&target.devices, report);
        }
        if let Some(change) = needs_a_vm(&comparison.changes)
            .filter(|_| live.is_template() && comparison.declared.template.is_none())
        {
            let remedy = "set template to false to make it a VM again, or to true to keep it a template";
            report.refuse(
                change.path.to_string(),
                format_args!("cannot change, because {} has been made a template; {remedy}", live.name),
            );
        }
        warn_of_limits(comparison, report);
        self.unsettle_outputs(comparison, report);
    }

    fn review_power(
        &self,
        allows_restart: bool,
        comparison: &Comparison<VirtualMachine>,
        report: &mut Report,
    ) {
        let (live, causes) = (&comparison.live, self.cold.join("; "));
        let name = &live.name;
        let touches_hardware = |change: &&Change| {
            matches!(hot(change), Some(Hot::Cpus | Hot::Memory | Hot::Disk | Hot::Adapter | Hot::Cdrom))
        };
        let hardware_change = comparison.changes.iter().find(touches_hardware).map(Change::to_string);
        match (self.power_before, self.power_after) {
            (Power::Suspended, Power::Suspended) if !self.cold.is_empty() || hardware_change.is_some() => {
                let cause = hardware_change.unwrap_or(causes);
                report.refuse(
                    "powerState",
                    format_args!(
                        "is suspended, which rules out a change ({cause}); set it to \"on\" or \"off\""
                    ),
                );
            }
            (Power::On | Power::Suspended, Power::Off) => report.warn(format!("{name} will be powered off")),
            _ if self.stops() && !allows_restart => {
                report.refuse(
                    "allowRestart",
                    format_args!(
                        "is false, and {name} would restart: {causes}; set it to true, or undo the change"
                    ),
                );
            }
            _ if self.stops() => report.warn(format!("{name} will restart: {causes}")),
            _ if !self.unsure.is_empty() => {
                report.warn(format!("{name} may restart: {}", self.unsure.join("; ")))
            }
            _ => {}
        }
        let cannot_ask = self.power_before == Power::On && !live.tools_running();
        if self.stops() && cannot_ask && comparison.target.timing.force_power_off == Some(false) {
            let problem =
                format!("is false, and {name} cannot be asked to shut down, as VMware Tools is not running");
            report.refuse(
                "forcePowerOff",
                format_args!("{problem}; stop it yourself and refresh, or set it to true"),
            );
        }
        if comparison.target.is_template()
            && comparison.declared.power_state.is_some_and(|power| power != Power::Off)
        {
            report.refuse(
                "powerState",
                format_args!("cannot apply, because {name} has been made a template; set template to false"),
            );
        }
    }

    /// Names the outputs that this update changes indirectly.
    fn unsettle_outputs(&self, comparison: &Comparison<VirtualMachine>, report: &mut Report) {
        let (live, declared) = (&comparison.live, &comparison.declared);
        let changes = |roots: &[&str]| {
            comparison
                .changes
                .iter()
                .filter(reaches_vsphere)
                .any(|change| roots.contains(&change.path.root()))
        };
        let cycles = self.stops()
            || !self.unsure.is_empty()
            || self.power_before != self.power_after
            || live.facts.stage.is_some();
        let moves_files = changes(&["datastoreId", "datastoreClusterId"]);
        let edits_adapter =
            |change: &Change| change.path.root() == "networkInterfaces" && change.from.is_some();
        let keeps_static_address = live.facts.stage.is_none()
            && !comparison.changes.iter().any(edits_adapter)
            && live
                .default_ip_address
                .as_ref()
                .is_some_and(|address| live.facts.static_addresses.contains(address));
        let effects = [
            ("defaultIpAddress", (cycles || changes(&["networkInterfaces"])) && !keeps_static_address),
            ("guestIpAddresses", cycles || changes(&["networkInterfaces"])),
            ("vmwareToolsStatus", cycles),
            ("powerState", self.power_before != self.power_after && declared.power_state.is_none()),
            (
                "hostSystemId",
                (cycles || changes(&["resourcePoolId"])) && declared.placement.host_system_id.is_none(),
            ),
            ("datastoreId", changes(&["datastoreClusterId"])),
            ("vmxPath", moves_files),
            ("disks", moves_files || changes(&["disks", "scsiType"])),
            ("networkInterfaces", changes(&["networkInterfaces"])),
            ("cdroms", changes(&["cdroms"])),
            ("cpuShareCount", changes(&["numCpus", "cpuShareLevel"])),
            ("memoryShareCount", changes(&["memory", "memoryShareLevel"])),
            (
                "memoryReservation",
                changes(&["memory", "memoryReservationLockedToMax"])
                    && declared.settings.memory_reservation.is_none(),
            ),
        ];
        effects
            .into_iter()
            .filter(|(_, is_affected)| *is_affected)
            .for_each(|(output, _)| report.unsettle(output));
    }
}

/// Unless the program says otherwise, a VM keeps its power state, and one that is owed a start gets it.
fn power_after(comparison: &Comparison<VirtualMachine>) -> Power {
    let facts = &comparison.live.facts;
    let is_owed_start =
        facts.stage.is_some_and(|stage| stage <= Stage::AwaitCustomization) && !facts.has_failed();
    match comparison.target.power_state {
        _ if comparison.target.is_template() => Power::Off,
        _ if is_owed_start && comparison.declared.power_state.is_none() => Power::On,
        power => power.unwrap_or(Power::On),
    }
}

/// Changes that are accepted, and do less than a reader of the program might think.
fn warn_of_limits(comparison: &Comparison<VirtualMachine>, report: &mut Report) {
    let live = &comparison.live;
    let changed =
        |prefix: &str| comparison.changes.iter().any(|change| change.path.to_string().starts_with(prefix));
    let is_customized = live.facts.stage.is_none_or(|stage| stage > Stage::Customize);
    if changed("clone.customize.networkInterfaces") && is_customized {
        report.warn("clone.customize.networkInterfaces changed, but the guest is not customized again and keeps its addresses");
    }
    if changed("cloudInit") && !live.is_bare() {
        report.warn("cloudInit changed; the guest reads it only when it boots, and acts on most of it only for a new instance-id");
    }
    for setting in ["hvMode", "eptRviMode"]
        .into_iter()
        .filter(|setting| changed(setting) && !live.facts.reports_virtualization_modes)
    {
        report.warn(format!(
            "this server does not report {setting}, so the change is recorded and restarts nothing"
        ));
    }
    if let Some(stage) = live.facts.stage {
        report.warn(format!("{} is not ready; this update resumes with {}", live.name, stage.in_words()));
    }
}
