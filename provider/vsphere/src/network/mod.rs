//! Switches, port groups, VMkernel adapters and network protocol profiles.

pub mod addresses;
pub mod distributed;
mod protocol_profile;
mod standard;
mod teaming;

use serde::de::DeserializeOwned;
use serde_json::to_value;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<standard::switch::HostVirtualSwitch>();
    package.resource::<standard::port_group::HostPortGroup>();
    package.resource::<standard::vnic::Vnic>();
    package.resource::<distributed::switch::DistributedVirtualSwitch>();
    package.resource::<distributed::pvlan::DistributedVirtualSwitchPvlanMapping>();
    package.resource::<distributed::port_group::DistributedPortGroup>();
    package.resource::<protocol_profile::NetworkProtocolProfile>();
    package.function::<distributed::lookup::GetDistributedVirtualSwitch>();
}

/// The rule for a policy setting that a program drops: a port group inherits it again, and a switch resets it.
fn reset_to(default_value: impl Into<serde_json::Value> + Clone + 'static, inherits: bool) -> Marks {
    if inherits { cleared().inherited(true) } else { default(default_value) }
}

/// A port group's `live` settings, less those that have the declared value only because the switch has.
/// They then differ from the target, and are written as its `own`.
fn without_inherited<T: Serialize + DeserializeOwned>(live: &T, own: &T, declared: &T) -> Result<T> {
    let (mut live, own, declared) = (to_value(live)?, to_value(own)?, to_value(declared)?);
    if let Some(settings) = live.as_object_mut() {
        settings.retain(|name, value| declared[name] != *value || !own[name].is_null());
    }
    Ok(serde_json::from_value(live)?)
}

/// A free text that vSphere leaves out when it is empty.
fn or_empty(reported: Option<&str>) -> Option<String> {
    Some(reported.unwrap_or_default().to_owned())
}

fn owned<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    texts.map(str::to_owned).collect()
}

/// The entries of `these` that `those` lacks.
fn beyond<'a, T: PartialEq>(
    these: &'a Option<Vec<T>>,
    those: &'a Option<Vec<T>>,
) -> impl Iterator<Item = &'a T> {
    these.iter().flatten().filter(|entry| !those.iter().flatten().any(|other| other == *entry))
}

const DISCOVERY_PROTOCOLS: &[&str] = &["cdp", "lldp"];
const DISCOVERY_OPERATIONS: &[&str] = &["none", "listen", "advertise", "both"];
