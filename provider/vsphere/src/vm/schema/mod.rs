//! A VM's properties, and the checks that need nothing but the program.

pub mod boot_order;
pub mod cdroms;
pub mod controllers;
mod customization;
mod devices;
pub mod disk_matcher;
pub mod disks;
mod facts;
pub mod guest_data;
pub mod impacts;
mod install;
mod metadata;
pub mod nics;
mod origin;
pub mod pci_devices;
mod peripherals;
mod placement;
mod restart;
pub mod rollout;
mod serial_ports;
mod settings;
pub mod timing;
pub mod unit_numbers;

use std::sync::Arc;

use framework::Shape;

pub use self::cdroms::{Cdrom, DiscFolder, Discs};
pub use self::controllers::{Controllers, ScsiController};
pub use self::customization::{Customization, Customize, OnChange, StoredCustomization};
pub use self::devices::{Devices, FOREIGN};
pub use self::disks::Disk;
pub use self::facts::{Facts, PendingCustomization, Stage, VsanPath};
pub use self::guest_data::{CloudInit, GuestData, Strings, Unnamed, Vapp};
pub use self::install::{FirstBoot, Install, Typed};
pub use self::metadata::{GuestNetwork, Metadata};
pub use self::nics::Nic;
pub use self::origin::{CloneSource, Origin};
pub use self::pci_devices::PciDevice;
pub use self::peripherals::{Graphics3d, Peripherals, VideoCard, Vtpm};
pub use self::placement::Placement;
pub use self::restart::Restart;
use self::restart::{restart, restart_if};
pub use self::rollout::Rollout;
pub use self::serial_ports::SerialPort;
pub use self::settings::Settings;
pub use self::timing::Timing;
use crate::common::labels::Labels;
use crate::prelude::*;

/// A virtual machine or template, cloned, deployed from an image or built from nothing. It counts as created once it is powered on,
/// customized and has an address. Settings, disks and NICs that the program does not mention are left alone.
///
/// Import: by inventory path, such as `/dc/vm/web/frontend`, by BIOS UUID or by managed object id.
///
/// Evidence: only the lab's own additions.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VirtualMachine {
    /// The name in the inventory.
    #[schemars(transform = live().auto_named().length(1, 80).normalized(vim::unescape_name).as_written())]
    pub name: String,
    /// The power state to enforce. When omitted, the VM is started once and then left alone.
    #[schemars(transform = live().always().not_imported())]
    pub power_state: Option<Power>,
    /// Makes the VM a template, which is powered off, or turns a template back into a VM. Needs vCenter.
    #[schemars(transform = live())]
    pub template: Option<bool>,
    /// The storage policy of the VM's own files. Disks have their own. An empty one counts as omitted, and
    /// the output is absent unless the program names a policy.
    #[schemars(transform = live().default("").always().absent_if_unread().valid(ids::storage_policy))]
    pub storage_policy_id: Option<String>,
    /// The CPU baseline that the VM is limited to, such as `intel-skylake`; empty for none. Needs vCenter.
    #[schemars(transform = restart().default(""))]
    pub evc_mode: Option<String>,
    /// Makes the VM take turns with the others of its group. Their restarts and replacements go a few at a time,
    /// each waits until the last is ready again, and a failure stops the rest.
    #[schemars(transform = local().cleared())]
    pub rollout: Option<Rollout>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub placement: Placement,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(flatten)]
    pub devices: Devices,
    #[serde(flatten)]
    pub guest_data: GuestData,
    #[serde(flatten)]
    pub labels: Labels,
    #[serde(flatten)]
    pub timing: Timing,
    #[serde(flatten)]
    pub install: Install,

    /// The BIOS UUID, which is also the resource's id.
    #[schemars(transform = output())]
    pub uuid: Option<String>,
    /// The managed object id, such as `vm-42`.
    #[schemars(transform = output())]
    pub moid: Option<String>,
    /// vSphere's stamp of the last change to the configuration.
    #[schemars(transform = output().volatile())]
    pub change_version: Option<String>,
    /// The configuration file's path in its datastore.
    #[schemars(transform = output())]
    pub vmx_path: Option<String>,
    /// The address to connect to: a declared static one, or else the one nearest a default gateway.
    #[schemars(transform = output())]
    pub default_ip_address: Option<String>,
    /// The guest's addresses, IPv4 first. While it reports none, the last ones that it did.
    #[schemars(transform = output())]
    pub guest_ip_addresses: Option<Vec<String>>,
    /// Whether VMware Tools runs, such as `guestToolsRunning`.
    #[schemars(transform = output())]
    pub vmware_tools_status: Option<String>,
    /// The ways in which the guest can receive its vApp properties.
    #[schemars(transform = output())]
    pub vapp_transports: Option<Vec<String>>,
    /// Whether the VM was imported rather than created.
    #[schemars(transform = output())]
    pub imported: Option<bool>,
    /// Always false: an update leaves no restart pending, and its preview says whether it makes one.
    #[schemars(transform = output())]
    pub reboot_required: Option<bool>,

    #[serde(default)]
    #[schemars(transform = private())]
    pub facts: Facts,
    #[schemars(transform = private().secret())]
    pub unnamed: Option<Unnamed>,
    /// The `changeVersion` of the description that this one followed.
    #[serde(skip)]
    pub previous_version: Option<String>,
    /// The configuration that this description was read from.
    #[serde(skip)]
    pub config: Option<Arc<api::VirtualMachineConfigInfo>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Power {
    On,
    Off,
    Suspended,
}

impl VirtualMachine {
    pub fn shape() -> &'static Shape {
        Shape::shared::<VirtualMachine>()
    }

    pub fn moref(&self) -> MoRef {
        MoRef::of::<api::VirtualMachine>(self.moid.as_deref().unwrap_or_default())
    }

    pub fn tools_running(&self) -> bool {
        self.vmware_tools_status.as_deref() == Some("guestToolsRunning")
    }

    pub fn is_template(&self) -> bool {
        self.template == Some(true)
    }

    /// The static addresses that its customization or its `cloudInit` spells out.
    pub fn declared_addresses(&self) -> Vec<String> {
        let adapters =
            self.origin.customize().into_iter().flat_map(|it| listed(&it.options.network_interfaces));
        let customized =
            adapters.flat_map(|adapter| adapter.families()).filter_map(|(_, address, _)| owned(address));
        let typed = self.guest_data.typed_metadata().into_iter().flat_map(|it| it.static_addresses(|_| true));
        customized.chain(typed).collect()
    }

    /// Whether it has come from its source and has not been configured yet.
    pub fn is_unconfigured(&self) -> bool {
        self.facts.stage == Some(Stage::Configure)
    }
}

pub fn owned(string: Option<&str>) -> Option<String> {
    string.map(str::to_owned)
}

pub fn listed<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}
