//! A `Supervisor` in the words of vCenter's REST API.

use serde_json::{Value, json};

use super::{ManagementNetwork, Supervisor};
use crate::platform::objects::{Status, without_nulls};
use crate::platform::supervisor_api::Cidr;
use crate::prelude::*;

pub fn enable_spec(supervisor: &Supervisor) -> Value {
    let management = &supervisor.management_network;
    json!({
        "size_hint": supervisor.sizing_hint,
        "service_cidr": supervisor.service_cidr,
        "network_provider": "NSXT_CONTAINER_PLUGIN",
        "ncp_cluster_network_spec": {
            "cluster_distributed_switch": supervisor.dvs_uuid,
            "nsx_edge_cluster": supervisor.edge_cluster,
            "pod_cidrs": supervisor.pod_cidrs,
            "ingress_cidrs": supervisor.ingress_cidrs,
            "egress_cidrs": supervisor.egress_cidrs,
        },
        "master_management_network": {
            "mode": "STATICRANGE",
            "network": management.network,
            "address_range": {
                "starting_address": management.starting_address,
                "address_count": management.address_count,
                "subnet_mask": management.subnet_mask,
                "gateway": management.gateway,
            },
        },
        "master_DNS": supervisor.main_dns,
        "master_DNS_search_domains": [supervisor.search_domains],
        "master_NTP_servers": supervisor.main_ntps,
        "worker_DNS": supervisor.worker_dns,
        "workload_ntp_servers": supervisor.worker_ntps,
        "master_storage_policy": supervisor.storage_policy,
        "ephemeral_storage_policy": supervisor.storage_policy,
        "image_storage": {"storage_policy": supervisor.storage_policy},
        "default_kubernetes_service_content_library": supervisor.content_library,
    })
}

/// The settings that differ, if any do.
pub fn update_spec(update: &Update<Supervisor>) -> Option<Value> {
    let policy = update.changed(|s| &s.storage_policy);
    let others = &update.as_read.other_search_domains;
    let domains = (update.changed(|s| &s.search_domains))
        .map(|domain| [domain].into_iter().chain(others.iter().filter(|d| *d != domain)).collect::<Vec<_>>());
    let spec = without_nulls(json!({
        "size_hint": update.changed(|s| &s.sizing_hint),
        "master_DNS": update.changed(|s| &s.main_dns),
        "master_DNS_search_domains": domains,
        "master_NTP_servers": update.changed(|s| &s.main_ntps),
        "worker_DNS": update.changed(|s| &s.worker_dns),
        "workload_ntp_servers": update.changed(|s| &s.worker_ntps),
        "master_storage_policy": policy,
        "ephemeral_storage_policy": policy,
        "image_storage": policy.map(|policy| json!({"storage_policy": policy})),
        "default_kubernetes_service_content_library": update.changed(|s| &s.content_library),
    }));
    (spec != json!({})).then_some(spec)
}

/// vCenter leaves out a list or library that is not set.
#[derive(Deserialize)]
pub struct Info {
    #[serde(flatten)]
    status: Status,
    size_hint: String,
    service_cidr: Cidr,
    ncp_cluster_network_info: Option<Nsx>,
    master_management_network: Management,
    #[serde(rename = "master_DNS", alias = "master_dns")]
    master_dns: Option<Vec<String>>,
    #[serde(rename = "master_DNS_search_domains", alias = "master_dns_search_domains")]
    search_domains: Option<Vec<String>>,
    #[serde(rename = "master_NTP_servers", alias = "master_ntp_servers")]
    master_ntp_servers: Option<Vec<String>>,
    #[serde(rename = "worker_DNS", alias = "worker_dns")]
    worker_dns: Option<Vec<String>>,
    workload_ntp_servers: Option<Vec<String>>,
    master_storage_policy: String,
    default_kubernetes_service_content_library: Option<String>,
}

#[derive(Deserialize)]
struct Nsx {
    cluster_distributed_switch: String,
    nsx_edge_cluster: String,
    pod_cidrs: Vec<Cidr>,
    ingress_cidrs: Vec<Cidr>,
    egress_cidrs: Option<Vec<Cidr>>,
}

#[derive(Deserialize)]
struct Management {
    network: String,
    address_range: Option<AddressRange>,
}

#[derive(Deserialize)]
struct AddressRange {
    starting_address: String,
    address_count: i32,
    subnet_mask: String,
    gateway: String,
}

impl Info {
    /// Everything but the namespaces.
    pub fn into_supervisor(self, cluster: &str, known: Option<&Supervisor>) -> Result<Supervisor> {
        let Management { network, address_range } = self.master_management_network;
        let (Some(nsx), Some(range)) = (self.ncp_cluster_network_info, address_range) else {
            bail!(
                "the Supervisor on {cluster} does not use NSX with static management addresses; \
                 import it as a SupervisorV2"
            );
        };
        let AddressRange { starting_address, address_count, subnet_mask, gateway } = range;
        let mut domains = self.search_domains.unwrap_or_default();
        let own =
            domains.iter().position(|domain| known.is_some_and(|known| known.search_domains == *domain));
        let search_domains =
            if domains.is_empty() { String::new() } else { domains.remove(own.unwrap_or(0)) };
        Ok(Supervisor {
            cluster: cluster.to_owned(),
            storage_policy: self.master_storage_policy,
            content_library: self.default_kubernetes_service_content_library.unwrap_or_default(),
            sizing_hint: self.size_hint,
            main_dns: self.master_dns.unwrap_or_default(),
            main_ntps: self.master_ntp_servers.unwrap_or_default(),
            worker_dns: self.worker_dns.unwrap_or_default(),
            worker_ntps: self.workload_ntp_servers.unwrap_or_default(),
            search_domains,
            management_network: ManagementNetwork {
                network,
                starting_address,
                address_count,
                subnet_mask,
                gateway,
            },
            dvs_uuid: nsx.cluster_distributed_switch,
            edge_cluster: nsx.nsx_edge_cluster,
            egress_cidrs: nsx.egress_cidrs.unwrap_or_default(),
            ingress_cidrs: nsx.ingress_cidrs,
            pod_cidrs: nsx.pod_cidrs,
            service_cidr: self.service_cidr,
            namespaces: None,
            allow_replace: None,
            starting: self.status.still_starting(known.and_then(|known| known.starting)),
            other_search_domains: domains,
        })
    }
}
