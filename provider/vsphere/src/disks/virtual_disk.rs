use serde_json::json;

use super::vmdk::{self, Vmdk};
use crate::connection::is_fault;
use crate::inventory::paths::{self, FolderKind};
use crate::inventory::{lookups, search};
use crate::prelude::*;

const KB_PER_GIB: i64 = 1 << 20;

/// A virtual disk that belongs to no virtual machine. Attach it with `VirtualDiskAttachment`, or with
/// `attach` in a VM's `disks`. It is neither grown nor deleted while a snapshot builds on it.
///
/// Import: by `/<datacenter>/[<datastore>] <path>`, alone or as the `virtual_disk_path` of a JSON object.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VirtualDisk {
    /// Its path on the datastore, such as `volumes/data.vmdk`.
    #[schemars(transform = replace().unique().valid(vmdk::valid_path).normalized(vmdk::normalize))]
    vmdk_path: String,
    /// The name of the datastore.
    #[schemars(transform = replace().normalized(last_name))]
    datastore: String,
    /// The name of the datacenter. Omit it where there is only one.
    #[schemars(transform = replace().assumed().normalized(last_name))]
    datacenter: Option<String>,
    /// Its size in GiB. It grows in place, unless a running VM has it open, and cannot shrink.
    #[schemars(transform = min(1))]
    size: u32,
    /// How its space is allocated. vSphere does not tell the two thick types apart, and some datastores
    /// choose for themselves, so only an edit of the program counts as a change.
    #[schemars(transform = replace().advisory().assumed().default("eagerZeroedThick"))]
    #[schemars(transform = one_of(&["thin", "eagerZeroedThick", "lazy"]))]
    r#type: Option<String>,
    /// The adapter type that a new disk's descriptor names. A later change has no effect.
    #[schemars(transform = local().default("lsiLogic").one_of(&["ide", "busLogic", "lsiLogic"]))]
    #[schemars(transform = deprecated("The controller that a disk is attached to decides; remove it."))]
    adapter_type: Option<String>,
    /// Whether to make the missing folders of `vmdkPath`. They stay when the disk is deleted.
    #[schemars(transform = local().default(false))]
    create_directories: Option<bool>,
    /// Finds the disk after its datastore or datacenter has been renamed.
    #[serde(rename = "__datastoreId")]
    #[schemars(transform = optional_output())]
    datastore_id: Option<String>,
}

/// A path and the bare name at its end mean the same object.
fn last_name(path: &str) -> String {
    paths::names(path).next_back().unwrap_or_default()
}

struct Address {
    datacenter: String,
    datastore: String,
    path: String,
}

impl Address {
    fn parse(given: &str) -> Result<Address> {
        let json = serde_json::from_str(given).unwrap_or_else(|_| json!({"virtual_disk_path": given}));
        let parse = || {
            let whole = json["virtual_disk_path"].as_str()?;
            let (datacenter, name) = whole.split_at(whole.find("/[")? + 1);
            let (datastore, path) = vmdk::split(name)?;
            Some(Address { datacenter: paths::normalize(datacenter), datastore: datastore.to_owned(), path })
        };
        parse().context("give the disk as /<datacenter>/[<datastore>] <path>")
    }

    async fn resolve(&self, cx: &Cx) -> Result<Option<Vmdk>> {
        let datacenter = lookups::datacenter(cx, Some(&self.datacenter)).await.context("datacenter")?;
        let (within, tree) = (Some(datacenter.id.as_str()), FolderKind::Datastore);
        let datastore =
            search::find::<api::Datastore>(cx, within, tree, &self.datastore, "datastore").await?;
        Vmdk::at(cx, datastore, &self.path).await
    }
}

impl VirtualDisk {
    async fn locate(&self, cx: &Cx) -> Result<Option<Vmdk>> {
        if let Some(id) = &self.datastore_id {
            return Vmdk::at(cx, MoRef::of::<api::Datastore>(id), &self.vmdk_path).await;
        }
        let datacenter = self.datacenter.clone().unwrap_or_default();
        Address { datacenter, datastore: self.datastore.clone(), path: self.vmdk_path.clone() }
            .resolve(cx)
            .await
    }

    async fn file(&self, cx: &Cx) -> Result<Vmdk> {
        self.locate(cx).await?.with_context(|| format!("datastore: {} no longer exists", self.datastore))
    }

    /// The file, unless changing it would corrupt a snapshot.
    async fn free_file(&self, cx: &Cx) -> Result<Vmdk> {
        let file = self.file(cx).await?;
        let has_deltas = file.describe(cx).await?.is_some_and(|disk| disk.has_deltas);
        ensure!(
            !has_deltas,
            "a snapshot builds on {file}, so it was left as it is; first delete that snapshot"
        );
        Ok(file)
    }

    fn capacity_kb(&self) -> i64 {
        i64::from(self.size) * KB_PER_GIB
    }
}

async fn manager(cx: &Cx) -> Result<&MoRef> {
    Ok(cx.vim().manager(api::ServiceContent::virtual_disk_manager).await?)
}

/// These tasks are hard to find after a lost reply, so the file is asked whether the work `is_done`.
async fn run_on(
    cx: &Cx,
    file: &Vmdk,
    doing: &str,
    task: impl vim::TaskMethod,
    is_done: impl Fn(Option<vmdk::Description>) -> bool,
) -> Result<()> {
    let Err(error) = cx.run(doing, task).await else { return Ok(()) };
    if is_fault::<api::FileLocked>(&error) {
        return Err(error.context("a running VM has the disk open; detach it or stop that VM, and try again"));
    }
    let is_unknown = error.downcast_ref().is_some_and(vim::Error::is_outcome_unknown);
    if is_unknown && is_done(file.describe(cx).await?) { Ok(()) } else { Err(error) }
}

impl Resource for VirtualDisk {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/virtualDisk:VirtualDisk";
    const REPLACEMENT_WARNING: Option<&str> =
        Some("the new disk is empty, and the old one's data is deleted");

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        let (from, to) = (comparison.live.size, comparison.target.size);
        if to < from {
            report.refuse(
                "size",
                format_args!("cannot shrink from {from} to {to} GiB; set it to {from} or more"),
            );
        }
        if comparison.changed(|disk| &disk.adapter_type).is_some() {
            report.warn("adapterType counts only when a disk is created; this one stays as it is");
        }
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let file = self.file(cx).await?;
        // Looking first is what makes a file found after a lost reply ours.
        if file.describe(cx).await?.is_some() {
            let datacenter = cx.vim().locate(&file.datacenter.moref).await?.path();
            return Err(cx.name_conflict(&file.to_string(), &format!("{datacenter}/{file}")));
        }
        if self.create_directories == Some(true) {
            file.make_parents(cx).await?;
        }
        let disk_type = self.r#type.as_deref().map(|kind| if kind == "lazy" { "preallocated" } else { kind });
        let spec = api::FileBackedVirtualDiskSpec::new()
            .with_disk_type(disk_type)
            .with_adapter_type(self.adapter_type.as_deref())
            .with_capacity_kb(self.capacity_kb());
        let create = api::CreateVirtualDiskTask::new(manager(cx).await?).with_name(file.to_string());
        let create = create.with_datacenter(&file.datacenter.moref).with_spec(spec);
        match run_on(cx, &file, "creating the disk", create, |disk| disk.is_some()).await {
            Err(error) if is_fault::<api::FileNotFound>(&error) => {
                return Err(error.context("vmdkPath: its folder does not exist; set createDirectories"));
            }
            created => created?,
        }
        self.datastore_id = Some(file.datastore.id);
        Ok(self.vmdk_path.clone())
    }

    async fn resolve_import(_: &Cx, given: &str) -> Result<String> {
        Ok(Address::parse(given)?.path)
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let file = match query.known {
            Some(known) => known.locate(cx).await?,
            None => Address::parse(query.given.unwrap_or(query.id))?.resolve(cx).await?,
        };
        let Some(file) = file else { return Ok(None) };
        let Some(disk) = file.describe(cx).await? else { return Ok(None) };
        let known_type = query.known.and_then(|known| known.r#type.as_deref());
        let r#type = match (disk.is_thin, known_type) {
            (Some(true), _) => Some("thin"),
            (Some(false), Some("thin")) => Some("lazy"),
            _ => known_type,
        };
        // The names stay as they were: reporting a rename would have the disk replaced.
        let datacenter =
            query.known.and_then(|known| known.datacenter.clone()).filter(|name| !name.is_empty());
        Ok(Some(VirtualDisk {
            vmdk_path: query.known.map_or(file.path, |known| known.vmdk_path.clone()),
            datastore: query.known.map_or(file.datastore_name, |known| known.datastore.clone()),
            datacenter: datacenter.or(Some(file.datacenter.name)),
            size: (disk.capacity_kb / KB_PER_GIB).try_into().context("the server gave an impossible size")?,
            r#type: r#type.map(str::to_owned),
            adapter_type: None,
            create_directories: None,
            datastore_id: Some(file.datastore.id),
        }))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        if update.changed(|disk| &disk.size).is_none() {
            return Ok(());
        }
        let file = update.live.free_file(cx).await?;
        let extend = api::ExtendVirtualDiskTask::new(manager(cx).await?)
            .with_name(file.to_string())
            .with_datacenter(&file.datacenter.moref)
            .with_new_capacity_kb(update.target.capacity_kb())
            .with_eager_zero(update.live.r#type.as_deref() == Some("eagerZeroedThick"));
        let wanted = update.target.capacity_kb();
        run_on(cx, &file, "growing the disk", extend, |disk| disk.is_some_and(|d| d.capacity_kb == wanted))
            .await
    }

    async fn delete(&self, cx: &Cx, _: &str) -> Result<()> {
        let file = self.free_file(cx).await?;
        let delete = api::DeleteVirtualDiskTask::new(manager(cx).await?).with_name(file.to_string());
        let delete = delete.with_datacenter(&file.datacenter.moref);
        match run_on(cx, &file, "deleting the disk", delete, |disk| disk.is_none()).await {
            Err(error) if is_fault::<api::FileNotFound>(&error) => Ok(()),
            outcome => outcome,
        }
    }
}
