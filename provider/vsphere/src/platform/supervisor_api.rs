//! What both kinds of Supervisor share.

use super::namespace_api::require_no_data;
use super::objects::{CLUSTER_NAMESPACES, NAMESPACES, Object};
use super::services::without_service_namespaces;
use crate::network::addresses;
use crate::prelude::*;

pub const SIZES: &[&str] = &["TINY", "SMALL", "MEDIUM", "LARGE"];

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cidr {
    /// The block's first address.
    #[schemars(transform = valid(addresses::ipv4))]
    address: String,
    /// The length of its prefix.
    #[schemars(transform = between(0, 32))]
    prefix: i32,
}

#[derive(Deserialize)]
struct Listed {
    namespace: String,
    #[serde(alias = "cluster")]
    supervisor: Option<String>,
}

/// The namespaces that users have on a Supervisor.
pub async fn namespaces_on(cx: &Cx, supervisor: Object<'_>) -> Result<Vec<String>> {
    Ok(without_service_namespaces(cx, all_namespaces_on(cx, supervisor).await?).await)
}

async fn all_namespaces_on(cx: &Cx, supervisor: Object<'_>) -> Result<Vec<String>> {
    let (collection, id) = match supervisor {
        Object::Cluster(id) => (CLUSTER_NAMESPACES, id),
        Object::Supervisor(id) => (NAMESPACES, id),
        other => bail!("{other} is not a Supervisor"),
    };
    let all: Vec<Listed> = cx.vim().rest().get(collection).await?;
    let here = all.into_iter().filter(|listed| listed.supervisor.as_deref() == Some(id));
    Ok(here.map(|listed| listed.namespace).collect())
}

/// Disabling a Supervisor deletes its namespaces with all that they hold.
pub async fn require_no_namespaces(cx: &Cx, supervisor: Object<'_>, except: &[&str]) -> Result<()> {
    let mut all = all_namespaces_on(cx, supervisor).await?;
    all.retain(|name| !except.contains(&name.as_str()));
    let others = without_service_namespaces(cx, all.clone()).await;
    ensure!(
        others.is_empty(),
        "{supervisor} is not empty: it has the namespaces {}; delete those first",
        others.join(", ")
    );
    // A service's namespace is known only by its name, and may hold data, as a registry's does.
    for name in &all {
        require_no_data(cx, Object::ClusterNamespace(name)).await?;
    }
    Ok(())
}
