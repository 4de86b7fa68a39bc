//! Guest customization: what a program can say, what vSphere would reject, and the request.

mod options;
mod spec;
mod validate;

pub use self::options::{Customization, Interface, LinuxOptions, WindowsOptions};
pub use self::spec::static_addresses;
use super::{VirtualMachine, listed, timing};
use crate::connection::{Deadline, is_fault};
use crate::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Customize {
    #[serde(flatten)]
    pub options: Customization,
    /// Minutes to wait for customization to end; below 1 does not wait.
    #[schemars(transform = local().default(10))]
    pub timeout: Option<i32>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredCustomization {
    /// The specification's name, which is a `GuestOsCustomization`'s id.
    pub id: String,
    /// Minutes to wait for customization to end; below 1 does not wait.
    #[schemars(transform = local().default(10))]
    pub timeout: Option<i32>,
}

/// The customization that a VM's program asks for, if any.
pub async fn spec_for(cx: &Cx, vm: &VirtualMachine) -> Result<Option<api::CustomizationSpec>> {
    let Some(clone) = &vm.origin.clone else { return Ok(None) };
    if let Some(stored) = &clone.customization_spec {
        return stored_spec(cx, &stored.id).await.map(Some);
    }
    Ok(clone
        .customize
        .as_ref()
        .map(|customize| customize.options.spec(listed(&vm.devices.network_interfaces).len())))
}

pub async fn stored_spec(cx: &Cx, name: &str) -> Result<api::CustomizationSpec> {
    let manager = cx.vim().manager(api::ServiceContent::customization_spec_manager).await?;
    let missing = || {
        format!(
            "clone.customizationSpec.id: vCenter has no customization specification {name}; use the id from getGuestOsCustomization"
        )
    };
    match cx.vim().call(api::GetCustomizationSpec::new(manager).with_name(name)).await.map_err(Into::into) {
        Err(error) if is_fault::<api::NotFound>(&error) => Err(anyhow!(missing())),
        item => item?.spec().cloned().with_context(missing),
    }
}

/// `None` if the program does not want to wait.
pub fn deadline(vm: &VirtualMachine) -> Option<Deadline> {
    let clone = vm.origin.clone.as_ref()?;
    match &clone.customization_spec {
        Some(stored) => timing::minutes(stored.timeout, "clone.customizationSpec.timeout"),
        None => timing::minutes(clone.customize.as_ref()?.timeout, "clone.customize.timeout"),
    }
}
