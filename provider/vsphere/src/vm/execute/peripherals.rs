//! The requests for serial ports, PCI devices, USB controllers, the TPM and the video card.

use super::edits::{Edits, connection};
use crate::common::hardware::Hardware;
use crate::prelude::*;
use crate::vm::observe::peripherals::{pci_id, usb_kind};
use crate::vm::plan::{DeviceChange, PeripheralChange};
use crate::vm::schema::*;

pub fn add_serial_port_change(
    edits: &mut Edits,
    hardware: Hardware,
    planned: &DeviceChange<SerialPort>,
) -> Result<()> {
    match planned {
        DeviceChange::Remove(port) => edits.remove_by_key(hardware, port.key),
        DeviceChange::Edit { from, to } => {
            let device: &api::VirtualSerialPort = hardware.expect(from.key, "a serial port")?;
            edits.edit(device.clone().with_backing(to.backing()));
        }
        DeviceChange::Add(port) => {
            let device = api::VirtualSerialPort::new().with_key(edits.new_key()).with_yield_on_poll(true);
            edits.add(device.with_backing(port.backing()).with_connectable(connection(true)));
        }
    }
    Ok(())
}

pub async fn add_change(
    cx: &Cx,
    edits: &mut Edits,
    hardware: Hardware<'_>,
    vm: &MoRef,
    planned: &PeripheralChange,
) -> Result<()> {
    let key = edits.new_key();
    match planned {
        PeripheralChange::RemovePciDevice(id) => {
            let devices = hardware.all().filter(|device| pci_id(device) == Some(id));
            devices.for_each(|device| edits.remove(device.clone()));
        }
        PeripheralChange::AddPciDevice(id) => {
            edits.add(
                api::VirtualPCIPassthrough::new().with_key(key).with_backing(pci_backing(cx, vm, id).await?),
            );
        }
        PeripheralChange::RemoveUsbController(kind) => {
            let devices = hardware.all().filter(|device| usb_kind(device) == Some(kind));
            devices.for_each(|device| edits.remove(device.clone()));
        }
        PeripheralChange::AddUsbController(kind) => {
            let controller: api::VirtualController = match kind.as_str() {
                "usb2" => api::VirtualUSBController::new().with_ehci_enabled(true).into(),
                _ => api::VirtualUSBXHCIController::new().into(),
            };
            edits.add(controller.with_key(key).with_bus_number(0));
        }
        PeripheralChange::AddTpm => edits.add(api::VirtualTPM::new().with_key(key)),
        PeripheralChange::SetVideoCard(card) => match hardware.all::<api::VirtualMachineVideoCard>().next() {
            Some(device) => edits.edit(card.write(device.clone())),
            None => edits.add(card.write(api::VirtualMachineVideoCard::new().with_key(key))),
        },
    }
    Ok(())
}

impl SerialPort {
    fn backing(&self) -> api::VirtualDeviceBackingInfo {
        let (target, direction) = (self.target.as_str(), given(&self.direction).unwrap_or("server"));
        match self.r#type.as_str() {
            "network" => {
                let uri = api::VirtualSerialPortURIBackingInfo::new().with_service_uri(target);
                uri.with_direction(direction).with_proxy_uri(given(&self.proxy_uri)).into()
            }
            "pipe" => api::VirtualSerialPortPipeBackingInfo::new()
                .with_pipe_name(target)
                .with_endpoint(direction)
                .into(),
            "file" => api::VirtualSerialPortFileBackingInfo::new().with_file_name(target).into(),
            _ => api::VirtualSerialPortDeviceBackingInfo::new().with_device_name(target).into(),
        }
    }
}

impl VideoCard {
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
