//! What vSphere or the guest would reject in a customization, found before anything is made.

use super::spec::revealed;
use super::{Customization, Interface};
use crate::prelude::*;
use crate::vm::{given, listed};

const LONGEST_COMPUTER_NAME: usize = 15;
const LONGEST_HOST_NAME: usize = 63;

fn name_problem(name: &str, longest: usize) -> Option<String> {
    let length = name.chars().count();
    if length == 0 || length > longest {
        Some(format!("must have 1 to {longest} characters, and has {length}; shorten it"))
    } else if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        || name.starts_with('-')
        || name.ends_with('-')
    {
        Some(
            "may hold only letters, digits and inner hyphens; leave out dots, spaces and underscores"
                .to_owned(),
        )
    } else {
        None
    }
}

impl Customization {
    /// `at` is the path of the block.
    pub fn validate(&self, at: &str, report: &mut Report) {
        let mut refuse = |property: &str, reason: &str| report.refuse(format!("{at}.{property}"), reason);
        if self.linux_options.is_none()
            && self.windows_options.is_none()
            && revealed(&self.windows_sysprep_text).is_none()
        {
            refuse(
                "linuxOptions",
                "or windowsOptions or windowsSysprepText is required, to say what kind of guest it is",
            );
        }
        if let Some(linux) = &self.linux_options {
            name_problem(&linux.host_name, LONGEST_HOST_NAME)
                .inspect(|problem| refuse("linuxOptions.hostName", problem));
            if !given(&linux.time_zone)
                .unwrap_or_default()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-+/_".contains(c))
            {
                refuse("linuxOptions.timeZone", "must be a zone's name such as Europe/Berlin");
            }
        }
        if let Some(windows) = &self.windows_options {
            let is_numeric = windows.computer_name.chars().all(|c| c.is_ascii_digit());
            let problem = name_problem(&windows.computer_name, LONGEST_COMPUTER_NAME)
                .or(is_numeric.then(|| "must not be only digits".into()));
            problem.inspect(|problem| refuse("windowsOptions.computerName", problem));
            if windows.auto_logon == Some(true) && revealed(&windows.admin_password).is_none() {
                refuse("windowsOptions.adminPassword", "is required with autoLogon");
            }
        }
        let interfaces = listed(&self.network_interfaces);
        for (index, nic) in interfaces.iter().enumerate() {
            for (family, address, prefix) in
                [("ipv4", &nic.ipv4_address, nic.ipv4_netmask), ("ipv6", &nic.ipv6_address, nic.ipv6_netmask)]
            {
                if given(address).is_some() && prefix.unwrap_or(0) == 0 {
                    refuse(
                        &format!("networkInterfaces[{index}].{family}Netmask"),
                        &format!("is required with {family}Address; give the prefix length"),
                    );
                }
            }
        }
        let is_unknown = |nic: &Interface| {
            [&nic.ipv4_address, &nic.ipv6_address]
                .into_iter()
                .filter_map(given)
                .any(framework::is_placeholder)
        };
        let gateways = [
            ("ipv4Gateway", &self.ipv4_gateway, Interface::ipv4 as fn(&_) -> _),
            ("ipv6Gateway", &self.ipv6_gateway, Interface::ipv6),
        ];
        for (property, gateway, family) in gateways.into_iter().filter(|_| !interfaces.iter().any(is_unknown))
        {
            match (given(gateway), interfaces.iter().any(|nic| family(nic).is_some())) {
                (Some(_), true) if self.gateway_adapter(gateway, family).is_none() => {
                    report.refuse(
                        format!("{at}.{property}"),
                        "is in the subnet of none of the static addresses; correct it or their netmask",
                    );
                }
                (Some(_), false) if !interfaces.is_empty() => {
                    report.warn(format!("{at}.{property} has no effect on adapters without a static address"))
                }
                _ => {}
            }
        }
    }
}
