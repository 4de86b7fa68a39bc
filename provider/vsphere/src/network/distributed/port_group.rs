use super::checks::{self, Offer};
use super::port_policy::{self, Edit, Extent, PortPolicy, setting_of};
use crate::common::checks::Holder;
use crate::common::inventory::{paths, search};
use crate::common::labels::Labels;
use crate::network::{or_empty, without_inherited};
use crate::prelude::*;

const STATIC: &str = "earlyBinding";
const EPHEMERAL: &str = "ephemeral";
const NO_POOL: &str = "-1";

/// A port group on a distributed switch. It follows the switch in every port setting that the program leaves
/// out, and its outputs show the settings in force. One that virtual machines use is never deleted.
///
/// Import: by inventory path, such as `/dc/network/servers`, or by managed object id.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DistributedPortGroup {
    /// The port group's name.
    #[schemars(transform = auto_named().length(1, 80).normalized(vim::unescape_name).as_written())]
    name: String,
    /// The id of its switch.
    #[schemars(transform = replace().valid(ids::distributed_switch))]
    distributed_virtual_switch_uuid: String,
    /// Free text about it.
    #[schemars(transform = default(""))]
    description: Option<String>,
    /// Whether an adapter gets its port when it is assigned, or only while it is connected.
    #[schemars(transform = default(STATIC).one_of(&[STATIC, EPHEMERAL]))]
    r#type: Option<String>,
    /// The number of ports. Those that `autoExpand` adds are not counted. An ephemeral port group ignores it.
    #[schemars(transform = always().min(0))]
    #[schemars(transform = ignored_if(|it| it["type"] == EPHEMERAL, "on an ephemeral port group"))]
    number_of_ports: Option<i32>,
    /// Whether ports are added when they run out. An ephemeral port group ignores it.
    #[schemars(transform = default(true).only_when("type", STATIC))]
    auto_expand: Option<bool>,
    /// The pattern of its ports' names, which may use `<dvsName>`, `<portgroupName>` and `<portIndex>`.
    #[schemars(transform = default(""))]
    port_name_format: Option<String>,
    /// The key of its network resource pool. `-1` is none.
    #[schemars(transform = default(NO_POOL))]
    network_resource_pool_key: Option<String>,
    #[serde(flatten)]
    overrides: Overrides,
    #[serde(flatten)]
    ports: PortPolicy<true>,
    #[serde(flatten)]
    labels: Labels,
    /// Its key on the switch.
    #[schemars(transform = output())]
    key: Option<String>,
    /// A text that changes whenever its configuration does.
    #[schemars(transform = output().volatile())]
    config_version: Option<String>,
    #[serde(skip)]
    config: Option<api::DVPortgroupConfigInfo>,
}

/// What may be done to single ports.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Overrides {
    /// Whether a single port may be blocked.
    #[schemars(transform = default(false))]
    block_override_allowed: Option<bool>,
    /// Whether a port may move to another port group while it is in use.
    #[schemars(transform = default(false))]
    live_port_moving_allowed: Option<bool>,
    /// Whether a port may have its own NetFlow setting.
    #[schemars(transform = default(false))]
    netflow_override_allowed: Option<bool>,
    /// Whether a port may have its own network resource pool.
    #[schemars(transform = default(false))]
    network_resource_pool_override_allowed: Option<bool>,
    /// Whether a port loses its own settings when it is disconnected.
    #[schemars(transform = default(false))]
    port_config_reset_at_disconnect: Option<bool>,
    /// Whether a port may have its own security settings.
    #[schemars(transform = default(false))]
    security_policy_override_allowed: Option<bool>,
    /// Whether a port may have its own traffic shaping.
    #[schemars(transform = default(false))]
    shaping_override_allowed: Option<bool>,
    /// Whether a port may have its own traffic filters.
    #[schemars(transform = default(false))]
    traffic_filter_override_allowed: Option<bool>,
    /// Whether a port may have its own teaming.
    #[schemars(transform = default(false))]
    uplink_teaming_override_allowed: Option<bool>,
    /// Whether a port may have its own VLAN.
    #[schemars(transform = default(false))]
    vlan_override_allowed: Option<bool>,
}

impl Overrides {
    fn of(policy: &api::VMwareDVSPortgroupPolicy) -> Overrides {
        Overrides {
            block_override_allowed: policy.block_override_allowed(),
            live_port_moving_allowed: policy.live_port_moving_allowed(),
            netflow_override_allowed: policy.ipfix_override_allowed(),
            network_resource_pool_override_allowed: policy.network_resource_pool_override_allowed(),
            port_config_reset_at_disconnect: policy.port_config_reset_at_disconnect(),
            security_policy_override_allowed: policy.security_policy_override_allowed(),
            shaping_override_allowed: policy.shaping_override_allowed(),
            traffic_filter_override_allowed: policy.traffic_filter_override_allowed(),
            uplink_teaming_override_allowed: policy.uplink_teaming_override_allowed(),
            vlan_override_allowed: policy.vlan_override_allowed(),
        }
    }

    fn policy(&self, mut policy: api::VMwareDVSPortgroupPolicy) -> api::VMwareDVSPortgroupPolicy {
        // The newer flag for the same thing must not contradict the older.
        if policy.security_policy_override_allowed() != self.security_policy_override_allowed {
            policy.set_mac_management_override_allowed(self.security_policy_override_allowed);
        }
        policy
            .with_block_override_allowed(self.block_override_allowed)
            .with_live_port_moving_allowed(self.live_port_moving_allowed)
            .with_ipfix_override_allowed(self.netflow_override_allowed)
            .with_network_resource_pool_override_allowed(self.network_resource_pool_override_allowed)
            .with_port_config_reset_at_disconnect(self.port_config_reset_at_disconnect)
            .with_security_policy_override_allowed(self.security_policy_override_allowed)
            .with_shaping_override_allowed(self.shaping_override_allowed)
            .with_traffic_filter_override_allowed(self.traffic_filter_override_allowed)
            .with_uplink_teaming_override_allowed(self.uplink_teaming_override_allowed)
            .with_vlan_override_allowed(self.vlan_override_allowed)
    }
}

fn policy_of(config: &api::DVPortgroupConfigInfo) -> api::VMwareDVSPortgroupPolicy {
    config.policy().and_then(|policy| policy.downcast()).cloned().unwrap_or_default()
}

async fn active_uplinks(cx: &Cx, switch: &MoRef) -> Result<Vec<String>> {
    let config = super::read_config(cx, switch).await?;
    Ok(port_policy::active_uplinks_of(&setting_of(config.default_port_config())))
}

impl DistributedPortGroup {
    fn is_ephemeral(&self) -> bool {
        self.r#type.as_deref() == Some(EPHEMERAL)
    }
}

const SWITCH_ID: &str = "distributedVirtualSwitchUuid";
const SWITCH: Place = Place::named(Scope::DistributedSwitch, "the switch", SWITCH_ID);
const ITSELF: Place = Place::itself(Scope::Network, "the port group");

fn is_override(property: &str) -> bool {
    framework::Shape::shared::<Overrides>().member(property).is_some()
}

async fn holder_of(cx: &Cx, switch: &MoRef, name: &str) -> Result<Option<Holder>> {
    let groups = cx.vim().read_related::<api::Network>(switch, "portgroup", &["name"]).await?;
    let holder =
        groups.iter().find(|group| group.name().map(vim::unescape_name) == Some(vim::unescape_name(name)));
    Ok(holder.and_then(|group| group.moref()).map(|group| Holder::with_id(&group.id)))
}

impl Resource for DistributedPortGroup {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/distributedPortGroup:DistributedPortGroup";

    fn validate(&self, report: &mut Report) {
        self.ports.validate(report);
        self.labels.validate(report);
    }

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        comparison.target.ports.review(&comparison.live.ports, report);
        if comparison.declared.number_of_ports.is_none() {
            report.unknown_output("numberOfPorts");
        }
        if comparison.target.r#type != comparison.live.r#type {
            report.unknown_output("autoExpand");
        }
    }

    fn privileges(needs: &mut Privileges) {
        needs.jobs(&[Job::on_vcenter("manage distributed port groups")]);
        needs.create(SWITCH, &["DVPortgroup.Create"]);
        needs.change(&[], ITSELF, &["DVPortgroup.Modify"]).only_if(
            "no other row covers the property",
            |case| {
                case.changes_in("")
                    .map(|it| it.path.root())
                    .any(|it| !is_override(it) && !["tags", "customAttributes"].contains(&it))
            },
        );
        needs
            .change(&[], ITSELF, &["DVPortgroup.PolicyOp"])
            .only_if("that changes what its ports may override", |case| {
                case.changes_in("").any(|change| is_override(change.path.root()))
            });
        needs.delete(ITSELF, &["DVPortgroup.Delete"]);
        Labels::privileges(needs, ITSELF);
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let (checks, target, live) = (Checks::of(cx, preflight), preflight.target, preflight.live);
        let uuid = &target.distributed_virtual_switch_uuid;
        let labels =
            checks.labels("DistributedVirtualPortgroup", &target.labels, live.map(|live| &live.labels));
        let (Some((switch, config)), ()) = tokio::join!(checks::switch(&checks, SWITCH_ID, uuid), labels)
        else {
            return Ok(());
        };
        let offer = Offer::planned(&checks, uuid).unwrap_or_else(|| Offer::of(&config));
        preflight.declared.ports.check(&checks, uuid, &offer);
        if checks.touches("name") {
            let (name, scope) = (vim::unescape_name(&target.name), format!("the port groups of {uuid}"));
            checks.free_name(("name", &name), &scope, holder_of(cx, &switch, &name)).await;
        }
        Ok(())
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let switch =
            super::require(cx, "distributedVirtualSwitchUuid", &self.distributed_virtual_switch_uuid).await?;
        let usual_uplinks = &active_uplinks(cx, &switch).await?;
        let ports =
            Edit { live: &PortPolicy::default(), target: &self.ports, declared: &self.ports, usual_uplinks };
        let blank = api::VMwareDVSPortgroupPolicy::new().with_vendor_config_override_allowed(false);
        let spec = api::DVPortgroupConfigSpec::new()
            .with_name(vim::escape_name(&self.name))
            .with_description(given(&self.description))
            .with_type(&self.r#type)
            .with_num_ports(self.number_of_ports)
            .with_auto_expand(self.auto_expand.filter(|_| !self.is_ephemeral()))
            .with_port_name_format(given(&self.port_name_format))
            .with_vm_vnic_network_resource_pool_key(&self.network_resource_pool_key)
            .with_policy(self.overrides.policy(blank))
            .with_default_port_config(ports.setting(&setting_of(None)));
        match cx
            .run("creating the port group", api::CreateDvPortgroupTask::new(&switch).with_spec(spec))
            .await
        {
            Ok(group) => Ok(group.id),
            Err(error) => {
                let taken =
                    error.downcast_ref::<vim::Error>().and_then(vim::Error::fault::<api::DuplicateName>);
                let holder = taken
                    .and_then(|fault| fault.object())
                    .filter(|o| o.is::<api::DistributedVirtualPortgroup>());
                Err(holder
                    .map(|holder| cx.name_conflict(&self.name, &holder.id))
                    .unwrap_or_else(|| super::explain(error)))
            }
        }
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        type Group = api::DistributedVirtualPortgroup;
        let Some(id) = paths::import_id::<Group>(cx, given).await? else { return Ok(None) };
        if cx.vim().try_read::<Group>(&MoRef::of::<Group>(&id), &["key"]).await?.is_some() {
            return Ok(Some(id));
        }
        // Terraform's import stores the key, which differs from the id if the switch was restored from a backup.
        let all = search::candidates(cx, None, paths::FolderKind::Network, "", MoRef::is::<Group>).await?;
        let all: Vec<&MoRef> = all.iter().map(|found| &found.moref).collect();
        let reads = cx.vim().read_bulk::<Group>(&all, &["key"]).await?.into_iter();
        let mut keyed = all.into_iter().zip(reads.map(|read| read.and_then(Result::ok)));
        let found = keyed.find(|(_, group)| group.as_ref().is_some_and(|group| group.key() == Some(given)));
        Ok(found.map(|(group, _)| group.id.clone()))
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let group = MoRef::of::<api::DistributedVirtualPortgroup>(query.id);
        let found =
            cx.vim().try_read::<api::DistributedVirtualPortgroup>(&group, &["config", "customValue"]).await?;
        let Some(found) = found else { return Ok(None) };
        let config = found.config().context("the server does not report the port group's settings")?;
        let switch = config.distributed_virtual_switch().context("the server does not report its switch")?;
        let mut ports = PortPolicy::of(&setting_of(config.default_port_config()), Extent::InForce);
        let mut number_of_ports = config.num_ports();
        if let Some(declared) = query.declared {
            ports.vlan.word_like(&declared.ports.vlan);
            if config.auto_expand() == Some(true) && declared.number_of_ports.is_some() {
                number_of_ports = number_of_ports.min(declared.number_of_ports);
            }
        }
        Ok(Some(DistributedPortGroup {
            name: vim::unescape_name(config.name().context("the server does not report its name")?),
            distributed_virtual_switch_uuid: super::uuid_of(cx, switch).await?,
            description: or_empty(config.description()),
            r#type: config.r#type().map(str::to_owned),
            number_of_ports,
            auto_expand: config.auto_expand(),
            port_name_format: or_empty(config.port_name_format()),
            network_resource_pool_key: Some(
                config.vm_vnic_network_resource_pool_key().unwrap_or(NO_POOL).to_owned(),
            ),
            overrides: Overrides::of(&policy_of(config)),
            ports,
            labels: Labels::read(cx, &group, &found, query.wants("tags")).await?,
            key: config.key().map(str::to_owned),
            config_version: config.config_version().map(str::to_owned),
            config: Some(config.clone()),
        }))
    }

    fn trim_import(&mut self) {
        let setting = setting_of(self.config.as_ref().and_then(|config| config.default_port_config()));
        self.ports = PortPolicy::of(&setting, Extent::Own);
        if self.is_ephemeral() {
            (self.number_of_ports, self.auto_expand) = (None, None);
        }
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (update, group) = (&*update, MoRef::of::<api::DistributedVirtualPortgroup>(&update.id));
        let config = update.as_read.config.as_ref().context("the port group was not read")?;
        let switch = config.distributed_virtual_switch().context("the server does not report its switch")?;
        let (live, target, usual_uplinks) =
            (&update.live, &update.target, &active_uplinks(cx, switch).await?);
        let (current, declared) = (setting_of(config.default_port_config()), &update.declared.ports);
        let mut in_force = live.ports.clone();
        in_force.vlan.word_like(&declared.vlan);
        let settled = without_inherited(&in_force, &PortPolicy::of(&current, Extent::Own), declared)?;
        let ports = Edit { live: &settled, target: &target.ports, declared, usual_uplinks };
        let auto_expand = update.set(|group| &group.auto_expand).filter(|_| !target.is_ephemeral());
        // The ports that were added by themselves count from now on.
        let stops_growing = auto_expand == Some(false);
        let fixed_number = if stops_growing { update.declared.number_of_ports } else { None };
        let spec = api::DVPortgroupConfigSpec::new()
            .with_name(update.changed(|group| &group.name).map(|name| vim::escape_name(name)))
            .with_description(update.set(|group| &group.description))
            .with_type(update.set(|group| &group.r#type))
            .with_num_ports(update.set(|group| &group.number_of_ports).or(fixed_number))
            .with_auto_expand(auto_expand)
            .with_port_name_format(update.set(|group| &group.port_name_format))
            .with_vm_vnic_network_resource_pool_key(update.set(|group| &group.network_resource_pool_key))
            .with_policy(
                update.changed(|group| &group.overrides).map(|overrides| overrides.policy(policy_of(config))),
            )
            .with_default_port_config(ports.setting(&current));
        if !spec.is_empty() {
            let task = api::ReconfigureDvPortgroupTask::new(&group)
                .with_spec(spec.with_config_version(config.config_version()));
            cx.run("changing the port group", task).await.map_err(super::explain)?;
        }
        target.labels.apply(cx, &group, &live.labels).await
    }

    async fn delete(&self, cx: &Cx, Deletion { id, .. }: Deletion<'_, Self>) -> Result<()> {
        let group = MoRef::of::<api::DistributedVirtualPortgroup>(id);
        cx.require_empty(&group, &["vm"]).await?;
        cx.destroy(&group).await
    }
}
