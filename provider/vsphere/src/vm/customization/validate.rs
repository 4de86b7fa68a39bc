//! What vSphere or the guest would reject in a clone's customization, found before anything is made.

use crate::common::customization::{checks, gateway_adapter, given, ipv4, ipv6, listed, revealed};
use crate::prelude::*;
use crate::vm::schema::Customization;

impl Customization {
    /// `at` is the path of the block.
    pub fn validate(&self, at: &str, report: &mut Report) {
        let (linux, windows) = (self.linux_options.as_ref(), self.windows_options.as_ref());
        let mut refuse = |property: &str, reason: &str| report.refuse(format!("{at}.{property}"), reason);
        if linux.is_none() && windows.is_none() && revealed(&self.windows_sysprep_text).is_none() {
            refuse(
                "linuxOptions",
                "or windowsOptions or windowsSysprepText is required, to say what kind of guest it is",
            );
        }
        if windows.is_some_and(|windows| {
            windows.auto_logon == Some(true) && revealed(&windows.admin_password).is_none()
        }) {
            refuse("windowsOptions.adminPassword", "is required with autoLogon; set it");
        }
        let (adapters, servers) = (listed(&self.network_interfaces), listed(&self.dns_server_lists));
        for problem in checks::problems(linux, windows, adapters, servers) {
            let path = format!("{at}.{}", problem.path);
            if problem.is_fatal {
                report.refuse(path, problem.reason);
            } else {
                report.warn_of_input(path, problem.reason);
            }
        }
        self.validate_gateways(at, report);
        self.warn_of_idle_settings(at, report);
    }

    /// Programs that serve both DHCP and static addresses set these either way, so they are not refused.
    fn warn_of_idle_settings(&self, at: &str, report: &mut Report) {
        for (index, adapter) in listed(&self.network_interfaces).iter().enumerate() {
            let at = format!("{at}.networkInterfaces[{index}]");
            if given(&adapter.ipv4_address).is_none() && adapter.ipv4_netmask.is_some_and(|length| length > 0)
            {
                report.warn(format!("{at}.ipv4Netmask has no effect without ipv4Address"));
            }
            if self.linux_options.is_some() && given(&adapter.dns_domain).is_some() {
                report.warn(format!("{at}.dnsDomain has no effect on Linux; use dnsSuffixLists"));
            }
        }
    }

    fn validate_gateways(&self, at: &str, report: &mut Report) {
        let (adapters, list) = (listed(&self.network_interfaces), format!("{at}.networkInterfaces"));
        let gateways = [
            ("ipv4Gateway", &self.ipv4_gateway, ipv4 as Validator),
            ("ipv6Gateway", &self.ipv6_gateway, ipv6),
        ];
        for (which, (property, gateway, parses)) in gateways.into_iter().enumerate() {
            let Some(gateway) = given(gateway) else { continue };
            let path = format!("{at}.{property}");
            let addresses: Vec<&str> =
                adapters.iter().filter_map(|adapter| adapter.families()[which].1).collect();
            let is_known =
                !report.is_in_doubt(&list) && !addresses.iter().copied().any(framework::is_placeholder);
            if addresses.is_empty() {
                if is_known {
                    report.warn(format!("{path} has no effect without a static address in {list}"));
                }
            } else if let Err(reason) = parses(gateway) {
                report.refuse(path, reason);
            } else if is_known && gateway_adapter(adapters, gateway).is_none() {
                let reason = "has no effect, because it is in the subnet of no static address; correct it, the \
                              address or its netmask";
                report.warn_of_input(path, reason);
            }
        }
    }
}
