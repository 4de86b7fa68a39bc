//! Network adapters.

use framework::Entry;

use super::{
    Edits, FOREIGN, Hardware, Positional, Reading, altered, carry_positions, connection, dropped, networks,
};
use crate::prelude::*;
use crate::vm::conditions::Hot;
use crate::vm::settings::SHARE_LEVELS;
use crate::vm::{VirtualMachine, given, listed, owned, shares};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Nic {
    /// The network or port group to connect to.
    #[schemars(transform = live().valid(ids::network))]
    pub network_id: String,
    /// The adapter's model. Changing it replaces the adapter, and with it a generated MAC address.
    #[schemars(transform = restart_if(&Hot::Adapter).default("vmxnet3").one_of(&["e1000", "e1000e", "sriov", "vmxnet3", "vmxnet3vrdma"]))]
    pub adapter_type: Option<String>,
    /// Whether its cable is plugged in, now and at power-on.
    #[schemars(transform = live().default(true))]
    pub connected: Option<bool>,
    /// Uses `macAddress` instead of an address that vSphere generates.
    #[schemars(transform = restart().default(false))]
    pub use_static_mac: Option<bool>,
    /// The MAC address, such as `00:50:56:00:12:34`.
    #[schemars(transform = restart().only_when("useStaticMac", true).ignore_case().unique().valid(valid_mac))]
    pub mac_address: Option<String>,
    /// For an `sriov` adapter, the host's physical function, such as `0000:5e:00.0`.
    #[schemars(transform = restart())]
    pub physical_function: Option<String>,
    /// The id of a port that NSX has prepared for this adapter.
    #[schemars(transform = live().not_imported())]
    pub external_port_id: Option<String>,
    /// The most that it may send, in Mbit/s; -1 is no limit.
    #[schemars(transform = live().default(-1).min(-1))]
    pub bandwidth_limit: Option<i64>,
    /// Bandwidth guaranteed to it, in Mbit/s.
    #[schemars(transform = live().default(0).min(0))]
    pub bandwidth_reservation: Option<i64>,
    /// Its priority for bandwidth.
    #[schemars(transform = live().default("normal").one_of(SHARE_LEVELS))]
    pub bandwidth_share_level: Option<String>,
    /// Bandwidth shares, when the level is `custom`.
    #[schemars(transform = live().min(0).only_when("bandwidthShareLevel", "custom"))]
    pub bandwidth_share_count: Option<i32>,
    /// When the VM comes from an OVF image, the name of the network in it that maps to `networkId`.
    #[schemars(transform = replace().write_only().default(""))]
    pub ovf_mapping: Option<String>,
    /// vSphere's key for the device.
    #[schemars(transform = optional_output())]
    pub key: Option<i32>,
    /// Where it sits, such as `pci:0:7`.
    #[schemars(transform = optional_output())]
    pub device_address: Option<String>,
    #[serde(rename = "__position")]
    #[schemars(transform = optional_output())]
    pub position: Option<i32>,
}

fn valid_mac(mac: &str) -> Result<(), String> {
    let is_octet = |part: &str| part.len() == 2 && part.chars().all(|c| c.is_ascii_hexdigit());
    let is_valid = mac.split(':').count() == 6 && mac.split(':').all(is_octet);
    is_valid
        .then_some(())
        .ok_or_else(|| format!("must be a MAC address such as 00:50:56:00:12:34, not {mac:?}"))
}

pub const PASSES: &[framework::Pass] =
    &[super::holds_position, super::is_unclaimed_at_index, was_added_by_hand];

/// A program that gains an adapter on the network of one that someone added means that one.
fn was_added_by_hand(declared: Entry, known: Entry) -> bool {
    known.value["__position"] == FOREIGN && declared.value["networkId"] == known.value["networkId"]
}

impl Nic {
    pub fn is_sriov(&self) -> bool {
        self.adapter_type.as_deref() == Some("sriov")
    }

    fn is_rebuilt_from(&self, live: &Nic) -> bool {
        self.adapter_type != live.adapter_type
            || given(&self.physical_function) != given(&live.physical_function)
    }

    fn bandwidth(&self) -> api::VirtualEthernetCardResourceAllocation {
        let shares = shares(&self.bandwidth_share_level, self.bandwidth_share_count);
        let allocation = api::VirtualEthernetCardResourceAllocation::new().with_share(shares);
        allocation
            .with_limit(self.bandwidth_limit.unwrap_or(-1))
            .with_reservation(self.bandwidth_reservation.unwrap_or(0))
    }
}

impl Positional for Nic {
    fn key(&self) -> Option<i32> {
        self.key
    }

    fn position(&mut self) -> &mut Option<i32> {
        &mut self.position
    }

    fn resembles(&self, known: &Nic) -> bool {
        if known.key.is_none() {
            self.network_id == known.network_id
        } else {
            self.mac_address == known.mac_address
        }
    }
}

pub fn validate(nics: &[Nic], report: &mut Report) {
    for (index, nic) in nics.iter().enumerate() {
        let mut refuse =
            |name: &str, reason: &str| report.refuse(format!("networkInterfaces[{index}].{name}"), reason);
        if nic.use_static_mac == Some(true) && nic.mac_address.is_none() {
            refuse("macAddress", "is required with useStaticMac");
        }
        match (nic.is_sriov(), given(&nic.physical_function)) {
            (true, None) => refuse(
                "physicalFunction",
                "is required for an sriov adapter; use the id from getHostPciDevice",
            ),
            (false, Some(_)) => {
                refuse("physicalFunction", "needs an adapterType of \"sriov\"; set that, or remove this")
            }
            (true, _) if nic.bandwidth() != Nic::default().bandwidth() => {
                refuse(
                    "bandwidthLimit",
                    "and the other bandwidth settings do not apply to an sriov adapter; remove them",
                );
            }
            _ => {}
        }
    }
}

/// For a VM whose source has no networks by name.
pub fn refuse_mappings(nics: &[Nic], report: &mut Report) {
    for (index, _) in nics.iter().enumerate().filter(|(_, nic)| given(&nic.ovf_mapping).is_some()) {
        report.refuse(
            format!("networkInterfaces[{index}].ovfMapping"),
            "applies only to an OVF image; remove it",
        );
    }
}

pub fn adapter_type(card: &api::VirtualEthernetCard) -> String {
    match card.type_name().trim_start_matches("Virtual") {
        "SriovEthernetCard" => "sriov".to_owned(),
        model => model.to_lowercase(),
    }
}

pub async fn read(cx: &Cx, reading: &Reading<'_>, networks: &[MoRef]) -> Result<Vec<Nic>> {
    let known = reading.known.map(|known| listed(&known.network_interfaces));
    let declared = reading.declared.map(|declared| listed(&declared.network_interfaces));
    let spellings: Vec<&str> =
        known.into_iter().chain(declared).flatten().map(|nic| nic.network_id.as_str()).collect();
    // Customization pulls the cables until it has finished.
    let is_customizing = reading
        .hardware
        .0
        .tools()
        .and_then(|tools| tools.pending_customization())
        .is_some_and(|p| !p.is_empty());
    let mut cards: Vec<&api::VirtualEthernetCard> = reading.hardware.all().collect();
    cards.sort_by_key(|card| (adapter_type(card) == "sriov", card.unit_number()));

    let mut nics = Vec::new();
    for card in cards {
        let (bandwidth, cable) = (card.resource_allocation(), card.connectable());
        let shares = bandwidth.and_then(|bandwidth| bandwidth.share());
        let sriov = card.downcast::<api::VirtualSriovEthernetCard>().and_then(|card| card.sriov_backing());
        let is_live = reading.is_running && !is_customizing;
        nics.push(Nic {
            network_id: networks::id(cx, card, &spellings, networks).await?.unwrap_or_default(),
            adapter_type: Some(adapter_type(card)),
            connected: cable
                .and_then(|cable| if is_live { cable.connected() } else { cable.start_connected() }),
            use_static_mac: Some(card.address_type().is_some_and(|kind| kind.eq_ignore_ascii_case("manual"))),
            mac_address: owned(card.mac_address()),
            physical_function: owned(
                sriov.and_then(|sriov| sriov.physical_function_backing()?.id()).or(Some("")),
            ),
            external_port_id: owned(card.external_id().or(Some(""))),
            bandwidth_limit: bandwidth.and_then(|bandwidth| bandwidth.limit()).or(Some(-1)),
            bandwidth_reservation: bandwidth.and_then(|bandwidth| bandwidth.reservation()).or(Some(0)),
            bandwidth_share_level: owned(shares.and_then(|shares| shares.level()).or(Some("normal"))),
            bandwidth_share_count: shares.and_then(|shares| shares.shares()),
            ovf_mapping: Some(String::new()),
            key: card.key(),
            device_address: card.unit_number().map(|unit| format!("pci:0:{unit}")),
            position: None,
        });
    }
    carry_positions(&mut nics, known);
    // Programs index this output as they do their own list.
    nics.sort_by_key(|nic| {
        nic.position.and_then(|position| u32::try_from(position).ok()).unwrap_or(u32::MAX)
    });
    Ok(nics)
}

/// A new clone gets exactly the declared adapters, plugged in unless the program says otherwise.
pub fn settle_new(target: &mut Vec<Nic>, declared: &[Nic]) {
    target.retain(|nic| nic.position.is_some_and(|position| position != FOREIGN));
    for nic in target {
        nic.connected = nic.position.and_then(|at| declared.get(at as usize)?.connected).or(Some(true));
    }
}

/// An adapter that has to be rebuilt is a new device, whose key is not known yet.
pub fn settle(target: &mut [Nic], live: &[Nic]) {
    for nic in target {
        if live.iter().any(|old| old.key == nic.key && nic.is_rebuilt_from(old)) {
            nic.key = None;
        }
    }
}

pub async fn add_changes(
    cx: &Cx,
    edits: &mut Edits,
    hardware: Hardware<'_>,
    target: &VirtualMachine,
    live: &VirtualMachine,
) -> Result<()> {
    let (wanted, present) =
        (listed(&target.devices.network_interfaces), listed(&live.devices.network_interfaces));
    for card in dropped(wanted, present).filter_map(|nic| hardware.by_key::<api::VirtualDevice>(nic.key)) {
        edits.remove(card.clone());
    }
    for (nic, old) in altered(wanted, present).collect::<Vec<_>>() {
        let index = nic.position.unwrap_or_default();
        let before = match old {
            Some(old) => hardware.expect::<api::VirtualEthernetCard>(old.key, "a network adapter")?.clone(),
            None => new_card(nic).with_key(edits.new_key()),
        };
        let mut card = before.clone();
        if old.is_none_or(|old| old.network_id != nic.network_id) {
            let backing = networks::backing(cx, &nic.network_id).await;
            card =
                card.with_backing(backing.with_context(|| format!("networkInterfaces[{index}].networkId"))?);
        }
        if old.is_none_or(|old| old.connected != nic.connected) {
            card = card.with_connectable(connection(nic.connected != Some(false)));
        }
        let static_mac = |nic: &Nic| nic.mac_address.clone().filter(|_| nic.use_static_mac == Some(true));
        if old.and_then(static_mac) != static_mac(nic) {
            card.set_address_type(if static_mac(nic).is_some() { "manual" } else { "generated" });
            card.set_mac_address(static_mac(nic).unwrap_or_default());
        }
        if old.and_then(|old| given(&old.external_port_id)) != given(&nic.external_port_id) {
            card.set_external_id(&nic.external_port_id);
        }
        if old.unwrap_or(&Nic::default()).bandwidth() != nic.bandwidth() && !nic.is_sriov() {
            card.set_resource_allocation(nic.bandwidth());
        }
        match old {
            None => edits.add(card),
            Some(_) if card != before => edits.edit(card),
            Some(_) => {}
        }
    }
    Ok(())
}

fn new_card(nic: &Nic) -> api::VirtualEthernetCard {
    let card: api::VirtualEthernetCard = match nic.adapter_type.as_deref() {
        Some("e1000") => api::VirtualE1000::new().into(),
        Some("e1000e") => api::VirtualE1000e::new().into(),
        Some("vmxnet3vrdma") => api::VirtualVmxnet3Vrdma::new().into(),
        Some("sriov") => {
            // The host fills in everything but the function's address.
            let function = api::VirtualPCIPassthroughDeviceBackingInfo::new().with_id(&nic.physical_function);
            let function =
                function.with_device_name("").with_device_id("0").with_system_id("BYPASS").with_vendor_id(0);
            let backing =
                api::VirtualSriovEthernetCardSriovBackingInfo::new().with_physical_function_backing(function);
            api::VirtualSriovEthernetCard::new().with_sriov_backing(backing).into()
        }
        _ => api::VirtualVmxnet3::new().into(),
    };
    // A rebuilt adapter keeps its slot, and so its name in the guest.
    let slot =
        nic.device_address.as_deref().and_then(|address| address.rsplit(':').next()?.parse::<i32>().ok());
    card.with_unit_number(slot.filter(|_| !nic.is_sriov()))
}
