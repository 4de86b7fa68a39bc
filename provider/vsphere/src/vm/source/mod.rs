//! Where a new VM comes from. A source makes the VM and leaves it off; the first update does the rest.

mod clone;
mod scratch;
mod templates;

pub use self::clone::CloneSource;
pub use self::templates::Templates;
use super::facts::Stage;
use super::placement::Site;
use super::settings::Settings;
use super::{VirtualMachine, given};
use crate::connection::is_fault;
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// Makes the VM a copy of a template or of another VM. An imported VM adopts this block as it is.
    #[schemars(transform = replace().write_only())]
    pub clone: Option<CloneSource>,
    /// Any text; changing it replaces the VM.
    #[schemars(transform = replace().write_only())]
    pub replace_trigger: Option<String>,
}

impl Origin {
    pub fn has_source(&self) -> bool {
        self.clone.is_some()
    }
}

/// The offline checks for a new VM. An existing one's program may hold whatever the bridged provider let through.
pub fn review(vm: &VirtualMachine, report: &mut Report) {
    vm.settings.refuse_impossible(&Settings::default(), report);
    vm.devices.peripherals.refuse_impossible(&Default::default(), vm.settings.firmware.as_deref(), report);
    match &vm.origin.clone {
        Some(source) => source.review(vm, report),
        None => scratch::review(vm, report),
    }
}

/// The checks that need the server, so that a preview shows what creation would be refused for.
pub async fn preview(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    match &vm.origin.clone {
        Some(source) => source.inspect(cx, vm).await.map(drop),
        None => Ok(()),
    }
}

async fn require_support(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    vm.labels.require_support(cx).await?;
    let features = [
        ("template", vm.is_template()),
        ("evcMode", given(&vm.evc_mode).is_some()),
        ("storagePolicyId", given(&vm.storage_policy_id).is_some()),
    ];
    for (feature, _) in features.into_iter().filter(|(_, is_used)| *is_used) {
        cx.require_vcenter(feature).await?;
    }
    Ok(())
}

pub async fn create(cx: &Cx, vm: &mut VirtualMachine) -> Result<String> {
    let site = cx
        .until_interrupted(async { tokio::try_join!(require_support(cx, vm), vm.placement.site(cx)) })
        .await?
        .1;
    let made = match vm.origin.clone.clone() {
        Some(source) => source.create(cx, vm, &site).await,
        None => scratch::create(cx, vm, &site).await,
    };
    let moref = match made {
        Err(error) if is_fault::<api::DuplicateName>(&error) => {
            return Err(name_conflict(cx, &vm.name, &site).await?);
        }
        made => made?,
    };
    (vm.moid, vm.facts.stage) = (Some(moref.id.clone()), Some(Stage::Configure));
    // Should the UUID stay out of reach, state still gets an id that finds the VM.
    cx.created(&moref.id);
    let _shield = cx.shield();
    cx.provider().first_readings.identify(cx, moref).await
}

async fn name_conflict(cx: &Cx, name: &str, site: &Site) -> Result<anyhow::Error> {
    let folder = cx.vim().locate(&site.folder).await?.path();
    Ok(cx.name_conflict(name, &format!("{folder}/{}", vim::escape_name(name))))
}
