//! Serial ports.

use super::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SerialPort {
    /// What the port is connected to.
    #[schemars(transform = one_of(&["file", "network", "pipe", "device"]))]
    pub r#type: String,
    /// Which one: a file such as `[datastore] web/console.log`, a URI such as `telnet://:7000`, a pipe's
    /// name, or a host device such as `/dev/char/serial/uart0`.
    #[schemars(transform = length(1, 1024))]
    pub target: String,
    /// For a network or pipe, which end the VM is; `server` if omitted.
    #[schemars(transform = one_of(&["server", "client"]))]
    pub direction: Option<String>,
    /// For a network, the URI of a serial port concentrator to go through.
    pub proxy_uri: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    pub key: Option<i32>,
    #[schemars(transform = private())]
    pub position: Option<i32>,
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
