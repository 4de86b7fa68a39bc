//! `getVirtualMachine`.

use super::observe::controllers::scsi_summary;
use super::observe::{self, addresses, guest_data};
use crate::common::hardware::{Bus, Hardware};
use crate::common::inventory::paths::FolderKind;
use crate::common::inventory::search;
use crate::prelude::*;
use crate::vm::schema::*;

/// Finds a virtual machine or template by name, UUID or managed object id, and describes it.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetVirtualMachine {
    /// Its name, or its path. The result is its name as vSphere stores it: a slash is `%2f`.
    name: Option<String>,
    /// The folder to look for `name` in. The result is the folder that it is in.
    #[schemars(transform = always().conflicts_with(&["uuid", "moid"]))]
    folder: Option<String>,
    /// The datacenter to look for `name` in.
    #[schemars(transform = valid(ids::datacenter))]
    datacenter_id: Option<String>,
    /// Its BIOS UUID.
    #[schemars(transform = always())]
    uuid: Option<String>,
    /// Its managed object id.
    #[schemars(transform = always())]
    moid: Option<String>,
    /// How many SCSI controllers' disks to list.
    #[schemars(transform = default(1).min(0))]
    scsi_controller_scan_count: Option<i32>,
    /// How many SATA controllers' disks to list.
    #[schemars(transform = default(0).min(0))]
    sata_controller_scan_count: Option<i32>,
    /// How many IDE controllers' disks to list.
    #[schemars(transform = default(2).min(0))]
    ide_controller_scan_count: Option<i32>,
    /// How many NVMe controllers' disks to list.
    #[schemars(transform = default(1).min(0))]
    nvme_controller_scan_count: Option<i32>,

    #[serde(flatten)]
    settings: Settings,
    /// Its EVC mode.
    evc_mode: Option<String>,
    /// Always empty: its advanced settings may hold secrets.
    extra_config: Option<BTreeMap<String, String>>,
    /// Unused by the lookup.
    #[schemars(transform = default(true))]
    extra_config_reboot_required: Option<bool>,
    /// Unused by the lookup.
    replace_trigger: Option<String>,
    /// Always empty, as in the bridged provider, so that a clone which is given it gets no new policy.
    #[schemars(transform = always())]
    storage_policy_id: Option<String>,
    /// Its vApp properties, other than passwords.
    vapp: Option<Vapp>,
    #[serde(flatten)]
    results: Results,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Results {
    /// Its BIOS UUID, as `clone.templateUuid` takes it.
    #[schemars(transform = output())]
    id: String,
    /// The UUID that vCenter gave it.
    #[schemars(transform = output())]
    instance_uuid: Option<String>,
    /// vSphere's stamp of the last change to its configuration.
    #[schemars(transform = output())]
    change_version: Option<String>,
    /// Its best address, if its guest is running.
    #[schemars(transform = output())]
    default_ip_address: Option<String>,
    /// All its guest's addresses, link-local ones included, IPv4 first.
    #[schemars(transform = output())]
    guest_ip_addresses: Option<Vec<String>>,
    /// Its custom attributes, by id.
    #[schemars(transform = output())]
    custom_attributes: Option<BTreeMap<String, String>>,
    /// The ids of its tags.
    #[schemars(transform = output())]
    tags: Option<Vec<String>>,
    /// The disks on the scanned controllers, by the controller's number and then by unit, whatever its kind.
    #[schemars(transform = output())]
    disks: Vec<FoundDisk>,
    /// Its network adapters.
    #[schemars(transform = output())]
    network_interfaces: Vec<FoundNic>,
    /// Their models.
    #[schemars(transform = output())]
    network_interface_types: Vec<String>,
    /// The model of the scanned SCSI controllers, `mixed`, or `unknown` without a first one.
    #[schemars(transform = output())]
    scsi_type: Option<String>,
    /// Their sharing mode, `mixed` or `unknown`.
    #[schemars(transform = output())]
    scsi_bus_sharing: Option<String>,
    /// The ways in which its guest can receive vApp properties.
    #[schemars(transform = output())]
    vapp_transports: Option<Vec<String>>,
    /// Its video cards.
    #[schemars(transform = output())]
    video_cards: Vec<FoundVideoCard>,
    /// Whether it has a TPM.
    #[schemars(transform = output())]
    vtpm: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FoundDisk {
    /// vSphere's label, such as `Hard disk 1`.
    label: String,
    /// The size in GiB, rounded up.
    size: i32,
    /// Its unit on its own controller. `VirtualMachine` counts otherwise: through all controllers, and without
    /// the SCSI controller's own unit 7.
    unit_number: i32,
    /// Whether space is allocated only as it is written.
    thin_provisioned: bool,
    /// Whether it was zeroed when it was made.
    eagerly_scrub: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FoundNic {
    /// Its model.
    adapter_type: String,
    /// Its network.
    network_id: String,
    /// Its MAC address.
    mac_address: String,
    /// The host's physical function, for SR-IOV.
    physical_function: String,
    /// The id of its NSX port.
    external_port_id: String,
    /// Its limit in Mbit/s.
    bandwidth_limit: Option<i64>,
    /// Its reservation in Mbit/s.
    bandwidth_reservation: Option<i64>,
    /// Its priority for bandwidth.
    bandwidth_share_level: Option<String>,
    /// Its bandwidth shares.
    #[schemars(transform = always())]
    bandwidth_share_count: Option<i32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FoundVideoCard {
    /// The number of displays.
    num_displays: i32,
    /// Video memory in MiB.
    total_video_memory: i64,
    /// Its 3D settings, if 3D is on.
    graphics3ds: Vec<Graphics3d>,
}

impl GetVirtualMachine {
    async fn find(&self, cx: &Cx) -> Result<observe::Found> {
        let (moref, by) = match (given(&self.uuid), given(&self.moid), given(&self.name)) {
            (Some(uuid), _, _) => (cx.vim().find_by_uuid(uuid).await?, "uuid"),
            (_, Some(moid), _) => (Some(MoRef::of::<api::VirtualMachine>(moid)), "moid"),
            (_, _, Some(name)) => {
                let folder = given(&self.folder)
                    .map(|folder| folder.trim_end_matches('/'))
                    .filter(|folder| !folder.is_empty());
                let path = folder.map_or(name.to_owned(), |folder| format!("{folder}/{name}"));
                let (datacenter, what) = (given(&self.datacenter_id), "virtual machine or template");
                (
                    Some(
                        search::find::<api::VirtualMachine>(cx, datacenter, FolderKind::Vm, &path, what)
                            .await?,
                    ),
                    "name",
                )
            }
            _ => bail!("getVirtualMachine needs a name, a uuid or a moid; give one of them"),
        };
        let missing = || format!("{by}: there is no such virtual machine or template; correct it");
        observe::fetch(cx, moref.with_context(missing)?).await?.with_context(missing)
    }

    fn scan_count(&self, bus: Bus) -> i32 {
        let count = match bus {
            Bus::Scsi => self.scsi_controller_scan_count,
            Bus::Sata => self.sata_controller_scan_count,
            Bus::Nvme => self.nvme_controller_scan_count,
            Bus::Ide => self.ide_controller_scan_count,
        };
        count.unwrap_or_default()
    }

    fn results(&self, vm: VirtualMachine, hardware: Hardware) -> Results {
        let mut disks = vm.devices.disks.unwrap_or_default();
        disks.retain(|disk| disk.address().controller < self.scan_count(disk.address().bus));
        disks.sort_by_key(|disk| (disk.address().controller, disk.address().unit));
        let disks = disks.into_iter().map(|disk| FoundDisk {
            size: disk.size.unwrap_or_default(),
            unit_number: disk.address().unit,
            thin_provisioned: disk.thin_provisioned == Some(true),
            eagerly_scrub: disk.eagerly_scrub == Some(true),
            label: disk.label,
        });
        let nics = listed(&vm.devices.network_interfaces).iter().cloned().map(|nic| FoundNic {
            adapter_type: nic.adapter_type.unwrap_or_default(),
            network_id: nic.network_id,
            mac_address: nic.mac_address.unwrap_or_default(),
            physical_function: nic.physical_function.unwrap_or_default(),
            external_port_id: nic.external_port_id.unwrap_or_default(),
            bandwidth_limit: nic.bandwidth_limit,
            bandwidth_reservation: nic.bandwidth_reservation,
            bandwidth_share_level: nic.bandwidth_share_level,
            bandwidth_share_count: nic.bandwidth_share_count,
        });
        let video_cards = vm.devices.peripherals.video_card.into_iter().map(|card| FoundVideoCard {
            num_displays: card.num_displays,
            total_video_memory: card.total_video_memory,
            graphics3ds: card.graphics3ds.unwrap_or_default(),
        });
        let scanned =
            if Bus::Scsi.controller(hardware, 0).is_some() { self.scan_count(Bus::Scsi) } else { 0 };
        let [scsi_type, scsi_bus_sharing] =
            scsi_summary(hardware, scanned).map(|summary| summary.or(Some("unknown".to_owned())));
        Results {
            id: vm.uuid.unwrap_or_default(),
            instance_uuid: vm.facts.instance_uuid,
            change_version: vm.change_version,
            default_ip_address: vm.default_ip_address,
            guest_ip_addresses: vm.guest_ip_addresses,
            custom_attributes: vm.labels.custom_attributes,
            tags: vm.labels.tags,
            disks: disks.collect(),
            network_interface_types: nics.clone().map(|nic| nic.adapter_type).collect(),
            network_interfaces: nics.collect(),
            scsi_type,
            scsi_bus_sharing,
            vapp_transports: vm.vapp_transports,
            video_cards: video_cards.collect(),
            vtpm: vm.devices.peripherals.vtpm.is_some(),
        }
    }
}

impl Function for GetVirtualMachine {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getVirtualMachine:getVirtualMachine";
    #[rustfmt::skip]
    const ARGUMENTS: Option<&[&str]> = Some(&[
        "name", "folder", "datacenterId", "uuid", "moid",
        "scsiControllerScanCount", "sataControllerScanCount", "ideControllerScanCount", "nvmeControllerScanCount",
    ]);

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let found = self.find(cx).await?;
        let config = found.1.object.config().context(observe::UNREADABLE)?;
        let mut vm = observe::describe(cx, &found, None, None, &|property| property != "tags").await?;
        // A lookup of a template must work for an account that may not read tags.
        match crate::common::labels::Labels::read(cx, &found.0, &found.1.object, true).await {
            Ok(labels) => vm.labels = labels,
            Err(error) => cx.warn(format!("the tags of {} were left out: {error:#}", vm.name)).await,
        }
        if config.hardware().and_then(|hardware| hardware.auto_cores_per_socket()) == Some(true) {
            vm.settings.num_cores_per_socket = Some(0);
        }
        if observe::tools_running(&found.1.object) {
            vm.guest_ip_addresses = Some(addresses::ipv4_first(addresses::reported(&found.1.object)));
        }
        // Programs pass these on to a VirtualMachine, so they are never empty.
        let hv_mode = vm.settings.hv_mode.take().or(self.settings.hv_mode.clone());
        let ept_rvi_mode = vm.settings.ept_rvi_mode.take().or(self.settings.ept_rvi_mode.clone());
        Ok(GetVirtualMachine {
            name: Some(vim::escape_name(&vm.name)),
            folder: found.1.path().rsplit_once('/').map(|(folder, _)| folder.to_owned()),
            uuid: vm.uuid.clone(),
            moid: vm.moid.clone(),
            settings: Settings { hv_mode, ept_rvi_mode, ..vm.settings.clone() },
            evc_mode: vm.evc_mode.clone().or(Some(String::new())),
            extra_config: Some(BTreeMap::new()),
            storage_policy_id: Some(String::new()),
            vapp: guest_data::public_vapp(config),
            results: self.results(vm, Hardware(config)),
            ..self
        })
    }
}
