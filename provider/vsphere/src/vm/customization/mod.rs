//! Guest customization: what vSphere would reject, and the request.

mod spec;
mod validate;

pub use self::spec::static_addresses;
use super::schema::*;
use crate::common::customization::stored;
use crate::prelude::*;
use crate::provider::Deadline;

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

async fn stored_spec(cx: &Cx, name: &str) -> Result<api::CustomizationSpec> {
    stored(cx, name).await?.and_then(|item| item.spec().cloned()).with_context(|| {
        format!(
            "clone.customizationSpec.id: vCenter has no customization specification {name}; use the id from getGuestOsCustomization"
        )
    })
}

impl StoredCustomization {
    /// Refuses what vSphere would refuse only after the copy. A preview cannot ask this, because the same
    /// run may yet make or change the specification.
    pub async fn require_fit(&self, cx: &Cx, vm: &VirtualMachine, source: &VirtualMachine) -> Result<()> {
        let spec = stored_spec(cx, &self.id).await?;
        let identity = spec.identity().context("the server gave an incomplete specification")?;
        let is_linux = identity.is::<api::CustomizationLinuxPrep>();
        let is_windows =
            identity.is::<api::CustomizationSysprep>() || identity.is::<api::CustomizationSysprepText>();
        let guest = vm
            .settings
            .guest_id
            .as_ref()
            .or(source.settings.guest_id.as_ref())
            .map_or("other", String::as_str);
        let is_other_family =
            if guest.starts_with("win") { is_linux } else { is_windows && !guest.starts_with("other") };
        ensure!(
            !is_other_family,
            "clone.customizationSpec.id does not fit the guest {guest}; use a specification for its kind"
        );

        let adapters = vm.devices.network_interfaces.as_ref().or(source.devices.network_interfaces.as_ref());
        let (wanted, present) = (spec.nic_setting_map().count(), adapters.map_or(0, Vec::len));
        // A specification for cloud-init has no list of adapters.
        ensure!(
            wanted == present || !(is_linux || is_windows),
            "clone.customizationSpec.id is for {wanted} adapters, and the VM has {present}; make the two agree"
        );
        Ok(())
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
