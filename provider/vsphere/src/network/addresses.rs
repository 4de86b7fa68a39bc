//! Checks and spellings of addresses. An empty text stands for none.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

fn require(text: &str, fits: bool, what: &str) -> Result<(), String> {
    if fits || text.is_empty() { Ok(()) } else { Err(format!("must be {what}")) }
}

pub fn ip(text: &str) -> Result<(), String> {
    require(text, text.parse::<IpAddr>().is_ok(), "an IP address, such as 192.0.2.1 or 2001:db8::1")
}

pub fn ipv4(text: &str) -> Result<(), String> {
    require(
        text,
        text.parse::<Ipv4Addr>().is_ok(),
        "an IPv4 address without a prefix length, such as 192.0.2.1",
    )
}

pub fn ipv6(text: &str) -> Result<(), String> {
    require(
        text,
        text.parse::<Ipv6Addr>().is_ok(),
        "an IPv6 address without a prefix length, such as 2001:db8::1",
    )
}

pub fn netmask(text: &str) -> Result<(), String> {
    let bits = text.parse::<Ipv4Addr>().map(Ipv4Addr::to_bits);
    require(
        text,
        bits.is_ok_and(|bits| bits.leading_ones() == bits.count_ones()),
        "a netmask, such as 255.255.255.0",
    )
}

pub fn mac(text: &str) -> Result<(), String> {
    let fits =
        text.split(':').map(str::len).eq([2; 6]) && text.chars().all(|c| c == ':' || c.is_ascii_hexdigit());
    require(text, fits, "a MAC address, such as 00:50:56:60:12:ab")
}

/// The address and prefix length in `2001:db8::21/64`.
pub fn split_prefix(text: &str) -> Option<(Ipv6Addr, u8)> {
    let (address, length) = text.split_once('/')?;
    Some((address.parse().ok()?, length.parse().ok().filter(|length| *length <= 128)?))
}

pub fn ipv6_with_prefix(text: &str) -> Result<(), String> {
    let advice = "must be an IPv6 address with its prefix length, such as 2001:db8::21/64";
    split_prefix(text).map(drop).ok_or_else(|| advice.to_owned())
}

/// One spelling for each address, with or without a prefix length.
pub fn normalize(text: &str) -> String {
    let (address, suffix) = text.split_at(text.find(['/', '#']).unwrap_or(text.len()));
    address.parse::<IpAddr>().map_or_else(|_| text.to_owned(), |address| format!("{address}{suffix}"))
}

/// One spelling for each list of `start#count` ranges.
pub fn normalize_ranges(text: &str) -> String {
    text.replace(' ', "").split(',').map(normalize).collect::<Vec<_>>().join(",")
}

pub fn ranges(text: &str) -> Result<(), String> {
    let is_range = |range: &str| {
        range
            .split_once('#')
            .is_some_and(|(start, count)| start.parse::<IpAddr>().is_ok() && count.parse::<u32>().is_ok())
    };
    let fits = normalize_ranges(text).split(',').all(is_range);
    require(text, fits, "first addresses with counts, such as 192.0.2.10#20,192.0.2.100#5")
}
