//! Serial ports.

use super::{Devices, Edits, Hardware, Positional, Reading, altered, carry_positions, connection, dropped};
use crate::prelude::*;
use crate::vm::{given, listed, owned};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SerialPort {
    /// What the port is connected to.
    #[schemars(transform = one_of(&["file", "network", "pipe", "device"]))]
    r#type: String,
    /// Which one: a file such as `[datastore] web/console.log`, a URI such as `telnet://:7000`, a pipe's
    /// name, or a host device such as `/dev/char/serial/uart0`.
    #[schemars(transform = length(1, 1024))]
    target: String,
    /// For a network or pipe, which end the VM is; `server` if omitted.
    #[schemars(transform = one_of(&["server", "client"]))]
    direction: Option<String>,
    /// For a network, the URI of a serial port concentrator to go through.
    proxy_uri: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    key: Option<i32>,
    #[serde(rename = "__position")]
    #[schemars(transform = optional_output())]
    position: Option<i32>,
}

impl Positional for SerialPort {
    fn key(&self) -> Option<i32> {
        self.key
    }

    fn position(&mut self) -> &mut Option<i32> {
        &mut self.position
    }

    fn resembles(&self, known: &SerialPort) -> bool {
        self.r#type == known.r#type && self.target == known.target
    }
}

impl SerialPort {
    fn describe(port: &api::VirtualSerialPort) -> Option<SerialPort> {
        let backing = port.backing()?;
        let (kind, target, direction, proxy) =
            if let Some(uri) = backing.downcast::<api::VirtualSerialPortURIBackingInfo>() {
                ("network", uri.service_uri(), uri.direction(), uri.proxy_uri())
            } else if let Some(pipe) = backing.downcast::<api::VirtualSerialPortPipeBackingInfo>() {
                ("pipe", pipe.pipe_name(), pipe.endpoint(), None)
            } else if let Some(file) = backing.downcast::<api::VirtualSerialPortFileBackingInfo>() {
                ("file", file.file_name(), None, None)
            } else {
                (
                    "device",
                    backing.downcast::<api::VirtualSerialPortDeviceBackingInfo>()?.device_name(),
                    None,
                    None,
                )
            };
        let (direction, proxy_uri) = (owned(direction), owned(proxy));
        Some(SerialPort {
            r#type: kind.into(),
            target: target?.into(),
            direction,
            proxy_uri,
            key: port.key(),
            position: None,
        })
    }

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

pub fn validate(ports: &[SerialPort], report: &mut Report) {
    for (index, port) in ports.iter().enumerate() {
        if port.direction.is_some() && matches!(port.r#type.as_str(), "file" | "device") {
            report.refuse(
                format!("serialPorts[{index}].direction"),
                "applies only to a network or pipe; remove it",
            );
        }
        if port.proxy_uri.is_some() && port.r#type != "network" {
            report.refuse(format!("serialPorts[{index}].proxyUri"), "applies only to a network; remove it");
        }
    }
}

pub fn read(reading: &Reading) -> Vec<SerialPort> {
    let mut ports: Vec<SerialPort> = reading.hardware.all().filter_map(SerialPort::describe).collect();
    ports.sort_by_key(|port| port.key);
    carry_positions(&mut ports, reading.known.map(|known| listed(&known.serial_ports)));
    ports
}

pub fn add_changes(edits: &mut Edits, hardware: Hardware, target: &Devices, live: &Devices) -> Result<()> {
    let (wanted, present) = (listed(&target.serial_ports), listed(&live.serial_ports));
    for port in dropped(wanted, present).filter_map(|port| hardware.by_key::<api::VirtualDevice>(port.key)) {
        edits.remove(port.clone());
    }
    for (port, old) in
        altered(wanted, present).filter(|(new, old)| old.is_none_or(|old| old.backing() != new.backing()))
    {
        match old {
            Some(old) => edits.edit(
                hardware
                    .expect::<api::VirtualSerialPort>(old.key, "a serial port")?
                    .clone()
                    .with_backing(port.backing()),
            ),
            None => {
                let device = api::VirtualSerialPort::new().with_key(edits.new_key()).with_yield_on_poll(true);
                edits.add(device.with_backing(port.backing()).with_connectable(connection(true)));
            }
        }
    }
    Ok(())
}
