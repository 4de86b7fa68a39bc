//! Customization specifications that vCenter stores under a name. Unlike a clone's own, they are read back
//! and edited in place, so that what the program does not mention survives.

mod identity;
mod lookup;
mod network;
mod resource;

use crate::connection::is_fault;
use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<resource::GuestOsCustomization>();
    package.function::<lookup::GetGuestOsCustomization>();
}

async fn manager(cx: &Cx) -> Result<&MoRef> {
    cx.require_vcenter("a stored customization").await?;
    Ok(cx.vim().manager(api::ServiceContent::customization_spec_manager).await?)
}

async fn stored(cx: &Cx, name: &str) -> Result<Option<api::CustomizationSpecItem>> {
    match cx
        .vim()
        .call(api::GetCustomizationSpec::new(manager(cx).await?).with_name(name))
        .await
        .map_err(Into::into)
    {
        Err(error) if is_fault::<api::NotFound>(&error) => Ok(None),
        item => item.map(Some),
    }
}

fn owned(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}

fn texts<'a>(list: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    Some(list.map(str::to_owned).collect())
}

fn listed<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

/// An empty text means the same as none.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn revealed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
}
