use super::checks::{self, Offer};
use super::members::{self, Member};
use super::netflow::Netflow;
use super::port_policy::{Edit, Extent, PortPolicy, setting_of};
use super::pvlan::Mapping;
use super::traffic::Traffic;
use crate::common::checks::Home;
use crate::common::inventory::paths::{self, FolderKind};
use crate::common::labels::Labels;
use crate::common::places;
use crate::network::{DISCOVERY_OPERATIONS, DISCOVERY_PROTOCOLS, addresses, or_empty, owned};
use crate::prelude::*;
use crate::provider::confirm_if_reply_lost;
use crate::provider::identity::{identify, warn_of_stand_in};

/// A distributed switch, which spans hosts. One that has port groups is never deleted. Its port settings are
/// those that its port groups inherit.
///
/// Import: by inventory path, such as `/dc/network/core`, by UUID, or by managed object id.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DistributedVirtualSwitch {
    /// The switch's name.
    #[schemars(transform = auto_named().length(1, 80).normalized(vim::unescape_name).as_written())]
    name: String,
    /// The datacenter that it lies in.
    #[schemars(transform = replace().valid(ids::datacenter))]
    datacenter_id: String,
    /// The network folder that it lies in. A change moves it there, with its port groups.
    #[schemars(transform = default("").normalized(paths::normalize))]
    folder: Option<String>,
    /// Its version, such as `8.0.0`. By default the newest. It can be raised but never lowered.
    #[schemars(transform = always().valid(version))]
    version: Option<String>,
    /// Free text about it.
    #[schemars(transform = default(""))]
    description: Option<String>,
    /// Who is responsible for it.
    #[schemars(transform = default(""))]
    contact_name: Option<String>,
    /// How to reach them.
    #[schemars(transform = default(""))]
    contact_detail: Option<String>,
    /// The names of the uplinks that each host gets. By default there are four.
    #[schemars(transform = always().kept().length(1, 32))]
    uplinks: Option<Vec<String>>,
    /// The hosts that have it. Hosts and adapters that others add are left alone.
    #[schemars(transform = keyed_by(&["hostSystemId"]))]
    hosts: Option<Vec<Member>>,
    /// Its private VLANs. Those that others add are left alone.
    #[schemars(transform = keyed_by(&["primaryVlanId", "secondaryVlanId", "pvlanType"]))]
    pvlan_mappings: Option<Vec<Mapping<false>>>,
    /// Whether the output `pvlanMappings` leaves out those that the program does not name.
    #[schemars(transform = write_only().default(false))]
    ignore_other_pvlan_mappings: Option<bool>,
    /// The largest packet, in bytes.
    #[schemars(transform = always().default(1500).between(1, 9190))]
    max_mtu: Option<i32>,
    /// The address under which it reports to a NetFlow collector.
    #[schemars(transform = default("").valid(addresses::ipv4))]
    ipv4_address: Option<String>,
    /// The protocol by which it and physical switches find each other.
    #[schemars(transform = default("cdp").one_of(DISCOVERY_PROTOCOLS))]
    link_discovery_protocol: Option<String>,
    /// Whether it listens for its neighbours, announces itself, or both.
    #[schemars(transform = default("listen").one_of(DISCOVERY_OPERATIONS))]
    link_discovery_operation: Option<String>,
    /// Whether it has one link aggregation group or several.
    #[schemars(transform = always().one_of(&["singleLag", "multipleLag"]))]
    lacp_api_version: Option<String>,
    /// How it decides which ports get multicast traffic.
    #[schemars(transform = always().one_of(&["legacyFiltering", "snooping"]))]
    multicast_filtering_mode: Option<String>,
    /// Whether Network I/O Control enforces the shares, limits and reservations.
    #[schemars(transform = default(false))]
    network_resource_control_enabled: Option<bool>,
    /// The version of Network I/O Control.
    #[schemars(transform = always().one_of(&["version2", "version3"]))]
    network_resource_control_version: Option<String>,
    #[serde(flatten)]
    traffic: Traffic,
    #[serde(flatten)]
    netflow: Netflow,
    #[serde(flatten)]
    ports: PortPolicy<false>,
    #[serde(flatten)]
    labels: Labels,
    /// A text that changes whenever its configuration does.
    #[schemars(transform = output().volatile())]
    config_version: Option<String>,
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

fn version(text: &str) -> Result<(), String> {
    let is_whole = numbers(text).is_some_and(|numbers| numbers.len() == 3);
    if is_whole { Ok(()) } else { Err("must be three numbers, such as 7.0.3 or 8.0.0".to_owned()) }
}

fn uplink_policy(names: Vec<String>) -> api::DVSNameArrayUplinkPortPolicy {
    api::DVSNameArrayUplinkPortPolicy::new().with_uplink_port_name(names)
}

fn product(version: &str) -> api::DistributedVirtualSwitchProductSpec {
    api::DistributedVirtualSwitchProductSpec::new().with_version(version)
}

fn entries<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

/// The switch whose managed object id stands in for a UUID that could not be read when it was created.
fn stand_in(id: &str) -> Option<MoRef> {
    id.starts_with("dvs-").then(|| MoRef::of::<api::VmwareDistributedVirtualSwitch>(id))
}

async fn find(cx: &Cx, id: &str) -> Result<Option<MoRef>> {
    if let Some(switch) = stand_in(id) { Ok(Some(switch)) } else { super::find(cx, id).await }
}

async fn require(cx: &Cx, id: &str) -> Result<MoRef> {
    if let Some(switch) = stand_in(id) { Ok(switch) } else { super::require(cx, "id", id).await }
}

impl DistributedVirtualSwitch {
    async fn parent(&self, cx: &Cx) -> Result<MoRef> {
        let datacenter = paths::datacenter_path(cx, "datacenterId", &self.datacenter_id).await?;
        let folder = self.folder.as_deref().unwrap_or_default();
        paths::find_folder(cx, "folder", &datacenter, FolderKind::Network, folder).await
    }

    /// What it will have for its ports, with what others have added to an existing one.
    async fn offer(&self, checks: &Checks<'_>) -> Offer {
        let existing = match checks.id.filter(|id| stand_in(id).is_none()) {
            Some(uuid) => checks::switch(checks, "id", uuid).await.map(|(_, config)| config),
            None => None,
        };
        let groups = existing.iter().flat_map(|config| config.lacp_group_config()).filter_map(|it| it.name());
        let uplinks = self.uplinks.as_ref().filter(|_| checks.is_known("uplinks[*]"));
        let mut private_vlans: Vec<i32> =
            entries(&self.pvlan_mappings).iter().map(|it| it.secondary_vlan_id).collect();
        if self.ignore_other_pvlan_mappings == Some(true) {
            private_vlans.extend(
                existing.iter().flat_map(|it| it.pvlan_config()).filter_map(|it| it.secondary_vlan_id()),
            );
        }
        let has_collector = given(&self.netflow.netflow_collector_ip_address).is_some();
        Offer {
            uplinks: uplinks.map(|uplinks| [uplinks.clone(), owned(groups)].concat()),
            private_vlans: checks.is_known("pvlanMappings[*].secondaryVlanId").then_some(private_vlans),
            has_collector: Some(has_collector),
        }
    }

    fn contact(&self) -> api::DVSContactInfo {
        api::DVSContactInfo::new().with_name(&self.contact_name).with_contact(&self.contact_detail)
    }

    fn discovery(&self) -> api::LinkDiscoveryProtocolConfig {
        let config = api::LinkDiscoveryProtocolConfig::new().with_protocol(&self.link_discovery_protocol);
        config.with_operation(&self.link_discovery_operation)
    }

    fn spec(update: &Comparison<Self>, config: &api::VMwareDVSConfigInfo) -> api::VMwareDVSConfigSpec {
        let Comparison { live, target, declared, .. } = update;
        let usual_uplinks = entries(&target.uplinks);
        let ports =
            Edit { live: &live.ports, target: &target.ports, declared: &declared.ports, usual_uplinks };
        let discovery = Some(target.discovery()).filter(|discovery| *discovery != live.discovery());
        api::VMwareDVSConfigSpec::new()
            .with_name(update.changed(|switch| &switch.name).map(|name| vim::escape_name(name)))
            .with_description(update.set(|switch| &switch.description))
            .with_contact(Some(target.contact()).filter(|contact| *contact != live.contact()))
            .with_uplink_port_policy(update.set(|switch| &switch.uplinks).map(uplink_policy))
            .with_host(members::changes(entries(&target.hosts), entries(&live.hosts), config))
            .with_pvlan_config_spec(Mapping::changes(
                entries(&target.pvlan_mappings),
                entries(&live.pvlan_mappings),
                config,
            ))
            .with_max_mtu(update.set(|switch| &switch.max_mtu))
            .with_switch_ip_address(update.set(|switch| &switch.ipv4_address))
            .with_link_discovery_protocol_config(discovery)
            .with_lacp_api_version(update.set(|switch| &switch.lacp_api_version))
            .with_multicast_filtering_mode(update.set(|switch| &switch.multicast_filtering_mode))
            .with_network_resource_control_version(
                update.set(|switch| &switch.network_resource_control_version),
            )
            .with_infrastructure_traffic_resource_config(target.traffic.changes(&live.traffic, config))
            .with_ipfix_config(update.changed(|switch| &switch.netflow).map(Netflow::config))
            .with_default_port_config(ports.setting(&setting_of(config.default_port_config())))
    }
}

const PARENT: Place =
    Place::found(Scope::Folder, "its folder", |case| places::folder(case, FolderKind::Network));
const ITSELF: Place = Place::itself(Scope::DistributedSwitch, "the switch")
    .made_in(|case| places::folder(case, FolderKind::Network));

/// Whether a property that is set or changed is one of these.
fn sets_any(case: &Case, is_meant: impl Fn(&str) -> bool) -> bool {
    match case.id {
        Some(_) => case.changes_in("").any(|change| is_meant(change.path.root())),
        None => case.declared.as_object().into_iter().flatten().any(|(name, _)| is_meant(name)),
    }
}

fn is_port_setting(property: &str) -> bool {
    framework::Shape::shared::<PortPolicy<false>>().member(property).is_some()
}

impl Resource for DistributedVirtualSwitch {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/distributedVirtualSwitch:DistributedVirtualSwitch";

    fn validate(&self, report: &mut Report) {
        let hosts = entries(&self.hosts);
        for (index, member) in hosts.iter().enumerate() {
            if hosts[..index].iter().any(|earlier| earlier.host_system_id == member.host_system_id) {
                report.refuse(
                    format!("hosts[{index}].hostSystemId"),
                    "names a host again; merge the two entries",
                );
            }
        }
        for (index, mapping) in entries(&self.pvlan_mappings).iter().enumerate() {
            mapping.validate(&format!("pvlanMappings[{index}]."), report);
        }
        self.ports.validate(report);
        self.labels.validate(report);
    }

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        let Comparison { live, target, .. } = comparison;
        if let (Some(old), Some(new)) = (&live.version, &target.version) {
            match numbers(new).zip(numbers(old)).map(|(new, old)| new.cmp(&old)) {
                Some(std::cmp::Ordering::Less) => report.refuse(
                    "version",
                    format_args!("cannot go back from {old} to {new}; set it to {old} or later"),
                ),
                Some(std::cmp::Ordering::Greater) => {
                    report.warn(format!("the upgrade of {} from {old} to {new} cannot be undone", live.name))
                }
                _ => {}
            }
        }
        if target.uplinks != live.uplinks {
            ["activeUplinks", "standbyUplinks"].into_iter().for_each(|output| report.unknown_output(output));
        }
        if target.ignore_other_pvlan_mappings != live.ignore_other_pvlan_mappings {
            report.unknown_output("pvlanMappings");
        }
        target.ports.review(&live.ports, report);
        target.traffic.review(&live.traffic, report);
    }

    fn privileges(needs: &mut Privileges) {
        const ELSEWHERE: [&str; 5] =
            ["folder", "hosts", "networkResourceControlEnabled", "tags", "customAttributes"];
        let host = Place::newly_named(Scope::Host, "each host that joins", "hosts[*].hostSystemId");
        needs.jobs(&[Job::on_vcenter("manage distributed switches")]);
        needs.create(PARENT, &["DVSwitch.Create"]);
        needs.change(&[], ITSELF, &["DVSwitch.Modify"]).only_if("no other row covers the property", |case| {
            sets_any(case, |name| !ELSEWHERE.contains(&name) && !is_port_setting(name))
        });
        needs.create(ITSELF, &["DVSwitch.Modify"]).likely();
        let (words, sets_ports) =
            ("that sets its ports' defaults", |case: &Case| sets_any(case, is_port_setting));
        needs.change(&[], ITSELF, &["DVSwitch.PortSetting"]).only_if(words, sets_ports);
        // What a new switch has already is not sent.
        needs.create(ITSELF, &["DVSwitch.PortSetting"]).likely().only_if(words, sets_ports);
        needs.set(&["hosts"], ITSELF, &["DVSwitch.HostOp"]);
        needs.set(&["hosts"], host, &["Host.Config.Network"]);
        needs.delete(ITSELF, &["DVSwitch.Delete"]);
        needs.jobs(&[]);
        needs.set(&["networkResourceControlEnabled"], ITSELF, &["DVSwitch.ResourceManagement"]);
        for place in [ITSELF, PARENT] {
            needs.change(&["folder"], place, &["DVSwitch.Move"]);
        }
        Labels::privileges(needs, ITSELF);
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let (checks, target, live) = (Checks::of(cx, preflight), preflight.target, preflight.live);
        if !checks.has_vcenter("a distributed switch").await {
            return Ok(());
        }
        let home = Home {
            datacenter_id: Some(&target.datacenter_id),
            tree: FolderKind::Network,
            folder: ("folder", given(&target.folder).unwrap_or_default()),
            name: ("name", &target.name),
        };
        let offer = target.offer(&checks).await;
        preflight.declared.ports.check(&checks, checks.id.unwrap_or_default(), &offer);
        if let Some(uuid) = checks.id {
            offer.plan(&checks, uuid);
        }
        let uplinks = target.uplinks.as_ref().filter(|_| checks.is_known("uplinks")).map(Vec::len);
        // Link aggregation groups have further ports for a host's devices.
        let uplinks = uplinks.filter(|count| offer.uplinks.as_ref().is_none_or(|all| all.len() == *count));
        let members = checks::members(
            &checks,
            &target.name,
            entries(&target.hosts),
            live.map_or(&[], |live| entries(&live.hosts)),
            uplinks,
        );
        tokio::join!(
            checks.home(home),
            members,
            checks.labels("VmwareDistributedVirtualSwitch", &target.labels, live.map(|live| &live.labels))
        );
        if let Some(version) = given(&target.version).filter(|_| checks.is_due("version")) {
            checks.ask(checks::version(&checks, version)).await;
        }
        Ok(())
    }

    /// Sends what is hard or impossible to change later. The rest is the first update's.
    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let folder = self.parent(cx).await?;
        if let Some(holder) = cx.vim().find_child(&folder, &self.name).await? {
            return Err(cx.name_conflict(&self.name, &cx.vim().locate(&holder).await?.path()));
        }
        let config = api::VMwareDVSConfigSpec::new()
            .with_name(vim::escape_name(&self.name))
            .with_uplink_port_policy(self.uplinks.clone().map(uplink_policy))
            .with_lacp_api_version(&self.lacp_api_version)
            .with_network_resource_control_version(&self.network_resource_control_version);
        let spec = api::DVSCreateSpec::new().with_config_spec(config);
        let spec = spec.with_product_info(self.version.as_deref().map(product));
        let _deferral = cx.defer_cancellation();
        let created = cx.run("creating the switch", api::CreateDvsTask::new(&folder).with_spec(spec)).await;
        let switch =
            confirm_if_reply_lost(created, async { Ok(cx.vim().find_child(&folder, &self.name).await?) })
                .await?;
        identify(cx, &switch.id, || super::uuid_of(cx, &switch)).await
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        if ids::distributed_switch(given).is_ok() {
            return Ok(Some(given.to_owned()));
        }
        let Some(id) = paths::import_id::<api::DistributedVirtualSwitch>(cx, given).await? else {
            return Ok(None);
        };
        let Some(switch) = super::with_moid(cx, &id).await? else { return Ok(None) };
        super::uuid_of(cx, &switch).await.map(Some)
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(switch) = find(cx, query.id).await? else { return Ok(None) };
        let found =
            cx.vim().try_read_located::<api::DistributedVirtualSwitch>(&switch, &["config", "customValue"]);
        let Some(at) = found.await? else { return Ok(None) };
        let config = super::config_of(&at.object)?;
        if stand_in(query.id).is_some() {
            warn_of_stand_in(cx, query.id, &at.path()).await;
        }
        let discovery = config.link_discovery_protocol_config();
        let mut ports = PortPolicy::of(&setting_of(config.default_port_config()), Extent::InForce);
        let mut mappings = Mapping::all(config);
        if let Some(declared) = query.declared {
            ports.vlan.word_like(&declared.ports.vlan);
            if declared.ignore_other_pvlan_mappings == Some(true) {
                mappings.retain(|mapping| entries(&declared.pvlan_mappings).contains(mapping));
            }
        }
        Ok(Some(DistributedVirtualSwitch {
            name: at.name.clone(),
            datacenter_id: at.datacenter().context("it lies in no datacenter")?.moref.id.clone(),
            folder: Some(paths::normalize(&at.folder_path())),
            version: config.product_info().and_then(|product| product.version()).map(str::to_owned),
            description: or_empty(config.description()),
            contact_name: or_empty(config.contact().and_then(|contact| contact.name())),
            contact_detail: or_empty(config.contact().and_then(|contact| contact.contact())),
            uplinks: super::uplinks_of(config),
            hosts: Some(members::of(config)),
            pvlan_mappings: Some(mappings),
            ignore_other_pvlan_mappings: None,
            max_mtu: config.max_mtu(),
            ipv4_address: or_empty(config.switch_ip_address()),
            link_discovery_protocol: discovery.and_then(|discovery| discovery.protocol()).map(str::to_owned),
            link_discovery_operation: discovery
                .and_then(|discovery| discovery.operation())
                .map(str::to_owned),
            lacp_api_version: config.lacp_api_version().map(str::to_owned),
            multicast_filtering_mode: config.multicast_filtering_mode().map(str::to_owned),
            network_resource_control_enabled: config.network_resource_management_enabled(),
            network_resource_control_version: config.network_resource_control_version().map(str::to_owned),
            traffic: Traffic::of(config),
            netflow: Netflow::of(config.ipfix_config()),
            ports,
            labels: Labels::read(cx, &switch, &at.object, query.wants("tags")).await?,
            config_version: config.config_version().map(str::to_owned),
        }))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (update, switch) = (&*update, require(cx, &update.id).await?);
        if update.changed(|switch| &switch.folder).is_some() {
            let folder = update.target.parent(cx).await?;
            cx.run("moving the switch", api::MoveIntoFolderTask::new(&folder).with_list([&switch])).await?;
        }
        if let Some(version) = update.set(|switch| &switch.version) {
            let upgrade = api::PerformDvsProductSpecOperationTask::new(&switch).with_operation("upgrade");
            cx.run("upgrading the switch", upgrade.with_product_spec(product(&version))).await?;
        }
        super::reconfigure(cx, &switch, |config| Ok(Self::spec(update, config))).await?;
        if let Some(enable) = update.set(|switch| &switch.network_resource_control_enabled) {
            let switched =
                cx.vim().call(api::EnableNetworkResourceManagement::new(&switch).with_enable(enable)).await;
            switched.context("networkResourceControlEnabled: the change failed")?;
        }
        update.target.labels.apply(cx, &switch, &update.live.labels).await
    }

    async fn delete(&self, cx: &Cx, Deletion { id, .. }: Deletion<'_, Self>) -> Result<()> {
        let switch = require(cx, id).await?;
        let config = super::read_config(cx, &switch).await?;
        let groups = cx.vim().read_related::<api::Network>(&switch, "portgroup", &["name"]).await?;
        let is_content =
            |group: &&api::Network| config.uplink_portgroup().all(|uplinks| Some(uplinks) != group.moref());
        let names = owned(groups.iter().filter(is_content).map(|group| group.name().unwrap_or_default()));
        ensure!(
            names.is_empty(),
            "it is not empty, so it was not deleted; first delete its port groups {}",
            vim::unescape_name(&names.join(", "))
        );
        cx.destroy(&switch).await
    }
}
