//! The properties of a guest customization.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Customization {
    /// Settings for a Linux guest.
    #[schemars(transform = conflicts_with(&["windowsOptions", "windowsSysprepText"]))]
    pub linux_options: Option<LinuxOptions>,
    /// Settings for a Windows guest.
    #[schemars(transform = conflicts_with(&["windowsSysprepText"]))]
    pub windows_options: Option<WindowsOptions>,
    /// A whole Sysprep answer file, in place of `windowsOptions`.
    pub windows_sysprep_text: Option<Secret>,
    /// Addresses for the VM's adapters, in their order. An adapter without one uses DHCP. A later change does
    /// not reach the guest.
    #[schemars(transform = local())]
    pub network_interfaces: Option<Vec<Interface>>,
    /// The default IPv4 gateway. It must lie in the subnet of a static address.
    #[schemars(transform = valid(ipv4))]
    pub ipv4_gateway: Option<String>,
    /// The default IPv6 gateway.
    #[schemars(transform = valid(ipv6))]
    pub ipv6_gateway: Option<String>,
    /// DNS servers. Windows gets them on each adapter that has none of its own.
    #[schemars(transform = valid(ip))]
    pub dns_server_lists: Option<Vec<String>>,
    /// Domains to search for short names.
    pub dns_suffix_lists: Option<Vec<String>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    /// A static IPv4 address. When omitted, DHCP is used.
    #[schemars(transform = default("").valid(ipv4).unique())]
    pub ipv4_address: Option<String>,
    /// The length of its prefix, such as 24.
    #[schemars(transform = default(0).between(0, 32))]
    pub ipv4_netmask: Option<u8>,
    /// A static IPv6 address.
    #[schemars(transform = default("").valid(ipv6).unique())]
    pub ipv6_address: Option<String>,
    /// The length of its prefix, such as 64.
    #[schemars(transform = default(0).between(0, 128))]
    pub ipv6_netmask: Option<u8>,
    /// This adapter's DNS servers. Linux has only global ones, and gets these added to them.
    #[schemars(transform = valid(ip))]
    pub dns_server_lists: Option<Vec<String>>,
    /// This adapter's DNS domain, on Windows.
    #[schemars(transform = default(""))]
    pub dns_domain: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinuxOptions {
    /// The host name, without the domain: up to 63 letters, digits and hyphens.
    pub host_name: String,
    /// The DNS domain.
    pub domain: String,
    /// The time zone, such as `Europe/Berlin`.
    pub time_zone: Option<String>,
    /// Whether the hardware clock keeps UTC.
    #[schemars(transform = default(true))]
    pub hw_clock_utc: Option<bool>,
    /// A script that runs before and after customization. The guest's Tools must allow custom scripts.
    pub script_text: Option<Secret>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowsOptions {
    /// The computer's name: up to 15 letters, digits and hyphens.
    pub computer_name: String,
    /// The local administrator's new password.
    pub admin_password: Option<Secret>,
    /// The workgroup to join. With no domain either, `WORKGROUP`.
    #[schemars(transform = conflicts_with(&["joinDomain"]))]
    pub workgroup: Option<String>,
    /// The Active Directory domain to join.
    #[schemars(transform = needs(&["domainAdminUser", "domainAdminPassword"]))]
    pub join_domain: Option<String>,
    /// The account that joins the domain.
    #[schemars(transform = needs(&["joinDomain"]))]
    pub domain_admin_user: Option<String>,
    /// That account's password.
    #[schemars(transform = needs(&["joinDomain"]))]
    pub domain_admin_password: Option<Secret>,
    /// The organizational unit for the computer's account, as a distinguished name. Needs vSphere 8.0.2.
    #[schemars(transform = needs(&["joinDomain"]))]
    pub domain_ou: Option<String>,
    /// The registered owner.
    #[schemars(transform = default("Administrator"))]
    pub full_name: Option<String>,
    /// The registered organization.
    #[schemars(transform = default("Managed by Terraform"))]
    pub organization_name: Option<String>,
    /// The product key.
    pub product_key: Option<Secret>,
    /// Microsoft's index of the time zone; 85 is GMT.
    #[schemars(transform = default(85).min(0))]
    pub time_zone: Option<i32>,
    /// Logs the administrator on after customization, which is when run-once commands run.
    #[schemars(transform = default(false))]
    pub auto_logon: Option<bool>,
    /// How many times it does so.
    #[schemars(transform = default(1).min(0))]
    pub auto_logon_count: Option<i32>,
    /// Commands to run at the first logon.
    pub run_once_command_lists: Option<Vec<String>>,
}

fn parses<T: std::str::FromStr>(text: &str, what: &str) -> Result<(), String> {
    text.parse::<T>()
        .map(drop)
        .map_err(|_| format!("must be {what}, without a prefix length, and {text:?} is not"))
}

fn ipv4(text: &str) -> Result<(), String> {
    parses::<Ipv4Addr>(text, "an IPv4 address such as 192.0.2.10")
}

fn ipv6(text: &str) -> Result<(), String> {
    parses::<Ipv6Addr>(text, "an IPv6 address such as 2001:db8::10")
}

fn ip(text: &str) -> Result<(), String> {
    parses::<IpAddr>(text, "an IP address")
}
