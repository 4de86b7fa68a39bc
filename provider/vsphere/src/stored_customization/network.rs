//! The addresses that the guest's network adapters get.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{given, listed, owned, texts};
use crate::prelude::*;

pub fn ipv4(text: &str) -> Result<(), String> {
    let is_valid = text.is_empty() || text.parse::<Ipv4Addr>().is_ok();
    if is_valid { Ok(()) } else { Err("must be an IPv4 address, such as 192.0.2.10".to_owned()) }
}

pub fn ipv6(text: &str) -> Result<(), String> {
    let is_valid = text.is_empty() || text.parse::<Ipv6Addr>().is_ok();
    if is_valid { Ok(()) } else { Err("must be an IPv6 address, such as 2001:db8::10".to_owned()) }
}

/// The settings of one network adapter.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Adapter {
    /// Its IPv4 address. Omit it for DHCP.
    #[schemars(transform = always().default("").valid(ipv4).needs(&["ipv4Netmask"]))]
    ipv4_address: Option<String>,
    /// The length of that address's prefix.
    #[schemars(transform = always().default(0).between(0, 32))]
    ipv4_netmask: Option<u32>,
    /// Its IPv6 address.
    #[schemars(transform = always().default("").valid(ipv6).needs(&["ipv6Netmask"]))]
    ipv6_address: Option<String>,
    /// The length of that address's prefix.
    #[schemars(transform = always().default(0).between(0, 128).needs(&["ipv6Address"]))]
    ipv6_netmask: Option<i32>,
    /// Its own DNS servers. Only Windows uses them.
    #[schemars(transform = always())]
    dns_server_lists: Option<Vec<String>>,
    /// Its own DNS suffix. Only Windows uses it.
    #[schemars(transform = always().default(""))]
    dns_domain: Option<String>,
}

impl Adapter {
    pub fn of(settings: &api::CustomizationIPSettings) -> Self {
        let mut generators = settings.ip_v6_spec().into_iter().flat_map(|spec| spec.ip());
        let v6 = generators.find_map(|ip| ip.downcast::<api::CustomizationFixedIpV6>());
        let mask = settings.subnet_mask().and_then(|mask| mask.parse::<Ipv4Addr>().ok());
        Adapter {
            ipv4_address: owned(
                settings.ip().and_then(|ip| ip.downcast::<api::CustomizationFixedIp>()?.ip_address()),
            ),
            ipv4_netmask: mask.map(|mask| mask.to_bits().leading_ones()),
            ipv6_address: owned(v6.and_then(|ip| ip.ip_address())),
            ipv6_netmask: v6.and_then(|ip| ip.subnet_mask()),
            dns_server_lists: texts(settings.dns_server_list()),
            dns_domain: owned(settings.dns_domain()),
        }
    }

    /// Whether the gateway lies in the subnet of one of its static addresses.
    pub fn reaches(&self, gateway: &str) -> bool {
        let shares_prefix = || match gateway.parse().ok()? {
            IpAddr::V4(gateway) => {
                let own: Ipv4Addr = given(&self.ipv4_address)?.parse().ok()?;
                Some((own.to_bits() ^ gateway.to_bits()).leading_zeros() >= self.ipv4_netmask?)
            }
            IpAddr::V6(gateway) => {
                let own: Ipv6Addr = given(&self.ipv6_address)?.parse().ok()?;
                let common = (own.to_bits() ^ gateway.to_bits()).leading_zeros();
                Some(gateway.is_unicast_link_local() || common >= self.ipv6_netmask?.unsigned_abs())
            }
        };
        shares_prefix() == Some(true)
    }

    /// `stored` with this adapter's settings, and those of the two gateways that it reaches.
    pub fn onto(
        &self,
        stored: Option<&api::CustomizationIPSettings>,
        gateways: [Option<&str>; 2],
    ) -> api::CustomizationIPSettings {
        let [v4_gateway, v6_gateway] =
            gateways.map(|gateway| gateway.filter(|gateway| self.reaches(gateway)));
        let ip: api::CustomizationIpGenerator = match given(&self.ipv4_address) {
            Some(address) => api::CustomizationFixedIp::new().with_ip_address(address).into(),
            None => api::CustomizationDhcpIpGenerator::new().into(),
        };
        let mask = self.ipv4_netmask.filter(|length| *length > 0);
        let mask =
            mask.map(|length| Ipv4Addr::from_bits(!u32::MAX.checked_shr(length).unwrap_or(0)).to_string());
        let v6 = given(&self.ipv6_address).map(|address| {
            let ip = api::CustomizationFixedIpV6::new()
                .with_ip_address(address)
                .with_subnet_mask(self.ipv6_netmask);
            api::CustomizationIPSettingsIpV6AddressSpec::new().with_ip([ip]).with_gateway(v6_gateway)
        });
        (stored.cloned().unwrap_or_else(api::CustomizationIPSettings::new))
            .with_ip(ip)
            .with_subnet_mask(mask)
            .with_gateway(v4_gateway)
            .with_ip_v6_spec(v6)
            .with_dns_server_list(listed(&self.dns_server_lists))
            .with_dns_domain(given(&self.dns_domain))
    }
}
