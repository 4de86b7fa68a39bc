//! What vSphere or the guest would reject in a clone's customization, found before anything is made.

use crate::common::customization::{checks, gateway_adapter, given, listed, revealed};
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
        for (property, reason) in checks::problems(linux, windows, listed(&self.network_interfaces)) {
            refuse(&property, &reason);
        }
        self.validate_gateways(at, report);
        self.warn_of_idle_settings(at, report);
    }

    /// Programs that serve both DHCP and static addresses set these either way, so they are not refused.
    fn warn_of_idle_settings(&self, at: &str, report: &mut Report) {
        for (index, adapter) in listed(&self.network_interfaces).iter().enumerate() {
            let at = format!("{at}.networkInterfaces[{index}]");
            for (family, address, prefix) in adapter.families() {
                if address.is_none() && prefix.is_some_and(|length| length > 0) {
                    report.warn(format!("{at}.{family}Netmask has no effect without {family}Address"));
                }
            }
            if self.linux_options.is_some() && given(&adapter.dns_domain).is_some() {
                report.warn(format!("{at}.dnsDomain has no effect on Linux; use dnsSuffixLists"));
            }
        }
    }

    fn validate_gateways(&self, at: &str, report: &mut Report) {
        let adapters = listed(&self.network_interfaces);
        for (which, (property, gateway)) in
            [("ipv4Gateway", &self.ipv4_gateway), ("ipv6Gateway", &self.ipv6_gateway)].into_iter().enumerate()
        {
            let Some(gateway) = given(gateway) else { continue };
            let addresses: Vec<&str> =
                adapters.iter().filter_map(|adapter| adapter.families()[which].1).collect();
            if addresses.is_empty() && !report.is_in_doubt(format!("{at}.networkInterfaces")) {
                report.warn(format!(
                    "{at}.{property} has no effect without a static address in {at}.networkInterfaces"
                ));
            }
            let is_known = !addresses.iter().copied().chain([gateway]).any(framework::is_placeholder);
            if !addresses.is_empty() && is_known && gateway_adapter(adapters, gateway).is_none() {
                // Refused at the list, so that any other unknown in it voids the refusal.
                report.refuse(
                    format!("{at}.networkInterfaces"),
                    format_args!("has no static address in the subnet of {property}; correct that, the address or its netmask"),
                );
            }
        }
    }
}
