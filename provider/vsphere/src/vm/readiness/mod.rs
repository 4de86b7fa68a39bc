//! The stages that make a VM usable: customized, powered on, customization finished, address known.
//!
//! The stage is written to the VM's facts before it starts, so that any exit leaves it in state and the next
//! run resumes there.

pub mod addresses;
mod customized;

use std::time::Duration;

use super::facts::{PendingCustomization, Stage};
use super::power::{self, Power};
use super::{VirtualMachine, customization, listed};
use crate::connection::{Deadline, is_fault};
use crate::prelude::*;

/// Takes a configured VM from the power state `now` to `wanted`, through whatever stages it still owes.
pub async fn reach(
    cx: &Cx,
    vm: &mut VirtualMachine,
    declared: &VirtualMachine,
    mut now: Power,
    wanted: Power,
) -> Result<()> {
    if vm.facts.stage == Some(Stage::Customize) {
        customize(cx, vm, now).await?;
        vm.facts.stage = Some(Stage::PowerOn);
    }
    // A suspended VM has been resumed already if it was to run or stop.
    let starts = now == Power::Off && wanted != Power::Off;
    if starts {
        vm.facts.stage = Some(Stage::PowerOn);
        super::ovf_properties::deliver(cx, vm).await?;
        power::start(cx, vm).await?;
        now = Power::On;
    }
    let awaits_guest = vm.facts.stage.is_some() && wanted != Power::Off;
    let mut guest = None;
    // Powering a VM off does not mend its customization.
    if vm.facts.has_failed() || (awaits_guest && vm.facts.customization.is_some()) {
        vm.facts.stage = Some(Stage::AwaitCustomization);
        guest = customized::wait(cx, vm).await?;
    }
    if awaits_guest && !vm.facts.skips_address_wait && !is_kept_offline(vm, declared) {
        vm.facts.stage = Some(Stage::AwaitAddress);
        let guest = guest.take().unwrap_or_else(|| watch_guest(cx, &vm.moref()));
        addresses::wait(cx, vm, guest).await?;
    }
    drop(guest);
    vm.facts.awaits_static_addresses &= vm.facts.customization.is_some();
    (vm.facts.stage, vm.facts.skips_address_wait) = (None, false);
    if wanted == Power::Suspended && now != Power::Suspended {
        power::suspend(cx, &vm.moref()).await?;
    }
    Ok(())
}

/// Whether the program leaves the guest no way to get an address. A cable that someone else pulled is a fault.
fn is_kept_offline(vm: &VirtualMachine, declared: &VirtualMachine) -> bool {
    let unplugged =
        listed(&declared.devices.network_interfaces).iter().filter(|nic| nic.connected == Some(false));
    unplugged.count() >= listed(&vm.devices.network_interfaces).len()
}

async fn customize(cx: &Cx, vm: &mut VirtualMachine, power: Power) -> Result<()> {
    let Some(spec) = customization::spec_for(cx, vm).await? else { return Ok(()) };
    ensure!(
        power == Power::Off,
        "{} was started before it was customized; power it off, and run `pulumi up` again",
        vm.name
    );
    let adapters = listed(&vm.devices.network_interfaces);
    let is_plugged = |index: usize| adapters.get(index).is_none_or(|nic| nic.connected != Some(false));
    vm.facts.static_addresses = customization::static_addresses(&spec, is_plugged);
    vm.facts.awaits_static_addresses = true;
    // The VM is off, so nothing of its own can happen between this moment and the task.
    let since = cx.until_interrupted(async { Ok(cx.vim().time_after_tasks().await?) }).await?.to_rfc3339();
    match cx
        .run("sending the guest customization", api::CustomizeVmTask::new(&vm.moref()).with_spec(spec))
        .await
    {
        // An interrupted run has sent it already.
        Err(error) if is_fault::<api::CustomizationPending>(&error) => {}
        outcome => outcome?,
    }
    vm.facts.customization = Some(PendingCustomization { since, failure: None });
    Ok(())
}

type Guest = vim::Watch<api::VirtualMachine>;

/// Every stage watches the same properties, so that they share a view.
fn watch_guest(cx: &Cx, vm: &MoRef) -> Guest {
    cx.vim().watch(vm, &[addresses::PROPERTIES, &["guest.customizationInfo"]].concat())
}

/// Why a wait ended without what it was waiting for.
enum Impatience {
    Deadline(Deadline),
    Interrupted(anyhow::Error),
}

/// Runs a wait under a status line, until it ends, its deadline passes or the operation is interrupted.
async fn within<T: Send>(
    cx: &Cx,
    stage: Stage,
    deadline: Deadline,
    wait: impl Future<Output = Result<T>> + Send,
) -> Result<Result<T, Impatience>> {
    cx.status(stage.in_words()).await;
    tokio::select! {
        outcome = cx.showing(stage.in_words(), wait) => outcome.map(Ok).with_context(|| format!("{} failed", stage.in_words())),
        () = tokio::time::sleep(deadline.after) => Ok(Err(Impatience::Deadline(deadline))),
        error = cx.interrupted() => Ok(Err(Impatience::Interrupted(error))),
    }
}

impl Impatience {
    /// Names the stage, what was last seen, and what to do.
    fn into_error(self, name: &str, stage: Stage, last_seen: &str) -> anyhow::Error {
        let (stage, kept) = (stage.in_words(), "The VM is kept, and the next `pulumi up` resumes the wait");
        match self {
            Impatience::Deadline(Deadline { after, setting }) => {
                let minutes = after.div_duration_f32(Duration::from_secs(60));
                anyhow!(
                    "{name} timed out {stage} after {minutes} min: {last_seen}. {kept}; raise {setting} to wait longer, or set it to 0 not to wait"
                )
            }
            Impatience::Interrupted(error) => {
                anyhow!("{name} stopped {stage} ({error}): {last_seen}. {kept}")
            }
        }
    }
}
