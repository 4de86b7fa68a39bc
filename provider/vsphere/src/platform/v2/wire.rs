//! The settings in the words of vCenter's REST API, which mostly differ only by being in snake case.

use serde_json::{Map, Value, json};

use crate::common::release::{Release, VSPHERE_9};

/// Where a block holds one of several alternatives, the API wants to be told which.
const ALTERNATIVES: [(&str, &str, &str, &str); 9] = [
    // block, alternative, the field that names it, its name
    ("backing", "network", "backing", "NETWORK"),
    ("backing", "network_segment", "backing", "NETWORK_SEGMENT"),
    ("network", "vsphere", "network_type", "VSPHERE"),
    ("network", "nsx", "network_type", "NSXT"),
    ("network", "nsx_vpc", "network_type", "NSX_VPC"),
    ("edge", "foundation", "provider", "VSPHERE_FOUNDATION"),
    ("edge", "haproxy", "provider", "HAPROXY"),
    ("edge", "nsx", "provider", "NSX"),
    ("edge", "nsx_advanced", "provider", "NSX_ADVANCED"),
];

/// Fields that vCenter takes only with one value of another.
const DEPENDENTS: [(&str, &str, &str, &[&str]); 4] = [
    // block, the field that decides, its value, the fields that go with it
    ("nsx", "routing_mode", "NAT", &["egress_IP_ranges"]),
    ("network", "network_type", "DVPG", &["dvpg_network"]),
    ("dvpgNetwork", "ipam", "STATIC", &["ip_config"]),
    (
        "proxy",
        "proxy_settings_source",
        "CLUSTER_CONFIGURED",
        &["http_proxy_config", "https_proxy_config", "no_proxy_config", "tls_root_ca_bundle"],
    ),
];

/// The properties that vCenter 8.0 lacks, by the release that adds them, newest first.
const ADDITIONS: [(Release, &[&str]); 3] = [
    (
        VSPHERE_9,
        &[
            "controlPlane.count",
            "workloads.edge.foundation",
            "workloads.images.contentLibraries.resourceNamingStrategy",
            "workloads.images.contentLibraries.supervisorServices",
            "workloads.network.nsxVpc",
        ],
    ),
    (
        Release(8, 0, 3),
        &[
            "controlPlane.network.backing.segments",
            "workloads.images.registry.caChain",
            "workloads.images.registry.password",
            "workloads.images.registry.username",
        ],
    ),
    (Release(8, 0, 2), &["workloads.edge.nsxAdvanced.cloudName", "workloads.images.contentLibraries"]),
];

/// The release that these settings need, if it is later than 8.0, and the properties that need it.
pub fn needed_release(settings: &Value) -> Option<(Release, Vec<&'static str>)> {
    fn is_set(value: &Value, path: &[&str]) -> bool {
        match (value, path) {
            (Value::Array(items), _) => items.iter().any(|item| is_set(item, path)),
            (_, [name, below @ ..]) => is_set(&value[name], below),
            (_, []) => !value.is_null() && value != "",
        }
    }
    let is_used = |path: &&str| is_set(settings, &path.split('.').collect::<Vec<_>>());
    let used = ADDITIONS
        .map(|(release, paths)| (release, paths.iter().copied().filter(is_used).collect::<Vec<_>>()));
    used.into_iter().find(|(_, paths)| !paths.is_empty())
}

pub fn translate(settings: Value) -> Value {
    translate_in("", settings)
}

fn translate_in(block: &str, value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| translate_in(block, item)).collect(),
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| value != "");
            let fields = set.map(|(name, value)| (field_name(block, &name), translate_in(&name, value)));
            restructure(block, fields.collect()).into()
        }
        scalar => scalar,
    }
}

fn field_name(block: &str, property: &str) -> String {
    let snake = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    let name = match property {
        "caCert" => "certificate_authority_pem",
        "caChain" if block == "registry" => "certificate_chain",
        "caChain" => "certificate_authority_chain",
        "defaultIngressTlsCertificate" => "default_ingress_TLS_certificate",
        "edgeCluster" => "edge_cluster_ID",
        "egressIpRanges" => "egress_IP_ranges",
        "floatingIp" => "floating_IP_address",
        "httpConfig" => "http_proxy_config",
        "httpsConfig" => "https_proxy_config",
        "kubeApiServerOptions" => "kube_API_server_options",
        "lbAddressRanges" => "load_balancer_address_ranges",
        "noProxyConfigs" => "no_proxy_config",
        "settingsSource" => "proxy_settings_source",
        _ => return property.chars().flat_map(snake).collect(),
    };
    name.to_owned()
}

fn restructure(block: &str, mut fields: Map<String, Value>) -> Map<String, Value> {
    match block {
        "backing" => {
            if let Some(segments) = fields.remove("segments").filter(|segments| *segments != json!([])) {
                fields.insert("network_segment".into(), json!({"networks": segments}));
            }
        }
        "nsxAdvanced" => {
            let server = json!({"host": fields.remove("host"), "port": fields.remove("port")});
            fields.insert("server".into(), server);
        }
        "nsx" => {
            fields.retain(|_, value| *value != json!([]));
            if fields.contains_key("egress_IP_ranges") {
                fields.entry("routing_mode").or_insert("NAT".into());
            }
        }
        "images" | "contentLibraries" => fields.retain(|_, value| *value != json!([])),
        "ipAssignments" => drop(fields.entry("ranges").or_insert(json!([]))),
        _ => {}
    }
    for (owner, alternative, field, name) in ALTERNATIVES {
        if owner == block && fields.contains_key(alternative) {
            fields.insert(field.into(), name.into());
        }
    }
    for (owner, decider, value, dependents) in DEPENDENTS {
        if owner == block && fields.get(decider).is_none_or(|actual| actual != value) {
            fields.retain(|name, _| !dependents.contains(&name.as_str()));
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_sent_only_with_the_choice_that_it_belongs_to() {
        let ranges = json!([{"address": "192.0.2.1", "count": 4}]);
        let sent = |nsx| translate(json!({"nsx": nsx}))["nsx"].take();
        assert_eq!(
            sent(json!({"egressIpRanges": ranges})),
            json!({"egress_IP_ranges": ranges, "routing_mode": "NAT"})
        );
        assert_eq!(
            sent(json!({"egressIpRanges": ranges, "routingMode": "ROUTED"})),
            json!({"routing_mode": "ROUTED"})
        );
    }

    #[test]
    fn an_empty_value_needs_no_newer_server() {
        let with = |library| json!({"workloads": {"images": {"contentLibraries": [{}, library]}}});
        let release = |library| needed_release(&with(library)).map(|(release, _)| release);
        assert_eq!(
            release(json!({"supervisorServices": [], "resourceNamingStrategy": ""})),
            Some(Release(8, 0, 2))
        );
        assert_eq!(release(json!({"supervisorServices": ["tkg"]})), Some(VSPHERE_9));
        assert_eq!(needed_release(&json!({"workloads": {"images": {"contentLibraries": []}}})), None);
    }
}
