//! The parts of a guest customization that a clone's own and a stored one have in common.

pub mod checks;
mod identity;
mod network;

pub use self::identity::{Linux, Windows};
pub use self::network::{Adapter, gateway_adapter, gateways_of, ipv4, ipv6, trimmed};
use crate::prelude::*;
use crate::provider::is_fault;

pub async fn manager(cx: &Cx) -> Result<&MoRef> {
    cx.require_vcenter("a stored customization").await?;
    Ok(cx.vim().manager(api::ServiceContent::customization_spec_manager).await?)
}

/// The specification that vCenter stores under a name, if any.
pub async fn stored(cx: &Cx, name: &str) -> Result<Option<api::CustomizationSpecItem>> {
    let request = api::GetCustomizationSpec::new(manager(cx).await?).with_name(name);
    match cx.vim().call(request).await.map_err(Into::into) {
        Err(error) if is_fault::<api::NotFound>(&error) => Ok(None),
        item => item.map(Some),
    }
}

pub fn owned(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}

pub fn strings<'a>(list: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    Some(list.map(str::to_owned).collect())
}

pub fn listed<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

/// An empty text means the same as none.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

pub fn revealed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
}
