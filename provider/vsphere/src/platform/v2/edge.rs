//! The load balancers that can stand in front of the workloads.

use super::network::{Dns, IpRange, Ntp};
use crate::network::addresses;
use crate::platform::checks;
use crate::prelude::*;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edge {
    /// A name for this load balancer.
    id: Option<String>,
    /// The addresses that it gives to services.
    lb_address_ranges: Option<Vec<IpRange>>,
    /// Deploys vSphere's own load balancer, which needs vCenter 9. Give at most one of this, `haproxy`, `nsx` and `nsxAdvanced`.
    #[schemars(transform = conflicts_with(&["haproxy", "nsx", "nsxAdvanced"]))]
    foundation: Option<Foundation>,
    /// Uses an HAProxy appliance.
    #[schemars(transform = conflicts_with(&["nsx", "nsxAdvanced"]))]
    haproxy: Option<Haproxy>,
    /// Uses NSX's load balancer.
    #[schemars(transform = conflicts_with(&["nsxAdvanced"]))]
    nsx: Option<Nsx>,
    /// Uses the NSX Advanced Load Balancer (Avi).
    nsx_advanced: Option<NsxAdvanced>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Haproxy {
    /// Where its Data Plane API listens.
    servers: Vec<Server>,
    /// The user to log in as.
    username: String,
    /// That user's password.
    password: Secret,
    /// The certificates that vouch for it, as PEM.
    ca_chain: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Server {
    /// The address.
    #[schemars(transform = valid(addresses::ipv4))]
    host: String,
    /// The port.
    #[schemars(transform = between(1, 65535))]
    port: i32,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Nsx {
    /// The id of the NSX edge cluster.
    edge_cluster: Option<String>,
    /// The id of the tier-0 gateway.
    t0_gateway: Option<String>,
    /// Whether outgoing traffic keeps its addresses or is translated.
    #[schemars(transform = one_of(&["ROUTED", "NAT"]))]
    routing_mode: Option<String>,
    /// The addresses that outgoing traffic is translated to.
    egress_ip_ranges: Option<Vec<IpRange>>,
    /// The load balancer's size.
    #[schemars(transform = one_of(&["SMALL", "MEDIUM", "LARGE"]))]
    load_balancer_size: Option<String>,
    /// The certificate for ingresses that have none, as PEM.
    default_ingress_tls_certificate: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NsxAdvanced {
    /// The controller's address.
    #[schemars(transform = valid(addresses::ipv4))]
    host: String,
    /// The controller's port.
    #[schemars(transform = between(1, 65535))]
    port: i32,
    /// The user to log in as.
    username: String,
    /// That user's password.
    password: Secret,
    /// The certificates that vouch for the controller, as PEM.
    ca_chain: String,
    /// The cloud to use on the controller. Needs vCenter 8.0 U2.
    cloud_name: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Foundation {
    /// Where and how its machines run.
    deployment_target: Option<DeploymentTarget>,
    /// Its machines' network interfaces.
    interfaces: Option<Vec<Interface>>,
    /// The servers that its machines use.
    network_services: Option<NetworkServices>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct DeploymentTarget {
    /// The names of the zones that they run in.
    zones: Option<Vec<String>>,
    /// The id of their storage policy.
    #[schemars(transform = valid(ids::storage_policy))]
    storage_policy: Option<String>,
    /// Their size.
    #[schemars(transform = one_of(&["SMALL", "MEDIUM", "LARGE", "X_LARGE"]))]
    deployment_size: Option<String>,
    /// Whether a second machine stands by.
    #[schemars(transform = one_of(&["ACTIVE_PASSIVE", "SINGLE_NODE"]))]
    availability: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Interface {
    /// The traffic that it carries.
    #[schemars(transform = one_of(&["MANAGEMENT", "WORKLOAD", "FRONTEND"]))]
    personas: Vec<String>,
    /// The network that it is on.
    network: InterfaceNetwork,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct InterfaceNetwork {
    /// One of the Supervisor's own networks, or `DVPG` for the one in `dvpgNetwork`.
    #[schemars(transform = one_of(&["SUPERVISOR_MANAGEMENT", "PRIMARY_WORKLOAD", "DVPG"]))]
    network_type: String,
    /// A network of its own.
    dvpg_network: Option<PortGroupNetwork>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PortGroupNetwork {
    /// A name for this network.
    name: String,
    /// The id of the distributed port group.
    #[schemars(transform = valid(ids::distributed_port_group))]
    network: String,
    /// How addresses are given out: `STATIC` or `DHCP`.
    #[schemars(transform = one_of(&["STATIC", "DHCP"]))]
    ipam: String,
    /// The static addresses.
    ip_config: Option<IpConfig>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct IpConfig {
    /// The addresses that the machines may take.
    ip_ranges: Vec<IpRange>,
    /// The default gateway with the network's prefix length, such as `192.0.2.1/24`.
    #[schemars(transform = valid(checks::gateway))]
    gateway: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct NetworkServices {
    /// Name resolution.
    dns: Option<Dns>,
    /// Time synchronization.
    ntp: Option<Ntp>,
    /// Where logs go.
    syslog: Option<Syslog>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Syslog {
    /// The server, such as `tls://logs.example.com:6514`.
    endpoint: Option<String>,
    /// The certificate that vouches for it, as PEM.
    ca_cert: Option<String>,
}

impl Edge {
    pub fn review(&self, report: &mut Report) {
        if let Some(nsx) = &self.nsx {
            let has_ranges = nsx.egress_ip_ranges.as_ref().is_some_and(|ranges| !ranges.is_empty());
            if let Some(mode) = given(&nsx.routing_mode) {
                let path = "workloads.edge.nsx.egressIpRanges";
                goes_with(report, path, has_ranges, mode, ("routingMode", "NAT"));
            }
        }
        let interfaces = self.foundation.iter().flat_map(|foundation| foundation.interfaces.iter().flatten());
        for (index, Interface { network, .. }) in interfaces.enumerate() {
            let path = format!("workloads.edge.foundation.interfaces[{index}].network.dvpgNetwork");
            let own = network.dvpg_network.as_ref();
            goes_with(report, &path, own.is_some(), &network.network_type, ("networkType", "DVPG"));
            if let Some(own) = own {
                let path = format!("{path}.ipConfig");
                goes_with(report, &path, own.ip_config.is_some(), &own.ipam, ("ipam", "STATIC"));
            }
        }
    }
}

/// A property that vCenter needs with one value of a sibling, and takes with no other.
fn goes_with(report: &mut Report, path: &str, is_set: bool, actual: &str, (sibling, value): (&str, &str)) {
    match (is_set, actual == value) {
        (false, true) => {
            report.refuse(path, format_args!("is required when {sibling} is {value}; give it a value"))
        }
        (true, false) if !framework::is_placeholder(actual) => {
            report.warn_of_input(path, format_args!("has no effect unless {sibling} is {value}; remove it"));
        }
        _ => {}
    }
}
