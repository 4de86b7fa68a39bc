//! OVF properties where vCenter does not look after them: on a standalone host, and in Check.

use framework::Path;
use ovf::environment::{self, Platform};
use serde_json::Value;

use super::observe::guest_data::{is_password, names_of, vapp_properties};
use super::schema::VirtualMachine;
use crate::images::import_spec::OvfSource;
use crate::prelude::*;

/// Gives the guest its properties for the coming boot. A standalone host forgets them after each.
pub async fn deliver(cx: &Cx, vm: &VirtualMachine) -> Result<()> {
    let Some(properties) = vm.facts.image_properties().filter(|properties| !properties.0.is_empty()) else {
        return Ok(());
    };
    let about = cx.vim().about().await?;
    let [kind, version, vendor] =
        [about.name(), about.version(), about.vendor()].map(Option::unwrap_or_default);
    let values = properties.effective(&vm.guest_data.vapp_properties().cloned().unwrap_or_default());
    let document = environment::document(&Platform { kind, version, vendor }, &values);
    let option = api::OptionValue::new().with_key("guestinfo.ovfEnv").with_value(document);
    let spec = api::VirtualMachineConfigSpec::new().with_extra_config([option]);
    // Not `cx.run`: a VM whose update was interrupted is powered on again, and needs them too.
    let written = cx.vim().run(api::ReconfigVmTask::new(&vm.moref()).with_spec(spec)).await;
    written.context("writing the OVF properties failed")
}

/// Makes passwords among the vApp properties secret. The source is asked only about values that are new.
pub async fn find_secrets(cx: &Cx, inputs: &Value, old_inputs: &Value) {
    crate::images::conceal_signed_url(cx, inputs, "ovfDeploy.remoteOvfUrl");
    let values = inputs["vapp"]["properties"].as_object().into_iter().flatten();
    let (obvious, others): (Vec<_>, Vec<_>) =
        values.partition(|(name, _)| name.to_lowercase().contains("passw"));
    let mut unseen: Vec<_> = others
        .into_iter()
        .filter(|(name, value)| old_inputs["vapp"]["properties"][name] != **value)
        .collect();
    // If the source cannot be asked, any of them may be a password.
    if !unseen.is_empty()
        && let Ok(passwords) = cx.until_interrupted(passwords_of_source(cx, inputs)).await
    {
        unseen.retain(|(name, _)| passwords.contains(name));
    }
    for (name, value) in obvious.into_iter().chain(unseen) {
        cx.conceal(
            Path::default().key("vapp").key("properties").key(name),
            value.as_str().unwrap_or_default(),
        );
    }
}

/// Every name by which a program could mean a password.
async fn passwords_of_source(cx: &Cx, inputs: &Value) -> Result<Vec<String>> {
    if inputs["ovfDeploy"].is_object() {
        let source = OvfSource { ovf_network_map: None, ..OvfSource::deserialize(&inputs["ovfDeploy"])? };
        let passwords = source.check(cx).await?.properties.0.into_iter().filter(|property| property.password);
        return Ok(passwords.flat_map(|property| [property.id, property.key]).collect());
    }
    let uuid = inputs["clone"]["templateUuid"].as_str().context("it has no source")?;
    let template = cx.vim().find_by_uuid(uuid).await?.context("its source is no VM")?;
    let template: api::VirtualMachine = cx.vim().read(&template, &["config.vAppConfig"]).await?;
    let properties = template.config().into_iter().flat_map(vapp_properties);
    let passwords = properties.filter(|property| is_password(property));
    Ok(passwords.flat_map(names_of).collect())
}
