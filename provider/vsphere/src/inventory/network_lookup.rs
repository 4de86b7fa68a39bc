//! Networks need more than a name: a standard and several distributed port groups can share one.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::common::inventory::paths::{self, FolderKind};
use crate::common::inventory::search::{self, Found};
use crate::prelude::*;

/// Finds a network: a standard or distributed port group, or an NSX segment.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetNetwork {
    /// Its name or path, or an NSX segment's id or logical switch UUID. A slash in a name may be written
    /// as it is displayed, or as `%2f`.
    name: String,
    /// The datacenter to search. By default, all of them.
    #[schemars(transform = valid(ids::datacenter))]
    datacenter_id: Option<String>,
    /// Considers only the port groups of this distributed switch. `vpcId` and `filters` are then ignored.
    distributed_virtual_switch_uuid: Option<String>,
    /// Considers only the networks that pass the first of these.
    filters: Option<Vec<Filter>>,
    /// Considers only the subnets of this NSX virtual private cloud. `filters` is then ignored.
    vpc_id: Option<String>,
    /// The NSX project of `vpcId`. Omit it for the default project.
    vpc_project_id: Option<String>,
    /// How many seconds to wait for the network to appear.
    #[schemars(transform = default(0).min(0))]
    retry_timeout: Option<u32>,
    /// How many milliseconds to pause between looks while waiting.
    #[schemars(transform = default(500).min(0))]
    retry_interval: Option<u32>,
    /// Its managed object id.
    #[schemars(transform = output())]
    id: Option<String>,
    /// Its managed object type, such as `DistributedVirtualPortgroup`.
    #[schemars(transform = output())]
    r#type: Option<String>,
}

/// A condition on a network.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    /// The managed object type that it must have.
    #[schemars(transform = one_of(&["Network", "DistributedVirtualPortgroup", "OpaqueNetwork"]))]
    network_type: Option<String>,
}

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl GetNetwork {
    async fn named(&self, cx: &Cx) -> Result<Vec<Found>> {
        let (datacenter, tree) = (self.datacenter_id.as_deref(), FolderKind::Network);
        let fits = |moref: &MoRef| moref.is::<api::Network>() || moref.is::<api::DistributedVirtualSwitch>();
        let found = search::candidates(cx, datacenter, tree, &self.name, fits).await?;
        if !found.is_empty() || !(ids::is_uuid(&self.name) || self.name.contains("/segments/")) {
            return Ok(found);
        }
        let all = search::candidates(cx, datacenter, tree, "", MoRef::is::<api::DistributedVirtualPortgroup>);
        let is_segment = |config: &api::DVPortgroupConfigInfo| {
            [config.segment_id(), config.logical_switch_uuid()].contains(&Some(self.name.as_str()))
        };
        port_groups(cx, all.await?, &["config.segmentId", "config.logicalSwitchUuid"], is_segment).await
    }

    fn network_type(&self) -> Option<&str> {
        given(&self.filters.as_ref()?.first()?.network_type)
    }

    /// Only one condition counts, as in the bridged provider.
    async fn warn_of_ignored_conditions(&self, cx: &Cx) {
        let conditions = [
            ("distributedVirtualSwitchUuid", given(&self.distributed_virtual_switch_uuid)),
            ("vpcId", given(&self.vpc_id)),
            ("filters", self.network_type()),
        ];
        let mut set = conditions.into_iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name);
        if let Some(first) = set.next() {
            for name in set {
                cx.warn(format!("getNetwork: {name} has no effect together with {first}")).await;
            }
        }
        if self.filters.as_ref().is_some_and(|filters| filters.len() > 1) {
            cx.warn("getNetwork: filters has several entries, and only the first has an effect").await;
        }
        if given(&self.vpc_project_id).is_some() && given(&self.vpc_id).is_none() {
            cx.warn("getNetwork: vpcProjectId has no effect without vpcId").await;
        }
    }

    async fn filtered(&self, cx: &Cx, mut found: Vec<Found>) -> Result<Vec<Found>> {
        let Some(uuid) = given(&self.distributed_virtual_switch_uuid) else {
            if let Some(vpc) = given(&self.vpc_id) {
                found.retain(|found| self.is_in_vpc(found, vpc));
            } else if let Some(kind) = self.network_type() {
                found.retain(|found| found.moref.kind == kind);
            }
            return Ok(found);
        };
        let is_switch = MoRef::is::<api::DistributedVirtualSwitch>;
        let switches = search::candidates(cx, None, FolderKind::Network, "", is_switch).await?;
        let switches: Vec<MoRef> = switches.into_iter().map(|switch| switch.moref).collect();
        let reads = cx.vim().read_many::<api::DistributedVirtualSwitch>(&switches, &["uuid"]).await;
        let mut wanted = None;
        for (switch, read) in switches.iter().zip(reads) {
            wanted = wanted.or((read?.uuid() == Some(uuid)).then_some(&switch.id));
        }
        let wanted = wanted.with_context(|| {
            format!("distributedVirtualSwitchUuid: no switch has {uuid:?}; use the id from getDistributedVirtualSwitch")
        })?;
        let is_on_switch = |config: &api::DVPortgroupConfigInfo| {
            config.distributed_virtual_switch().is_some_and(|switch| switch.id == *wanted)
        };
        port_groups(cx, found, &["config.distributedVirtualSwitch"], is_on_switch).await
    }

    /// NSX shows a VPC only as the folders that it keeps its subnets in.
    fn is_in_vpc(&self, found: &Found, vpc: &str) -> bool {
        let folders = match given(&self.vpc_project_id) {
            None => vec!["Virtual Private Clouds", vpc],
            Some(project) => vec!["NSX Managed Folders", project, vpc],
        };
        let above: Vec<String> = paths::names(found.parent_path()).collect();
        above.windows(folders.len()).any(|names| names == folders)
    }
}

async fn port_groups(
    cx: &Cx,
    mut found: Vec<Found>,
    properties: &[&str],
    passes: impl Fn(&api::DVPortgroupConfigInfo) -> bool,
) -> Result<Vec<Found>> {
    found.retain(|found| found.moref.is::<api::DistributedVirtualPortgroup>());
    let groups: Vec<MoRef> = found.iter().map(|found| found.moref.clone()).collect();
    let reads = cx.vim().read_many::<api::DistributedVirtualPortgroup>(&groups, properties).await;
    let mut passed = Vec::new();
    for (found, read) in found.into_iter().zip(reads) {
        passed.extend(read?.config().is_some_and(&passes).then_some(found));
    }
    Ok(passed)
}

impl Function for GetNetwork {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getNetwork:getNetwork";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        self.warn_of_ignored_conditions(cx).await;
        let deadline = Instant::now() + Duration::from_secs(self.retry_timeout.unwrap_or(0).into());
        let pause = Duration::from_millis(self.retry_interval.unwrap_or(0).into()).max(SHORTEST_PAUSE);
        let found = loop {
            let named = self.named(cx).await?;
            let found = self.filtered(cx, named.clone()).await?;
            if found.is_empty() && Instant::now() < deadline {
                sleep(pause.min(deadline.saturating_duration_since(Instant::now()))).await;
                continue;
            }
            ensure!(
                named.is_empty() || !found.is_empty(),
                "filters, distributedVirtualSwitchUuid or vpcId rule out every network named {:?}: {}; correct them",
                self.name,
                search::listed(&named)
            );
            break found;
        };
        let remedy = "choose one with filters or distributedVirtualSwitchUuid, or give its path or id";
        let MoRef { kind, id } = search::only(found, &self.name, "network", remedy)?.moref;
        Ok(Self { id: Some(id), r#type: Some(kind), ..self })
    }
}
