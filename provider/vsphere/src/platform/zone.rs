use serde_json::{Value, json};
use vim::RestPath;

use super::checks;
use super::objects::{Object, ZONES, except};
use crate::common::checks::added;
use crate::common::release::VSPHERE_8;
use crate::common::set_order::in_set_order;
use crate::prelude::*;
use crate::provider::send_confirmed;

/// A vSphere Zone: clusters that fail together, which a Supervisor can spread across. Needs vCenter 8.
/// It is not deleted while it has clusters that the program does not name.
///
/// Import: by name.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Zone {
    /// Its name, in lower-case letters, digits and hyphens.
    #[schemars(transform = auto_named().replace().length(1, 63).valid(checks::dns_label))]
    name: String,
    /// What it stands for.
    #[schemars(transform = replace().default(""))]
    description: Option<String>,
    /// The clusters in it. Those that others add stay.
    #[schemars(transform = set().valid(ids::cluster))]
    cluster_ids: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Info {
    description: Option<String>,
}

fn associations(zone: &str) -> RestPath {
    RestPath::new(ZONES).segment("cluster").segment(zone).segment("associations")
}

async fn clusters(cx: &Cx, zone: &str) -> Result<Vec<String>> {
    Ok(cx.vim().rest().get(associations(zone)).await?)
}

async fn set_membership(cx: &Cx, zone: &str, cluster: &str, is_member: bool) -> Result<()> {
    let (action, body) = (if is_member { "add" } else { "remove" }, [cluster]);
    let send = || cx.vim().rest().post::<Value>(associations(zone).query("action", action), &body);
    let confirm = async {
        let is_listed = clusters(cx, zone).await?.iter().any(|listed| listed == cluster);
        Ok((is_listed == is_member).then_some(Value::Null))
    };
    let reply = send_confirmed(cx, send, confirm)
        .await
        .with_context(|| format!("clusterIds: cannot {action} {cluster}"))?;
    ensure!(
        reply["success"] != false,
        "clusterIds: vCenter did not {action} {cluster}; check that it exists and is in no other zone ({reply})"
    );
    Ok(())
}

impl Resource for Zone {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/zone:Zone";

    fn privileges(needs: &mut Privileges) {
        needs.manage(Place::ROOT, &["Zone.Manage"]).likely();
        needs
            .set(
                &["clusterIds"],
                Place::newly_named(Scope::Cluster, "each cluster that joins", "clusterIds[*]"),
                &["Zone.ObjectAttachable"],
            )
            .likely();
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let (checks, target, live) = (Checks::of(cx, preflight), preflight.target, preflight.live);
        if checks.require(VSPHERE_8.require(cx, "a Zone")).await.is_none() {
            return Ok(());
        }
        let joining =
            added(target.cluster_ids.iter().flatten(), live.and_then(|live| live.cluster_ids.as_ref()));
        tokio::join!(
            checks.objects("clusterIds", Scope::Cluster, &joining),
            Object::Zone(&target.name).check_name(&checks, "name", &target.name)
        );
        Ok(())
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let spec = json!({"zone": self.name, "description": self.description});
        Object::Zone(&self.name).create_named(cx, &self.name, ZONES, spec).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(Info { description }) = Object::Zone(query.id).find(cx).await? else { return Ok(None) };
        let cluster_ids = Some(clusters(cx, query.id).await?);
        Ok(Some(Zone { name: query.id.to_owned(), description, cluster_ids }))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (live, target) = (&update.live.cluster_ids, &update.target.cluster_ids);
        for cluster in except(live, target) {
            set_membership(cx, &update.id, &cluster, false).await?;
        }
        for cluster in except(target, live) {
            set_membership(cx, &update.id, &cluster, true).await?;
        }
        Ok(())
    }

    async fn delete(&self, cx: &Cx, deletion: Deletion<'_, Self>) -> Result<()> {
        let (id, owned) = (deletion.id, deletion.owned()?);
        let foreign = except(&self.cluster_ids, &owned.cluster_ids);
        if !foreign.is_empty() {
            bail!(
                "the zone {id} still has {}; take that out of the zone, or name it in clusterIds",
                foreign.join(", ")
            );
        }
        for cluster in self.cluster_ids.iter().flatten() {
            set_membership(cx, id, cluster, false).await?;
        }
        Object::Zone(id).remove(cx).await
    }
}

/// Finds a vSphere Zone. Needs vCenter 8.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetZone {
    /// Its name.
    name: String,
    /// Its id, which is its name.
    #[schemars(transform = output())]
    id: Option<String>,
    /// What it stands for.
    #[schemars(transform = output())]
    description: Option<String>,
    /// The clusters in it.
    #[schemars(transform = output())]
    cluster_ids: Option<Vec<String>>,
}

impl Function for GetZone {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getZone:getZone";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        VSPHERE_8.require(cx, "getZone").await?;
        let name = self.name;
        let Info { description } = (Object::Zone(&name).find(cx).await?)
            .with_context(|| format!("name: there is no zone named {name:?}; check its spelling"))?;
        let cluster_ids = Some(in_set_order(clusters(cx, &name).await?));
        Ok(Self { id: Some(name.clone()), name, description, cluster_ids })
    }
}
