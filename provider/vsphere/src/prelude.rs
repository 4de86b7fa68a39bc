//! What nearly every resource's file needs.

pub use std::collections::BTreeMap;

pub use anyhow::{Context as _, Result, anyhow, bail, ensure};
pub use framework::rules::*;
pub use framework::{Comparison, Function, Query, Report, Resource, Secret, Update};
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};
pub use vim::{MoRef, Vim, types as api};

pub use crate::connection::{Connected, Cx, Vsphere};
pub(crate) use crate::ids;
pub use crate::inventory::entities::Entities;

pub type Package = framework::Package<Vsphere>;

/// An optional text, unless it is empty.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
