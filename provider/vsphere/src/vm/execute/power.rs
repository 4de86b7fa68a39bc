//! Power operations, and turning a VM into a template and back.

use std::time::Duration;

use framework::Backoff;
use tokio::time::Instant;

use super::questions;

use crate::prelude::*;
use crate::provider::{is_fault, send_confirmed};
use crate::vm::observe::tools_running;
use crate::vm::schema::*;

/// After Ctrl-C, how long a shutdown that is under way is still followed, so that power can be restored.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// How long restoring power is tried. It is short because Ctrl-C does not end it.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn current(cx: &Cx, vm: &MoRef) -> Result<Option<Power>> {
    Ok(Power::of(&cx.vim().read(vm, &["runtime.powerState"]).await?))
}

/// Being in the wanted state already is no failure, however the VM got there.
async fn tolerate_already(cx: &Cx, vm: &MoRef, wanted: Power, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error)
            if is_fault::<api::InvalidPowerState>(&error) && current(cx, vm).await? == Some(wanted) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

pub async fn start(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    let (moref, deadline) = (vm.moref(), timing::seconds(vm.timing.poweron_timeout, "poweronTimeout"));
    let power_on = || cx.run_within("powering on", api::PowerOnVmTask::new(&moref), deadline);
    let outcome = while_busy(deadline.map_or(Duration::ZERO, |deadline| deadline.after), power_on);
    tolerate_already(cx, &moref, Power::On, questions::attend(cx, &moref, false, outcome).await).await
}

/// Just after another task a VM may refuse to start with a plain `InvalidState`. Its subtypes have other causes.
async fn while_busy<F: Future<Output = Result<()>>>(limit: Duration, power_on: impl Fn() -> F) -> Result<()> {
    let is_busy = |error: &anyhow::Error| {
        let fault = error.downcast_ref::<vim::Error>().and_then(vim::Error::fault::<api::InvalidState>);
        fault.is_some_and(|fault| fault.type_name() == "InvalidState")
    };
    let (start, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_secs(2)));
    loop {
        match power_on().await {
            Err(error) if is_busy(&error) && start.elapsed() < limit => backoff.wait().await,
            outcome => return outcome,
        }
    }
}

/// Starts a VM that a failed or interrupted operation has stopped. Nothing interrupts this.
pub async fn restore(cx: &Cx, vm: &MoRef) -> Result<bool> {
    let _deferral = cx.defer_cancellation();
    let is_off = current(cx, vm).await? == Some(Power::Off);
    if is_off {
        let power_on =
            || async { Ok(cx.run_regardless("restoring power", api::PowerOnVmTask::new(vm)).await?) };
        while_busy(RESTORE_TIMEOUT, power_on).await?;
    }
    Ok(is_off)
}

pub async fn suspend(cx: &Cx, vm: &MoRef) -> Result<()> {
    tolerate_already(cx, vm, Power::Suspended, cx.run("suspending", api::SuspendVmTask::new(vm)).await).await
}

/// Asks the guest to shut down, and cuts the power only if that fails and `forcePowerOff` allows it.
pub async fn stop(cx: &Cx, vm: &MoRef, tools_running: bool, timing: &Timing) -> Result<()> {
    let problem = match tools_running {
        true if shut_down(cx, vm, timing).await? => return Ok(()),
        true => {
            "the guest did not shut down within shutdownWaitTimeout; raise that, check that VMware Tools runs"
        }
        false => "the guest cannot be asked to shut down, as VMware Tools is not running; stop it yourself",
    };
    ensure!(timing.force_power_off == Some(true), "{problem}, or set forcePowerOff to true");
    if tools_running {
        cx.warn("the guest did not shut down in time, so its power is cut, as forcePowerOff allows").await;
    }
    tolerate_already(cx, vm, Power::Off, cx.run("powering off", api::PowerOffVmTask::new(vm)).await).await
}

/// Returns whether the guest heard it, which it cannot while VMware Tools is starting or stopping.
async fn ask_to_shut_down(cx: &Cx, vm: &MoRef) -> Result<bool> {
    let is_off = async { Ok((current(cx, vm).await? == Some(Power::Off)).then_some(())) };
    match send_confirmed(cx, || cx.vim().call(api::ShutdownGuest::new(vm)), is_off).await {
        Err(error) if is_fault::<api::ToolsUnavailable>(&error) => Ok(false),
        // The guest is on its way down already.
        Err(error) if is_fault::<api::InvalidPowerState>(&error) => Ok(true),
        outcome => outcome.map(|()| true).context("asking the guest to shut down failed"),
    }
}

/// Returns whether the VM is off.
async fn shut_down(cx: &Cx, vm: &MoRef, timing: &Timing) -> Result<bool> {
    let mut has_heard = ask_to_shut_down(cx, vm).await?;
    let mut watch =
        cx.vim().watch::<api::VirtualMachine>(vm, &["runtime.powerState", "guest.toolsRunningStatus"]);
    let off = async {
        loop {
            let now = watch.next().await?;
            if Power::of(&now) == Some(Power::Off) {
                return Ok(true);
            }
            if !has_heard && tools_running(&now) {
                has_heard = ask_to_shut_down(cx, vm).await?;
            }
        }
    };
    let timeout = timing::minutes(timing.shutdown_wait_timeout, "shutdownWaitTimeout")
        .map_or(Duration::ZERO, |d| d.after);
    let given_up = async {
        let error = cx.interrupted().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
        error
    };
    let _deferral = cx.defer_cancellation();
    tokio::select! {
        outcome = cx.showing("shutting down the guest", off) => outcome,
        () = tokio::time::sleep(timeout) => Ok(false),
        error = given_up => Err(error.context("stopped waiting for the guest to shut down")),
    }
}

pub async fn set_template(cx: &Cx, vm: &VirtualMachine, wanted: bool) -> Result<()> {
    cx.require_vcenter("template").await?;
    let moref = vm.moref();
    let is_done = async {
        let read: api::VirtualMachine = cx.vim().read(&moref, &["config.template"]).await?;
        Ok((read.config().and_then(|config| config.template()) == Some(wanted)).then_some(()))
    };
    if wanted {
        let mark = || cx.vim().call(api::MarkAsTemplate::new(&moref));
        return send_confirmed(cx, mark, is_done).await.context("marking it as a template failed");
    }
    let host = given(&vm.placement.host_system_id).map(MoRef::of::<api::HostSystem>);
    let unmark = api::MarkAsVirtualMachine::new(&moref)
        .with_pool(crate::common::inventory::pool_ref(&vm.placement.resource_pool_id))
        .with_host(host);
    send_confirmed(cx, || cx.vim().call(unmark.clone()), is_done)
        .await
        .context("turning the template into a VM failed")
}
