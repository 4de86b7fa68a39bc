//! A VM cloned from a template or from another VM.

use super::copy::DiskCopy;
use crate::prelude::*;
use crate::vm::customization::{Customize, StoredCustomization};
use crate::vm::devices::disks::{Disk, flat};
use crate::vm::devices::{Hardware, boot_order, cdroms, disk_changes, nics};
use crate::vm::placement::{self, Site};
use crate::vm::readiness::addresses;
use crate::vm::{VirtualMachine, given, host_choice, listed, observe, policies, timing};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloneSource {
    /// The UUID of the template or VM to copy, or the id of a content library item. A standalone host copies
    /// the disks of a stopped VM.
    #[schemars(transform = ignore_case().valid(ids::vm))]
    pub template_uuid: String,
    /// Shares the source's disks as of its current snapshot, instead of copying them. They cannot grow.
    #[schemars(transform = default(false))]
    pub linked_clone: Option<bool>,
    /// Minutes to wait for the copy.
    #[schemars(transform = local().default(30).min(10))]
    pub timeout: Option<i32>,
    /// Gives the guest its name and addresses. Needs vCenter, and VMware Tools in the source.
    #[schemars(transform = conflicts_with(&["customizationSpec"]))]
    pub customize: Option<Customize>,
    /// Does so from a specification stored in vCenter.
    pub customization_spec: Option<StoredCustomization>,
    /// For a library's OVF, network ids by the names of its networks.
    #[schemars(transform = valid(ids::network))]
    pub ovf_network_map: Option<BTreeMap<String, String>>,
    /// For a library's OVF, storage policy ids by the names of its storage groups.
    #[schemars(transform = valid(ids::storage_policy))]
    pub ovf_storage_map: Option<BTreeMap<String, String>>,
}

/// A source that the program has been found to fit.
pub struct Inspected {
    source: VirtualMachine,
    snapshot: Option<MoRef>,
    addresses: Vec<String>,
}

impl CloneSource {
    pub fn review(&self, vm: &VirtualMachine, report: &mut Report) {
        if given(&vm.placement.datastore_path).is_some() {
            report.refuse("datastorePath", "applies only to a VM built from nothing; remove it");
        }
        let Some(customize) = &self.customize else { return };
        customize.options.validate("clone.customize", report);
        if let Some(adapters) = &vm.devices.network_interfaces {
            refuse_surplus_addresses(customize, adapters.len(), report);
        }
    }

    /// Finds the source, and refuses what would otherwise fail only after the copy.
    pub async fn inspect(&self, cx: &Cx, vm: &VirtualMachine) -> Result<Inspected> {
        let uuid = &self.template_uuid;
        let missing = || {
            format!(
                "clone.templateUuid: there is no template, VM or library item with the UUID {uuid}; use the id from getVirtualMachine"
            )
        };
        let found = observe::fetch(cx, cx.provider().templates.find(cx, uuid).await?.with_context(missing)?)
            .await?
            .with_context(missing)?;
        let source = observe::describe(cx, &found, None, None, &|_| false).await?;
        vm.guest_data.require_fit(found.1.object.config().context(observe::UNREADABLE)?)?;

        let mut report = Report::default();
        for (name, map) in
            [("clone.ovfNetworkMap", &self.ovf_network_map), ("clone.ovfStorageMap", &self.ovf_storage_map)]
        {
            if map.as_ref().is_some_and(|map| !map.is_empty()) {
                report.refuse(name, "applies only to a content library's OVF; remove it");
            }
        }
        nics::refuse_mappings(listed(&vm.devices.network_interfaces), &mut report);
        let snapshot = match self.linked_clone {
            Some(true) => {
                let read: api::VirtualMachine =
                    cx.vim().read(&found.0, &["snapshot.currentSnapshot"]).await?;
                let current = read.snapshot().and_then(|snapshots| snapshots.current_snapshot()).cloned();
                Some(current.with_context(|| {
                    format!(
                        "clone.linkedClone: {} has no snapshot to link to; take one, or remove this",
                        source.name
                    )
                })?)
            }
            _ => None,
        };
        review_copy(vm, &source, snapshot.is_some(), &mut report);
        review_inheritance(vm, &source, &mut report)?;
        if let Some(customize) = &self.customize {
            let adapters = listed(if vm.devices.network_interfaces.is_some() {
                &vm.devices.network_interfaces
            } else {
                &source.devices.network_interfaces
            });
            refuse_surplus_addresses(customize, adapters.len(), &mut report);
            refuse_other_family(
                cx,
                customize,
                vm.settings.guest_id.as_ref().or(source.settings.guest_id.as_ref()),
                &mut report,
            )
            .await?;
        }
        report.verdict()?;
        if !cx.vim().is_vcenter().await? {
            DiskCopy::plan(cx, vm, &source).await?;
        }
        Ok(Inspected { addresses: addresses::reported(&found.1.object), source, snapshot })
    }

    pub async fn create(&self, cx: &Cx, vm: &mut VirtualMachine, site: &Site) -> Result<MoRef> {
        let Inspected { source, snapshot, addresses } = cx.until_interrupted(self.inspect(cx, vm)).await?;
        if let Some(stored) = &self.customization_spec {
            cx.until_interrupted(stored.require_fit(cx, vm, &source)).await?;
        }
        vm.facts.stale_addresses = addresses;
        if !cx.vim().is_vcenter().await? {
            return DiskCopy::plan(cx, vm, &source).await?.run(cx, &vm.name, site).await;
        }
        let (name, template) = (vim::escape_name(&vm.name), source.moref());
        let location = api::VirtualMachineRelocateSpec::new()
            .with_pool(&site.pool)
            .with_host(&site.host)
            .with_profile(policies::change(&vm.storage_policy_id, &None))
            .with_disk_move_type(snapshot.as_ref().map(|_| "createNewChildDiskBacking"));
        let spec = api::VirtualMachineCloneSpec::new()
            .with_template(false)
            .with_power_on(false)
            .with_snapshot(&snapshot);
        let home = match given(&vm.placement.datastore_cluster_id) {
            Some(cluster) => {
                let question = api::StoragePlacementSpec::new()
                    .with_type("clone")
                    .with_vm(&template)
                    .with_clone_name(&name);
                let question = question
                    .with_folder(&site.folder)
                    .with_clone_spec(spec.clone().with_location(location.clone()));
                Some(placement::recommended_datastore(cx, cluster, question).await?)
            }
            None => given(&vm.placement.datastore_id).map(MoRef::of::<api::Datastore>),
        };
        let locators: Vec<_> = pairs(vm, &source)
            .filter_map(|(_, disk, from)| locator(disk, from?, &source, home.as_ref(), snapshot.is_some()))
            .collect();
        drop(source);
        let clone_to = |location| {
            let request = api::CloneVmTask::new(&template).with_folder(&site.folder).with_name(&name);
            let request = request.with_spec(spec.clone().with_location(location));
            cx.run_within("cloning", request, timing::minutes(self.timeout, "clone.timeout"))
        };
        host_choice::send_to(cx, location.with_datastore(&home).with_disk(locators), &vm.name, clone_to).await
    }
}

/// Each declared disk with its index, and the source's disk that it will be a copy of.
pub fn pairs<'a>(
    vm: &'a VirtualMachine,
    source: &'a VirtualMachine,
) -> impl Iterator<Item = (usize, &'a Disk, Option<&'a Disk>)> {
    let (declared, inherited) = (listed(&vm.devices.disks), listed(&source.devices.disks));
    declared.iter().enumerate().map(move |(index, disk)| {
        let is_free = |from: &&Disk| declared.iter().all(|other| other.label != from.label);
        let by_address = || inherited.iter().filter(is_free).find(|from| from.address() == disk.address());
        (index, disk, inherited.iter().find(|from| from.label == disk.label).or_else(by_address))
    })
}

/// Reviews the first update as it will be once the copy exists.
pub fn review_copy(vm: &VirtualMachine, source: &VirtualMachine, is_linked: bool, report: &mut Report) {
    let mut copy = source.clone();
    copy.facts.snapshots.clear();
    copy.facts.delta_disks = listed(&source.devices.disks)
        .iter()
        .filter(|_| is_linked)
        .filter_map(|disk| disk.uuid.clone())
        .collect();
    let mut target = copy.clone();
    let (counts, declared) = (&mut target.devices.controllers, &vm.devices.controllers);
    counts.scsi_controller_count = declared.scsi_controller_count.or(counts.scsi_controller_count);
    counts.sata_controller_count = declared.sata_controller_count.or(counts.sata_controller_count);
    counts.nvme_controller_count = declared.nvme_controller_count.or(counts.nvme_controller_count);
    let disks = target.devices.disks.get_or_insert_default();
    for (index, disk, from) in pairs(vm, source) {
        let position = i32::try_from(index).ok();
        if disk.is_attached() && from.is_some() {
            report.refuse(
                format!("disks[{index}].unitNumber"),
                format_args!("is that of a disk of {}; attach this one at another unit", source.name),
            );
        }
        match disks.iter_mut().find(|inherited| from.is_some_and(|from| from.key == inherited.key)) {
            Some(inherited) => {
                (inherited.position, inherited.size) = (position, disk.size.or(inherited.size));
                inherited.unit_number = disk.unit_number.or(inherited.unit_number);
                inherited.controller_type = disk.controller_type.or(inherited.controller_type);
            }
            None => disks.push(Disk { position, ..disk.clone() }),
        }
    }
    disk_changes::review(&target, &copy, report);
    if vm.settings.hardware_version.is_some()
        && vm.settings.hardware_version < source.settings.hardware_version
    {
        let version = source.settings.hardware_version.unwrap_or_default();
        report.refuse(
            "hardwareVersion",
            format_args!("cannot be below the source's {version}; set it to that or more"),
        );
    }
}

/// Refuses what is declared and does not fit what the copy inherits.
fn review_inheritance(vm: &VirtualMachine, source: &VirtualMachine, report: &mut Report) -> Result<()> {
    let mut settings = source.settings.overlaid_with(&vm.settings)?;
    // `review_copy` refuses a lower one.
    settings.hardware_version = settings.hardware_version.max(source.settings.hardware_version);
    settings.refuse_impossible(&source.settings, report);
    cdroms::review(listed(&vm.devices.cdroms), listed(&source.devices.cdroms), report);
    let mut devices = vm.devices.clone();
    devices.peripherals.refuse_impossible(&source.devices.peripherals, settings.firmware.as_deref(), report);
    devices.disks.get_or_insert_default().extend_from_slice(listed(&source.devices.disks));
    devices.network_interfaces = devices.network_interfaces.or(source.devices.network_interfaces.clone());
    boot_order::refuse_unknown_devices(&devices, report);
    Ok(())
}

fn refuse_surplus_addresses(customize: &Customize, adapters: usize, report: &mut Report) {
    let entries = listed(&customize.options.network_interfaces).len();
    if entries > adapters {
        report.refuse(
            "clone.customize.networkInterfaces",
            format_args!("has {entries} entries for {adapters} adapters; give at most one for each"),
        );
    }
}

async fn refuse_other_family(
    cx: &Cx,
    customize: &Customize,
    guest_id: Option<&String>,
    report: &mut Report,
) -> Result<()> {
    let (options, guest_id) = (&customize.options, guest_id.map_or("other", String::as_str));
    match (guest_id.starts_with("win"), options.linux_options.is_some()) {
        (true, true) => report.refuse(
            "clone.customize.linuxOptions",
            format_args!("does not fit the guest {guest_id}; use windowsOptions"),
        ),
        (false, false) if !guest_id.starts_with("other") => {
            report.refuse(
                "clone.customize.windowsOptions",
                format_args!("does not fit the guest {guest_id}; use linuxOptions"),
            );
        }
        _ => {}
    }
    if options.windows_options.as_ref().is_some_and(|windows| given(&windows.domain_ou).is_some())
        && !cx.vim().api_at_least(8, 0, 2).await?
    {
        report.refuse(
            "clone.customize.windowsOptions.domainOu",
            "needs vSphere 8.0.2; remove it, or use windowsSysprepText",
        );
    }
    Ok(())
}

/// Says where and how one disk is copied, if that is not simply as it is and beside the VM.
fn locator(
    disk: &Disk,
    from: &Disk,
    source: &VirtualMachine,
    home: Option<&MoRef>,
    is_linked: bool,
) -> Option<api::VirtualMachineRelocateSpecDiskLocator> {
    let eager = disk.eagerly_scrub.or(from.eagerly_scrub.filter(|_| disk.thin_provisioned != Some(true)))
        == Some(true);
    let thin = !eager && disk.thin_provisioned.or(from.thin_provisioned) == Some(true);
    let converts = !is_linked && (Some(thin), Some(eager)) != (from.thin_provisioned, from.eagerly_scrub);
    let policy = policies::change(&disk.storage_policy_id, &None);
    if !converts && disk.datastore_id.is_none() && policy.is_none() {
        return None;
    }
    let by_id = |id: &Option<String>| given(id).map(MoRef::of::<api::Datastore>);
    let datastore = by_id(&disk.datastore_id).or(home.cloned()).or(by_id(&from.datastore_id))?;
    let backing = source
        .config
        .as_deref()
        .and_then(|config| flat(Hardware(config).by_key(from.key)?))
        .filter(|_| converts)
        .map(|old| {
            let backing = api::VirtualDiskFlatVer2BackingInfo::new()
                .with_file_name("")
                .with_datastore(&datastore)
                .with_disk_mode(old.disk_mode());
            backing.with_thin_provisioned(thin).with_eagerly_scrub(eager)
        });
    let locator =
        api::VirtualMachineRelocateSpecDiskLocator::new().with_disk_id(from.key).with_datastore(datastore);
    Some(
        locator
            .with_disk_backing_info(backing)
            .with_profile(policy)
            .with_disk_move_type(is_linked.then_some("createNewChildDiskBacking")),
    )
}
