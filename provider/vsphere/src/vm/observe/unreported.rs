//! Values that vSphere does not report, or has no use for. The last one applied stands in.

use crate::prelude::*;
use crate::vm::schema::*;

pub fn assume_applied(vm: &mut VirtualMachine, query: &Query<'_, VirtualMachine>) {
    // Nothing has been applied to a VM that has only just come from its source.
    let (declared, known) = if vm.is_unconfigured() { (None, None) } else { (query.declared, query.known) };
    let Some(config) = vm.config.clone() else { return };
    let settings = &mut vm.settings;
    let mut reboot_script = config.tools().and_then(|tools| tools.before_guest_reboot());
    for applied in declared.into_iter().chain(known).map(|vm| &vm.settings).chain([&Settings::canonical()]) {
        settings.hv_mode = settings.hv_mode.take().or(applied.hv_mode.clone());
        settings.ept_rvi_mode = settings.ept_rvi_mode.take().or(applied.ept_rvi_mode.clone());
        settings.sync_time_with_host = settings.sync_time_with_host.or(applied.sync_time_with_host);
        reboot_script = reboot_script.or(applied.run_tools_scripts_before_guest_reboot);
    }
    settings.run_tools_scripts_before_guest_reboot = reboot_script.or(Some(false));

    let Some(declared) = declared else { return };
    if !settings.has_cpu_topology() {
        if declared.settings.num_cores_per_socket == Some(0) {
            vm.facts.fixed_cores_per_socket = settings.num_cores_per_socket.replace(0);
        }
        settings.num_cores_per_numa_node = declared.settings.num_cores_per_numa_node;
    }
    vm.guest_data.assume_applied(&declared.guest_data, &config);
    let values = declared.guest_data.vapp_properties();
    vm.facts
        .undeclared_passwords
        .retain(|name| values.and_then(|all| all.get(name)).is_none_or(String::is_empty));
}
