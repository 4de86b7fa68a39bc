//! The networks of the control plane and of the workloads.

use crate::network::addresses;
use crate::platform::checks;
use crate::platform::supervisor_api::Cidr;
use crate::prelude::*;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneNetwork {
    /// A name for this network.
    network: Option<String>,
    /// The port groups behind it.
    backing: Backing,
    /// The address that follows the leading machine, where DHCP gives the others.
    floating_ip: Option<String>,
    /// How its addresses are given out.
    ip_management: Option<IpManagement>,
    /// Its DNS and NTP servers.
    services: Option<Services>,
    /// The proxy for pulling images and for traffic that leaves the Supervisor.
    proxy: Option<Proxy>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Backing {
    /// The id of one port group. Give this or `segments`.
    #[schemars(transform = valid(ids::network).conflicts_with(&["segments"]))]
    network: Option<String>,
    /// The ids of port groups that make up one layer 2 network. Needs vCenter 8.0 U3.
    #[schemars(transform = valid(ids::network))]
    segments: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Proxy {
    /// Whose settings count: vCenter's, those given here (`CLUSTER_CONFIGURED`), or none.
    #[schemars(transform = one_of(&["VC_INHERITED", "CLUSTER_CONFIGURED", "NONE"]))]
    settings_source: String,
    /// The URL of the proxy for HTTP.
    http_config: Option<String>,
    /// The URL of the proxy for HTTPS.
    https_config: Option<String>,
    /// The hosts, domains and address blocks that are reached directly.
    no_proxy_configs: Option<Vec<String>>,
    /// The certificates that vouch for the proxy, as PEM.
    tls_root_ca_bundle: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadNetwork {
    /// A name for this network.
    network: Option<String>,
    /// Puts workloads on a distributed port group. Give this, `nsx` or `nsxVpc`.
    #[schemars(transform = conflicts_with(&["nsx", "nsxVpc"]))]
    vsphere: Option<PortGroup>,
    /// Puts workloads on NSX segments.
    #[schemars(transform = conflicts_with(&["nsxVpc"]))]
    nsx: Option<Nsx>,
    /// Puts workloads in NSX VPCs. Needs vCenter 9.
    nsx_vpc: Option<NsxVpc>,
    /// How its addresses are given out.
    ip_management: Option<IpManagement>,
    /// Its DNS and NTP servers.
    services: Option<Services>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct PortGroup {
    /// The id of the distributed port group.
    #[schemars(transform = valid(ids::distributed_port_group))]
    dvpg: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Nsx {
    /// The id of the distributed switch that NSX uses.
    dvs: String,
    /// The prefix length of each namespace's subnet.
    #[schemars(transform = between(1, 32))]
    namespace_subnet_prefix: Option<i32>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NsxVpc {
    /// The path of the NSX project that holds the VPCs.
    nsx_project: Option<String>,
    /// The path of the profile that connects them to the outside.
    vpc_connectivity_profile: Option<String>,
    /// The blocks that private subnets are cut from.
    default_private_cidrs: Vec<Cidr>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct IpManagement {
    /// Whether a DHCP server gives out the addresses.
    dhcp_enabled: Option<bool>,
    /// The default gateway with the network's prefix length, such as `192.0.2.1/24`.
    #[schemars(transform = valid(checks::gateway))]
    gateway_address: Option<String>,
    /// Static addresses, by what uses them.
    ip_assignments: Option<Vec<IpAssignment>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct IpAssignment {
    /// What uses the addresses.
    #[schemars(transform = one_of(&["POD", "NODE", "SERVICE"]))]
    assignee: Option<String>,
    /// The addresses.
    ranges: Option<Vec<IpRange>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IpRange {
    /// The first address.
    #[schemars(transform = valid(addresses::ipv4))]
    address: String,
    /// How many consecutive addresses there are.
    #[schemars(transform = min(1))]
    count: i32,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Services {
    /// Name resolution.
    dns: Option<Dns>,
    /// Time synchronization.
    ntp: Option<Ntp>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dns {
    /// The servers' addresses, in order of preference.
    #[schemars(transform = valid(addresses::ipv4))]
    servers: Vec<String>,
    /// The domains to try for short names.
    search_domains: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ntp {
    /// The servers' names or addresses.
    servers: Vec<String>,
}

impl ControlPlaneNetwork {
    pub fn review(&self, report: &mut Report) {
        let Backing { network, segments } = &self.backing;
        if given(network).is_none() && segments.as_ref().is_none_or(Vec::is_empty) {
            report.refuse("controlPlane.network.backing", "needs network or segments; give one of them");
        }
        if let Some(proxy) = &self.proxy
            && proxy.has_settings()
            && proxy.settings_source != "CLUSTER_CONFIGURED"
        {
            report.warn_of_input(
                "controlPlane.network.proxy.settingsSource",
                "must be CLUSTER_CONFIGURED for the proxy's other settings to count; set it so, or remove them",
            );
        }
    }
}

impl Proxy {
    fn has_settings(&self) -> bool {
        [&self.http_config, &self.https_config, &self.tls_root_ca_bundle]
            .into_iter()
            .any(|text| given(text).is_some())
            || self.no_proxy_configs.as_ref().is_some_and(|hosts| !hosts.is_empty())
    }
}

impl WorkloadNetwork {
    pub fn review(&self, report: &mut Report) {
        if self.vsphere.is_none() && self.nsx.is_none() && self.nsx_vpc.is_none() {
            report.refuse("workloads.network", "needs vsphere, nsx or nsxVpc; give one of them");
        }
    }
}
