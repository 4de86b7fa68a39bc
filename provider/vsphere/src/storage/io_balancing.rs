//! vSphere 9 has no I/O balancing in Storage DRS. There its settings are neither sent nor read: state keeps what
//! the program last said, so that a program written for 8 goes on working.

use serde_json::{Map, Value, json};

use super::drs::{self, StorageDrs};
use crate::common::release::{Release, VSPHERE_9};
use crate::prelude::*;

const SETTINGS: [&str; 7] = [
    "sdrsIoBalanceAutomationLevel",
    "sdrsIoLatencyThreshold",
    "sdrsIoLoadBalanceEnabled",
    "sdrsIoLoadImbalanceThreshold",
    "sdrsIoReservableIopsThreshold",
    "sdrsIoReservablePercentThreshold",
    "sdrsIoReservableThresholdMode",
];

pub async fn is_gone(cx: &Cx) -> Result<bool> {
    Ok(Release::of(cx).await? >= VSPHERE_9)
}

/// `drs` with the I/O settings of `source`, or with none.
pub fn taken_from(drs: &StorageDrs, source: Option<&StorageDrs>) -> Result<StorageDrs> {
    let (source, mut all) = (json!(source), Map::deserialize(json!(drs))?);
    all.extend(SETTINGS.map(|name| (name.to_owned(), source[name].clone())));
    Ok(serde_json::from_value(all.into())?)
}

/// Names the settings that `drs` changes from `usual`. Turning the balancing off asks for what is so.
pub fn warning(drs: &StorageDrs, usual: &Value) -> Option<String> {
    let drs = json!(drs);
    let is_asked = |name: &&str| !drs[name].is_null() && drs[name] != false && drs[name] != usual[name];
    let names: Vec<&str> = SETTINGS.into_iter().filter(is_asked).collect();
    (!names.is_empty())
        .then(|| format!("{}: no effect, because vSphere 9 does not balance I/O load", names.join(", ")))
}

/// What a new datastore cluster is given where its program is silent.
pub fn defaults() -> Value {
    json!({
        "sdrsIoLoadBalanceEnabled": true,
        "sdrsIoLatencyThreshold": drs::LATENCY,
        "sdrsIoLoadImbalanceThreshold": drs::IMBALANCE,
        "sdrsIoReservablePercentThreshold": drs::RESERVABLE_PERCENT,
        "sdrsIoReservableThresholdMode": drs::RESERVABLE_MODE,
    })
}
