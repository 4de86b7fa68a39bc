//! Maintenance mode, and emptying a host that leaves its cluster.

use std::sync::{Arc, LazyLock};

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::common::agents::{users_folders, users_machines};
use crate::prelude::*;

/// Without DRS nothing moves the running virtual machines away, and the task would wait for ever.
const SECONDS: i32 = 30 * 60;
/// Copying all that a host's disks hold takes hours.
const EVACUATION_SECONDS: i32 = 24 * 3600;
/// vSAN keeps two copies and a witness of each object, each on a host of its own.
const VSAN_HOSTS: usize = 3;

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
    vsan_mode("evacuateAllData")
}

fn vsan_mode(action: &str) -> api::HostMaintenanceSpec {
    api::HostMaintenanceSpec::new()
        .with_vsan_mode(api::VsanHostDecommissionMode::new().with_object_action(action))
}

/// What the rest of a host's cluster can take over.
#[derive(Default)]
struct Refuge {
    working_hosts: usize,
    has_drs: bool,
}

impl Refuge {
    async fn of(cx: &Cx, host: &MoRef) -> Result<Refuge> {
        let facts: api::HostSystem = cx.vim().read(host, &["parent"]).await?;
        let Some(cluster) = facts.parent().filter(|parent| parent.is::<api::ClusterComputeResource>()) else {
            return Ok(Refuge::default());
        };
        let cluster: api::ComputeResource = cx.vim().read(cluster, &["host", "configurationEx"]).await?;
        let others: Vec<MoRef> = cluster.host().filter(|other| *other != host).cloned().collect();
        let properties = ["runtime.connectionState", "runtime.inMaintenanceMode"];
        let others = cx.vim().read_many::<api::HostSystem>(&others, &properties).await;
        let works = |other: &&api::HostSystem| {
            super::connection_state(other) == Some("connected") && !is_in_maintenance(other)
        };
        let settings = cluster.configuration_ex().and_then(|it| it.downcast::<api::ClusterConfigInfoEx>());
        Ok(Refuge {
            working_hosts: others.iter().flatten().filter(works).count(),
            has_drs: settings.and_then(|it| it.drs_config()?.enabled()) == Some(true),
        })
    }

    /// Asked to move them where it cannot, vCenter waits until someone does so by hand.
    fn takes_stopped_machines(&self) -> bool {
        self.has_drs && self.working_hosts > 0
    }
}

fn is_in_maintenance(host: &api::HostSystem) -> bool {
    host.runtime().and_then(|runtime| runtime.in_maintenance_mode()) == Some(true)
}

pub async fn enter(cx: &Cx, host: &MoRef) -> Result<()> {
    let task = api::EnterMaintenanceModeTask::new(host).with_timeout(SECONDS);
    let moves_stopped = Refuge::of(cx, host).await?.takes_stopped_machines();
    cx.run("entering maintenance mode", task.with_evacuate_powered_off_vms(moves_stopped)).await
}

/// It runs after Ctrl-C too, which must not strand a host that was only passing through.
pub async fn leave(cx: &Cx, host: &MoRef) -> Result<()> {
    let exit = api::ExitMaintenanceModeTask::new(host).with_timeout(SECONDS);
    cx.run_regardless("leaving maintenance mode", exit).await.context("leaving maintenance mode failed")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Departure {
    /// The cluster goes on without the host.
    Alone,
    /// Every host leaves a cluster whose vSAN holds no data, so nothing has anywhere to go.
    WithAll,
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
            was_in_maintenance: is_in_maintenance(&facts),
        }))
    }

    /// Without a spare host vSAN cannot rebuild its copies. Users' data must not be left with fewer, so for
    /// its sake vSAN is still asked to, and refuses. Its own objects only have to stay readable.
    async fn vsan_spec(
        &self,
        cx: &Cx,
        departure: Departure,
        has_spare: bool,
    ) -> Result<api::HostMaintenanceSpec> {
        if departure == Departure::WithAll {
            return Ok(vsan_mode("noAction"));
        }
        if has_spare || self.is_vsan_in_use(cx).await? {
            return Ok(evacuation());
        }
        Ok(vsan_mode("ensureObjectAccessibility"))
    }

    async fn is_vsan_in_use(&self, cx: &Cx) -> Result<bool> {
        let stores = cx.vim().read_related::<api::Datastore>(&self.host, "datastore", &["summary"]).await?;
        let summaries = stores.iter().filter_map(|store| store.summary());
        let vsan: Vec<_> =
            summaries.filter(|it| it.r#type() == Some("vsan")).filter_map(|it| it.datastore()).collect();
        for store in vsan {
            if !users_machines(cx, store).await?.is_empty() || !users_folders(cx, store).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Machines that nothing moves away leave with the host, and would then be cut off from vSAN.
    async fn review_stranded_machines(&self, cx: &Cx) -> Result<()> {
        let names: Vec<String> =
            users_machines(cx, &self.host).await?.into_iter().map(|(_, name)| name).collect();
        if names.is_empty() {
            return Ok(());
        }
        let (host, names) = (&self.name, names.join(", "));
        ensure!(
            !(self.has_vsan && self.is_vsan_in_use(cx).await?),
            "{host} would take {names} out of vSAN's reach, since DRS cannot move them; move them to another host first"
        );
        cx.warn(format!(
            "DRS cannot move these machines, so those that are off leave the cluster with {host}: {names}"
        ))
        .await;
        Ok(())
    }

    /// Leaves the host in maintenance mode, with no running machine and no data that its cluster needs.
    pub async fn drain(&self, cx: &Cx, departure: Departure, seconds: Option<i32>) -> Result<()> {
        let refuge = Refuge::of(cx, &self.host).await?;
        let (is_alone, has_spare) = (departure == Departure::Alone, refuge.working_hosts >= VSAN_HOSTS);
        if is_alone && !refuge.takes_stopped_machines() {
            self.review_stranded_machines(cx).await?;
        }
        let spec = if self.has_vsan { Some(self.vsan_spec(cx, departure, has_spare).await?) } else { None };
        match (self.was_in_maintenance, self.has_vsan && is_alone) {
            (true, false) => return Ok(()),
            // By default that mode leaves vSAN's data on the host, and only entering it can move the data.
            (true, true) => leave(cx, &self.host).await?,
            (false, _) => {}
        }
        let enter = api::EnterMaintenanceModeTask::new(&self.host)
            .with_timeout(seconds.unwrap_or(if self.has_vsan { EVACUATION_SECONDS } else { SECONDS }))
            .with_evacuate_powered_off_vms(is_alone && refuge.takes_stopped_machines())
            .with_maintenance_spec(spec);
        let drained = cx.run(&format!("putting {} in maintenance mode", self.name), enter).await;
        if drained.is_err() && self.was_in_maintenance {
            let back = api::EnterMaintenanceModeTask::new(&self.host).with_timeout(SECONDS);
            if let Err(error) = cx.run_regardless("returning to maintenance mode", back).await {
                cx.warn(format!("{} is no longer in maintenance mode: {error}", self.name)).await;
            }
        }
        if self.has_vsan && is_alone && !has_spare {
            return drained
                .context("vSAN has no spare host for its data; add one, or empty the vSAN datastore");
        }
        drained
    }
}
