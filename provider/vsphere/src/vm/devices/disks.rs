//! Disks: their properties, how they are recognized, and whose they are.

use framework::Entry;

use super::bus::{Address, Bus};
use super::{Devices, FOREIGN, Hardware, split_path};
use crate::prelude::*;
use crate::vm::conditions::Hot;
use crate::vm::settings::SHARE_LEVELS;
use crate::vm::{given, listed, owned};

/// How the labels of disks that others attached begin, as under the bridged provider.
pub const FOREIGN_LABEL: &str = "orphaned_disk_";

pub const KIB_PER_GIB: i64 = 1 << 20;

const MODES: &[&str] = &[
    "persistent",
    "nonpersistent",
    "undoable",
    "independent_persistent",
    "independent_nonpersistent",
    "append",
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    /// A name for the disk, kept only in state. Changing it while the address stays is a rename.
    #[schemars(transform = local().valid(valid_label))]
    pub label: String,
    /// The size in GiB. It can only grow. A new disk needs one unless it is attached.
    #[schemars(transform = between(1, 1 << 20))]
    pub size: Option<i32>,
    /// The kind of controller that it is on.
    #[schemars(transform = restart().default("scsi"))]
    pub controller_type: Option<Bus>,
    /// Its slot, counted through all controllers of that kind: SCSI unit 15 is the first on the second one.
    #[schemars(transform = restart().default(0).between(0, 255))]
    pub unit_number: Option<i32>,
    /// The datastore to keep it on. When omitted, it follows the VM.
    #[schemars(transform = live().valid(ids::datastore))]
    pub datastore_id: Option<String>,
    /// The file's path in that datastore. Give it to attach a disk, or to take over one that others added.
    #[schemars(transform = restart_if(&Hot::Disk).valid(valid_path).unique().normalized(trim_path))]
    #[schemars(transform = advisory_unless("attach"))]
    pub path: Option<String>,
    /// Uses the existing file at `path` in `datastoreId`, which is then never deleted.
    #[schemars(transform = local().default(false))]
    pub attach: Option<bool>,
    /// Keeps the file when the disk is removed or the VM is destroyed.
    #[schemars(transform = local().default(false))]
    pub keep_on_remove: Option<bool>,
    /// Allocates space only as it is written. Fixed at creation; NFS and vSAN may overrule it.
    #[schemars(transform = live().default(true).advisory())]
    pub thin_provisioned: Option<bool>,
    /// Zeroes a thick disk when it is created. Fixed at creation; NFS and vSAN may overrule it.
    #[schemars(transform = live().default(false).advisory())]
    pub eagerly_scrub: Option<bool>,
    /// How writes and snapshots treat the disk.
    #[schemars(transform = restart().default("persistent").one_of(MODES))]
    pub disk_mode: Option<String>,
    /// Whether several VMs may write to it at once.
    #[schemars(transform = restart().default("sharingNone").one_of(&["sharingNone", "sharingMultiWriter"]))]
    pub disk_sharing: Option<String>,
    /// Sends writes straight to storage, past any cache.
    #[schemars(transform = restart().default(false))]
    pub write_through: Option<bool>,
    /// The most I/O operations per second; -1 is no limit.
    #[schemars(transform = live().default(-1).min(-1))]
    pub io_limit: Option<i64>,
    /// I/O operations per second guaranteed to it.
    #[schemars(transform = live().default(0).min(0))]
    pub io_reservation: Option<i32>,
    /// Its priority for I/O.
    #[schemars(transform = live().default("normal").one_of(SHARE_LEVELS))]
    pub io_share_level: Option<String>,
    /// I/O shares, when the level is `custom`.
    #[schemars(transform = live().min(0).only_when("ioShareLevel", "custom"))]
    pub io_share_count: Option<i32>,
    /// Its storage policy.
    #[schemars(transform = live().default("").valid(ids::storage_policy))]
    pub storage_policy_id: Option<String>,
    /// The UUID of its file.
    #[schemars(transform = optional_output())]
    pub uuid: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    pub key: Option<i32>,
    /// Where it sits, such as `scsi:0:1`.
    #[schemars(transform = optional_output())]
    pub device_address: Option<String>,
    #[serde(rename = "__position")]
    #[schemars(transform = optional_output())]
    pub position: Option<i32>,
}

fn valid_label(label: &str) -> Result<(), String> {
    let is_valid = !label.is_empty() && !label.starts_with(FOREIGN_LABEL);
    is_valid
        .then_some(())
        .ok_or_else(|| format!("must not be empty or begin with {FOREIGN_LABEL}; choose another label"))
}

fn valid_path(path: &str) -> Result<(), String> {
    path.ends_with(".vmdk").then_some(()).ok_or_else(|| "must end in .vmdk".to_owned())
}

fn trim_path(path: &str) -> String {
    split_path(path).1.trim_start_matches([' ', '/']).to_owned()
}

pub const PASSES: &[framework::Pass] = &[same_label, same_file, same_address];

fn same_label(declared: Entry, known: Entry) -> bool {
    declared.value["label"] == known.value["label"]
}

fn same_file(declared: Entry, known: Entry) -> bool {
    let path = |entry: Entry| entry.value["path"].as_str().map(trim_path);
    let datastore = declared.value.get("datastoreId");
    path(declared).is_some()
        && path(declared) == path(known)
        && datastore.is_none_or(|id| *id == known.value["datastoreId"])
}

/// Sharing an address makes a disk a renamed one of ours, but never makes someone else's ours.
fn same_address(declared: Entry, known: Entry) -> bool {
    let address = |entry: Entry| {
        (
            entry.value["controllerType"].as_str().unwrap_or("scsi").to_owned(),
            entry.value["unitNumber"].as_i64().unwrap_or(0),
        )
    };
    let is_orphan = known.value["label"].as_str().is_some_and(|label| label.starts_with(FOREIGN_LABEL));
    // The bridged provider also disowns the VM's own disk when a restore changes its UUID.
    let was_disowned =
        known.value.get("__position").is_none() && declared.value["size"] == known.value["size"];
    address(declared) == address(known) && (!is_orphan || was_disowned)
}

impl Disk {
    pub fn address(&self) -> Address {
        Address::from_unit_number(
            self.controller_type.unwrap_or_default(),
            self.unit_number.unwrap_or_default(),
        )
    }

    pub fn is_attached(&self) -> bool {
        self.attach == Some(true)
    }

    pub fn file(&self) -> Option<String> {
        given(&self.path).map(trim_path)
    }

    /// Its index in the program's list, if the program names it.
    pub fn index(&self) -> Option<usize> {
        usize::try_from(self.position?).ok()
    }

    /// Whether its file may be deleted. `recorded` are the UUIDs that state already counts as the VM's.
    pub fn is_owned(&self, recorded: &[String]) -> bool {
        // A foreign disk can have a recorded UUID too, since a copy keeps its original's.
        let is_inherited =
            self.position.is_none() && self.uuid.as_ref().is_some_and(|uuid| recorded.contains(uuid));
        !self.is_attached() && (self.keep_on_remove != Some(true) || is_inherited)
    }

    /// A disk that lies outside the VM's directory is probably someone else's, so the program only attaches it.
    pub fn trim_import(&mut self, vm_name: &str, vmx_path: &str) {
        self.keep_on_remove = None;
        if self.file().is_some_and(|file| [directory(vmx_path), vm_name].contains(&directory(&file))) {
            self.path = None;
        } else {
            (self.attach, self.size, self.thin_provisioned, self.eagerly_scrub) =
                (Some(true), None, None, None);
        }
    }
}

fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn validate(disks: &[Disk], report: &mut Report) {
    for (index, disk) in disks.iter().enumerate() {
        let mut refuse = |name: &str, reason: &str| report.refuse(format!("disks[{index}].{name}"), reason);
        if let Some(other) = disks[..index].iter().position(|other| other.label == disk.label) {
            refuse("label", &format!("is also the label of disks[{other}]; give each disk its own"));
        }
        if let Some(other) = disks[..index].iter().position(|other| other.address() == disk.address()) {
            refuse(
                "unitNumber",
                &format!("puts it at {}, where disks[{other}] is; give each disk its own", disk.address()),
            );
        }
        if disk.is_attached() {
            for (name, _) in [("path", &disk.path), ("datastoreId", &disk.datastore_id)]
                .iter()
                .filter(|(_, v)| v.is_none())
            {
                refuse(name, "is required with attach, to say which file to attach");
            }
            if disk.size.is_some() {
                refuse(
                    "size",
                    "cannot be set with attach; remove it, and resize the disk where it is defined",
                );
            }
        } else if disk.thin_provisioned == Some(true) && disk.eagerly_scrub == Some(true) {
            refuse("eagerlyScrub", "needs a thick disk; set thinProvisioned to false");
        }
    }
}

/// What the kinds of disk backing have in common.
#[derive(Default)]
pub struct Backing<'a> {
    pub uuid: Option<&'a str>,
    mode: Option<&'a str>,
    /// The disk's own file, and then those that it is a delta of.
    pub files: Vec<&'a api::VirtualDeviceFileBackingInfo>,
}

impl<'a> Backing<'a> {
    pub fn of(disk: &'a api::VirtualDisk) -> Backing<'a> {
        macro_rules! first_of {
            ($($kind:ident),*) => {$(
                if let Some(backing) = disk.backing().and_then(|backing| backing.downcast::<api::$kind>()) {
                    let files = std::iter::successors(Some(backing), |file| file.parent()).map(|file| &**file).collect();
                    return Backing { uuid: backing.uuid(), mode: backing.disk_mode(), files };
                }
            )*};
        }
        first_of!(
            VirtualDiskFlatVer2BackingInfo,
            VirtualDiskSeSparseBackingInfo,
            VirtualDiskSparseVer2BackingInfo,
            VirtualDiskRawDiskMappingVer1BackingInfo
        );
        Backing::default()
    }

    fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().filter_map(|file| file.file_name()).map(|full| split_path(full).1)
    }
}

pub fn flat(disk: &api::VirtualDisk) -> Option<&api::VirtualDiskFlatVer2BackingInfo> {
    disk.backing()?.downcast()
}

/// Sorted by unit number, as the bridged provider has them.
pub fn read(hardware: Hardware, known: Option<&Devices>) -> Vec<Disk> {
    let described =
        hardware.all::<api::VirtualDisk>().filter_map(|device| Some((describe(hardware, device)?, device)));
    let mut disks: Vec<(Disk, &api::VirtualDisk)> = described.collect();
    disks.sort_by_key(|(disk, _)| (disk.unit_number, disk.controller_type));
    if let Some(known) = known {
        let home =
            directory(split_path(hardware.0.files().and_then(|f| f.vm_path_name()).unwrap_or_default()).1);
        recognize(&mut disks, listed(&known.disks), home);
    }
    disks.into_iter().map(|(disk, _)| disk).collect()
}

fn describe(hardware: Hardware, device: &api::VirtualDisk) -> Option<Disk> {
    let (address, backing, flat) = (Address::of(hardware, device)?, Backing::of(device), flat(device));
    let io = device.storage_io_allocation();
    let shares = io.and_then(|io| io.shares());
    let gib = u64::try_from(device.capacity_in_kb()?).ok()?.div_ceil(KIB_PER_GIB as u64);
    Some(Disk {
        label: owned(device.device_info().and_then(|info| info.label()))
            .unwrap_or_else(|| address.to_string()),
        size: i32::try_from(gib).ok(),
        controller_type: Some(address.bus),
        unit_number: Some(address.unit_number()),
        datastore_id: backing
            .files
            .first()
            .and_then(|file| file.datastore())
            .map(|datastore| datastore.id.clone()),
        path: owned(backing.paths().next()),
        attach: Some(false),
        keep_on_remove: Some(true),
        thin_provisioned: Some(flat.and_then(|flat| flat.thin_provisioned()) == Some(true)),
        eagerly_scrub: Some(flat.and_then(|flat| flat.eagerly_scrub()) == Some(true)),
        disk_mode: owned(backing.mode),
        disk_sharing: owned(
            flat.and_then(|flat| flat.sharing()).filter(|mode| !mode.is_empty()).or(Some("sharingNone")),
        ),
        write_through: Some(flat.and_then(|flat| flat.write_through()) == Some(true)),
        io_limit: io.and_then(|io| io.limit()).or(Some(-1)),
        io_reservation: io.and_then(|io| io.reservation()).or(Some(0)),
        io_share_level: owned(shares.and_then(|shares| shares.level()).or(Some("normal"))),
        io_share_count: shares.and_then(|shares| shares.shares()),
        storage_policy_id: Some(String::new()),
        uuid: owned(backing.uuid),
        key: device.key(),
        device_address: Some(address.to_string()),
        position: None,
    })
}

/// Gives each live disk the label and standing of its known self: by UUID, or else by address where the disk
/// is one that was just added, or one of the VM's own files under a new UUID. Any other disk is foreign.
fn recognize(disks: &mut [(Disk, &api::VirtualDisk)], known: &[Disk], home: &str) {
    let mut unmatched: Vec<&Disk> = known.iter().collect();
    let mut matches: Vec<Option<&Disk>> = vec![None; disks.len()];
    let same_uuid = |live: &Disk, known: &Disk| live.uuid.is_some() && live.uuid == known.uuid;
    type Pass<'a> = &'a dyn Fn(&Disk, &Disk) -> bool;
    let passes: [Pass; 3] = [
        // A copied file keeps its UUID, so two disks can share one.
        &|live, known| same_uuid(live, known) && live.key == known.key,
        &same_uuid,
        &|live, known| {
            let is_same_file = live.file() == known.file() && live.datastore_id == known.datastore_id;
            let is_restored =
                live.file().is_some_and(|file| directory(&file) == home) && live.size == known.size;
            live.address() == known.address() && (known.key.is_none() || is_same_file || is_restored)
        },
    ];
    for pass in passes {
        for ((disk, _), found) in disks.iter().zip(&mut matches).filter(|(_, found)| found.is_none()) {
            *found = unmatched.iter().position(|known| pass(disk, known)).map(|at| unmatched.remove(at));
        }
    }
    let mut free_labels =
        (0..).map(|n| format!("{FOREIGN_LABEL}{n}")).filter(|label| known.iter().all(|d| d.label != *label));
    for ((disk, device), known) in disks.iter_mut().zip(matches) {
        match known {
            Some(known) => carry(disk, device, known),
            None => (disk.label, disk.position) = (free_labels.next().unwrap_or_default(), Some(FOREIGN)),
        }
    }
}

fn carry(disk: &mut Disk, device: &api::VirtualDisk, known: &Disk) {
    (disk.label, disk.position) = (known.label.clone(), known.position);
    (disk.attach, disk.keep_on_remove) = (known.attach, known.keep_on_remove);
    // A snapshot puts a delta file in front of the one that the program names.
    if let Some(file) = known.file().filter(|file| Backing::of(device).paths().any(|path| path == file)) {
        disk.path = Some(file);
    }
    // Older bridged releases rounded a fractional size down.
    if known.size.map(i64::from) == device.capacity_in_kb().map(|kib| kib / KIB_PER_GIB) {
        disk.size = known.size;
    }
    if known.is_attached() {
        // These belong to whoever made the file. The bridged provider expects its defaults here.
        (disk.size, disk.thin_provisioned, disk.eagerly_scrub) = (Some(0), Some(true), Some(false));
    }
}
