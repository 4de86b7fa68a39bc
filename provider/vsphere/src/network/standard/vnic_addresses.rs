//! The IP settings of a VMkernel adapter.

use crate::network::{addresses, beyond, or_empty};
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ipv4 {
    /// Whether the address comes from a DHCP server. A static address is then ignored, with its gateway.
    #[schemars(transform = default(false))]
    pub dhcp: Option<bool>,
    /// The static address.
    #[schemars(transform = static_only().default("").unique().valid(addresses::ipv4).needs(&["netmask"]))]
    pub ip: Option<String>,
    /// The static address's netmask.
    #[schemars(transform = static_only().default("").valid(addresses::netmask).needs(&["ip"]))]
    netmask: Option<String>,
    /// A default gateway for this adapter alone.
    #[schemars(transform = default("").valid(addresses::ipv4))]
    #[schemars(transform = ignored_if(has_ignored_address, BESIDE_DHCP))]
    gw: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ipv6 {
    /// Whether an address comes from a DHCPv6 server.
    #[schemars(transform = default(false))]
    dhcp: Option<bool>,
    /// Whether addresses come from router advertisements.
    #[schemars(transform = default(false))]
    autoconfig: Option<bool>,
    /// Static addresses with their prefix lengths, such as `2001:db8::21/64`. Those that others add are left alone.
    #[schemars(transform = set().valid(addresses::ipv6_with_prefix).normalized(addresses::normalize))]
    addresses: Option<Vec<String>>,
    /// A default gateway for this adapter alone.
    #[schemars(transform = default("").valid(addresses::ipv6).normalized(addresses::normalize))]
    gw: Option<String>,
}

const BESIDE_DHCP: &str = "while dhcp is true";

fn static_only() -> Marks {
    ignored_if(|ipv4| ipv4["dhcp"] == true, BESIDE_DHCP)
}

fn has_ignored_address(ipv4: &serde_json::Value) -> bool {
    ipv4["dhcp"] == true && ipv4["ip"].as_str().is_some_and(|ip| !ip.is_empty())
}

fn routes(spec: &api::HostVirtualNicSpec) -> Option<&api::HostIpRouteConfig> {
    spec.ip_route_spec()?.ip_route_config()
}

impl Ipv4 {
    /// A lease is no setting, and is left out.
    pub fn of(spec: &api::HostVirtualNicSpec) -> Ipv4 {
        let dhcp = spec.ip().and_then(|ip| ip.dhcp());
        let fixed = spec.ip().filter(|ip| dhcp != Some(true) && ip.ip_address() != Some("0.0.0.0"));
        Ipv4 {
            dhcp,
            ip: or_empty(fixed.and_then(|ip| ip.ip_address())),
            netmask: or_empty(fixed.and_then(|ip| ip.subnet_mask())),
            gw: or_empty(routes(spec).and_then(|routes| routes.default_gateway())),
        }
    }

    pub fn is_on(&self) -> bool {
        self.dhcp == Some(true) || given(&self.ip).is_some()
    }

    /// A declared static address ends DHCP, even if the program never asked for that.
    pub fn config(&self, declared: Option<&Ipv4>) -> api::HostIpConfig {
        let dhcp = self.dhcp == Some(true) && declared.is_none_or(|declared| given(&declared.ip).is_none());
        let config = api::HostIpConfig::new().with_dhcp(dhcp);
        if dhcp {
            config
        } else {
            config.with_ip_address(given(&self.ip)).with_subnet_mask(given(&self.netmask))
        }
    }
}

impl Ipv6 {
    pub fn of(spec: &api::HostVirtualNicSpec) -> Ipv6 {
        let config = spec.ip().and_then(|ip| ip.ip_v6_config());
        let manual = config
            .into_iter()
            .flat_map(|config| config.ip_v6_address())
            .filter(|a| a.origin() == Some("manual"));
        let spelled = |address: &api::HostIpConfigIpV6Address| {
            Some(addresses::normalize(&format!("{}/{}", address.ip_address()?, address.prefix_length()?)))
        };
        let gateway = routes(spec).and_then(|routes| routes.ip_v6_default_gateway());
        Ipv6 {
            dhcp: config.and_then(|config| config.dhcp_v6_enabled()),
            autoconfig: config.and_then(|config| config.auto_configuration_enabled()),
            addresses: Some(manual.filter_map(spelled).collect()),
            gw: or_empty(gateway).map(|gateway| addresses::normalize(&gateway)),
        }
    }

    pub fn is_on(&self) -> bool {
        let has_address = self.addresses.iter().flatten().next().is_some();
        self.dhcp == Some(true) || self.autoconfig == Some(true) || has_address || given(&self.gw).is_some()
    }

    /// What takes an adapter from `live` to `self`.
    pub fn config(&self, live: &Ipv6) -> api::HostIpConfigIpV6AddressConfiguration {
        let removed = beyond(&live.addresses, &self.addresses).map(|address| ("remove", address));
        let added = beyond(&self.addresses, &live.addresses).map(|address| ("add", address));
        let edits = removed.chain(added).filter_map(|(operation, text)| {
            let (address, length) = addresses::split_prefix(text)?;
            let edit = api::HostIpConfigIpV6Address::new().with_ip_address(address.to_string());
            Some(edit.with_prefix_length(i32::from(length)).with_origin("manual").with_operation(operation))
        });
        api::HostIpConfigIpV6AddressConfiguration::new()
            .with_ip_v6_address(edits)
            .with_auto_configuration_enabled(self.autoconfig)
            .with_dhcp_v6_enabled(self.dhcp)
    }
}

/// Both gateways at once: a host removes the one that is left out.
pub fn gateways(ipv4: &Ipv4, ipv6: &Ipv6) -> api::HostVirtualNicIpRouteSpec {
    let routes = api::HostIpRouteConfig::new().with_default_gateway(given(&ipv4.gw));
    let routes = routes.with_ip_v6_default_gateway(given(&ipv6.gw).map(addresses::normalize));
    api::HostVirtualNicIpRouteSpec::new().with_ip_route_config(routes)
}
