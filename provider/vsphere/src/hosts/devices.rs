//! A host's devices that virtual machines can be given.

use regex_lite::Regex;

use crate::common::pci::{hexadecimal, pci_number};
use crate::prelude::*;

async fn read_host(cx: &Cx, id: &str, property: &str) -> Result<api::HostSystem> {
    let host =
        cx.vim().try_read(&MoRef::of::<api::HostSystem>(id), &["runtime.connectionState", property]).await?;
    let host = host.with_context(|| format!("hostId: there is no host {id}; use the id from getHost"))?;
    super::require_connected(&host, id)?;
    Ok(host)
}

fn name_filter(pattern: &Option<String>) -> Result<Regex> {
    Regex::new(pattern.as_deref().unwrap_or_default()).context("nameRegex is not a regular expression")
}

/// Finds the first of a host's PCI devices that meets every given condition. If none does, it warns and every
/// result is empty.
///
/// Evidence: the stock simulator.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetHostPciDevice {
    /// The host's id.
    #[schemars(transform = valid(ids::host))]
    host_id: String,
    /// A regular expression that must match within the device's name.
    name_regex: Option<String>,
    /// The device's class, in hexadecimal.
    #[schemars(transform = valid(hexadecimal))]
    class_id: Option<String>,
    /// The device's vendor, in hexadecimal.
    #[schemars(transform = valid(hexadecimal))]
    vendor_id: Option<String>,
    /// Its address, such as `0000:3b:00.0`.
    #[schemars(transform = output())]
    id: Option<String>,
    /// Its name.
    #[schemars(transform = output())]
    name: Option<String>,
    /// Its model, in hexadecimal, as a VM's `pciDevices` takes it.
    #[schemars(transform = optional_output())]
    device_id: Option<String>,
}

impl Function for GetHostPciDevice {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getHostPciDevice:getHostPciDevice";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let names = name_filter(&self.name_regex)?;
        let host = read_host(cx, &self.host_id, "hardware.pciDevice").await?;
        let fits = |wanted: &Option<String>, actual| {
            wanted.as_deref().is_none_or(|wanted| pci_number(wanted) == actual)
        };
        let device = host.hardware().into_iter().flat_map(|hardware| hardware.pci_device()).find(|device| {
            names.is_match(device.device_name().unwrap_or_default())
                && fits(&self.class_id, device.class_id())
                && fits(&self.vendor_id, device.vendor_id())
        });
        let Some(device) = device else {
            let advice = "check nameRegex, classId and vendorId";
            cx.warn(format!("no PCI device of {} matches, so the result is empty; {advice}", self.host_id))
                .await;
            return Ok(Self::default());
        };
        Ok(Self {
            class_id: device.class_id().map(|number| format!("{number:x}")),
            vendor_id: device.vendor_id().map(|number| format!("{number:x}")),
            device_id: device.device_id().map(|number| format!("{number:x}")),
            id: device.id().map(str::to_owned),
            name: device.device_name().map(str::to_owned),
            ..self
        })
    }
}

/// Lists the vGPU profiles that a host offers.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetHostVgpuProfile {
    /// The host's id.
    #[schemars(transform = valid(ids::host))]
    host_id: String,
    /// A regular expression that must match within a profile's name.
    name_regex: Option<String>,
    /// A hash of the host's id.
    #[schemars(transform = output())]
    id: Option<String>,
    /// The profiles that match.
    #[schemars(transform = output())]
    vgpu_profiles: Option<Vec<VgpuProfile>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct VgpuProfile {
    /// The profile's name, as `vgpuProfile` in a VM's `pciDevices` takes it.
    #[schemars(transform = output())]
    vgpu: Option<String>,
    /// Whether a running virtual machine that uses it can have a snapshot of its disks.
    #[schemars(transform = output())]
    disk_snapshot_supported: Option<bool>,
    /// Whether such a machine can have a snapshot of its memory.
    #[schemars(transform = output())]
    memory_snapshot_supported: Option<bool>,
    /// Whether such a machine can move to another host.
    #[schemars(transform = output())]
    migrate_supported: Option<bool>,
    /// Whether such a machine can be suspended.
    #[schemars(transform = output())]
    suspend_supported: Option<bool>,
}

impl Function for GetHostVgpuProfile {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getHostVgpuProfile:getHostVgpuProfile";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let names = name_filter(&self.name_regex)?;
        let host = read_host(cx, &self.host_id, "config.sharedGpuCapabilities").await?;
        let offered = host.config().into_iter().flat_map(|config| config.shared_gpu_capabilities());
        let profiles = offered.filter(|gpu| gpu.vgpu().is_some_and(|name| names.is_match(name))).map(|gpu| {
            VgpuProfile {
                vgpu: gpu.vgpu().map(str::to_owned),
                disk_snapshot_supported: gpu.disk_snapshot_supported(),
                memory_snapshot_supported: gpu.memory_snapshot_supported(),
                migrate_supported: gpu.migrate_supported(),
                suspend_supported: gpu.suspend_supported(),
            }
        });
        // The bridged provider hashes the id with its quotes.
        let hash = ring::digest::digest(&ring::digest::SHA256, format!("\"{}\"", self.host_id).as_bytes());
        let id = hex::encode(hash);
        Ok(Self { id: Some(id), vgpu_profiles: Some(profiles.collect()), ..self })
    }
}
