//! The namespaces that a `Supervisor` lists.

use serde_json::json;

use crate::platform::checks;
use crate::platform::namespace_api::{Info, VmService, require_unused};
use crate::platform::objects::{CLUSTER_NAMESPACES, Object};
use crate::prelude::*;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceSpec {
    /// Its name, in lower-case letters, digits and hyphens.
    #[schemars(transform = valid(checks::dns_label))]
    pub name: String,
    #[serde(flatten)]
    service: VmService,
}

/// Those of `names` that are on the cluster, each once, and whether they all run.
pub async fn read(cx: &Cx, cluster: &str, names: Vec<String>) -> Result<(Vec<NamespaceSpec>, bool)> {
    let (mut entries, mut all_run) = (Vec::<NamespaceSpec>::new(), true);
    for name in names {
        if entries.iter().all(|entry| entry.name != name)
            && let Some(info) = Object::ClusterNamespace(&name).find::<Info>(cx).await?
            && info.cluster.as_deref() == Some(cluster)
        {
            all_run &= info.status.is("RUNNING");
            entries.push(NamespaceSpec { name, service: info.vm_service() });
        }
    }
    Ok((entries, all_run))
}

/// Adds each namespace to `held` as soon as it exists.
pub async fn apply(
    cx: &Cx,
    cluster: &str,
    held: &mut Vec<NamespaceSpec>,
    wanted: Vec<NamespaceSpec>,
) -> Result<()> {
    let is_dropped = |entry: &&NamespaceSpec| wanted.iter().all(|other| other.name != entry.name);
    for entry in held.iter().filter(is_dropped) {
        require_unused(cx, Object::ClusterNamespace(&entry.name)).await?;
        Object::ClusterNamespace(&entry.name).remove(cx).await?;
    }
    for entry in &wanted {
        let (object, service) = (Object::ClusterNamespace(&entry.name), entry.service.spec());
        match held.iter().find(|other| other.name == entry.name) {
            Some(live) if live.service == entry.service => continue,
            Some(_) => object.patch(cx, json!({"vm_service_spec": service})).await?,
            None => {
                ensure!(
                    !object.exists(cx).await?,
                    "namespaces: {object} already exists; choose another name, or import it as a Namespace"
                );
                let spec = json!({"cluster": cluster, "namespace": entry.name, "vm_service_spec": service});
                object.create(cx, CLUSTER_NAMESPACES, spec).await?;
                held.push(entry.clone());
            }
        }
        object.wait_until_running(cx).await?;
    }
    Ok(())
}
