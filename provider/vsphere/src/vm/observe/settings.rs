//! [`Settings`] from vSphere. It names every field, so a forgotten one fails the build.

use crate::prelude::*;
use crate::vm::mark;
use crate::vm::schema::*;

/// Before 7.0.1 there was one setting for the clock, under the name that now means "periodically".
pub async fn has_two_clock_settings(cx: &Cx) -> Result<bool> {
    Ok(cx.vim().api_at_least(7, 0, 1).await?)
}

impl Settings {
    pub fn read(config: &api::VirtualMachineConfigInfo, two_clock_settings: bool) -> Settings {
        let (hardware, flags, tools, boot) =
            (config.hardware(), config.flags(), config.tools(), config.boot_options());
        let (cpu, memory) = (config.cpu_allocation(), config.memory_allocation());
        let (cpu_shares, memory_shares) = (cpu.and_then(|a| a.shares()), memory.and_then(|a| a.shares()));
        // vSphere leaves out booleans that are false, and strings that are empty.
        let boolean = |value: Option<bool>| value.or(Some(false));
        let string = |value: Option<&str>| owned(value.or(Some("")));
        let periodic = tools.and_then(|t| t.sync_time_with_host());
        let numa = config.numa_info().filter(|numa| numa.auto_cores_per_numa_node() != Some(true));
        Settings {
            guest_id: owned(config.guest_id()),
            alternate_guest_name: string(config.alternate_guest_name()),
            annotation: string(config.annotation().map(|text| mark::split(text).0)),
            hardware_version: config.version().and_then(|version| version.strip_prefix("vmx-")?.parse().ok()),
            num_cpus: hardware.and_then(|h| h.num_cpu()),
            num_cores_per_socket: hardware.and_then(|h| h.num_cores_per_socket()),
            num_cores_per_numa_node: numa.and_then(|numa| numa.cores_per_numa_node()),
            cpu_hot_add_enabled: boolean(config.cpu_hot_add_enabled()),
            cpu_hot_remove_enabled: boolean(config.cpu_hot_remove_enabled()),
            cpu_performance_counters_enabled: boolean(config.v_pmc_enabled()),
            nested_hv_enabled: boolean(config.nested_hv_enabled()),
            cpu_limit: cpu.and_then(|a| a.limit()),
            cpu_reservation: cpu.and_then(|a| a.reservation()),
            cpu_share_level: owned(cpu_shares.and_then(|s| s.level())),
            cpu_share_count: cpu_shares.and_then(|s| s.shares()),
            memory: hardware.and_then(|h| h.memory_mb()).map(i64::from),
            memory_hot_add_enabled: boolean(config.memory_hot_add_enabled()),
            memory_limit: memory.and_then(|a| a.limit()),
            memory_reservation: memory.and_then(|a| a.reservation()),
            memory_reservation_locked_to_max: boolean(config.memory_reservation_locked_to_max()),
            memory_share_level: owned(memory_shares.and_then(|s| s.level())),
            memory_share_count: memory_shares.and_then(|s| s.shares()),
            latency_sensitivity: owned(
                config.latency_sensitivity().and_then(|l| l.level()).or(Some("normal")),
            ),
            swap_placement_policy: owned(config.swap_placement().or(Some("inherit"))),
            firmware: owned(config.firmware()),
            efi_secure_boot_enabled: boolean(boot.and_then(|b| b.efi_secure_boot_enabled())),
            boot_delay: boot.and_then(|b| b.boot_delay()).or(Some(0)),
            boot_retry_enabled: boolean(boot.and_then(|b| b.boot_retry_enabled())),
            boot_retry_delay: boot.and_then(|b| b.boot_retry_delay()),
            hv_mode: owned(flags.and_then(|f| f.virtual_exec_usage()).filter(|mode| !mode.is_empty())),
            ept_rvi_mode: owned(flags.and_then(|f| f.virtual_mmu_usage()).filter(|mode| !mode.is_empty())),
            enable_disk_uuid: boolean(flags.and_then(|f| f.disk_uuid_enabled())),
            enable_logging: boolean(flags.and_then(|f| f.enable_logging())),
            vbs_enabled: boolean(flags.and_then(|f| f.vbs_enabled())),
            vvtd_enabled: boolean(flags.and_then(|f| f.vvtd_enabled())),
            sync_time_with_host: if two_clock_settings {
                tools.and_then(|t| t.sync_time_with_host_allowed())
            } else {
                periodic
            },
            sync_time_with_host_periodically: boolean(if two_clock_settings { periodic } else { None }),
            tools_upgrade_policy: owned(tools.and_then(|t| t.tools_upgrade_policy())),
            run_tools_scripts_after_power_on: boolean(tools.and_then(|t| t.after_power_on())),
            run_tools_scripts_after_resume: boolean(tools.and_then(|t| t.after_resume())),
            run_tools_scripts_before_guest_reboot: boolean(tools.and_then(|t| t.before_guest_reboot())),
            run_tools_scripts_before_guest_shutdown: boolean(tools.and_then(|t| t.before_guest_shutdown())),
            run_tools_scripts_before_guest_standby: boolean(tools.and_then(|t| t.before_guest_standby())),
        }
    }
}
