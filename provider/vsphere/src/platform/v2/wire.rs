//! The settings in the words of vCenter's REST API, which mostly differ only by being in snake case.

use serde_json::{Map, Value, json};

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
        "edgeCluster" => "edge_cluster_ID",
        "floatingIp" => "floating_ip_address",
        "httpConfig" => "http_proxy_config",
        "httpsConfig" => "https_proxy_config",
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
        "ipAssignments" => drop(fields.entry("ranges").or_insert(json!([]))),
        _ => {}
    }
    for (owner, alternative, field, name) in ALTERNATIVES {
        if owner == block && fields.contains_key(alternative) {
            fields.insert(field.into(), name.into());
        }
    }
    fields
}
