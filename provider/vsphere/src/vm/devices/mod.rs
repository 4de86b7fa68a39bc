//! A VM's virtual devices.

pub mod boot_order;
pub mod bus;
pub mod cdroms;
pub mod controllers;
pub mod disk_changes;
pub mod disk_identity;
pub mod disks;
mod networks;
pub mod nics;
pub mod peripherals;
mod serial_ports;

use framework::Entry;

use self::cdroms::Cdrom;
use self::controllers::Controllers;
use self::disks::Disk;
use self::nics::Nic;
use self::peripherals::Peripherals;
use self::serial_ports::SerialPort;
use super::conditions::Hot;
use super::{VirtualMachine, listed};
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Devices {
    /// Virtual disks. Removing an entry deletes the disk's file, unless it has `keepOnRemove` or `attach`.
    /// Disks that others attach are left alone, and survive the VM.
    #[schemars(transform = restart_if(&Hot::Disk).paired_by(disks::PASSES).kept().always().length(0, 256))]
    pub disks: Option<Vec<Disk>>,
    /// Network adapters, in order. A new clone gets exactly these; adapters that others add later are left alone.
    #[schemars(transform = restart_if(&Hot::Adapter).paired_by(nics::PASSES).length(0, 20))]
    pub network_interfaces: Option<Vec<Nic>>,
    /// CD-ROM drives, in order. Set it to an empty list to remove the drives that it named.
    #[schemars(transform = restart_if(&Hot::Cdrom).paired_by(BY_POSITION).kept().length(0, 4))]
    pub cdroms: Option<Vec<Cdrom>>,
    /// Serial ports, in order.
    #[schemars(transform = restart().paired_by(BY_POSITION).length(0, 32))]
    pub serial_ports: Option<Vec<SerialPort>>,
    /// The devices to boot from, in order: `disk`, `disk:LABEL`, `ethernet`, `ethernet:INDEX`, `cdrom` or `floppy`.
    #[schemars(transform = live().valid(boot_order::valid_entry))]
    pub boot_order: Option<Vec<String>>,
    #[serde(flatten)]
    pub controllers: Controllers,
    #[serde(flatten)]
    pub peripherals: Peripherals,
}

/// The position of a device that someone else added after the VM was created or imported.
pub const FOREIGN: i32 = -1;

const BY_POSITION: &[framework::Pass] = &[holds_position, is_unclaimed_at_index];

fn holds_position(declared: Entry, known: Entry) -> bool {
    known.value["__position"] == declared.index
}

fn is_unclaimed_at_index(declared: Entry, known: Entry) -> bool {
    known.value.get("__position").is_none() && known.index == declared.index
}

/// A VM's device list.
#[derive(Clone, Copy)]
pub struct Hardware<'a>(pub &'a api::VirtualMachineConfigInfo);

impl<'a> Hardware<'a> {
    pub fn all<T: vim::View>(self) -> impl Iterator<Item = &'a T> {
        self.0
            .hardware()
            .into_iter()
            .flat_map(|hardware| hardware.device())
            .filter_map(|device| device.downcast())
    }

    pub fn by_key<T: vim::View>(self, key: Option<i32>) -> Option<&'a T> {
        self.all::<api::VirtualDevice>().find(|device| key.is_some() && device.key() == key)?.downcast()
    }

    /// A device that was there a moment ago.
    fn expect<T: vim::View>(self, key: Option<i32>, what: &str) -> Result<&'a T> {
        self.by_key(key)
            .with_context(|| format!("someone has just removed {what}; run `pulumi refresh` and try again"))
    }
}

/// The device changes of one reconfiguration.
#[derive(Default)]
pub struct Edits {
    removals: Vec<api::VirtualDeviceConfigSpec>,
    others: Vec<api::VirtualDeviceConfigSpec>,
    keys_used: i32,
}

impl Edits {
    /// A key for a new device. Negative ones stand in until vSphere assigns its own.
    pub fn new_key(&mut self) -> i32 {
        self.keys_used += 1;
        -100 - self.keys_used
    }

    pub fn add(&mut self, device: impl Into<api::VirtualDevice>) {
        self.push(change("add", device));
    }

    pub fn edit(&mut self, device: impl Into<api::VirtualDevice>) {
        self.push(change("edit", device));
    }

    pub fn remove(&mut self, device: impl Into<api::VirtualDevice>) {
        self.push(change("remove", device));
    }

    pub fn push(&mut self, change: api::VirtualDeviceConfigSpec) {
        if change.operation() == Some("remove") { &mut self.removals } else { &mut self.others }.push(change);
    }

    /// Removals go first, to free the addresses that other devices may take.
    pub fn into_spec(self, spec: api::VirtualMachineConfigSpec) -> api::VirtualMachineConfigSpec {
        spec.with_device_change(self.removals.into_iter().chain(self.others))
    }
}

pub fn change(operation: &str, device: impl Into<api::VirtualDevice>) -> api::VirtualDeviceConfigSpec {
    api::VirtualDeviceConfigSpec::new().with_operation(operation).with_device(device.into())
}

fn connection(connected: bool) -> api::VirtualDeviceConnectInfo {
    api::VirtualDeviceConnectInfo::new()
        .with_start_connected(connected)
        .with_connected(connected)
        .with_allow_guest_control(true)
}

/// Splits `[datastore] directory/file` into the datastore's name and the path.
pub fn split_path(full: &str) -> (&str, &str) {
    let parts = full.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    parts.map_or(("", full), |(datastore, path)| (datastore, path.trim_start()))
}

/// A device that a program names by its place in a list, and that vSphere knows by its key.
trait Positional: Sized {
    fn key(&self) -> Option<i32>;
    fn position(&mut self) -> &mut Option<i32>;
    /// Whether this live device is the known one whose key is gone or not yet assigned.
    fn resembles(&self, known: &Self) -> bool;
}

/// Gives each live device the position of its known self. `known` is `None` when the VM is first seen, and
/// then all are free for the program to name.
fn carry_positions<T: Positional + Clone>(live: &mut [T], known: Option<&[T]>) {
    let Some(known) = known else { return };
    let keys: Vec<Option<i32>> = live.iter().map(T::key).collect();
    let mut unmatched: Vec<&T> = known.iter().filter(|known| !keys.contains(&known.key())).collect();
    for device in live {
        let by_key = known.iter().find(|known| known.key() == device.key());
        let earlier = by_key
            .or_else(|| Some(unmatched.remove(unmatched.iter().position(|known| device.resembles(known))?)));
        *device.position() = earlier.map_or(Some(FOREIGN), |known| *known.clone().position());
    }
}

/// The live devices that `target` no longer has.
fn dropped<'a, T: Positional>(target: &'a [T], live: &'a [T]) -> impl Iterator<Item = &'a T> {
    live.iter().filter(|device| target.iter().all(|kept| kept.key() != device.key()))
}

/// The devices of `target` that are new or differ, each with its live self.
fn altered<'a, T: Positional + PartialEq>(
    target: &'a [T],
    live: &'a [T],
) -> impl Iterator<Item = (&'a T, Option<&'a T>)> {
    let with_live = |device: &'a T| {
        (device, live.iter().find(|live| device.key().is_some() && live.key() == device.key()))
    };
    target.iter().map(with_live).filter(|(device, live)| Some(*device) != *live)
}

/// What reading devices needs to know of the VM and its past.
pub struct Reading<'a> {
    pub hardware: Hardware<'a>,
    /// `None` when the VM is seen for the first time.
    pub known: Option<&'a Devices>,
    pub declared: Option<&'a Devices>,
    pub is_running: bool,
    pub wants_video_card: bool,
}

impl Devices {
    /// `networks` are those that the VM is connected to.
    pub async fn read(cx: &Cx, reading: &Reading<'_>, networks: &[MoRef]) -> Result<Devices> {
        let disks = disks::read(reading.hardware, reading.known);
        let network_interfaces = nics::read(cx, reading, networks).await?;
        Ok(Devices {
            boot_order: Some(boot_order::read(reading, &disks, &network_interfaces)),
            disks: Some(disks),
            network_interfaces: Some(network_interfaces),
            cdroms: Some(cdroms::read(reading)),
            serial_ports: Some(serial_ports::read(reading)),
            controllers: Controllers::read(reading),
            peripherals: Peripherals::read(reading),
        })
    }

    pub fn validate(&self, report: &mut Report) {
        disks::validate(listed(&self.disks), report);
        nics::validate(listed(&self.network_interfaces), report);
        cdroms::validate(listed(&self.cdroms), report);
        serial_ports::validate(listed(&self.serial_ports), report);
    }

    pub fn trim_import(&mut self, vm_name: &str, vmx_path: &str) {
        self.disks.iter_mut().flatten().for_each(|disk| disk.trim_import(vm_name, vmx_path));
        self.peripherals.video_card = None;
    }

    pub fn has_passthrough(&self) -> bool {
        !listed(&self.peripherals.pci_device_ids).is_empty()
            || listed(&self.network_interfaces).iter().any(Nic::is_sriov)
    }
}

/// The changes to all devices but the storage controllers.
pub async fn edits(
    cx: &Cx,
    hardware: Hardware<'_>,
    target: &VirtualMachine,
    live: &VirtualMachine,
    declared: &VirtualMachine,
) -> Result<Edits> {
    let mut edits = Edits::default();
    let mut slots = bus::Slots::new(hardware, &target.devices);
    disk_changes::add_to(cx, &mut edits, hardware, target, live).await?;
    cdroms::add_changes(cx, &mut edits, &mut slots, target, live, declared).await?;
    nics::add_changes(cx, &mut edits, hardware, target, live).await?;
    serial_ports::add_changes(&mut edits, hardware, &target.devices, &live.devices)?;
    peripherals::add_changes(cx, &mut edits, hardware, target, live).await?;
    Ok(edits)
}
