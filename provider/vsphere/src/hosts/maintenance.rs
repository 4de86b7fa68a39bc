//! Maintenance mode, and emptying a host that leaves its cluster.

use std::sync::{Arc, LazyLock};

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::prelude::*;

/// Without DRS nothing moves the running virtual machines away, and the task would wait for ever.
const SECONDS: i32 = 30 * 60;
/// Copying all that a host's disks hold takes hours.
const EVACUATION_SECONDS: i32 = 24 * 3600;

/// One host gives up its machines or data at a time. Otherwise two could drain into each other, or take both
/// copies of a vSAN object away, and two clusters could hand the same host over at once.
pub async fn turn(cx: &Cx) -> Result<OwnedMutexGuard<()>> {
    static TURN: LazyLock<Arc<Mutex<()>>> = LazyLock::new(Arc::default);
    cx.until_interrupted(async {
        Ok(cx.showing("waiting for another host", TURN.clone().lock_owned()).await)
    })
    .await
}

/// Moves all of vSAN's data off a host or disk, so that no object is left with fewer copies.
pub fn evacuation() -> api::HostMaintenanceSpec {
    let mode = api::VsanHostDecommissionMode::new().with_object_action("evacuateAllData");
    api::HostMaintenanceSpec::new().with_vsan_mode(mode)
}

pub async fn enter(cx: &Cx, host: &MoRef) -> Result<()> {
    let task = api::EnterMaintenanceModeTask::new(host).with_timeout(SECONDS);
    cx.run("entering maintenance mode", task.with_evacuate_powered_off_vms(true)).await
}

/// It runs after Ctrl-C too, which must not strand a host that was only passing through.
pub async fn leave(cx: &Cx, host: &MoRef) -> Result<()> {
    let exit = api::ExitMaintenanceModeTask::new(host).with_timeout(SECONDS);
    cx.run_regardless("leaving maintenance mode", exit).await.context("leaving maintenance mode failed")
}

/// A connected host that is about to leave its cluster.
pub struct Leaver {
    host: MoRef,
    name: String,
    pub has_vsan: bool,
    pub was_in_maintenance: bool,
}

impl Leaver {
    /// `None` for a host that is in no cluster or out of reach. The caller has its [`turn`].
    pub async fn of(cx: &Cx, host: &MoRef) -> Result<Option<Leaver>> {
        let properties = [
            "name",
            "parent",
            "runtime.inMaintenanceMode",
            "runtime.connectionState",
            "config.vsanHostConfig",
        ];
        let facts: api::HostSystem = cx.vim().read(host, &properties).await?;
        let is_member = facts.parent().is_some_and(MoRef::is::<api::ClusterComputeResource>);
        Ok((is_member && super::connection_state(&facts) == Some("connected")).then(|| Leaver {
            host: host.clone(),
            name: facts.name().unwrap_or(&host.id).to_owned(),
            has_vsan: facts.config().and_then(|config| config.vsan_host_config()?.enabled()) == Some(true),
            was_in_maintenance: facts.runtime().and_then(|runtime| runtime.in_maintenance_mode())
                == Some(true),
        }))
    }

    /// Leaves the host in maintenance mode, with no running machine and none of vSAN's data.
    pub async fn drain(&self, cx: &Cx, seconds: Option<i32>) -> Result<()> {
        match (self.was_in_maintenance, self.has_vsan) {
            (true, false) => return Ok(()),
            // By default that mode leaves vSAN's data on the host, and only entering it can move the data.
            (true, true) => leave(cx, &self.host).await?,
            (false, _) => {}
        }
        let enter = api::EnterMaintenanceModeTask::new(&self.host)
            .with_timeout(seconds.unwrap_or(if self.has_vsan { EVACUATION_SECONDS } else { SECONDS }))
            .with_evacuate_powered_off_vms(true)
            .with_maintenance_spec(self.has_vsan.then(evacuation));
        let drained = cx.run(&format!("putting {} in maintenance mode", self.name), enter).await;
        if drained.is_err() && self.was_in_maintenance {
            let back = api::EnterMaintenanceModeTask::new(&self.host).with_timeout(SECONDS);
            if let Err(error) = cx.run_regardless("returning to maintenance mode", back).await {
                cx.warn(format!("{} is no longer in maintenance mode: {error}", self.name)).await;
            }
        }
        drained
    }
}
