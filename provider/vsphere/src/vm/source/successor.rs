//! What a new VM's program names, looked for before its predecessor is deleted.

use vim::RestPath;

use crate::common::datastore_file::DatastoreFile;
use crate::common::vmdk::split_as_written;
use crate::prelude::*;
use crate::storage::policy;
use crate::vm::schema::*;
use crate::vm::site::{self, Site};
use crate::vm::{mark, networks};

pub async fn check(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    let site = vm.placement.site(cx).await?;
    let is_own_source = |source: &CloneSource| {
        cx.replaced_id().is_some_and(|id| id.eq_ignore_ascii_case(&source.template_uuid))
    };
    ensure!(
        !vm.origin.clone.as_ref().is_some_and(is_own_source),
        "clone.templateUuid names the VM that is being replaced; name another source"
    );
    require_free_name(cx, &vm.name, &site).await?;
    if let Some(host) = &site.host {
        let found = cx.vim().try_read::<api::HostSystem>(host, &["parent"]).await?;
        let found = found.with_context(|| {
            format!("hostSystemId: there is no host {}; use the id from getHost", host.id)
        })?;
        let pool: api::ResourcePool = cx.vim().read(&site.pool, &["owner"]).await?;
        ensure!(
            found.parent() == pool.owner(),
            "hostSystemId is not in the cluster of resourcePoolId; change one of them"
        );
    }
    if let Some(id) = given(&vm.placement.datastore_id) {
        site::datastore_name(cx, "datastoreId", id).await?;
    }
    if let Some(id) = given(&vm.placement.datastore_cluster_id) {
        let found = cx.vim().try_read::<api::ManagedEntity>(&MoRef::new("StoragePod", id), &["name"]).await?;
        ensure!(
            found.is_some(),
            "datastoreClusterId: there is no datastore cluster {id}; use the id from getDatastoreCluster"
        );
    }
    for (index, nic) in listed(&vm.devices.network_interfaces).iter().enumerate() {
        networks::backing(cx, &nic.network_id)
            .await
            .with_context(|| format!("networkInterfaces[{index}].networkId"))?;
    }
    for file in files(vm) {
        let Some(id) = file.datastore else { continue };
        site::datastore_name(cx, &format!("{}.datastoreId", file.entry), id).await?;
        if file.must_exist {
            let found =
                DatastoreFile::on(cx, &MoRef::of::<api::Datastore>(id), &disks::trim_path(file.path)).await?;
            ensure!(
                found.stat(cx).await?.is_some(),
                "{}.path: there is no file {found}; correct it",
                file.entry
            );
        }
    }
    require_known_guest(cx, vm, &site).await?;
    require_labels(cx, vm).await?;
    let of_disks = listed(&vm.devices.disks).iter().map(|disk| &disk.storage_policy_id);
    for id in of_disks.chain([&vm.storage_policy_id]).filter_map(given) {
        ensure!(
            policy::exists(cx, id).await?,
            "storagePolicyId: there is no policy {id}; use the id from getPolicy"
        );
    }
    Ok(())
}

async fn require_known_guest(cx: &Cx, vm: &VirtualMachine, site: &Site) -> Result<()> {
    let (guest, version) = (given(&vm.settings.guest_id), vm.settings.hardware_version);
    if guest.is_none() && version.is_none() {
        return Ok(());
    }
    let owners =
        cx.vim().read_related::<api::ComputeResource>(&site.pool, "owner", &["environmentBrowser"]).await;
    // An account that is confined to a pool cannot ask.
    let Some(browser) = owners.iter().flatten().find_map(|owner| owner.environment_browser()) else {
        return Ok(());
    };
    let query =
        api::QueryConfigOption::new(browser).with_key(version.map(|version| format!("vmx-{version:02}")));
    let option = match cx.vim().call(query).await {
        Err(error) if error.is_fault::<api::NoPermission>() => return Ok(()),
        option => option.context("hardwareVersion: the cluster does not offer it; lower it")?,
    };
    if let (Some(guest), Some(option)) = (guest, option) {
        let is_offered = option.guest_os_descriptor().any(|it| it.id() == Some(guest));
        ensure!(
            is_offered,
            "guestId: the cluster knows no guest {guest}; correct it, or raise hardwareVersion"
        );
    }
    Ok(())
}

async fn require_labels(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    if let Some(attributes) = vm.labels.custom_attributes.as_ref().filter(|it| !it.is_empty()) {
        let manager = cx.vim().manager(api::ServiceContent::custom_fields_manager).await?;
        let defined: api::CustomFieldsManager = cx.vim().read(manager, &["field"]).await?;
        for key in attributes.keys() {
            ensure!(
                defined.field().any(|field| field.key() == key.parse().ok()),
                "customAttributes: there is no attribute {key}; use the id from getCustomAttribute"
            );
        }
    }
    for tag in listed(&vm.labels.tags) {
        let path = RestPath::new("/rest/com/vmware/cis/tagging/tag").segment(format!("id:{tag}"));
        let found: Option<serde_json::Value> = cx.vim().rest().try_get(path).await?;
        ensure!(found.is_some(), "tags: there is no tag {tag}; use the id from getTag");
    }
    Ok(())
}

/// Refuses a path whose brackets name another datastore than its entry does. Most have none, and cost no request.
pub async fn check_paths(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    for file in files(vm).filter(|file| !split_as_written(file.path).0.is_empty()) {
        if let Some(id) = file.datastore {
            let name = site::datastore_name(cx, &format!("{}.datastoreId", file.entry), id).await?;
            site::require_same_datastore(&file.entry, file.path, &name)?;
        }
    }
    Ok(())
}

struct NamedFile<'a> {
    entry: String,
    datastore: Option<&'a str>,
    path: &'a str,
    must_exist: bool,
}

fn files(vm: &VirtualMachine) -> impl Iterator<Item = NamedFile<'_>> {
    let home = given(&vm.placement.datastore_id);
    let disks = listed(&vm.devices.disks).iter().enumerate().map(move |(index, disk)| NamedFile {
        entry: format!("disks[{index}]"),
        datastore: given(&disk.datastore_id).or(home),
        path: given(&disk.path).unwrap_or_default(),
        must_exist: disk.is_attached(),
    });
    let discs = listed(&vm.devices.cdroms).iter().enumerate().filter_map(move |(index, drive)| {
        let (entry, datastore) = (format!("cdroms[{index}]"), given(&drive.datastore_id).or(home));
        Some(NamedFile { entry, datastore, path: given(&drive.path)?, must_exist: true })
    });
    disks.chain(discs)
}

/// The predecessor may hold the name, and so may a successor that a killed run began.
async fn require_free_name(cx: &Cx, name: &str, site: &Site) -> Result<()> {
    let Some(holder) = cx.vim().find_child(site.parent(), name).await? else { return Ok(()) };
    if holder.is::<api::VirtualMachine>() {
        let read: api::VirtualMachine = cx.vim().read(&holder, &["config.uuid", "config.annotation"]).await?;
        let (uuid, annotation) = read.config().map(|it| (it.uuid(), it.annotation())).unwrap_or_default();
        let is_predecessor = cx
            .replaced_id()
            .is_some_and(|id| id == holder.id || uuid.is_none_or(|it| it.eq_ignore_ascii_case(id)));
        let mark = mark::split(annotation.unwrap_or_default()).1;
        if is_predecessor || mark.is_some_and(|mark| mark::is_ours(mark, &cx.identity(), name)) {
            return Ok(());
        }
    }
    bail!("name: {name} is taken by something else; choose another")
}
