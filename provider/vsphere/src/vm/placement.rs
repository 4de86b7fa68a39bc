//! Where a VM is: its pool, host, datastore and folder, and moving it between them.

use super::conditions::Hot;
use super::devices::disk_changes::{Step, steps};
use super::devices::disks::{Backing, Disk};
use super::devices::{Hardware, split_path};
use super::power::Power;
use super::{VirtualMachine, given, host_choice, observe, timing};
use crate::inventory::paths::{self, FolderKind};
use crate::inventory::pool_ref;
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The resource pool or vApp to run in.
    #[schemars(transform = restart_if(&Hot::Move).valid(ids::pool))]
    pub resource_pool_id: String,
    /// The host to run on. When omitted, vSphere chooses, and DRS may move the VM.
    #[schemars(transform = restart_if(&Hot::Move).always().valid(ids::host))]
    pub host_system_id: Option<String>,
    /// The datastore of the VM's files, and of the disks that name none. When omitted, the source's.
    #[schemars(transform = live().always().valid(ids::datastore).conflicts_with(&["datastoreClusterId"]))]
    pub datastore_id: Option<String>,
    /// A datastore cluster, in which Storage DRS chooses the datastore. Needs vCenter.
    #[schemars(transform = live().valid(ids::datastore_cluster))]
    pub datastore_cluster_id: Option<String>,
    /// For a VM built from nothing, the directory of the datastore in which its own is made.
    #[schemars(transform = replace().write_only())]
    pub datastore_path: Option<String>,
    /// The folder's path below the datacenter's VM folder, such as `web/frontend`; `/` is that folder itself.
    #[schemars(transform = live().default("").normalized(paths::normalize))]
    pub folder: Option<String>,
    /// The datacenter. The pool implies it, so this only asserts it.
    #[schemars(transform = live().assumed().valid(ids::datacenter))]
    pub datacenter_id: Option<String>,
}

/// A placement with its ids checked and its folder found.
pub struct Site {
    pub pool: MoRef,
    pub host: Option<MoRef>,
    pub folder: MoRef,
}

impl Site {
    pub fn is_in_vapp(&self) -> bool {
        self.pool.is::<api::VirtualApp>()
    }
}

pub async fn datastore_name(cx: &Cx, property: &str, id: &str) -> Result<String> {
    let datastore = cx.vim().try_read::<api::Datastore>(&MoRef::of::<api::Datastore>(id), &["name"]).await?;
    let name = datastore.as_ref().and_then(|datastore| datastore.name()).map(vim::unescape_name);
    name.with_context(|| format!("{property}: there is no datastore {id}; use the id from getDatastore"))
}

impl Placement {
    pub async fn site(&self, cx: &Cx) -> Result<Site> {
        let (id, pool) = (&self.resource_pool_id, pool_ref(&self.resource_pool_id));
        let located = cx.vim().try_read_located::<api::ResourcePool>(&pool, &[]).await?;
        let missing =
            || format!("resourcePoolId: there is no resource pool {id}; use the id from getResourcePool");
        let located = located.with_context(missing)?;
        let vim::Entry { moref: datacenter, vm_folder, .. } = located.datacenter().with_context(missing)?;
        if given(&self.datacenter_id).is_some_and(|declared| declared != datacenter.id) {
            bail!("datacenterId: the pool {id} is in {}; set it to that, or remove it", datacenter.id);
        }
        let folder = match paths::normalize(given(&self.folder).unwrap_or_default()).as_str() {
            "" => vm_folder
                .clone()
                .context("the datacenter shows no VM folder; check that the user may see it")?,
            path => {
                cx.require_vcenter("folder").await?;
                let root = located.datacenter_path().unwrap_or_default();
                paths::find_folder(cx, "folder", &root, FolderKind::Vm, path).await?
            }
        };
        Ok(Site { pool, host: given(&self.host_system_id).map(MoRef::of::<api::HostSystem>), folder })
    }
}

/// The datastore that holds the VM's own files, which vSphere gives only by name.
pub async fn home_datastore(
    cx: &Cx,
    config: &api::VirtualMachineConfigInfo,
    used: &[MoRef],
) -> Result<Option<MoRef>> {
    let name = split_path(config.files().and_then(|files| files.vm_path_name()).unwrap_or_default()).0;
    let files = Hardware(config).all().flat_map(|disk| Backing::of(disk).files);
    let mut beside = files.filter(|file| file.file_name().is_some_and(|full| split_path(full).0 == name));
    if let Some(datastore) =
        beside.find_map(|file| file.datastore()).or(used.first().filter(|_| used.len() == 1))
    {
        return Ok(Some(datastore.clone()));
    }
    for (datastore, read) in used.iter().zip(cx.vim().read_many::<api::Datastore>(used, &["name"]).await) {
        if read?.name().is_some_and(|stored| stored == name || vim::unescape_name(stored) == name) {
            return Ok(Some(datastore.clone()));
        }
    }
    Ok(None)
}

/// Asks Storage DRS where in a datastore cluster something should go.
pub async fn recommended_datastore(
    cx: &Cx,
    cluster_id: &str,
    question: api::StoragePlacementSpec,
) -> Result<MoRef> {
    cx.require_vcenter("datastoreClusterId").await?;
    let selection =
        question.pod_selection_spec().cloned().unwrap_or_else(api::StorageDrsPodSelectionSpec::new);
    let question =
        question.with_pod_selection_spec(selection.with_storage_pod(MoRef::new("StoragePod", cluster_id)));
    let manager = cx.vim().manager(api::ServiceContent::storage_resource_manager).await?;
    let failed = || {
        format!(
            "datastoreClusterId: Storage DRS found no place in {cluster_id}; check that it is enabled and has space"
        )
    };
    let answer = cx
        .vim()
        .call(api::RecommendDatastores::new(manager).with_storage_spec(question))
        .await
        .with_context(failed)?;
    let mut actions = answer.recommendations().flat_map(|recommendation| recommendation.action());
    actions
        .find_map(|action| action.downcast::<api::StoragePlacementAction>()?.destination().cloned())
        .with_context(failed)
}

/// Makes the disks that name no datastore follow the VM to `home`. Others' disks stay where they are.
fn take_disks_along(
    target: &mut VirtualMachine,
    live: &VirtualMachine,
    declared: &VirtualMachine,
    home: &str,
) {
    for disk in target.devices.disks.iter_mut().flatten().filter(|disk| disk.key.is_some()) {
        let entry = disk.index().and_then(|index| declared.devices.disks.as_ref()?.get(index));
        let is_ours = !disk.is_attached() && (entry.is_some() || disk.is_owned(&live.facts.owned_disks));
        if is_ours
            && entry.is_none_or(|entry| entry.datastore_id.is_none())
            && disk.datastore_id == live.placement.datastore_id
        {
            disk.datastore_id = Some(home.to_owned());
        }
    }
    target.placement.datastore_id = Some(home.to_owned());
}

/// Moves the VM and its disks to where `target` has them. Returns whether anything moved.
pub async fn relocate(
    cx: &Cx,
    target: &mut VirtualMachine,
    live: &VirtualMachine,
    declared: &VirtualMachine,
) -> Result<bool> {
    let (vm, from, mut to) = (live.moref(), &live.placement, target.placement.clone());
    let changes_pool = to.resource_pool_id != from.resource_pool_id;
    let changes_folder = to.folder != from.folder;
    let mut spec = api::VirtualMachineRelocateSpec::new();
    if changes_pool || changes_folder || to.datacenter_id != from.datacenter_id {
        let site = to.site(cx).await?;
        if changes_pool && (site.is_in_vapp() || !cx.vim().is_vcenter().await?) {
            cx.vim()
                .call(api::MoveIntoResourcePool::new(&site.pool).with_list([&vm]))
                .await
                .context("moving to the pool failed")?;
        } else if changes_pool {
            // The folder goes along, since the pool may be in another datacenter.
            spec = spec.with_pool(&site.pool).with_folder(&site.folder);
        }
        if changes_folder && spec.folder().is_none() {
            ensure!(
                !site.is_in_vapp(),
                "folder: a VM in a vApp is in no folder; remove it, or change resourcePoolId"
            );
            cx.run("moving to the folder", api::MoveIntoFolderTask::new(&site.folder).with_list([&vm]))
                .await?;
        }
    }
    if to.host_system_id != from.host_system_id || (changes_pool && spec.pool().is_some()) {
        spec.set_host(given(&declared.placement.host_system_id).map(MoRef::of::<api::HostSystem>));
        spec.set_pool((!live.is_template()).then(|| pool_ref(&to.resource_pool_id)));
    }
    if let Some(cluster) =
        given(&to.datastore_cluster_id).filter(|_| to.datastore_cluster_id != from.datastore_cluster_id)
    {
        let question = api::StoragePlacementSpec::new()
            .with_type("relocate")
            .with_vm(&vm)
            .with_relocate_spec(spec.clone());
        to.datastore_id = Some(recommended_datastore(cx, cluster, question).await?.id);
    }
    if let Some(home) = given(&to.datastore_id).filter(|_| to.datastore_id != from.datastore_id) {
        take_disks_along(target, live, declared, home);
        spec.set_datastore(MoRef::of::<api::Datastore>(home));
    }

    let destinations = disk_destinations(target, live);
    if destinations.iter().any(|(disk, to)| given(&disk.datastore_id) != Some(to))
        || spec.datastore().is_some()
    {
        // A disk without a locator would go wherever the VM's files go.
        spec.set_disk(destinations.iter().map(|(disk, to)| {
            api::VirtualMachineRelocateSpecDiskLocator::new()
                .with_disk_id(disk.key)
                .with_datastore(MoRef::of::<api::Datastore>(*to))
        }));
    }
    if spec.is_empty() {
        return Ok(changes_pool || changes_folder);
    }
    cx.require_vcenter("moving a VM to another host or datastore").await?;
    let deadline = timing::minutes(target.timing.migrate_wait_timeout, "migrateWaitTimeout");
    if spec.pool().is_none() && live.power_state == Some(Power::On) {
        // The API reference demands a host even where only a running VM's storage moves.
        spec.set_host(given(&to.host_system_id).map(MoRef::of::<api::HostSystem>));
    }
    let move_to = |spec| cx.run_within("moving", api::RelocateVmTask::new(&vm).with_spec(spec), deadline);
    host_choice::send_to(cx, spec, &target.name, move_to).await?;
    require_arrival(cx, &vm, &destinations).await?;
    Ok(true)
}

fn disk_destinations<'a>(target: &'a VirtualMachine, live: &'a VirtualMachine) -> Vec<(&'a Disk, &'a str)> {
    let destination = |step| match step {
        Step::Edit { from, to } => Some((from, given(&to.datastore_id)?)),
        Step::Remove(disk) => Some((disk, given(&disk.datastore_id)?)),
        Step::Add(_) => None,
    };
    steps(target, live).into_iter().filter_map(destination).collect()
}

async fn require_arrival(cx: &Cx, vm: &MoRef, destinations: &[(&Disk, &str)]) -> Result<()> {
    let config = observe::config(cx, vm).await?;
    for (disk, wanted) in destinations {
        let actual = Hardware(&config)
            .by_key(disk.key)
            .and_then(|device| Backing::of(device).files.first()?.datastore());
        if let Some(actual) = actual.filter(|actual| actual.id != *wanted) {
            bail!(
                "the move ended with the disk {} on {} and not on {wanted}; move it in vSphere, or give it that datastoreId",
                disk.label,
                actual.id
            );
        }
    }
    Ok(())
}
