//! A cluster's desired image.

use serde_json::{Value, json};

use super::{Pending, as_task, cluster_path, open_draft, run};
use crate::prelude::*;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostImage {
    /// The version of the base image, one of those from `getHostBaseImages`.
    #[schemars(transform = length(1, 255))]
    esx_version: Option<String>,
    /// Drivers and other components on top of it. Those that others add are left alone.
    #[schemars(transform = keyed_by(&["key"]))]
    components: Option<Vec<Component>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Component {
    /// The component's key, as an `OfflineSoftwareDepot` reports it.
    #[schemars(transform = length(1, 255))]
    key: Option<String>,
    /// Its version.
    #[schemars(transform = length(1, 255))]
    version: Option<String>,
}

const ENABLEMENT: &str = "enablement/software";

impl HostImage {
    /// `None` if the cluster is not managed with an image.
    pub async fn read(cx: &Cx, cluster_id: &str) -> Result<Option<HostImage>> {
        let failed = "hostImage: cannot read the cluster's image";
        let enablement: Value =
            cx.vim().rest().get(cluster_path(cluster_id, ENABLEMENT)).await.context(failed)?;
        if enablement["enabled"] != true {
            return Ok(None);
        }
        let software: Value =
            cx.vim().rest().get(cluster_path(cluster_id, "software")).await.context(failed)?;
        let version = |of: &Value| of["version"].as_str().map(str::to_owned);
        let components = software["components"].as_object().into_iter().flatten();
        let components =
            components.map(|(key, it)| Component { key: Some(key.clone()), version: version(it) });
        Ok(Some(HostImage {
            esx_version: version(&software["base_image"]),
            components: Some(components.collect()),
        }))
    }

    pub fn validate(&self, report: &mut Report) {
        for (index, _) in self.components.iter().flatten().enumerate().filter(|(_, it)| it.key.is_none()) {
            report.refuse(format!("hostImage.components[{index}].key"), "is required; name the component");
        }
    }

    fn versions(&self) -> BTreeMap<&str, Option<&str>> {
        self.components
            .iter()
            .flatten()
            .filter_map(|it| Some((it.key.as_deref()?, it.version.as_deref())))
            .collect()
    }

    pub async fn apply(&self, cx: &Cx, cluster_id: &str) -> Result<()> {
        let live = match HostImage::read(cx, cluster_id).await? {
            Some(live) => live,
            None => self.enable(cx, cluster_id).await?,
        };
        if (&self.esx_version, self.versions()) == (&live.esx_version, live.versions()) {
            return Ok(());
        }
        self.commit(cx, cluster_id, &live).await.context("hostImage")
    }

    /// Makes the cluster one that is managed with an image, and gives that image.
    async fn enable(&self, cx: &Cx, cluster_id: &str) -> Result<HostImage> {
        ensure!(
            self.esx_version.is_some(),
            "hostImage.esxVersion is required for a cluster's first image; use getHostBaseImages"
        );
        let base = HostImage { esx_version: self.esx_version.clone(), components: None };
        base.commit(cx, cluster_id, &HostImage { esx_version: None, components: None })
            .await
            .context("hostImage")?;
        let (path, spec) =
            (as_task(cluster_path(cluster_id, ENABLEMENT)), json!({"skip_software_check": false}));
        run(cx, "turning hostImage on", cx.vim().rest().put(path, &spec)).await?;
        Ok(base)
    }

    async fn commit(&self, cx: &Cx, cluster_id: &str, live: &HostImage) -> Result<()> {
        let (rest, wanted, present) = (cx.vim().rest(), self.versions(), live.versions());
        let draft = open_draft(cx, cluster_path(cluster_id, "software/drafts"), Value::Null).await?;
        let fill_in = async {
            let software = draft.clone().segment("software");
            if self.esx_version != live.esx_version {
                let spec = json!({"version": self.esx_version});
                rest.put::<Value>(software.clone().segment("base-image"), &spec).await?;
            }
            if wanted != present {
                let set: BTreeMap<_, _> =
                    wanted.iter().filter(|(key, it)| present.get(*key) != Some(it)).collect();
                let delete: Vec<_> = present.keys().filter(|key| !wanted.contains_key(*key)).collect();
                let spec = json!({"components_to_set": set, "components_to_delete": delete});
                rest.patch(software.segment("components"), &spec).await?;
            }
            Ok(())
        };
        let (pending, doing, spec) = (Pending::Draft(draft.clone()), "committing the image", json!({}));
        let commit = rest.post::<String>(as_task(draft.clone().query("action", "commit")), &spec);
        let task = pending.submit(cx, doing, fill_in, commit).await?;
        pending.follow(cx, doing, &task).await.map(drop)
    }
}
