//! Validators for this subject's names and ids.

use std::net::Ipv4Addr;

use crate::prelude::*;

fn require(fits: bool, what: &str) -> Result<(), String> {
    if fits { Ok(()) } else { Err(format!("must be {what}")) }
}

/// These names become those of Kubernetes objects.
pub fn dns_label(name: &str) -> Result<(), String> {
    let fits = (1..=63).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && name.trim_matches('-') == name;
    require(fits, "1 to 63 lower-case letters, digits and hyphens, with no hyphen at either end")
}

pub fn supervisor(id: &str) -> Result<(), String> {
    let what = "the id of a Supervisor, which is a UUID; use a SupervisorV2's id, or the supervisor from getNamespace";
    require(ids::is_uuid(id), what)
}

pub fn library(id: &str) -> Result<(), String> {
    require(ids::is_uuid(id), "the id of a content library; use the id from getContentLibrary")
}

pub fn gateway(text: &str) -> Result<(), String> {
    let fits = text.split_once('/').is_some_and(|(address, length)| {
        address.parse::<Ipv4Addr>().is_ok() && length.parse::<u8>().is_ok_and(|length| length <= 32)
    });
    require(fits, "an IPv4 address with its prefix length, such as 192.0.2.1/24")
}
