//! The names and addresses that the VMs of one run take and give up. Each resource has one entry, however often it is
//! checked.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use super::subject::Subject;
use crate::common::checks::supplies;
use crate::prelude::*;
use crate::vm::schema::*;

#[derive(Default)]
pub struct Claims {
    /// By URN.
    entries: BTreeMap<String, Entry>,
    /// For each thing in an entry's `exclusive`, the URNs of those entries.
    claimants: HashMap<String, BTreeSet<String>>,
}

#[derive(Default)]
struct Entry {
    claimant: Claimant,
    is_new: bool,
    /// The id of the existing VM that it changes or replaces.
    vm: Option<String>,
    /// The addresses that this VM goes on using, or `None` if it gives up all of them.
    kept: Option<Vec<Address>>,
    /// Whether the change gives the guest its IP addresses anew.
    sets_ips: bool,
    /// Whether it changes something that a guest may take its addresses from.
    may_readdress: bool,
    /// What only one VM can have.
    exclusive: Vec<String>,
}

/// A resource of the run that wants something.
#[derive(Clone, Default)]
pub struct Claimant {
    pub resource: String,
    pub pool: String,
    pub will_run: bool,
}

#[derive(Clone, PartialEq)]
pub enum Address {
    Ip(IpAddr),
    /// In lower case.
    Mac(String),
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Address::Ip(ip) => ip.fmt(out),
            Address::Mac(mac) => mac.fmt(out),
        }
    }
}

/// What the run does to an address that an existing VM has.
#[derive(PartialEq)]
pub enum Fate {
    Kept,
    InDoubt,
    GivenUp,
}

fn with<T>(cx: &Cx, action: impl FnOnce(&mut Claims) -> T) -> T {
    action(&mut cx.provider().cache::<Mutex<Claims>>().lock().unwrap_or_else(PoisonError::into_inner))
}

impl Claims {
    /// Begins the resource's entry anew.
    pub(super) fn open(vm: &Subject) {
        let id = vm.live.map_or_else(|| vm.cx.predecessor_id(), |live| live.uuid.clone());
        let stops = !vm.will_run() && (vm.touches("powerState") || vm.touches("template"));
        let macs =
            listed(&vm.goal.devices.network_interfaces).iter().filter_map(|nic| given(&nic.mac_address));
        let ips = vm.goal.declared_addresses().into_iter().filter_map(|it| it.parse().ok());
        let kept = macs.map(|mac| Address::Mac(mac.to_lowercase())).chain(ips.map(Address::Ip));
        let mut sent = vm.changes().iter().filter(|change| !matches!(change.impact, Impact::Local));
        let entry = Entry {
            claimant: Claimant {
                resource: vm.cx.logical_name().to_owned(),
                pool: vm.goal.placement.resource_pool_id.clone(),
                will_run: vm.will_run(),
            },
            is_new: vm.is_new(),
            vm: id,
            kept: (!vm.is_new() && !stops).then(|| kept.collect()),
            sets_ips: vm.touches("cloudInit.networks") || sent.any(|change| change.path.root() == "clone"),
            may_readdress: ["networkInterfaces", "cloudInit", "extraConfig", "vapp"]
                .iter()
                .any(|it| vm.touches(it)),
            exclusive: Vec::new(),
        };
        with(vm.cx, |claims| {
            claims.remove(vm.cx.urn());
            claims.entries.insert(vm.cx.urn().to_owned(), entry)
        });
        supplies::withdraw(vm.cx);
    }

    pub(super) fn withdraw(cx: &Cx) {
        with(cx, |claims| claims.remove(cx.urn()));
        supplies::withdraw(cx);
    }

    fn remove(&mut self, urn: &str) {
        for thing in self.entries.remove(urn).map(|entry| entry.exclusive).unwrap_or_default() {
            self.claimants.entry(thing).or_default().remove(urn);
        }
    }

    /// A successor has the same URN, and keeps its claims.
    pub fn note_deletion(cx: &Cx, id: &str) {
        supplies::note_deletion(cx);
        let is_successor = |entry: &Entry| entry.is_new && entry.vm.as_deref() == Some(id);
        if !with(cx, |claims| claims.entries.get(cx.urn()).is_some_and(is_successor)) {
            Claims::withdraw(cx);
        }
    }

    /// Claims something that only one VM can have. Gives the other resources that want it too.
    pub(super) fn claim(cx: &Cx, thing: String) -> Vec<Claimant> {
        with(cx, |claims| {
            let urns = claims.claimants.entry(thing.clone()).or_default();
            urns.remove(cx.urn());
            let rivals =
                urns.iter().filter_map(|urn| Some(claims.entries.get(urn)?.claimant.clone())).collect();
            urns.insert(cx.urn().to_owned());
            claims.entries.entry(cx.urn().to_owned()).or_default().exclusive.push(thing);
            rivals
        })
    }

    /// For an address of the VM with this UUID.
    pub(super) fn fate(cx: &Cx, uuid: &str, address: &Address) -> Fate {
        with(cx, |claims| {
            let mut entries = claims.entries.values();
            let entry = entries.find(|it| it.vm.as_deref().is_some_and(|id| id.eq_ignore_ascii_case(uuid)));
            let Some(entry) = entry else { return Fate::Kept };
            let lists_all = entry.sets_ips || matches!(address, Address::Mac(_));
            match &entry.kept {
                None => Fate::GivenUp,
                Some(kept) if lists_all && !kept.contains(address) => Fate::GivenUp,
                Some(_) if entry.may_readdress => Fate::InDoubt,
                Some(_) => Fate::Kept,
            }
        })
    }
}
