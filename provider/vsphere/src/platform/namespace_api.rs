//! Namespaces as vCenter describes them, for `Namespace` and for those that a `Supervisor` lists.

use serde_json::{Map, Value, json};

use super::checks;
use super::objects::{Object, Status};
use crate::common::inventory::entities::contents;
use crate::common::inventory::paths::FolderKind;
use crate::common::inventory::search;
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmService {
    /// The ids of the content libraries that its machines' images come from. Those that others add stay.
    #[schemars(transform = set().valid(checks::library))]
    pub content_libraries: Option<Vec<String>>,
    /// The names of the VM classes that it offers. Those that others add stay.
    #[schemars(transform = set())]
    pub vm_classes: Option<Vec<String>>,
}

impl VmService {
    /// Both lists are always sent, because vCenter keeps one that is left out.
    pub fn spec(&self) -> Value {
        let [libraries, classes] = self.lists();
        json!({"content_libraries": libraries, "vm_classes": classes})
    }

    pub fn is_empty(&self) -> bool {
        self.lists().iter().all(|list| list.is_empty())
    }

    fn lists(&self) -> [&[String]; 2] {
        [&self.content_libraries, &self.vm_classes].map(|list| list.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize)]
pub struct Info {
    pub cluster: Option<String>,
    pub supervisor: Option<String>,
    #[serde(flatten)]
    pub status: Status,
    pub stats: Usage,
    pub storage_specs: Option<Vec<StorageSpec>>,
    vm_service_spec: Option<VmServiceSpec>,
}

#[derive(Deserialize)]
pub struct Usage {
    pub cpu_used: i64,
    pub memory_used: i64,
    pub storage_used: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StorageSpec {
    pub policy: String,
    /// Its quota, which no property describes.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct VmServiceSpec {
    content_libraries: Option<Vec<String>>,
    vm_classes: Option<Vec<String>>,
}

impl Info {
    pub fn vm_service(&self) -> VmService {
        // vCenter leaves out what is empty.
        let list = |of: fn(&VmServiceSpec) -> &Option<Vec<String>>| {
            Some(self.vm_service_spec.iter().flat_map(of).flatten().cloned().collect())
        };
        VmService {
            content_libraries: list(|spec| &spec.content_libraries),
            vm_classes: list(|spec| &spec.vm_classes),
        }
    }

    pub fn storage_policies(&self) -> Vec<String> {
        self.storage_specs.iter().flatten().map(|spec| spec.policy.clone()).collect()
    }
}

/// vCenter deletes a namespace with all its machines, pods and volumes.
pub async fn require_unused(cx: &Cx, namespace: Object<'_>) -> Result<()> {
    let (Object::Namespace(name) | Object::ClusterNamespace(name)) = namespace else {
        bail!("{namespace} is not a namespace");
    };
    let Some(Info { status, stats, .. }) = namespace.find(cx).await? else { return Ok(()) };
    if status.is("REMOVING") {
        return Ok(());
    }
    let Usage { cpu_used, memory_used, storage_used } = stats;
    ensure!(
        [cpu_used, memory_used, storage_used] == [0; 3],
        "{namespace} is not empty: it uses {cpu_used} MHz, {memory_used} MiB of memory and {storage_used} MiB \
         of storage; delete its workloads and volumes first"
    );
    if let Some(machine) = any_machine(cx, name).await? {
        bail!("{namespace} is not empty: it holds virtual machines, such as {machine}; delete them first");
    }
    Ok(())
}

/// Like `require_unused`, but pods may run in it.
pub async fn require_no_data(cx: &Cx, namespace: Object<'_>) -> Result<()> {
    match namespace.find::<Info>(cx).await? {
        Some(Info { stats: Usage { storage_used: used @ 1.., .. }, .. }) => {
            bail!(
                "{namespace} uses {used} MiB of storage; delete its volumes, or uninstall its service, first"
            )
        }
        _ => Ok(()),
    }
}

/// Usage counts only pods. Machines are in or below the namespace's resource pools, of which each of the
/// Supervisor's clusters has one.
async fn any_machine(cx: &Cx, namespace: &str) -> Result<Option<String>> {
    let is_pool = MoRef::is::<api::ResourcePool>;
    let named = search::candidates(cx, None, FolderKind::Host, namespace, is_pool).await?;
    let own = named.into_iter().filter(|pool| pool.parent_path().ends_with("/Namespaces"));
    let mut pools: Vec<MoRef> = own.map(|pool| pool.moref).collect();
    while let Some(pool) = pools.pop() {
        for (member, name) in contents(cx, &pool, &["vm", "resourcePool"]).await? {
            if !is_pool(&member) {
                return Ok(Some(name));
            }
            pools.push(member);
        }
    }
    Ok(None)
}
