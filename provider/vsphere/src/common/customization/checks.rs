//! What vSphere or the guest would reject in a customization, or make something else of.

use std::net::IpAddr;

use super::{Adapter, Linux, Windows, given, listed, revealed};

pub const LONGEST_NETBIOS_NAME: usize = 15;
const LONGEST_HOST_NAME: usize = 63;

#[derive(PartialEq)]
pub struct Problem {
    /// The path within the customization.
    pub path: String,
    /// The words that follow the path in a message.
    pub reason: String,
    /// Whether customizing a guest fails because of it.
    pub is_fatal: bool,
}

fn fatal(path: impl Into<String>, reason: impl Into<String>) -> Problem {
    Problem { path: path.into(), reason: reason.into(), is_fatal: true }
}

fn doubtful(path: impl Into<String>, reason: impl Into<String>) -> Problem {
    Problem { is_fatal: false, ..fatal(path, reason) }
}

pub fn problems(
    linux: Option<&Linux>,
    windows: Option<&Windows>,
    adapters: &[Adapter],
    dns_servers: &[String],
) -> Vec<Problem> {
    let mut found = Vec::new();
    found.extend(linux.into_iter().flat_map(linux_problems));
    found.extend(windows.into_iter().flat_map(windows_problems));
    found.extend(dns_problems("dnsServerLists", dns_servers));
    for (index, adapter) in adapters.iter().enumerate() {
        let block = format!("networkInterfaces[{index}]");
        found.extend(dns_problems(&format!("{block}.dnsServerLists"), listed(&adapter.dns_server_lists)));
        for (which, (family, address, prefix)) in adapter.families().into_iter().enumerate() {
            let Some(address) = address else { continue };
            if prefix.unwrap_or(0) == 0 {
                let path = format!("{block}.{family}Netmask");
                found.push(match family {
                    "ipv4" => doubtful(
                        path,
                        "is missing, so the guest gets the mask 0.0.0.0; give the prefix length",
                    ),
                    _ => fatal(path, "is required with ipv6Address; give the prefix length"),
                });
            }
            if let Some(twin) =
                adapters[..index].iter().position(|it| it.families()[which].1 == Some(address))
            {
                let reason = format!("is also that of networkInterfaces[{twin}]; change one");
                found.push(doubtful(format!("{block}.{family}Address"), reason));
            }
        }
    }
    found
}

fn linux_problems(linux: &Linux) -> Vec<Problem> {
    let mut found = Vec::new();
    let name = name_problem(&linux.host_name, LONGEST_HOST_NAME);
    found.extend(name.map(|reason| fatal("linuxOptions.hostName", reason)));
    let zone = given(&linux.time_zone).unwrap_or_default();
    if !zone.chars().all(|c| c.is_ascii_alphanumeric() || "-+/_".contains(c)) {
        found.push(fatal("linuxOptions.timeZone", "must be a zone's name such as Europe/Berlin"));
    }
    found
}

fn windows_problems(windows: &Windows) -> Vec<Problem> {
    const NAME: &str = "windowsOptions.computerName";
    let mut found = Vec::new();
    let (name, cut) = (&windows.computer_name, windows.cut_name());
    // A longer name is cut, so only an empty one fails by its length.
    if let Some(reason) = name_problem(name, name.len().max(LONGEST_NETBIOS_NAME)) {
        found.push(fatal(NAME, reason));
    } else if cut.chars().all(|c| c.is_ascii_digit()) {
        found.push(fatal(NAME, "must not be only digits; add a letter"));
    } else if cut != *name {
        found.push(doubtful(NAME, format!("has more than 15 characters, so the guest is named {cut}")));
    }
    if given(&windows.workgroup).is_some_and(|name| name.chars().count() > LONGEST_NETBIOS_NAME) {
        let reason = "has more than the 15 characters that Windows allows; shorten it";
        found.push(doubtful("windowsOptions.workgroup", reason));
    }
    for (property, text) in
        [("fullName", &windows.full_name), ("organizationName", &windows.organization_name)]
    {
        if text.as_deref() == Some("") {
            found.push(fatal(
                format!("windowsOptions.{property}"),
                "must not be empty; omit it for the default",
            ));
        }
    }
    for (property, text) in [
        ("domainAdminUser", given(&windows.domain_admin_user)),
        ("domainAdminPassword", revealed(&windows.domain_admin_password)),
    ] {
        if given(&windows.join_domain).is_some() && text.is_none() {
            found.push(fatal(format!("windowsOptions.{property}"), "is required with joinDomain; set it"));
        }
    }
    found
}

fn dns_problems(path: &str, servers: &[String]) -> Vec<Problem> {
    let servers = servers.iter().map(|server| server.trim()).enumerate();
    let wrong = servers.filter(|(_, server)| !server.is_empty() && server.parse::<IpAddr>().is_err());
    let reason = "is not an IP address, so the guest cannot use it; give the server's address";
    wrong.map(|(index, _)| doubtful(format!("{path}[{index}]"), reason)).collect()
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
