//! The properties of a guest customization.

use crate::common::customization::{Adapter, Linux, Windows, trimmed};
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Customization {
    /// Settings for a Linux guest.
    #[schemars(transform = conflicts_with(&["windowsOptions", "windowsSysprepText"]))]
    pub linux_options: Option<Linux>,
    /// Settings for a Windows guest.
    #[schemars(transform = conflicts_with(&["windowsSysprepText"]))]
    pub windows_options: Option<Windows>,
    /// A whole Sysprep answer file, in place of `windowsOptions`.
    pub windows_sysprep_text: Option<Secret>,
    /// Addresses for the VM's adapters, in their order. An adapter without one uses DHCP.
    #[schemars(transform = trims_freely())]
    pub network_interfaces: Option<Vec<Adapter>>,
    /// The default IPv4 gateway. Each adapter whose static address is in its subnet gets it.
    pub ipv4_gateway: Option<String>,
    /// The default IPv6 gateway.
    pub ipv6_gateway: Option<String>,
    /// DNS servers. Windows gets them on each adapter that has none of its own.
    #[schemars(transform = normalized(trimmed))]
    pub dns_server_lists: Option<Vec<String>>,
    /// Domains to search for short names.
    pub dns_suffix_lists: Option<Vec<String>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Customize {
    #[serde(flatten)]
    pub options: Customization,
    /// Minutes to wait for customization to end; below 1 does not wait.
    #[schemars(transform = local().default(10))]
    pub timeout: Option<i32>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredCustomization {
    /// The specification's name, which is a `GuestOsCustomization`'s id.
    pub id: String,
    /// Minutes to wait for customization to end; below 1 does not wait.
    #[schemars(transform = local().default(10))]
    pub timeout: Option<i32>,
}
