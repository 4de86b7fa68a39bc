use super::{ClusterItem, machines};
use crate::cluster::configuration::{self, ids_of, non_empty, refs_of};
use crate::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Group {
    /// The cluster that the group belongs to.
    #[schemars(transform = replace().valid(ids::cluster))]
    compute_cluster_id: String,
    /// The name that rules know it by, unique among the cluster's groups.
    #[schemars(transform = replace().auto_named())]
    name: String,
}

impl Group {
    fn of(cluster_id: &str, info: &api::ClusterGroupInfo) -> Result<Group> {
        let name = non_empty(info.name()).context("the server reports a group without a name")?;
        Ok(Group { compute_cluster_id: cluster_id.to_owned(), name })
    }

    fn finish(
        &self,
        info: impl Into<api::ClusterGroupInfo>,
        current: Option<&api::ClusterGroupInfo>,
    ) -> api::ClusterGroupInfo {
        let is_users = current.map_or(Some(true), |group| group.user_created());
        let unique_id = current.and_then(|group| group.unique_id());
        info.into().with_name(&self.name).with_user_created(is_users).with_unique_id(unique_id)
    }
}

/// A group of a cluster's hosts, for a `ComputeClusterVmHostRule` to refer to.
///
/// Import: by id, such as `domain-c7:rack-a`, or by `{"compute_cluster_path": "/dc/host/main", "name": "rack-a"}`.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostGroup {
    #[serde(flatten)]
    group: Group,
    /// The hosts in the group. Hosts that others add are left alone.
    #[schemars(transform = set().valid(ids::host))]
    host_system_ids: Option<Vec<String>>,
}

impl ClusterItem for HostGroup {
    const TOKEN: &str = "vsphere:index/computeClusterHostGroup:ComputeClusterHostGroup";
    type Info = api::ClusterGroupInfo;

    fn cluster_id(&self) -> &str {
        &self.group.compute_cluster_id
    }

    fn label(&self) -> &str {
        &self.group.name
    }

    async fn describe(_: &Cx, cluster_id: &str, info: &Self::Info) -> Result<Option<Self>> {
        let Some(hosts) = info.downcast::<api::ClusterHostGroup>() else { return Ok(None) };
        Ok(Some(HostGroup {
            group: Group::of(cluster_id, info)?,
            host_system_ids: Some(ids_of(hosts.host())),
        }))
    }

    async fn info(&self, _: &Cx, current: Option<&Self::Info>) -> Result<Self::Info> {
        let hosts = refs_of::<api::HostSystem>(self.host_system_ids.iter().flatten());
        Ok(self.group.finish(api::ClusterHostGroup::new().with_host(hosts), current))
    }
}

/// A group of a cluster's virtual machines, for dependency rules and host rules to refer to.
///
/// Import: by id, such as `domain-c7:web`, or by `{"compute_cluster_path": "/dc/host/main", "name": "web"}`.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmGroup {
    #[serde(flatten)]
    group: Group,
    /// The UUIDs of the machines in the group. Machines that others add are left alone.
    #[schemars(transform = set().ignore_case().valid(ids::vm))]
    virtual_machine_ids: Option<Vec<String>>,
}

impl ClusterItem for VmGroup {
    const TOKEN: &str = "vsphere:index/computeClusterVmGroup:ComputeClusterVmGroup";
    type Info = api::ClusterGroupInfo;

    fn cluster_id(&self) -> &str {
        &self.group.compute_cluster_id
    }

    fn label(&self) -> &str {
        &self.group.name
    }

    async fn describe(cx: &Cx, cluster_id: &str, info: &Self::Info) -> Result<Option<Self>> {
        if !info.is::<api::ClusterVmGroup>() {
            return Ok(None);
        }
        let uuids = machines::uuids(cx, machines_in(Some(info))).await?;
        Ok(Some(VmGroup { group: Group::of(cluster_id, info)?, virtual_machine_ids: Some(uuids) }))
    }

    async fn info(&self, cx: &Cx, current: Option<&Self::Info>) -> Result<Self::Info> {
        let uuids = self.virtual_machine_ids.as_deref().unwrap_or_default();
        let members = machines::members(cx, uuids, machines_in(current)).await?;
        Ok(self.group.finish(api::ClusterVmGroup::new().with_vm(members), current))
    }
}

fn machines_in(group: Option<&api::ClusterGroupInfo>) -> Vec<MoRef> {
    let group = group.and_then(|group| group.downcast::<api::ClusterVmGroup>());
    group.into_iter().flat_map(|group| group.vm()).cloned().collect()
}

/// Finds a group of hosts in a cluster.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetHostGroup {
    /// The cluster to look in.
    #[schemars(transform = valid(ids::cluster))]
    compute_cluster_id: String,
    /// The name of the group.
    name: String,
    /// The name of the group.
    #[schemars(transform = output())]
    id: Option<String>,
    /// The hosts in the group.
    #[schemars(transform = output())]
    host_system_ids: Option<Vec<String>>,
}

impl Function for GetHostGroup {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getComputeClusterHostGroup:getComputeClusterHostGroup";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let configuration = configuration::read(cx, "computeClusterId", &self.compute_cluster_id).await?;
        let groups = configuration.group().filter_map(|group| group.downcast::<api::ClusterHostGroup>());
        let Some(group) = groups.clone().find(|group| group.name() == Some(&self.name)) else {
            let names: Vec<&str> = groups.filter_map(|group| group.name()).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            bail!("name: the cluster has no host group {}; it has {known}", self.name);
        };
        Ok(GetHostGroup { id: Some(self.name.clone()), host_system_ids: Some(ids_of(group.host())), ..self })
    }
}
