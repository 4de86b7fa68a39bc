//! Customization specifications that vCenter stores under a name. Unlike a clone's own, they are read back
//! and edited in place, so that what the program does not mention survives.

mod lookup;
mod resource;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<resource::GuestOsCustomization>();
    package.function::<lookup::GetGuestOsCustomization>();
}
