//! What vSphere or the guest would reject in a customization.

use super::{Adapter, Linux, Windows, given, revealed};

/// A path within the customization, and the words that follow it in a refusal.
pub type Problem = (String, String);

const LONGEST_NETBIOS_NAME: usize = 15;
const LONGEST_HOST_NAME: usize = 63;

pub fn problems(linux: Option<&Linux>, windows: Option<&Windows>, adapters: &[Adapter]) -> Vec<Problem> {
    let mut found = Vec::new();
    let mut note = |block: &str, property: &str, reason: Option<String>| {
        found.extend(reason.map(|reason| (format!("{block}.{property}"), reason)));
    };
    let when = |is_wrong: bool, reason: &str| is_wrong.then(|| reason.to_owned());

    if let Some(linux) = linux {
        note("linuxOptions", "hostName", name_problem(&linux.host_name, LONGEST_HOST_NAME));
        let zone = given(&linux.time_zone).unwrap_or_default();
        let is_name = zone.chars().all(|c| c.is_ascii_alphanumeric() || "-+/_".contains(c));
        note("linuxOptions", "timeZone", when(!is_name, "must be a zone's name such as Europe/Berlin"));
    }
    if let Some(windows) = windows {
        let mut note = |property, reason| note("windowsOptions", property, reason);
        let is_numeric = windows.computer_name.chars().all(|c| c.is_ascii_digit());
        let name = name_problem(&windows.computer_name, LONGEST_NETBIOS_NAME);
        note("computerName", name.or(when(is_numeric, "must not be only digits; add a letter")));
        let is_long =
            given(&windows.workgroup).is_some_and(|name| name.chars().count() > LONGEST_NETBIOS_NAME);
        note("workgroup", when(is_long, "must have at most 15 characters; shorten it"));
        for (property, text) in
            [("fullName", &windows.full_name), ("organizationName", &windows.organization_name)]
        {
            note(property, when(text.as_deref() == Some(""), "must not be empty; omit it for the default"));
        }
        if given(&windows.join_domain).is_some() {
            let (user, password) =
                (given(&windows.domain_admin_user), revealed(&windows.domain_admin_password));
            note("domainAdminUser", when(user.is_none(), "is required with joinDomain; set it"));
            note("domainAdminPassword", when(password.is_none(), "is required with joinDomain; set it"));
        }
    }
    for (index, adapter) in adapters.iter().enumerate() {
        let block = format!("networkInterfaces[{index}]");
        for (which, (family, address, prefix)) in adapter.families().into_iter().enumerate() {
            let Some(address) = address else { continue };
            let missing = format!("is required with {family}Address; give the prefix length");
            note(&block, &format!("{family}Netmask"), when(prefix.unwrap_or(0) == 0, &missing));
            let twin = adapters[..index].iter().position(|other| other.families()[which].1 == Some(address));
            let twin = twin.map(|twin| format!("is also that of networkInterfaces[{twin}]; change one"));
            note(&block, &format!("{family}Address"), twin);
        }
    }
    found
}

fn name_problem(name: &str, longest: usize) -> Option<String> {
    let length = name.chars().count();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if length == 0 || length > longest {
        Some(format!("must have 1 to {longest} characters, and has {length}; choose another"))
    } else if !is_plain || name.starts_with('-') || name.ends_with('-') {
        Some(
            "may hold only letters, digits and inner hyphens; leave out dots, spaces and underscores"
                .to_owned(),
        )
    } else {
        None
    }
}
