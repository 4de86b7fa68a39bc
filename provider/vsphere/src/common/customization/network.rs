//! The addresses that the guest's network adapters get.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{given, listed, owned, strings};
use crate::prelude::*;

/// An empty text stands for none.
fn parses<T: std::str::FromStr>(text: &str, what: &str) -> Result<(), String> {
    let is_valid = text.is_empty() || text.parse::<T>().is_ok();
    if is_valid { Ok(()) } else { Err(format!("must be {what}, without a prefix length")) }
}

pub fn ipv4(text: &str) -> Result<(), String> {
    parses::<Ipv4Addr>(text, "an IPv4 address such as 192.0.2.10")
}

pub fn ipv6(text: &str) -> Result<(), String> {
    parses::<Ipv6Addr>(text, "an IPv6 address such as 2001:db8::10")
}

/// A DNS server without the spaces that splitting a list at its commas leaves.
pub fn trimmed(server: &str) -> String {
    server.trim().to_owned()
}

/// The first adapter that reaches a gateway.
pub fn gateway_adapter(adapters: &[Adapter], gateway: &str) -> Option<usize> {
    adapters.iter().position(|adapter| adapter.reaches(gateway))
}

/// Those of the IPv4 and the IPv6 gateway that go on the adapter at `index`. Each adapter in a gateway's subnet
/// gets it. A link-local address does not tell which link it is on, so only the first adapter gets that.
pub fn gateways_of<'a>(
    adapters: &[Adapter],
    index: usize,
    gateways: [Option<&'a str>; 2],
) -> [Option<&'a str>; 2] {
    let goes_here = |gateway: &&str| {
        if gateway.parse::<Ipv6Addr>().is_ok_and(|address| address.is_unicast_link_local()) {
            return gateway_adapter(adapters, gateway) == Some(index);
        }
        adapters.get(index).is_some_and(|adapter| adapter.reaches(gateway))
    };
    gateways.map(|gateway| gateway.filter(goes_here))
}

fn lacks_ipv6_address(adapter: &serde_json::Value) -> bool {
    adapter["ipv6Address"].as_str().is_none_or(str::is_empty)
}

/// The settings of one network adapter.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Adapter {
    /// Its IPv4 address. Omit it for DHCP.
    #[schemars(transform = always().default("").valid(ipv4).unique())]
    pub ipv4_address: Option<String>,
    /// The length of that address's prefix.
    #[schemars(transform = always().default(0).between(0, 32))]
    pub ipv4_netmask: Option<u32>,
    /// Its IPv6 address.
    #[schemars(transform = always().default("").valid(ipv6).unique())]
    pub ipv6_address: Option<String>,
    /// The length of that address's prefix.
    #[schemars(transform = always().default(0).between(0, 128))]
    #[schemars(transform = ignored_if(lacks_ipv6_address, "without ipv6Address"))]
    pub ipv6_netmask: Option<i32>,
    /// Its own DNS servers. Only Windows has such; a Linux clone gets them among its global ones.
    #[schemars(transform = always().normalized(trimmed))]
    pub dns_server_lists: Option<Vec<String>>,
    /// Its own DNS suffix. Only Windows uses it.
    #[schemars(transform = always().default(""))]
    pub dns_domain: Option<String>,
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
            dns_server_lists: strings(settings.dns_server_list()),
            dns_domain: owned(settings.dns_domain()),
        }
    }

    /// For IPv4 and IPv6: the prefix of its properties' names, its static address and that one's prefix length.
    pub fn families(&self) -> [(&'static str, Option<&str>, Option<u32>); 2] {
        [
            ("ipv4", given(&self.ipv4_address), self.ipv4_netmask),
            ("ipv6", given(&self.ipv6_address), self.ipv6_netmask.map(i32::unsigned_abs)),
        ]
    }

    /// Whether the gateway lies in the subnet of one of its static addresses.
    fn reaches(&self, gateway: &str) -> bool {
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

    /// `stored` with this adapter's settings and gateways.
    pub fn onto(
        &self,
        stored: Option<&api::CustomizationIPSettings>,
        [v4_gateway, v6_gateway]: [Option<&str>; 2],
    ) -> api::CustomizationIPSettings {
        let ip: api::CustomizationIpGenerator = match given(&self.ipv4_address) {
            Some(address) => api::CustomizationFixedIp::new().with_ip_address(address).into(),
            None => api::CustomizationDhcpIpGenerator::new().into(),
        };
        // vSphere wants a mask with every static address, and takes 0.0.0.0.
        let length = self.ipv4_netmask.unwrap_or(0);
        let mask = (length > 0 || given(&self.ipv4_address).is_some()).then_some(length);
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
            .with_dns_server_list(listed(&self.dns_server_lists).iter().map(|server| trimmed(server)))
            .with_dns_domain(given(&self.dns_domain))
    }
}
