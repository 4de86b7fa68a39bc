//! A VM from an item in a content library. vCenter does the copying, in one call that cannot be cancelled.

use serde_json::{Value, json};
use vim::RestPath;

use super::templates::Templates;
use crate::library::{self, OVF_ITEMS, member};
use crate::prelude::*;
use crate::vm::schema::*;
use crate::vm::site::Site;

pub struct Deployment {
    path: RestPath,
    request: Value,
}

impl Deployment {
    /// `None` unless the source is a library item. It changes nothing.
    pub async fn plan(
        cx: &Cx,
        vm: &VirtualMachine,
        source: &CloneSource,
        site: &Site,
    ) -> Result<Option<Self>> {
        let id = &source.template_uuid;
        if !cx.vim().is_vcenter().await? || cx.provider().cache::<Templates>().find(cx, id).await?.is_some() {
            return Ok(None);
        }
        let unreadable =
            || format!("clone.templateUuid: no VM has the UUID {id}, and content libraries cannot be read");
        let Some(item) = library::item::describe(cx, id).await.with_context(unreadable)? else {
            return Ok(None);
        };
        ensure!(
            source.linked_clone != Some(true),
            "clone.linkedClone: a library item cannot be linked to; remove it"
        );
        let adapters = listed(&vm.devices.network_interfaces).iter();
        let mut networks: Strings = adapters
            .filter_map(|nic| Some((given(&nic.ovf_mapping)?.to_owned(), nic.network_id.clone())))
            .collect();
        networks.extend(source.ovf_network_map.clone().unwrap_or_default());
        let policies = source.ovf_storage_map.clone().unwrap_or_default();
        let datastore = super::home(cx, vm, site).await?;
        let host = match &site.host {
            None => crate::vm::host_choice::choose(cx, &site.pool, datastore.as_ref(), &vm.name).await?,
            named => named.clone(),
        };
        let site = &Site { host, pool: site.pool.clone(), folder: site.folder.clone() };
        let datastore = datastore.map(|datastore| datastore.id);
        match item.r#type.as_deref().unwrap_or_default().to_lowercase().as_str() {
            "ovf" => Self::of_image(cx, id, vm, site, datastore, &networks, &policies).await.map(Some),
            "vm-template" => {
                ensure!(
                    networks.is_empty() && policies.is_empty(),
                    "clone: {} is a VM template, which has no use for ovfNetworkMap or ovfStorageMap; remove them",
                    item.name
                );
                Ok(Some(Self::of_template(id, &vm.name, site, datastore)))
            }
            other => bail!(
                "clone.templateUuid: the library item {} is of the type {other:?}; name an ovf or vm-template item",
                item.name
            ),
        }
    }

    async fn of_image(
        cx: &Cx,
        id: &str,
        vm: &VirtualMachine,
        site: &Site,
        datastore: Option<String>,
        networks: &Strings,
        policies: &Strings,
    ) -> Result<Self> {
        let host = site.host.as_ref().map(|host| &host.id);
        let folder = (!site.is_in_vapp()).then_some(&site.folder.id);
        let target = json!({"resource_pool_id": site.pool.id, "host_id": host, "folder_id": folder});
        if !networks.is_empty() || !policies.is_empty() {
            let filter = member(OVF_ITEMS, id).query("~action", "filter").read_only();
            let summary: Value = cx.vim().rest().post(filter, &json!({"target": target})).await?;
            require_listed(networks, &summary["networks"], "network").context("clone.ovfNetworkMap")?;
            require_listed(policies, &summary["storage_groups"], "storage group")
                .context("clone.ovfStorageMap")?;
        }
        let mut network_mappings = Vec::new();
        for (key, id) in networks {
            let network = crate::images::import_spec::network(cx, id).await.context("clone.ovfNetworkMap")?;
            network_mappings.push(json!({"key": key, "value": network.id}));
        }
        let storage =
            |(key, id)| json!({"key": key, "value": {"type": "STORAGE_PROFILE", "storage_profile_id": id}});
        let spec = json!({
            "name": vm.name,
            "accept_all_EULA": true,
            "default_datastore_id": datastore,
            "storage_provisioning": super::declared_provisioning(vm),
            "network_mappings": network_mappings,
            "storage_mappings": policies.iter().map(storage).collect::<Vec<_>>(),
        });
        let path = member(OVF_ITEMS, id).query("~action", "deploy");
        Ok(Deployment { path, request: json!({"target": target, "deployment_spec": spec}) })
    }

    fn of_template(id: &str, name: &str, site: &Site, datastore: Option<String>) -> Self {
        let (host, storage) =
            (site.host.as_ref().map(|host| &host.id), datastore.map(|id| json!({"datastore": id})));
        let spec = json!({
            "name": name,
            "placement": {"resource_pool": site.pool.id, "host": host, "folder": site.folder.id},
            "vm_home_storage": storage,
            "disk_storage": storage,
            "powered_on": false,
        });
        let path =
            RestPath::new("/rest/vcenter/vm-template/library-items").segment(id).query("action", "deploy");
        Deployment { path, request: json!({"spec": spec}) }
    }

    pub async fn run(self, cx: &Cx) -> Result<MoRef> {
        const DOING: &str = "deploying the library item";
        cx.check_cancelled()?;
        let _deferral = cx.defer_cancellation();
        let sent = cx.showing(DOING, cx.vim().rest().post::<Value>(self.path.slow(), &self.request)).await;
        let result = sent.with_context(|| format!("{DOING} failed"))?;
        let id =
            if result["succeeded"] == true { result["resource_id"]["id"].as_str() } else { result.as_str() };
        let id = id.with_context(|| format!("{DOING} failed: {}", library::messages(&result["error"])))?;
        ensure!(
            result["resource_id"]["type"] != "VirtualApp",
            "the library item is a collection of machines, and became the vApp {id}; delete that, and name an item with one machine"
        );
        Ok(MoRef::of::<api::VirtualMachine>(id))
    }
}

fn require_listed(wanted: &Strings, listed: &Value, what: &str) -> Result<()> {
    let names: Vec<&str> = listed.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    match wanted.keys().find(|name| !names.contains(&name.as_str())) {
        Some(name) => bail!("the library item has no {what} {name:?}; it has: {names:?}"),
        None => Ok(()),
    }
}
