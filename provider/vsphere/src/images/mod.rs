//! Getting images and files onto a server.

pub mod datastore_file;
mod file;
pub mod import_spec;
pub mod lease;
mod template_lookup;
pub mod thumbprint;
pub mod transfer;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<file::File>();
    package.function::<template_lookup::GetOvfVmTemplate>();
}
