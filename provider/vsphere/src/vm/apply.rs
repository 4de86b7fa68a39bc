//! Carries out a plan, inside at most one power cycle. It decides nothing itself.

use super::devices::{self, Hardware, Reading, boot_order, disk_changes, nics};
use super::facts::Stage;
use super::guest_data::GuestData;
use super::plan::{self, Plan};
use super::power::{self, Power};
use super::reconfigure::{Config, Reconfigurer};
use super::settings::{AUTOMATIC_EPT_RVI, AUTOMATIC_HV};
use super::settings_wire::has_two_clock_switches;
use super::{VirtualMachine, evc, given, listed, placement, policies, readiness};
use crate::prelude::*;

/// Makes the target say what the program's changes imply.
pub fn settle(target: &mut VirtualMachine, comparison: &Comparison<VirtualMachine>) {
    let (live, declared) = (&comparison.live, &comparison.declared);
    disk_changes::settle(target, live);
    if let Some(nics) = &mut target.devices.network_interfaces {
        if let Some(declared) = declared.devices.network_interfaces.as_ref().filter(|_| live.is_bare()) {
            nics::settle_new(nics, declared);
        }
        nics::settle(nics, listed(&live.devices.network_interfaces));
    }
    if live.is_bare() {
        target.settings.settle_conflicts(&declared.settings);
    }
}

pub async fn update(cx: &Cx, update: &mut Update<VirtualMachine>) -> Result<()> {
    let plan = Plan::of(update);
    if let Some(previewed) = &update.previewed {
        plan.require_no_harsher_than(&Plan::of(previewed), &update.live.name)?;
    }
    let mut goal = update.target.clone();
    settle(&mut goal, update);
    let mut live = update.live.clone();
    if live.is_bare() {
        // Nothing that cannot be read back has been sent yet.
        live.guest_data = GuestData { cloud_init: None, ..update.as_read.guest_data.clone() };
        if !live.facts.reports_virtualization_modes {
            live.settings.hv_mode = Some(AUTOMATIC_HV.into());
            live.settings.ept_rvi_mode = Some(AUTOMATIC_EPT_RVI.into());
        }
    }
    let reconfigurer = Reconfigurer::new(cx, live.moref(), update.as_read.config.take());
    let (declared, needs_a_vm) = (update.declared.clone(), plan::needs_a_vm(&update.changes).is_some());

    // The record says what has been done. Until a disk is known to be added, one found at its address is not ours.
    let record = &mut update.target;
    record.devices = live.devices.clone();
    if live.facts.ovf_properties.is_some() {
        record.guest_data.vapp = live.guest_data.vapp.clone();
    }
    let mut run = Run {
        cx,
        plan: &plan,
        goal,
        live: &live,
        declared: &declared,
        record,
        reconfigurer,
        has_stopped: false,
    };
    let unmarks = live.is_template() && (needs_a_vm || !run.goal.is_template());
    if unmarks {
        power::set_template(cx, &run.goal, false).await?;
        run.reconfigurer.forget();
    }
    let outcome = run.change().await;
    let Run { has_stopped, goal, .. } = run;
    let marked = match goal.is_template() && (unmarks || (!live.is_template() && outcome.is_ok())) {
        true => power::set_template(cx, &goal, true).await,
        false => Ok(()),
    };
    drop(goal);
    if let Err(error) = outcome {
        return Err(if has_stopped && plan.power_after != Power::Off {
            restore_power(cx, &live, record, error).await
        } else {
            error
        });
    }
    marked?;
    let power = if has_stopped { Power::Off } else { plan.power_before };
    readiness::reach(cx, record, &declared, power, plan.power_after).await
}

async fn restore_power(
    cx: &Cx,
    live: &VirtualMachine,
    record: &mut VirtualMachine,
    error: anyhow::Error,
) -> anyhow::Error {
    if let Err(failure) = super::ovf_properties::deliver(cx, record).await {
        cx.warn(format!("{failure:#}")).await;
    }
    match power::restore(cx, &live.moref()).await {
        Ok(true) => {
            record.facts.stage = live.facts.stage;
            anyhow!("{error:#}; the VM was powered on again")
        }
        // It may yet go down, so the next run still owes it a start.
        Ok(false) => anyhow!("{error:#}"),
        Err(second) => {
            anyhow!("{error:#}; the VM is off, and the next `pulumi up` starts it, because: {second:#}")
        }
    }
}

struct Run<'a> {
    cx: &'a Cx,
    plan: &'a Plan,
    goal: VirtualMachine,
    live: &'a VirtualMachine,
    declared: &'a VirtualMachine,
    record: &'a mut VirtualMachine,
    reconfigurer: Reconfigurer<'a>,
    has_stopped: bool,
}

impl Run<'_> {
    /// What can be done while the VM runs comes first, to keep the outage short.
    async fn change(&mut self) -> Result<()> {
        let (cx, live, vm) = (self.cx, self.live, self.live.moref());
        self.goal.labels.apply(cx, &vm, &live.labels).await?;
        if self.goal.name != live.name {
            cx.rename(&vm, &self.goal.name).await?;
            self.reconfigurer.forget();
        }
        let evc = match given(&self.goal.evc_mode) {
            mode if mode != given(&live.evc_mode) => Some(evc::request(cx, &vm, mode).await?),
            _ => None,
        };
        if self.plan.power_before == Power::Suspended && self.plan.power_after != Power::Suspended {
            // Resuming lets the guest shut down properly, and lets hardware be hot-added.
            power::start(cx, &self.goal).await?;
            self.reconfigurer.forget();
        }
        if self.plan.moves_cold {
            self.stop().await?;
        }
        if placement::relocate(cx, &mut self.goal, live, self.declared).await? {
            self.reconfigurer.forget();
        }
        if self.plan.stops() && !self.has_stopped {
            // What the request will be refused for here, such as a missing network, must not cost an outage.
            let config = self.reconfigurer.config().await?;
            if self.goal.devices.controllers == live.devices.controllers {
                main_spec(cx, &config, &self.goal, live, self.declared).await?;
            }
            self.stop().await?;
        }
        if let Some(version) =
            self.goal.settings.hardware_version.filter(|v| Some(*v) > live.settings.hardware_version)
        {
            cx.run(
                "upgrading the hardware",
                api::UpgradeVmTask::new(&vm).with_version(format!("vmx-{version:02}")),
            )
            .await?;
            self.reconfigurer.forget();
        }
        if let Some(request) = evc {
            cx.run("applying the EVC mode", request).await?;
            self.reconfigurer.forget();
        }
        self.reconfigure().await?;
        if live.is_bare() {
            self.record.facts.stage = Some(Stage::Customize);
        }
        Ok(())
    }

    async fn stop(&mut self) -> Result<()> {
        self.cx.proceed()?;
        if self.plan.power_after != Power::Off
            && self.record.facts.stage.is_none_or(|stage| stage > Stage::PowerOn)
        {
            self.record.facts.stage = Some(Stage::PowerOn);
        }
        // A guest that had no address before is not waited for to get one.
        self.record.facts.skips_address_wait = self.live.facts.stage.is_none()
            && !(self.live.tools_running() && given(&self.live.default_ip_address).is_some());
        self.has_stopped = true;
        self.reconfigurer.forget();
        let tools_running = self.live.tools_running() || self.plan.power_before == Power::Suspended;
        power::stop(self.cx, &self.live.moref(), tools_running, &self.goal.timing).await
    }

    async fn reconfigure(&mut self) -> Result<()> {
        let (cx, live, declared) = (self.cx, self.live, self.declared);
        if !live.facts.reports_virtualization_modes
            && !self.has_stopped
            && self.plan.power_before != Power::Off
        {
            // Such a server has no use for them, and may refuse them while the VM runs.
            self.goal.settings.hv_mode = live.settings.hv_mode.clone();
            self.goal.settings.ept_rvi_mode = live.settings.ept_rvi_mode.clone();
        }
        let goal = &self.goal;
        let (wanted, present) = (&goal.devices.controllers, &live.devices.controllers);
        let blank = api::VirtualMachineConfigSpec::new;
        if wanted != present {
            let additions = |config: Config| async move {
                Ok(wanted.additions(present, Hardware(&config)).into_spec(blank()))
            };
            self.reconfigurer.send("changing the controllers", additions).await?;
        }
        let main = |config: Config| async move { main_spec(cx, &config, goal, live, declared).await };
        self.reconfigurer.send("reconfiguring", main).await?;
        self.record.devices = goal.devices.clone();
        if live.facts.ovf_properties.is_some() {
            self.record.guest_data.vapp = declared.guest_data.vapp.clone();
        }

        if wanted != present {
            let removals = |config: Config| async move {
                Ok(wanted.removals(present, Hardware(&config))?.into_spec(blank()))
            };
            self.reconfigurer.send("removing controllers", removals).await?;
        }
        let order = listed(&goal.devices.boot_order);
        let names_devices = declared.devices.boot_order.is_some()
            && (goal.devices.disks != live.devices.disks
                || goal.devices.network_interfaces != live.devices.network_interfaces);
        if order != listed(&live.devices.boot_order) || names_devices {
            let boot = |config: Config| async move {
                let (known, declared) = (Some(&goal.devices), Some(&declared.devices));
                let reading = Reading {
                    hardware: Hardware(&config),
                    known,
                    declared,
                    is_running: false,
                    wants_video_card: false,
                };
                let now = devices::Devices::read(cx, &reading, &[]).await?;
                Ok(if listed(&now.boot_order) == order { blank() } else { boot_order::spec(order, &now) })
            };
            self.reconfigurer.send("setting the boot order", boot).await?;
        }
        Ok(())
    }
}

/// Every change to settings, guest data and devices other than storage controllers, as one request.
async fn main_spec(
    cx: &Cx,
    config: &api::VirtualMachineConfigInfo,
    goal: &VirtualMachine,
    live: &VirtualMachine,
    declared: &VirtualMachine,
) -> Result<api::VirtualMachineConfigSpec> {
    let mut spec = goal.settings.spec(&live.settings, has_two_clock_switches(cx).await?)?;
    spec.set_vm_profile(policies::change(&goal.storage_policy_id, &live.storage_policy_id));
    goal.guest_data.add_changes(&live.guest_data, &mut spec);
    if live.facts.ovf_properties.is_none() {
        let allows_hidden = goal.origin.ovf_deploy.as_ref().is_some_and(|source| source.allows_hidden());
        goal.guest_data.add_vapp_changes(&live.guest_data, config, allows_hidden, &mut spec)?;
    }
    Ok(devices::edits(cx, Hardware(config), goal, live, declared).await?.into_spec(spec))
}
