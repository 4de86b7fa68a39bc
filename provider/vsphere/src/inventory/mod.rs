//! The inventory tree: folders, and finding things in it.

pub mod entities;
mod folder;
pub mod paths;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<folder::Folder>();
}
