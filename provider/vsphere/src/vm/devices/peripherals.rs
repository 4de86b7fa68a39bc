//! Devices that are simply there or not: PCI passthrough, USB controllers, the TPM and the video card.

use super::{Edits, Hardware, Reading};
use crate::prelude::*;
use crate::vm::{VirtualMachine, listed, owned};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Peripherals {
    /// The host's PCI devices to pass through, such as `0000:3b:00.0`. The VM needs all its memory reserved.
    #[schemars(transform = restart().set())]
    pub pci_device_ids: Option<Vec<String>>,
    /// USB controllers.
    #[schemars(transform = restart().set().one_of(&["usb2", "usb3"]))]
    pub usb_controllers: Option<Vec<String>>,
    /// A virtual TPM. It needs EFI firmware and a key provider, and is never removed, as its keys would be lost.
    #[schemars(transform = restart())]
    pub vtpm: Option<Vtpm>,
    /// The video card's settings.
    #[schemars(transform = restart())]
    pub video_card: Option<VideoCard>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Vtpm {
    /// The TPM's version. vSphere provides only 2.0.
    #[schemars(transform = local().default("2.0").one_of(&["1.2", "2.0"]))]
    pub version: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VideoCard {
    /// The number of displays.
    #[schemars(transform = between(1, 10))]
    pub num_displays: i32,
    /// Video memory in MiB.
    #[schemars(transform = between(2, 256))]
    pub total_video_memory: i64,
    /// One entry turns 3D graphics on, and an empty list turns them off.
    #[schemars(transform = length(0, 1))]
    pub graphics3ds: Option<Vec<Graphics3d>>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    key: Option<i32>,
    /// Where it sits, such as `pci:0:0`.
    #[schemars(transform = optional_output())]
    device_address: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Graphics3d {
    /// 3D memory in MiB.
    #[schemars(transform = between(2, 4096).always())]
    memory: Option<i64>,
    /// What does the rendering.
    #[schemars(transform = one_of(&["hardware", "software", "automatic"]).always())]
    renderer: Option<String>,
}

fn pci_id(device: &api::VirtualPCIPassthrough) -> Option<&str> {
    device.backing()?.downcast::<api::VirtualPCIPassthroughDeviceBackingInfo>()?.id()
}

fn usb_kind(device: &api::VirtualController) -> Option<&'static str> {
    let usb2 = device.is::<api::VirtualUSBController>().then_some("usb2");
    usb2.or(device.is::<api::VirtualUSBXHCIController>().then_some("usb3"))
}

impl VideoCard {
    pub fn describe(card: &api::VirtualMachineVideoCard) -> VideoCard {
        let graphics = Graphics3d {
            memory: card.graphics_memory_size_in_kb().map(|kib| kib / 1024),
            renderer: owned(card.use3d_renderer()),
        };
        VideoCard {
            num_displays: card.num_displays().unwrap_or(1),
            total_video_memory: card.video_ram_size_in_kb().unwrap_or_default() / 1024,
            graphics3ds: Some(
                (card.enable3_d_support() == Some(true)).then_some(graphics).into_iter().collect(),
            ),
            key: card.key(),
            device_address: card.unit_number().map(|unit| format!("pci:0:{unit}")),
        }
    }

    fn write(&self, mut card: api::VirtualMachineVideoCard) -> api::VirtualMachineVideoCard {
        let graphics = listed(&self.graphics3ds).first();
        graphics
            .and_then(|graphics| graphics.memory)
            .inspect(|mib| card.set_graphics_memory_size_in_kb(mib * 1024));
        graphics
            .and_then(|graphics| graphics.renderer.as_ref())
            .inspect(|renderer| card.set_use3d_renderer(*renderer));
        let card = card
            .with_num_displays(self.num_displays)
            .with_video_ram_size_in_kb(self.total_video_memory * 1024);
        card.with_use_auto_detect(false).with_enable3_d_support(graphics.is_some())
    }
}

impl Peripherals {
    pub fn read(reading: &Reading) -> Peripherals {
        let hardware = reading.hardware;
        Peripherals {
            pci_device_ids: Some(hardware.all().filter_map(pci_id).map(str::to_owned).collect()),
            usb_controllers: Some(hardware.all().filter_map(usb_kind).map(str::to_owned).collect()),
            vtpm: hardware.all::<api::VirtualTPM>().next().map(|_| Vtpm::default()),
            video_card: hardware.all().next().filter(|_| reading.wants_video_card).map(VideoCard::describe),
        }
    }

    pub fn refuse_impossible(&self, before: &Peripherals, firmware: Option<&str>, report: &mut Report) {
        let Some(vtpm) = self.vtpm.as_ref().filter(|_| self.vtpm != before.vtpm) else { return };
        if vtpm.version.as_deref() == Some("1.2") {
            report.refuse("vtpm.version", "cannot be 1.2, which vSphere does not provide; set it to \"2.0\"");
        }
        if firmware == Some("bios") {
            report.refuse("vtpm", "needs EFI; set firmware to \"efi\"");
        }
    }
}

pub async fn add_changes(
    cx: &Cx,
    edits: &mut Edits,
    hardware: Hardware<'_>,
    vm: &VirtualMachine,
    old: &VirtualMachine,
) -> Result<()> {
    let (target, live) = (&vm.devices.peripherals, &old.devices.peripherals);
    let only_in = |these: &Option<Vec<String>>, those: &Option<Vec<String>>| -> Vec<String> {
        listed(these).iter().filter(|entry| !listed(those).contains(entry)).cloned().collect()
    };
    for id in only_in(&live.pci_device_ids, &target.pci_device_ids) {
        hardware
            .all()
            .filter(|device| pci_id(device) == Some(&id))
            .for_each(|device| edits.remove(device.clone()));
    }
    for id in only_in(&target.pci_device_ids, &live.pci_device_ids) {
        let device = api::VirtualPCIPassthrough::new().with_key(edits.new_key());
        edits.add(device.with_backing(pci_backing(cx, &old.moref(), &id).await?));
    }
    for kind in only_in(&live.usb_controllers, &target.usb_controllers) {
        hardware
            .all()
            .filter(|device| usb_kind(device) == Some(&kind))
            .for_each(|device| edits.remove(device.clone()));
    }
    for kind in only_in(&target.usb_controllers, &live.usb_controllers) {
        let controller: api::VirtualController = match kind.as_str() {
            "usb2" => api::VirtualUSBController::new().with_ehci_enabled(true).into(),
            _ => api::VirtualUSBXHCIController::new().into(),
        };
        let key = edits.new_key();
        edits.add(controller.with_key(key).with_bus_number(0));
    }
    if target.vtpm.is_some() && live.vtpm.is_none() {
        let key = edits.new_key();
        edits.add(api::VirtualTPM::new().with_key(key));
    }
    if let Some(card) = target.video_card.as_ref().filter(|_| target.video_card != live.video_card) {
        match hardware.all::<api::VirtualMachineVideoCard>().next() {
            Some(device) => edits.edit(card.write(device.clone())),
            None => {
                let key = edits.new_key();
                edits.add(card.write(api::VirtualMachineVideoCard::new().with_key(key)));
            }
        }
    }
    Ok(())
}

async fn pci_backing(cx: &Cx, vm: &MoRef, id: &str) -> Result<api::VirtualPCIPassthroughDeviceBackingInfo> {
    let vm: api::VirtualMachine = cx.vim().read(vm, &["environmentBrowser", "runtime.host"]).await?;
    let browser =
        vm.environment_browser().context("pciDeviceIds: the VM's host does not list its devices")?;
    let offers = cx
        .vim()
        .call(api::QueryConfigTarget::new(browser).with_host(vm.runtime().and_then(|r| r.host())))
        .await?;
    let offered = || {
        offers
            .iter()
            .flat_map(|offers| offers.pci_passthrough())
            .filter_map(|offer| Some((offer, offer.pci_device()?)))
    };
    let (offer, device) = offered().find(|(_, device)| device.id() == Some(id)).with_context(|| {
        let ids: Vec<&str> = offered().filter_map(|(_, device)| device.id()).collect();
        format!(
            "pciDeviceIds: the VM's host does not offer {id}; enable it for passthrough, or use one of [{}]",
            ids.join(", ")
        )
    })?;
    Ok(api::VirtualPCIPassthroughDeviceBackingInfo::new()
        .with_id(id)
        .with_device_name(device.device_name())
        .with_device_id(format!("{:x}", device.device_id().unwrap_or_default()))
        .with_vendor_id(device.vendor_id())
        .with_system_id(offer.system_id()))
}
