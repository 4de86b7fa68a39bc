//! Reading PCI devices, USB controllers, the TPM and the video card.

use super::devices::Context;
use crate::prelude::*;
use crate::vm::schema::*;

pub fn pci_id(device: &api::VirtualPCIPassthrough) -> Option<&str> {
    device.backing()?.downcast::<api::VirtualPCIPassthroughDeviceBackingInfo>()?.id()
}

pub fn usb_kind(device: &api::VirtualController) -> Option<&'static str> {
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
}

impl Peripherals {
    pub fn read(context: &Context) -> Peripherals {
        let hardware = context.hardware;
        Peripherals {
            pci_device_ids: Some(hardware.all().filter_map(pci_id).map(str::to_owned).collect()),
            usb_controllers: Some(hardware.all().filter_map(usb_kind).map(str::to_owned).collect()),
            vtpm: hardware.all::<api::VirtualTPM>().next().map(|_| Vtpm::default()),
            video_card: if context.wants_video_card {
                hardware.all().next().map(VideoCard::describe)
            } else {
                None
            },
        }
    }
}
