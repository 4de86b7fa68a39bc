//! Reading NICs.

use super::devices::{Context, Positional, carry_positions};
use crate::prelude::*;
use crate::vm::networks;
use crate::vm::schema::*;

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

pub fn adapter_type(card: &api::VirtualEthernetCard) -> String {
    match card.type_name().trim_start_matches("Virtual") {
        "SriovEthernetCard" => "sriov".to_owned(),
        model => model.to_lowercase(),
    }
}

pub async fn read(cx: &Cx, context: &Context<'_>, networks: &[MoRef]) -> Result<Vec<Nic>> {
    let known = context.known.map(|known| listed(&known.network_interfaces));
    let declared = context.declared.map(|declared| listed(&declared.network_interfaces));
    let spellings: Vec<&str> =
        known.into_iter().chain(declared).flatten().map(|nic| nic.network_id.as_str()).collect();
    // Customization pulls the cables until it has finished.
    let is_customizing = context
        .hardware
        .0
        .tools()
        .and_then(|tools| tools.pending_customization())
        .is_some_and(|p| !p.is_empty());
    let mut cards: Vec<&api::VirtualEthernetCard> = context.hardware.all().collect();
    cards.sort_by_key(|card| (adapter_type(card) == "sriov", card.unit_number()));

    let mut nics = Vec::new();
    for card in cards {
        let (bandwidth, cable) = (card.resource_allocation(), card.connectable());
        let shares = bandwidth.and_then(|bandwidth| bandwidth.share());
        let sriov = card.downcast::<api::VirtualSriovEthernetCard>().and_then(|card| card.sriov_backing());
        let is_live = context.is_running && !is_customizing;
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
