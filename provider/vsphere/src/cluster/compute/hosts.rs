//! Moving hosts into and out of a cluster.

use crate::cluster::configuration::missing_from;
use crate::common::agents::users_machines;
use crate::common::inventory::paths::{self, FolderKind};
use crate::hosts::maintenance::{self, Departure, Leaver};
use crate::prelude::*;

const EXIT_TIMEOUT: i32 = 3600;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hosts {
    /// The hosts to move into the cluster. One that is taken off the list is drained and becomes standalone;
    /// dropping the whole property leaves them all. Hosts that others add are left alone.
    #[schemars(transform = set().kept().length(0, 96).valid(ids::host))]
    host_system_ids: Option<Vec<String>>,
    /// Says that `Host` resources put the hosts in the cluster, so that it never moves one itself.
    #[schemars(transform = local().default(false).conflicts_with(&["hostSystemIds"]))]
    host_managed: Option<bool>,
    /// Seconds that a host may take to enter or leave maintenance mode when it moves; 0 is no limit.
    #[schemars(transform = local().default(EXIT_TIMEOUT).between(0, 604_800))]
    host_cluster_exit_timeout: Option<i32>,
    /// Whether deleting the cluster first turns HA off and makes all its hosts standalone. Their machines
    /// must be stopped, and go with them.
    #[schemars(transform = local().default(false))]
    force_evacuate_on_destroy: Option<bool>,
}

impl Hosts {
    pub fn of(ids: Vec<String>) -> Hosts {
        Hosts {
            host_system_ids: Some(ids),
            host_managed: None,
            host_cluster_exit_timeout: None,
            force_evacuate_on_destroy: None,
        }
    }

    pub fn leave_on_destroy(&self) -> bool {
        self.force_evacuate_on_destroy == Some(true) && self.host_managed != Some(true)
    }

    pub fn review(&self, live: &Hosts, report: &mut Report) {
        for host in missing_from(&self.host_system_ids, &live.host_system_ids) {
            report.warn(format!(
                "hostSystemIds: {host} will enter maintenance mode, which moves its machines away, and leave the cluster"
            ));
        }
    }

    /// Moves in the hosts that `live` lacks.
    pub async fn admit(&self, cx: &Cx, cluster: &MoRef, live: &Hosts) -> Result<()> {
        for id in missing_from(&live.host_system_ids, &self.host_system_ids) {
            let _turn = maintenance::turn(cx).await?;
            let host = self.host(cx, id).await?;
            let host = host.with_context(|| format!("hostSystemIds: there is no host {id}; use getHost"))?;
            if host.facts.parent() != Some(cluster) {
                let join = api::MoveIntoTask::new(cluster).with_host([&host.moref]);
                let doing = format!("moving {} into the cluster", host.name());
                host.relocate(cx, Departure::Alone, cx.run(&doing, join)).await?;
            }
        }
        Ok(())
    }

    /// Moves out the hosts that only `live` has.
    pub async fn release(&self, cx: &Cx, cluster: &MoRef, live: &Hosts) -> Result<()> {
        for id in missing_from(&self.host_system_ids, &live.host_system_ids) {
            self.evict(cx, cluster, id, Departure::Alone).await?;
        }
        Ok(())
    }

    pub async fn release_all(&self, cx: &Cx, cluster: &MoRef) -> Result<()> {
        for id in self.host_system_ids.iter().flatten() {
            self.evict(cx, cluster, id, Departure::WithAll).await?;
        }
        Ok(())
    }

    async fn evict(&self, cx: &Cx, cluster: &MoRef, id: &str, departure: Departure) -> Result<()> {
        let _turn = maintenance::turn(cx).await?;
        let Some(host) = self.host(cx, id).await?.filter(|host| host.facts.parent() == Some(cluster)) else {
            return Ok(());
        };
        let datacenter = cx.vim().locate(cluster).await?.datacenter_path();
        let datacenter = datacenter.context("the cluster lies in no datacenter")?;
        let folder = paths::find_folder(cx, "hostSystemIds", &datacenter, FolderKind::Host, "").await?;
        let leave = api::MoveIntoFolderTask::new(&folder).with_list([&host.moref]);
        host.relocate(cx, departure, cx.run(&format!("moving {} out of the cluster", host.name()), leave))
            .await
    }

    async fn host(&self, cx: &Cx, id: &str) -> Result<Option<Host>> {
        let moref = MoRef::of::<api::HostSystem>(id);
        let facts = cx.vim().try_read(&moref, &["name", "parent"]).await?;
        let timeout = self.host_cluster_exit_timeout.unwrap_or(EXIT_TIMEOUT);
        Ok(facts.map(|facts| Host { moref, facts, timeout }))
    }
}

/// The last host has nowhere to send running machines, which is better found out before the first has left.
pub async fn require_stopped(cx: &Cx, pool: &MoRef) -> Result<()> {
    let (machines, names): (Vec<_>, Vec<_>) = users_machines(cx, pool).await?.into_iter().unzip();
    let states = cx.vim().read_many::<api::VirtualMachine>(&machines, &["runtime.powerState"]).await;
    for (name, state) in names.iter().zip(states) {
        ensure!(
            state?.runtime().and_then(|it| it.power_state()) != Some("poweredOn"),
            "it was not deleted, because {name} is running; stop or move all of its machines first"
        );
    }
    Ok(())
}

struct Host {
    moref: MoRef,
    facts: api::HostSystem,
    timeout: i32,
}

impl Host {
    fn name(&self) -> &str {
        self.facts.name().unwrap_or(&self.moref.id)
    }

    /// Carries out a move, and leaves the host in the mode that it was found in.
    async fn relocate(
        &self,
        cx: &Cx,
        departure: Departure,
        step: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let Some(leaver) = Leaver::of(cx, &self.moref).await? else { return step.await };
        leaver.drain(cx, departure, Some(self.timeout)).await.context(
            "hostSystemIds: a host moves only without running machines; move or stop them, or raise \
             hostClusterExitTimeout",
        )?;
        let moved = step.await;
        if leaver.was_in_maintenance {
            return moved;
        }
        // Also after a failure or Ctrl-C, because nothing would bring the host back into service later.
        let exit = api::ExitMaintenanceModeTask::new(&self.moref).with_timeout(self.timeout);
        let doing = format!("taking {} out of maintenance mode", self.name());
        let restored = cx.run_regardless(&doing, exit).await;
        moved.and(restored.with_context(|| format!("{doing} failed; do so in vCenter")))
    }
}
