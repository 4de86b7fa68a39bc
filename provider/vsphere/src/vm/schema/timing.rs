//! How the provider waits for a VM, and what it may do to it. None of this reaches vSphere.

use std::time::Duration;

use crate::prelude::*;
use crate::provider::Deadline;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// When false, a change that needs a restart fails at preview. Overrides the provider's `allowRestart`.
    #[schemars(transform = local().cleared())]
    pub allow_restart: Option<bool>,
    /// When true, a change may replace the VM and so erase its disks. Overrides the provider's `allowReplace`.
    #[schemars(transform = local().cleared())]
    pub allow_replace: Option<bool>,
    /// Lets an update cut the power if the guest does not shut down in time, or cannot be asked to. Destroying a VM
    /// always may.
    #[schemars(transform = local().default(false))]
    pub force_power_off: Option<bool>,
    /// Minutes to wait for the guest to shut down.
    #[schemars(transform = local().default(3).min(1))]
    pub shutdown_wait_timeout: Option<i32>,
    /// Seconds to wait for the VM to power on.
    #[schemars(transform = local().default(300).min(300))]
    pub poweron_timeout: Option<i32>,
    /// Minutes to wait for a move to another host, pool or datastore.
    #[schemars(transform = local().default(30).min(10))]
    pub migrate_wait_timeout: Option<i32>,
    /// Minutes to wait for an address on one of the VM's adapters; below 1 does not wait.
    #[schemars(transform = local().default(5))]
    pub wait_for_guest_net_timeout: Option<i32>,
    /// Makes that wait go on until an address shares a subnet with a default gateway.
    #[schemars(transform = local().default(true))]
    pub wait_for_guest_net_routable: Option<bool>,
    /// Minutes to wait for any address, for guests that report none per adapter; below 1 does not wait.
    #[schemars(transform = local().default(0))]
    pub wait_for_guest_ip_timeout: Option<i32>,
    /// Addresses and CIDR ranges that never count as the guest's, such as a container bridge's.
    #[schemars(transform = local().valid(address_or_range))]
    pub ignored_guest_ips: Option<Vec<String>>,
}

fn address_or_range(text: &str) -> Result<(), String> {
    let refusal = || format!("must be an IP address or a range such as 172.17.0.0/16, not {text:?}");
    parse_range(text).map(drop).ok_or_else(refusal)
}

pub fn parse_range(text: &str) -> Option<ipnet::IpNet> {
    text.parse().ok().or_else(|| text.parse::<std::net::IpAddr>().ok().map(Into::into))
}

/// `None` for a timeout below 1, which turns its wait off.
pub fn minutes(count: Option<i32>, setting: &'static str) -> Option<Deadline> {
    seconds(count.map(|count| count.saturating_mul(60)), setting)
}

pub fn seconds(count: Option<i32>, setting: &'static str) -> Option<Deadline> {
    let count = u64::try_from(count?).ok().filter(|count| *count > 0)?;
    Some(Deadline { after: Duration::from_secs(count), setting })
}
