use crate::common::inventory::paths::FolderKind;
use crate::common::inventory::search;
use crate::prelude::*;

/// Finds a distributed switch by its name.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetDistributedVirtualSwitch {
    /// The switch's name, or its path.
    name: String,
    /// The datacenter to look in. By default, all of them.
    #[schemars(transform = valid(ids::datacenter))]
    datacenter_id: Option<String>,
    /// The switch's UUID.
    #[schemars(transform = output())]
    id: Option<String>,
    /// The names of its uplinks.
    #[schemars(transform = output())]
    uplinks: Option<Vec<String>>,
}

impl Function for GetDistributedVirtualSwitch {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getDistributedVirtualSwitch:getDistributedVirtualSwitch";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        cx.require_vcenter("a distributed switch").await?;
        let (datacenter, what) = (self.datacenter_id.as_deref(), "distributed switch");
        let switch = search::find::<api::DistributedVirtualSwitch>(
            cx,
            datacenter,
            FolderKind::Network,
            &self.name,
            what,
        )
        .await?;
        let config = super::read_config(cx, &switch).await?;
        Ok(Self { id: config.uuid().map(str::to_owned), uplinks: super::uplinks_of(&config), ..self })
    }
}
