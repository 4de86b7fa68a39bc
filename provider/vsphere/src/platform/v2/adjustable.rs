//! The settings that vCenter reports and can change, which it does through the Supervisor's cluster.

use serde_json::{Map, Value, json};

/// Each property, and its place in what the cluster reports and takes.
const SETTINGS: [(&str, &str); 10] = [
    ("controlPlane.size", "size_hint"),
    ("controlPlane.storagePolicy", "master_storage_policy"),
    ("controlPlane.network.services.dns.servers", "master_DNS"),
    ("controlPlane.network.services.dns.searchDomains", "master_DNS_search_domains"),
    ("controlPlane.network.services.ntp.servers", "master_NTP_servers"),
    ("workloads.network.services.dns.servers", "worker_DNS"),
    ("workloads.network.services.ntp.servers", "workload_ntp_servers"),
    ("workloads.storage.ephemeralStoragePolicy", "ephemeral_storage_policy"),
    ("workloads.storage.imageStoragePolicy", "image_storage.storage_policy"),
    ("workloads.images.kubernetesContentLibrary", "default_kubernetes_service_content_library"),
];

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value == false || value == 0 || *value == json!([])
}

fn at<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(document, |value, name| value.get(name)).filter(|value| !is_blank(value))
}

/// Newer servers spell their fields in lower case.
fn reported<'a>(cluster: &'a Value, field: &str) -> Option<&'a Value> {
    at(cluster, field).or_else(|| at(cluster, &field.to_lowercase()))
}

/// Overwrites those of a Supervisor's settings that it has, and that the cluster reports.
pub fn observe(supervisor: &mut Value, cluster: &Value) {
    for (property, field) in SETTINGS {
        let held = property.split('.').try_fold(&mut *supervisor, |value, name| value.get_mut(name));
        if let Some((held, live)) = held.filter(|held| !is_blank(held)).zip(reported(cluster, field)) {
            held.clone_from(live);
        }
    }
}

/// What takes the cluster to `target`. `last` stands in for what it does not report.
pub fn update_spec(target: &Value, last: &Value, cluster: &Value) -> Option<Value> {
    let mut spec = Map::new();
    for (property, field) in SETTINGS {
        let current = reported(cluster, field).or(at(last, property));
        let Some(wanted) = at(target, property).filter(|wanted| Some(*wanted) != current) else { continue };
        match field.split_once('.') {
            Some((outer, inner)) => spec.insert(outer.to_owned(), json!({inner: wanted})),
            None => spec.insert(field.to_owned(), wanted.clone()),
        };
    }
    (!spec.is_empty()).then(|| spec.into())
}

/// The values at or below `path` that only a new Supervisor can be given.
pub fn fixed_values<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(fields) => {
            let named = fields.iter().filter(|(name, _)| !name.starts_with("__"));
            named.flat_map(|(name, value)| fixed_values(&format!("{path}.{name}"), value)).collect()
        }
        _ if is_blank(value) || SETTINGS.iter().any(|(property, _)| *property == path) => Vec::new(),
        _ => vec![(path.to_owned(), value)],
    }
}
