//! The two blocks of settings, and the workloads' images and storage.

use super::edge::Edge;
use super::network::{ControlPlaneNetwork, WorkloadNetwork};
use crate::platform::checks;
use crate::platform::supervisor_api::SIZES;
use crate::prelude::*;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlane {
    /// Its management network.
    pub network: ControlPlaneNetwork,
    /// How many machines it has: 1, or 3 for high availability. Needs vCenter 9.
    #[schemars(transform = min(1))]
    count: Option<i32>,
    /// The size of its machines.
    #[schemars(transform = one_of(SIZES))]
    size: Option<String>,
    /// The id of the storage policy for its machines.
    #[schemars(transform = valid(ids::storage_policy))]
    storage_policy: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workloads {
    /// The primary workload network.
    pub network: WorkloadNetwork,
    /// The load balancer in front of that network.
    pub edge: Edge,
    /// Settings of the Kubernetes API server.
    kube_api_server_options: KubeApiServerOptions,
    /// Where container and machine images come from.
    images: Option<Images>,
    /// Where pods keep their data.
    storage: Option<Storage>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct KubeApiServerOptions {
    /// Its TLS settings.
    security: Option<Security>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Security {
    /// The DNS names to put in its certificate.
    certificate_dns_names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Images {
    /// The registry for container images whose names give none.
    registry: Registry,
    /// The repository for container images whose names give none.
    repository: String,
    /// The id of the content library that holds Kubernetes releases.
    #[schemars(transform = valid(checks::library))]
    kubernetes_content_library: String,
    /// Content libraries that every namespace can read. Needs vCenter 8.0 U2.
    content_libraries: Vec<ContentLibrary>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Registry {
    /// Its host name or address.
    hostname: String,
    /// Its port.
    #[schemars(transform = between(1, 65535))]
    port: i32,
    /// The user to log in as. This, `password` and `caChain` need vCenter 8.0 U3.
    username: String,
    /// That user's password.
    password: Secret,
    /// The certificates that vouch for it, as PEM.
    ca_chain: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ContentLibrary {
    /// The library's id.
    #[schemars(transform = valid(checks::library))]
    content_library: String,
    /// The Supervisor services that use it. Needs vCenter 9.
    supervisor_services: Option<Vec<String>>,
    /// How its images are named in Kubernetes, such as `FROM_ITEM_ID`. Needs vCenter 9.
    #[schemars(transform = one_of(&["FROM_ITEM_ID", "PREFER_ITEM_SOURCE_ID"]))]
    resource_naming_strategy: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Storage {
    /// The id of the storage policy for pods' ephemeral disks.
    #[schemars(transform = valid(ids::storage_policy))]
    ephemeral_storage_policy: Option<String>,
    /// The id of the storage policy for cached container images.
    #[schemars(transform = valid(ids::storage_policy))]
    image_storage_policy: Option<String>,
    /// Turns on volumes that several pods can write to.
    cloud_native_file_volume: Option<FileVolumes>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FileVolumes {
    /// The ids of the vSAN clusters that serve them.
    #[schemars(transform = valid(ids::cluster))]
    vsan_clusters: Vec<String>,
}
