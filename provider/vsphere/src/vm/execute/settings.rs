//! [`Settings`] for vSphere. It names every field, so a forgotten one fails the build.

use crate::prelude::*;
use crate::vm::schema::*;

impl Settings {
    /// The request for the settings that are set, which says nothing else.
    pub fn spec(&self, two_clock_settings: bool) -> Result<api::VirtualMachineConfigSpec> {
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
        } = self.clone();

        let cpu_shares = (cpu_share_level.is_some() || cpu_share_count.is_some())
            .then(|| shares(&cpu_share_level, cpu_share_count));
        let memory_shares = (memory_share_level.is_some() || memory_share_count.is_some())
            .then(|| shares(&memory_share_level, memory_share_count));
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
        let tools = if two_clock_settings {
            tools
                .with_sync_time_with_host_allowed(sync_time_with_host)
                .with_sync_time_with_host(sync_time_with_host_periodically)
        } else {
            let advice = "remove it, since syncTimeWithHost is periodic on this server";
            ensure!(
                sync_time_with_host_periodically != Some(true),
                "syncTimeWithHostPeriodically needs vSphere 7.0.1; {advice}"
            );
            tools.with_sync_time_with_host(sync_time_with_host)
        };

        Ok(api::VirtualMachineConfigSpec::new()
            .with_guest_id(guest_id)
            .with_alternate_guest_name(alternate_guest_name)
            .with_annotation(annotation)
            .with_num_cpus(num_cpus)
            .with_num_cores_per_socket(num_cores_per_socket)
            .with_virtual_numa(
                num_cores_per_numa_node
                    .map(|cores| api::VirtualMachineVirtualNuma::new().with_cores_per_numa_node(cores)),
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

/// vSphere wants a count with every level, and ignores it unless the level is custom.
pub fn shares(level: &Option<String>, count: Option<i32>) -> api::SharesInfo {
    let level = level.as_deref().unwrap_or("normal");
    api::SharesInfo::new().with_level(level).with_shares(if level == "custom" {
        count.unwrap_or(0)
    } else {
        0
    })
}
