use super::resource::GuestOsCustomization;
use crate::common::customization::{Adapter, Linux, Windows};
use crate::prelude::*;

/// Finds a customization specification that vCenter stores.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetGuestOsCustomization {
    /// Its name.
    name: String,
    /// Its id, which is its name.
    #[schemars(transform = output())]
    id: Option<String>,
    /// The family of guests that it is for: `Linux` or `Windows`.
    #[schemars(transform = output())]
    r#type: Option<String>,
    /// What it is for.
    #[schemars(transform = output())]
    description: Option<String>,
    /// What it does to a guest, as a list of one.
    #[schemars(transform = output())]
    specs: Option<Vec<Spec>>,
    /// A text that changes whenever it does.
    #[schemars(transform = output())]
    change_version: Option<String>,
    /// When it last changed.
    #[schemars(transform = output())]
    last_update_time: Option<String>,
}

/// What a customization does to a guest.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The identity of a Linux guest, as a list of one or none.
    linux_options: Vec<Linux>,
    /// The identity of a Windows guest, as a list of one or none.
    windows_options: Vec<Windows>,
    /// The Sysprep answer file, if it has one.
    #[schemars(transform = always())]
    windows_sysprep_text: Option<Secret>,
    /// One entry for each network adapter.
    #[schemars(transform = always())]
    network_interfaces: Option<Vec<Adapter>>,
    /// The DNS servers.
    #[schemars(transform = always())]
    dns_server_lists: Option<Vec<String>>,
    /// The domains to search.
    #[schemars(transform = always())]
    dns_suffix_lists: Option<Vec<String>>,
}

impl Function for GetGuestOsCustomization {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getGuestOsCustomization:getGuestOsCustomization";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let GuestOsCustomization { name, r#type, description, spec, change_version, last_update_time } =
            (GuestOsCustomization::named(cx, &self.name).await?).with_context(|| {
                format!("there is no customization named {:?}; check its spelling", self.name)
            })?;
        let mut windows_options = spec.windows_options;
        if let Some(windows) = &mut windows_options {
            windows.domain_admin_password.get_or_insert_with(|| Secret::from(String::new()));
        }
        let specs = Some(vec![Spec {
            linux_options: spec.linux_options.into_iter().collect(),
            windows_options: windows_options.into_iter().collect(),
            windows_sysprep_text: spec.windows_sysprep_text,
            network_interfaces: spec.network_interfaces,
            dns_server_lists: spec.dns_server_lists,
            dns_suffix_lists: spec.dns_suffix_lists,
        }]);
        Ok(Self {
            id: Some(name.clone()),
            name,
            r#type: Some(r#type),
            description,
            specs,
            change_version,
            last_update_time,
        })
    }
}
