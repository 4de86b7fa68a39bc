//! The changes that a running VM may or may not accept, and how to tell which.

use framework::{Change, ChangeKind};
use serde_json::Value;

use super::VirtualMachine;
use crate::prelude::*;

pub enum Hot {
    Cpus,
    Memory,
    VirtualizationMode,
    ExtraConfig,
    Disk,
    Adapter,
    Cdrom,
    Move,
}

pub enum Verdict {
    Live,
    /// Something that decides it is not known yet.
    Unsure(&'static str),
    /// With the words that follow the change in the warning.
    Restart(String),
}

const COLD: &str = "cannot be changed while it runs";

impl Verdict {
    pub fn cold() -> Verdict {
        Verdict::Restart(COLD.to_owned())
    }

    fn restart_if(needed: bool, reason: &str) -> Verdict {
        if needed { Verdict::Restart(reason.to_owned()) } else { Verdict::Live }
    }
}

impl Condition for Hot {
    fn describe(&self) -> &'static str {
        match self {
            Hot::Cpus => {
                "unless it already has `cpuHotAddEnabled` (for more) or `cpuHotRemoveEnabled` (for fewer)"
            }
            Hot::Memory => {
                "unless memory grows, it already has `memoryHotAddEnabled`, and the size is within its hot-add limits"
            }
            Hot::VirtualizationMode => "only on a server that reports the setting, as vSphere 7 does",
            Hot::ExtraConfig => "when a key is set, unless `extraConfigRebootRequired` is false",
            Hot::Disk => "only for a disk on an IDE controller, or to grow a multi-writer disk",
            Hot::Adapter => {
                "only for an SR-IOV adapter, or to remove or replace one while VMware Tools is not running"
            }
            Hot::Cdrom => "to add a drive, or to remove one from an IDE controller",
            Hot::Move => "only if it has PCI or SR-IOV devices",
        }
    }
}

const UNKNOWN: &str = "is not known until the update runs";

impl Hot {
    /// Judges a change to a running VM by what `live` allows now, not by what the program is about to allow.
    pub fn judge(&self, change: &Change, live: &VirtualMachine, target: &VirtualMachine) -> Verdict {
        let entry = change.entry.as_ref().or(change.to.as_ref()).unwrap_or(&Value::Null);
        let is_whole_list = change.path.steps().len() == 1;
        let is_unsure = |field: &str| {
            change.is_unknown()
                && (is_whole_list
                    || !entry.is_object()
                    || entry[field].as_str().is_some_and(framework::is_placeholder))
        };
        match self {
            Hot::Cpus | Hot::Memory if change.is_unknown() => Verdict::Unsure(UNKNOWN),
            Hot::Cpus => {
                let grows = target.settings.num_cpus > live.settings.num_cpus;
                let allowed = if grows {
                    live.settings.cpu_hot_add_enabled
                } else {
                    live.settings.cpu_hot_remove_enabled
                };
                if allowed == Some(true) { Verdict::Live } else { Verdict::cold() }
            }
            Hot::Memory => judge_memory(live, target.settings.memory.unwrap_or_default()),
            Hot::VirtualizationMode => Verdict::restart_if(live.facts.reports_virtualization_modes, COLD),
            Hot::ExtraConfig
                if change.kind == ChangeKind::Remove
                    || target.guest_data.extra_config_reboot_required == Some(false) =>
            {
                Verdict::Live
            }
            Hot::ExtraConfig if change.is_unknown() && change.kind == ChangeKind::Update => {
                Verdict::Unsure(UNKNOWN)
            }
            Hot::ExtraConfig => Verdict::Restart(
                "takes effect at boot (extraConfigRebootRequired: false would set it live)".into(),
            ),
            Hot::Disk if is_unsure("controllerType") => Verdict::Unsure(UNKNOWN),
            Hot::Disk => {
                let grows_shared =
                    change.kind == ChangeKind::Update && entry["diskSharing"] == "sharingMultiWriter";
                Verdict::restart_if(entry["controllerType"] == "ide" || grows_shared, COLD)
            }
            Hot::Adapter if is_unsure("adapterType") => Verdict::Unsure(UNKNOWN),
            Hot::Adapter
                if entry["adapterType"] == "sriov" || change.to.as_ref().is_some_and(|to| to == "sriov") =>
            {
                Verdict::cold()
            }
            Hot::Adapter => Verdict::restart_if(
                change.entry.is_some() && !live.tools_running(),
                "cannot be unplugged while VMware Tools is not running",
            ),
            Hot::Cdrom if change.is_unknown() && is_whole_list => Verdict::Unsure(UNKNOWN),
            Hot::Cdrom => {
                let is_on_sata =
                    entry["deviceAddress"].as_str().is_some_and(|address| address.starts_with("sata"));
                Verdict::restart_if(!is_on_sata, "cannot be added or removed while it runs")
            }
            Hot::Move => Verdict::restart_if(
                live.devices.has_passthrough(),
                "moves a VM with passthrough devices, which must be off",
            ),
        }
    }
}

fn judge_memory(live: &VirtualMachine, wanted: i64) -> Verdict {
    let (facts, growth) = (&live.facts, wanted - live.settings.memory.unwrap_or_default());
    match (facts.hot_plug_memory_limit, facts.hot_plug_memory_increment) {
        _ if growth < 0 || live.settings.memory_hot_add_enabled != Some(true) => Verdict::cold(),
        _ if !facts.complete => {
            Verdict::Unsure("depends on hot-add limits that the stack lacks until the next refresh")
        }
        (Some(limit), _) if wanted > limit => {
            Verdict::Restart(format!("exceeds its hot-add limit of {limit} MiB"))
        }
        (_, Some(step)) if growth % step != 0 => {
            Verdict::Restart(format!("is not a multiple of its hot-add step of {step} MiB"))
        }
        _ => Verdict::Live,
    }
}
