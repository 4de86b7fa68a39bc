//! The requests for vApp properties.

use crate::prelude::*;
use crate::vm::observe::guest_data::{names_of, vapp_properties};
use crate::vm::schema::*;

pub fn add_vapp_changes(
    values: &Strings,
    config: &api::VirtualMachineConfigInfo,
    allows_hidden: bool,
    spec: &mut api::VirtualMachineConfigSpec,
) -> Result<()> {
    for (id, value) in values {
        let property = configurable_property(config, id, allows_hidden)?;
        let value = match (property.r#type(), value.to_lowercase().as_str()) {
            (Some("boolean"), "true") => "True",
            (Some("boolean"), "false") => "False",
            _ => value,
        };
        let info = property.clone().with_user_configurable(true).with_value(value);
        spec.v_app_config_mut()
            .push_property(api::VAppPropertySpec::new().with_operation("edit").with_info(info));
    }
    Ok(())
}

/// Fails unless the VM lets a program set the property.
pub fn configurable_property<'a>(
    config: &'a api::VirtualMachineConfigInfo,
    id: &str,
    allows_hidden: bool,
) -> Result<&'a api::VAppPropertyInfo> {
    let configurable = || {
        vapp_properties(config).filter(|property| allows_hidden || property.user_configurable() == Some(true))
    };
    // The last of several with one id is the one whose value is read.
    configurable().filter(|property| names_of(property).iter().any(|name| name == id)).last().with_context(
        || {
            let ids: Vec<&str> = configurable().filter_map(|property| property.id()).collect();
            let advice = if ids.is_empty() {
                "it has none, so remove vapp".to_owned()
            } else {
                format!("use one of {}", ids.join(", "))
            };
            format!("vapp.properties: {id} is not a property that this VM lets users set; {advice}")
        },
    )
}
