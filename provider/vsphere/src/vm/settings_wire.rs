//! [`Settings`] from and to vSphere. Both directions name every field, so a forgotten one fails the build.

use super::settings::Settings;
use super::{owned, shares};
use crate::prelude::*;

/// Before 7.0.1 there was one switch for the clock, under the name that now means "periodically".
pub async fn has_two_clock_switches(cx: &Cx) -> Result<bool> {
    Ok(cx.vim().api_at_least(7, 0, 1).await?)
}

impl Settings {
    pub fn read(config: &api::VirtualMachineConfigInfo, two_clock_switches: bool) -> Settings {
        let (hardware, flags, tools, boot) =
            (config.hardware(), config.flags(), config.tools(), config.boot_options());
        let (cpu, memory) = (config.cpu_allocation(), config.memory_allocation());
        let (cpu_shares, memory_shares) = (cpu.and_then(|a| a.shares()), memory.and_then(|a| a.shares()));
        // vSphere leaves out switches that are off, and texts that are empty.
        let switch = |value: Option<bool>| value.or(Some(false));
        let text = |value: Option<&str>| owned(value.or(Some("")));
        let periodic = tools.and_then(|t| t.sync_time_with_host());
        let numa = config.numa_info().filter(|numa| numa.auto_cores_per_numa_node() != Some(true));
        Settings {
            guest_id: owned(config.guest_id()),
            alternate_guest_name: text(config.alternate_guest_name()),
            annotation: text(config.annotation()),
            hardware_version: config.version().and_then(|version| version.strip_prefix("vmx-")?.parse().ok()),
            num_cpus: hardware.and_then(|h| h.num_cpu()),
            num_cores_per_socket: hardware.and_then(|h| h.num_cores_per_socket()),
            num_cores_per_numa_node: numa.and_then(|numa| numa.cores_per_numa_node()),
            cpu_hot_add_enabled: switch(config.cpu_hot_add_enabled()),
            cpu_hot_remove_enabled: switch(config.cpu_hot_remove_enabled()),
            cpu_performance_counters_enabled: switch(config.v_pmc_enabled()),
            nested_hv_enabled: switch(config.nested_hv_enabled()),
            cpu_limit: cpu.and_then(|a| a.limit()),
            cpu_reservation: cpu.and_then(|a| a.reservation()),
            cpu_share_level: owned(cpu_shares.and_then(|s| s.level())),
            cpu_share_count: cpu_shares.and_then(|s| s.shares()),
            memory: hardware.and_then(|h| h.memory_mb()).map(i64::from),
            memory_hot_add_enabled: switch(config.memory_hot_add_enabled()),
            memory_limit: memory.and_then(|a| a.limit()),
            memory_reservation: memory.and_then(|a| a.reservation()),
            memory_reservation_locked_to_max: switch(config.memory_reservation_locked_to_max()),
            memory_share_level: owned(memory_shares.and_then(|s| s.level())),
            memory_share_count: memory_shares.and_then(|s| s.shares()),
            latency_sensitivity: owned(
                config.latency_sensitivity().and_then(|l| l.level()).or(Some("normal")),
            ),
            swap_placement_policy: owned(config.swap_placement().or(Some("inherit"))),
            firmware: owned(config.firmware()),
            efi_secure_boot_enabled: switch(boot.and_then(|b| b.efi_secure_boot_enabled())),
            boot_delay: boot.and_then(|b| b.boot_delay()).or(Some(0)),
            boot_retry_enabled: switch(boot.and_then(|b| b.boot_retry_enabled())),
            boot_retry_delay: boot.and_then(|b| b.boot_retry_delay()),
            hv_mode: owned(flags.and_then(|f| f.virtual_exec_usage()).filter(|mode| !mode.is_empty())),
            ept_rvi_mode: owned(flags.and_then(|f| f.virtual_mmu_usage()).filter(|mode| !mode.is_empty())),
            enable_disk_uuid: switch(flags.and_then(|f| f.disk_uuid_enabled())),
            enable_logging: switch(flags.and_then(|f| f.enable_logging())),
            vbs_enabled: switch(flags.and_then(|f| f.vbs_enabled())),
            vvtd_enabled: switch(flags.and_then(|f| f.vvtd_enabled())),
            sync_time_with_host: if two_clock_switches {
                tools.and_then(|t| t.sync_time_with_host_allowed())
            } else {
                periodic
            },
            sync_time_with_host_periodically: switch(periodic.filter(|_| two_clock_switches)),
            tools_upgrade_policy: owned(tools.and_then(|t| t.tools_upgrade_policy())),
            run_tools_scripts_after_power_on: switch(tools.and_then(|t| t.after_power_on())),
            run_tools_scripts_after_resume: switch(tools.and_then(|t| t.after_resume())),
            run_tools_scripts_before_guest_reboot: switch(tools.and_then(|t| t.before_guest_reboot())),
            run_tools_scripts_before_guest_shutdown: switch(tools.and_then(|t| t.before_guest_shutdown())),
            run_tools_scripts_before_guest_standby: switch(tools.and_then(|t| t.before_guest_standby())),
        }
    }

    /// The settings that differ from `live`, with the rest unset.
    fn changed_from(&self, live: &Settings) -> Result<Settings> {
        let (mut changed, live) = (serde_json::to_value(self)?, serde_json::to_value(live)?);
        changed
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, value| *value != live[name]));
        Ok(serde_json::from_value(changed)?)
    }

    /// The request that takes a VM from `live` to these settings, and says nothing else.
    pub fn spec(&self, live: &Settings, two_clock_switches: bool) -> Result<api::VirtualMachineConfigSpec> {
        #[rustfmt::skip]
        let Settings {
            guest_id, alternate_guest_name, annotation,
            hardware_version: _, // A task of its own upgrades it.
            num_cpus, num_cores_per_socket, num_cores_per_numa_node, cpu_hot_add_enabled, cpu_hot_remove_enabled,
            cpu_performance_counters_enabled, nested_hv_enabled,
            cpu_limit, cpu_reservation, cpu_share_level, cpu_share_count,
            memory, memory_hot_add_enabled, memory_limit, memory_reservation, memory_reservation_locked_to_max,
            memory_share_level, memory_share_count, latency_sensitivity, swap_placement_policy,
            firmware, efi_secure_boot_enabled, boot_delay, boot_retry_enabled, boot_retry_delay,
            hv_mode, ept_rvi_mode, enable_disk_uuid, enable_logging, vbs_enabled, vvtd_enabled,
            sync_time_with_host, sync_time_with_host_periodically, tools_upgrade_policy,
            run_tools_scripts_after_power_on, run_tools_scripts_after_resume, run_tools_scripts_before_guest_reboot,
            run_tools_scripts_before_guest_shutdown, run_tools_scripts_before_guest_standby,
        } = self.changed_from(live)?;

        let cpu_shares = (cpu_share_level.is_some() || cpu_share_count.is_some())
            .then(|| shares(&self.cpu_share_level, self.cpu_share_count));
        let memory_shares = (memory_share_level.is_some() || memory_share_count.is_some())
            .then(|| shares(&self.memory_share_level, self.memory_share_count));
        let allocation = api::ResourceAllocationInfo::new;
        let cpu =
            allocation().with_limit(cpu_limit).with_reservation(cpu_reservation).with_shares(cpu_shares);
        let ram = allocation()
            .with_limit(memory_limit)
            .with_reservation(memory_reservation)
            .with_shares(memory_shares);
        let boot = api::VirtualMachineBootOptions::new()
            .with_efi_secure_boot_enabled(efi_secure_boot_enabled)
            .with_boot_delay(boot_delay)
            .with_boot_retry_enabled(boot_retry_enabled)
            .with_boot_retry_delay(boot_retry_delay);
        let flags = api::VirtualMachineFlagInfo::new()
            .with_virtual_exec_usage(hv_mode)
            .with_virtual_mmu_usage(ept_rvi_mode)
            .with_disk_uuid_enabled(enable_disk_uuid)
            .with_enable_logging(enable_logging)
            .with_vbs_enabled(vbs_enabled)
            .with_vvtd_enabled(vvtd_enabled);
        let tools = api::ToolsConfigInfo::new()
            .with_tools_upgrade_policy(tools_upgrade_policy)
            .with_after_power_on(run_tools_scripts_after_power_on)
            .with_after_resume(run_tools_scripts_after_resume)
            .with_before_guest_reboot(run_tools_scripts_before_guest_reboot)
            .with_before_guest_shutdown(run_tools_scripts_before_guest_shutdown)
            .with_before_guest_standby(run_tools_scripts_before_guest_standby);
        let tools = if two_clock_switches {
            // vSphere refuses periodic synchronization where none is allowed.
            let must_stop =
                sync_time_with_host == Some(false) && live.sync_time_with_host_periodically == Some(true);
            let periodic = if must_stop { Some(false) } else { sync_time_with_host_periodically };
            tools.with_sync_time_with_host_allowed(sync_time_with_host).with_sync_time_with_host(periodic)
        } else {
            let advice = "remove it, since syncTimeWithHost is periodic on this server";
            ensure!(
                sync_time_with_host_periodically != Some(true),
                "syncTimeWithHostPeriodically needs vSphere 7.0.1; {advice}"
            );
            tools.with_sync_time_with_host(sync_time_with_host)
        };
        let numa =
            num_cores_per_numa_node.filter(|cores| *cores != 0 || live.num_cores_per_numa_node.is_some());

        Ok(api::VirtualMachineConfigSpec::new()
            .with_guest_id(guest_id)
            .with_alternate_guest_name(alternate_guest_name)
            .with_annotation(annotation)
            .with_num_cpus(num_cpus)
            .with_num_cores_per_socket(num_cores_per_socket)
            .with_virtual_numa(
                numa.map(|cores| api::VirtualMachineVirtualNuma::new().with_cores_per_numa_node(cores)),
            )
            .with_cpu_hot_add_enabled(cpu_hot_add_enabled)
            .with_cpu_hot_remove_enabled(cpu_hot_remove_enabled)
            .with_v_pmc_enabled(cpu_performance_counters_enabled)
            .with_nested_hv_enabled(nested_hv_enabled)
            .with_memory_mb(memory)
            .with_memory_hot_add_enabled(memory_hot_add_enabled)
            .with_memory_reservation_locked_to_max(memory_reservation_locked_to_max)
            .with_latency_sensitivity(
                latency_sensitivity.map(|level| api::LatencySensitivity::new().with_level(level)),
            )
            .with_swap_placement(swap_placement_policy)
            .with_firmware(firmware)
            .with_cpu_allocation((!cpu.is_empty()).then_some(cpu))
            .with_memory_allocation((!ram.is_empty()).then_some(ram))
            .with_boot_options((!boot.is_empty()).then_some(boot))
            .with_flags((!flags.is_empty()).then_some(flags))
            .with_tools((!tools.is_empty()).then_some(tools)))
    }
}
