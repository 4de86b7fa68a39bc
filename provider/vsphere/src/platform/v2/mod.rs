//! A Supervisor on a cluster or across zones, through the API that vCenter 8 added.

mod edge;
mod network;
mod settings;
mod wire;

use serde_json::json;
use vim::RestPath;

use super::checks;
use super::objects::{Object, SUPERVISORS, Status, unfinished, without_nulls};
use super::supervisor_api::{REPLACEMENT_WARNING, require_no_namespaces};
use crate::connection::send_checked;
use crate::prelude::*;
use settings::{ControlPlane, Workloads};

/// A Supervisor on one cluster or across zones. It is created once it runs, and is not deleted while it has
/// namespaces. Its settings are compared with the last program, not with vCenter, so that an edit in the
/// vSphere Client never replaces it. Needs vCenter 8.
///
/// Import: by id or by name. The first `controlPlane` and `workloads` that the program then gives are taken
/// on trust.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SupervisorV2 {
    /// Its name.
    #[schemars(transform = auto_named().replace())]
    name: String,
    /// The id of the one cluster that it runs on. Give this or `zones`.
    #[schemars(transform = replace().valid(ids::cluster).conflicts_with(&["zones"]))]
    cluster: Option<String>,
    /// The names of the zones that it spreads across.
    #[schemars(transform = replace().set().exclusive())]
    zones: Option<Vec<String>>,
    /// The machines that run Kubernetes itself. Required, except after an import.
    #[schemars(transform = replace().write_only())]
    control_plane: Option<ControlPlane>,
    /// The networks, storage and images of what runs on it. Required, except after an import.
    #[schemars(transform = replace().write_only())]
    workloads: Option<Workloads>,
    #[serde(rename = "__starting")]
    #[schemars(transform = optional_output())]
    starting: Option<bool>,
}

#[derive(Deserialize)]
struct Summary {
    name: String,
    #[serde(flatten)]
    status: Status,
}

#[derive(Deserialize)]
struct Summaries {
    items: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    supervisor: String,
    info: Summary,
}

#[derive(Deserialize)]
struct Placement {
    zone: String,
    clusters: Vec<String>,
}

async fn named(cx: &Cx, name: &str) -> Result<Option<String>> {
    let all: Summaries = cx.vim().rest().get(RestPath::new(SUPERVISORS).segment("summaries")).await?;
    let mut ids =
        all.items.into_iter().filter(|listed| listed.info.name == name).map(|listed| listed.supervisor);
    match (ids.next(), ids.next()) {
        (Some(one), Some(other)) => bail!("the Supervisors {one} and {other} are both named {name:?}"),
        (only, _) => Ok(only),
    }
}

async fn topology(cx: &Cx, id: &str) -> Result<Vec<Placement>> {
    Ok(cx.vim().rest().get(RestPath::new(SUPERVISORS).segment(id).segment("topology")).await?)
}

impl SupervisorV2 {
    fn zones(&self) -> Option<&Vec<String>> {
        self.zones.as_ref().filter(|zones| !zones.is_empty())
    }
}

impl Resource for SupervisorV2 {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/supervisorV2:SupervisorV2";
    const REPLACEMENT_WARNING: Option<&str> = Some(REPLACEMENT_WARNING);
    /// The new one would claim the old one's clusters or addresses.
    const DELETES_FIRST: bool = true;

    fn review_create(&self, report: &mut Report) {
        if given(&self.cluster).is_none() && self.zones().is_none() {
            report.refuse("cluster", "is required unless zones is set; give one of them");
        }
        match &self.control_plane {
            Some(control_plane) => control_plane.network.review(report),
            None => report.refuse("controlPlane", "is required for a new Supervisor; give it a value"),
        }
        match &self.workloads {
            Some(workloads) => workloads.network.review(report),
            None => report.refuse("workloads", "is required for a new Supervisor; give it a value"),
        }
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        cx.require_vcenter("a SupervisorV2").await?;
        if let Some(id) = named(cx, &self.name).await? {
            return Err(cx.name_conflict(&self.name, &id));
        }
        let path = match given(&self.cluster) {
            Some(id) => RestPath::new(SUPERVISORS).segment(id).query("action", "enable_on_compute_cluster"),
            None => RestPath::new(SUPERVISORS).query("action", "enable_on_zones"),
        };
        let spec = wire::translate(without_nulls(json!({
            "name": self.name,
            "zones": self.zones(),
            "controlPlane": self.control_plane,
            "workloads": self.workloads,
        })));
        self.starting = Some(true);
        let send = || cx.vim().rest().post(path.clone(), &spec);
        send_checked(cx, send, named(cx, &self.name)).await.context("cannot enable the Supervisor")
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<String> {
        if checks::supervisor(given).is_ok() {
            return Ok(given.to_owned());
        }
        (named(cx, given).await?)
            .with_context(|| format!("there is no Supervisor named {given:?}; give its id or its name"))
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(summary) = Object::Supervisor(query.id).find::<Summary>(cx).await? else { return Ok(None) };
        let placements = topology(cx, query.id).await?;
        let mut clusters = placements.iter().flat_map(|placement| &placement.clusters);
        let only_cluster = clusters.next().filter(|_| clusters.next().is_none());
        // Reporting a rename or a new zone as drift would have the next `up` replace the Supervisor.
        let known = query.known;
        let zones = known.and_then(Self::zones).cloned();
        Ok(Some(Self {
            name: known.map_or(summary.name, |known| known.name.clone()),
            cluster: known.and_then(|k| given(&k.cluster)).map(String::from).or(only_cluster.cloned()),
            zones: zones
                .or_else(|| Some(placements.iter().map(|placement| placement.zone.clone()).collect())),
            control_plane: None,
            workloads: None,
            starting: summary.status.still_starting(known.and_then(|known| known.starting)),
        }))
    }

    fn trim_import(&mut self) {
        self.zones.take_if(|_| self.cluster.is_some());
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        Object::Supervisor(&update.id).wait_until_running(cx).await
    }

    async fn delete(&self, cx: &Cx, id: &str) -> Result<()> {
        require_no_namespaces(cx, Object::Supervisor(id), &[]).await?;
        // Disabling any one of its clusters disables it all.
        let cluster = topology(cx, id).await?.into_iter().flat_map(|placement| placement.clusters).next();
        let cluster = cluster.context("it has no cluster to disable; remove it in the vSphere Client")?;
        Object::Cluster(&cluster).remove(cx).await?;
        Object::Supervisor(id).wait_until_gone(cx).await
    }

    fn unfinished(&self) -> Option<framework::Unfinished> {
        unfinished(self.starting)
    }
}
