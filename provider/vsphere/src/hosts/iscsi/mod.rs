//! `HostIscsi`: a host's software iSCSI adapter.

mod adapter;
mod binding;
mod change;
mod chap;
mod target;
mod usage;

use self::adapter::{Adapter, Presence};
use self::change::Change;
use self::chap::Chap;
use self::target::Target;
use super::claims::{self, Claim};
use super::managers::{self, ManagedHost};
use crate::prelude::*;

/// The software iSCSI adapter of an ESXi host, under vCenter or standalone. It turns the adapter on, configures it and
/// scans for disks, so that a VmfsDatastore can use `disks` in the same run. Targets and bindings that others added are
/// left alone. It never removes a target or a binding that leads to a mounted datastore or a raw device mapping.
/// Deleting it turns the adapter off only if it turned it on and nothing else is configured.
///
/// Import: by the host's id or inventory path, such as `host-21` or `/dc/host/cluster/esx1`. Then fill in the secrets
/// of `chap`.
///
/// Evidence: only the lab's own additions.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostIscsi {
    /// The host.
    #[schemars(transform = replace().valid(ids::host))]
    host_system_id: String,
    /// The storage servers to log in to.
    #[schemars(transform = keyed_by(&["address", "port", "iqn"]).type_name("HostIscsiTarget"))]
    targets: Option<Vec<Target>>,
    /// The CHAP login, which every target inherits. Removing it turns CHAP off.
    #[schemars(transform = cleared().type_name("HostIscsiChap"))]
    chap: Option<Chap>,
    /// The VMkernel adapters to bind, by name, such as `vmk1`, or by the id of a Vnic. Each needs a port group with one
    /// active uplink and no standby. Without any, the host's routes choose the way to each target.
    #[schemars(transform = set().valid(binding::vnic).normalized(binding::normalize))]
    vnics: Option<Vec<String>>,
    /// The host's own iSCSI name, to which storage servers grant their disks. The host makes one up if none is given.
    #[schemars(transform = always().valid(target::iscsi_name).normalized(target::normalize_name))]
    iqn: Option<String>,
    /// The adapter's device name, such as `vmhba65`.
    #[schemars(transform = output())]
    adapter: Option<String>,
    /// The canonical names of the disks behind `targets`, for a VmfsDatastore or a raw device mapping. Disks that are
    /// found later are added at the end.
    #[schemars(transform = output().volatile())]
    disks: Option<Vec<String>>,
    /// `disks` with those that are out of sight, which get their places back when they return.
    #[schemars(transform = private())]
    disk_order: Option<Vec<String>>,
    /// Whether the adapter was off until this resource turned it on.
    #[schemars(transform = private())]
    was_off: Option<bool>,
    /// Set from the first write of a change to the end of its scan.
    #[schemars(transform = private())]
    owes_scan: Option<bool>,
    /// See [`claims::new_holder`].
    #[schemars(transform = private())]
    holder: Option<String>,
}

const ADAPTER_CLAIM: &str = "iSCSI adapter";
const CHAP_CLAIM: &str = "iSCSI CHAP";

fn entry_claim(entry: &impl std::fmt::Display) -> String {
    format!("iSCSI entry {entry}")
}

impl HostIscsi {
    fn targets(&self) -> &[Target] {
        self.targets.as_deref().unwrap_or_default()
    }

    fn vnics(&self) -> Vec<String> {
        self.vnics.iter().flatten().map(|vnic| binding::normalize(vnic)).collect()
    }

    /// What an adapter has, apart from its disks.
    fn describe(adapter: &Adapter, declared: &[Target]) -> HostIscsi {
        HostIscsi {
            targets: Some(adapter.targets(declared)),
            chap: adapter.chap(),
            vnics: Some(adapter.vnics()),
            iqn: adapter.iqn().map(str::to_owned),
            adapter: Some(adapter.device.clone()),
            ..HostIscsi::default()
        }
    }

    fn claims(&self) -> Vec<Claim> {
        let targets = self
            .targets()
            .iter()
            .filter(|it| it.is_known())
            .map(|it| (entry_claim(it), format!("the target {it}")));
        let vnics = self.vnics().into_iter().filter(|it| !framework::is_placeholder(it));
        let vnics = vnics.map(|it| (entry_claim(&it), format!("the binding of {it}")));
        let chap = self.chap.iter().map(|_| (CHAP_CLAIM.to_owned(), "chap".to_owned()));
        targets.chain(vnics).chain(chap).map(|(id, path)| Claim { id, path }).collect()
    }

    fn hold(&mut self, cx: &Cx, mut claims: Vec<Claim>) {
        claims.push(Claim { id: ADAPTER_CLAIM.to_owned(), path: "the adapter".to_owned() });
        claims::hold(
            cx,
            self.holder.get_or_insert_with(|| claims::new_holder(cx)),
            &self.host_system_id,
            claims,
        );
    }

    /// Whether another resource of this run has something too, as a renamed one does.
    fn has_successor(&self, cx: &Cx, claim: &str) -> bool {
        claims::successor(cx, &self.holder, &self.host_system_id, claim).is_some()
    }

    fn spare_successors(&self, cx: &Cx, change: &mut Change) {
        change.remove.retain(|target| !self.has_successor(cx, &entry_claim(target)));
        change.unbind.retain(|vnic| !self.has_successor(cx, &entry_claim(vnic)));
        change.chap.take_if(|chap| chap.is_none() && self.has_successor(cx, CHAP_CLAIM));
    }
}

/// Programs pick disks by their place in the list, so those that are known keep theirs.
fn in_stable_order(mut disks: Vec<String>, known: &[String]) -> Vec<String> {
    disks.sort_by_cached_key(|disk| {
        (known.iter().position(|it| it == disk).unwrap_or(usize::MAX), disk.clone())
    });
    disks.dedup();
    disks
}

impl Resource for HostIscsi {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/hostIscsi:HostIscsi";

    fn normalize_inputs(inputs: &mut serde_json::Value) {
        target::split_ports(inputs);
    }

    fn validate(&self, report: &mut Report) {
        let (targets, vnics) = (self.targets(), self.vnics());
        for index in
            (0..targets.len()).filter(|at| targets[*at].is_known() && targets[..*at].contains(&targets[*at]))
        {
            report.refuse(format!("targets[{index}]"), "repeats an earlier entry; remove it");
        }
        for (index, given) in self.vnics.iter().flatten().enumerate() {
            let owner = given.rsplit_once('_').map(|(host, _)| host.trim());
            if vnics[..index].contains(&vnics[index]) {
                report.refuse(format!("vnics[{index}]"), "repeats an earlier entry; remove it");
            } else if owner.is_some_and(|host| host != self.host_system_id)
                && !report.is_in_doubt("hostSystemId")
            {
                report.refuse(
                    format!("vnics[{index}]"),
                    "is an adapter of another host; use one of this host's",
                );
            }
        }
    }

    fn review_overlaps(&self, cx: &Cx, _: Option<&str>, report: &mut Report) {
        claims::declare(cx, &self.host_system_id, self.claims(), report);
    }

    fn review_create(&self, report: &mut Report) {
        self.chap.iter().for_each(|chap| chap.review(report));
    }

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        if let Some(chap) = comparison.set(|it| &it.chap) {
            chap.review(report);
        }
    }

    /// A scan must not meet a disk that is being formatted, so this is VmfsDatastore's key too.
    fn lock_key(&self) -> Option<String> {
        Some(format!("disks of {}", self.host_system_id))
    }

    fn privileges(needs: &mut Privileges) {
        needs.jobs(&[managers::CONFIGURE_HOSTS]);
        needs.manage(managers::THE_HOST, &["Host.Config.Storage"]);
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let target = preflight.target;
        let Some(host) = ManagedHost::checked(cx, &target.host_system_id, preflight).await? else {
            return Ok(());
        };
        let adapter = Adapter::read(cx, &host).await?;
        let found =
            adapter.as_ref().map(|adapter| Self::describe(adapter, target.targets())).unwrap_or_default();
        let mut change = Change::between(preflight.live.unwrap_or(&found), target);
        // A new resource takes nothing away, and what is unknown may turn out to be what is there.
        let is_open = |property: &str| {
            preflight.live.is_none()
                || preflight.changes().iter().any(|it| it.path.root() == property && it.is_unknown())
        };
        change.remove.retain(|_| !is_open("targets"));
        change.unbind.retain(|_| !is_open("vnics"));
        change.chap.take_if(|chap| chap.is_none() && is_open("chap"));
        change.iqn.take_if(|_| !preflight.is_known("iqn"));
        target.spare_successors(cx, &mut change);
        if let Some(adapter) = &adapter {
            let mut report = Report::default();
            usage::protect(cx, &host, adapter, &change, &mut report).await?;
            preflight.extend(report);
        }
        binding::check(cx, &host, &change.bind, preflight).await
    }

    /// Turns the adapter on, and leaves the rest to the first update.
    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let host = ManagedHost::of(cx, &self.host_system_id).await?;
        let was_off = matches!(Adapter::look(cx, &host).await?, Presence::Off);
        if was_off {
            change::set_enabled(cx, &host, true).await?;
        }
        (self.was_off, self.owes_scan) = (Some(was_off), Some(true));
        self.hold(cx, self.claims());
        cx.created(&host.moref.id);
        change::wait_until_listed(cx, &host).await?;
        Ok(host.moref.id)
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        managers::import_id(cx, given).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(host) = ManagedHost::find(cx, query.id).await? else { return Ok(None) };
        let Some(adapter) = Adapter::read(cx, &host).await? else { return Ok(None) };
        let (nothing, declared) = (Self::default(), query.declared.map_or(&[][..], Self::targets));
        let known = query.known.unwrap_or(&nothing);
        let disks = match declared {
            [] => adapter.disks(None),
            _ => declared.iter().flat_map(|target| adapter.disks(Some(target))).collect(),
        };
        let earlier = known.disk_order.as_deref().or(known.disks.as_deref()).unwrap_or_default();
        Ok(Some(HostIscsi {
            host_system_id: query.id.to_owned(),
            disk_order: Some(in_stable_order([earlier, disks.as_slice()].concat(), earlier)),
            disks: Some(in_stable_order(disks, earlier)),
            was_off: known.was_off,
            owes_scan: known.owes_scan,
            holder: known.holder.clone(),
            ..Self::describe(&adapter, declared)
        }))
    }

    fn unfinished(&self) -> Option<framework::Unfinished> {
        let reason = "its last change did not get as far as the scan for disks; `pulumi up` finishes it";
        self.owes_scan.map(|_| framework::Unfinished { reason: reason.to_owned(), is_unconfigured: false })
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (Comparison { live, target, declared, .. }, progress) =
            (&*update.comparison, &mut update.progress);
        let host = ManagedHost::of(cx, &update.id).await?;
        let (adapter, mut change) = (Adapter::of(cx, &host).await?, Change::between(live, target));
        // A host that had CHAP under the same name before this resource may have another secret.
        if live.owes_scan.is_some() && declared.chap.as_ref().is_some_and(|chap| chap.secret.is_some()) {
            change.chap = Some(target.chap.clone());
        }
        let present = adapter.targets(&change.add);
        change.add.retain(|target| !present.contains(target));
        live.spare_successors(cx, &mut change);
        // A preflight that could not be made only warns, so its refusals are worked out again here.
        let mut report = Report::default();
        usage::protect(cx, &host, &adapter, &change, &mut report).await?;
        report.fail_if_refused()?;

        progress.hold(cx, declared.claims());
        progress.owes_scan = Some(true);
        progress.disk_order.take_if(|_| !change.remove.is_empty());
        change.apply(cx, &host, &adapter.device).await?;
        change::rescan(cx, &host, &adapter.device).await?;
        let mut adapter = Adapter::of(cx, &host).await?;
        // A static target that the host had only discovered has gone with the dynamic one that revealed it.
        let add = Change::between(&Self::describe(&adapter, target.targets()), target).add;
        if !change.remove.is_empty() && !add.is_empty() {
            Change { add, ..Change::default() }.apply(cx, &host, &adapter.device).await?;
            change::rescan(cx, &host, &adapter.device).await?;
            adapter = Adapter::of(cx, &host).await?;
        }
        progress.owes_scan = None;

        for target in declared.targets().iter().filter(|target| adapter.luns(Some(target)).is_empty()) {
            cx.warn(format!(
                "the host found no disk behind the target {target}; check that it can reach it, that chap is right, \
                 and that the storage grants a disk to {}",
                adapter.iqn().unwrap_or("the host")
            ))
            .await;
        }
        Ok(())
    }

    async fn delete(&self, cx: &Cx, deletion: Deletion<'_, Self>) -> Result<()> {
        let host = ManagedHost::of(cx, deletion.id).await?;
        let adapter = Adapter::of(cx, &host).await?;
        let owned = deletion.owned()?;
        let mut change =
            Change { remove: owned.targets().to_vec(), unbind: owned.vnics(), ..Change::default() };
        self.spare_successors(cx, &mut change);
        let is_shared = self.has_successor(cx, ADAPTER_CLAIM)
            || self.has_successor(cx, CHAP_CLAIM)
            || self.targets().iter().any(|target| !change.remove.contains(target));
        // The remaining targets inherit CHAP. State has a secret only if the program set it.
        if !is_shared && self.chap.as_ref().is_some_and(|chap| chap.secret.is_some()) {
            change.chap = Some(None);
        }
        let mut report = Report::default();
        usage::protect(cx, &host, &adapter, &change, &mut report).await?;
        report.fail_if_refused().context("nothing was removed")?;

        let chap = change.chap.take();
        change.apply(cx, &host, &adapter.device).await?;
        change::rescan(cx, &host, &adapter.device).await?;
        // Disks that remain have come by a way that nobody here configured, such as the host's boot firmware.
        let now = Adapter::of(cx, &host).await?;
        if !is_shared && now.luns(None).is_empty() {
            Change { chap, ..Change::default() }.apply(cx, &host, &now.device).await?;
            if self.was_off == Some(true) && now.bindings.is_empty() {
                change::set_enabled(cx, &host, false).await?;
                cx.info("the software iSCSI adapter is off, and the host lists it until its next reboot")
                    .await;
            }
        }
        claims::release(cx, &self.holder);
        Ok(())
    }
}
