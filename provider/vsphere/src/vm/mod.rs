//! Virtual machines.
//!
//! A source makes a VM and leaves it off. From then on creation and update are one path: `plan` judges the
//! changes, `apply` carries them out, and `readiness` takes the VM through the stages that make it usable.

mod apply;
mod bridged;
mod conditions;
pub mod customization;
mod destroy;
pub mod devices;
mod evc;
mod facts;
mod first_reading;
mod guest_data;
mod host_choice;
pub mod impacts;
mod lookup;
mod machine;
mod observe;
mod ovf_properties;
mod placement;
mod plan;
mod policies;
mod power;
mod readiness;
mod reconfigure;
mod settings;
mod settings_wire;
mod source;
mod timing;

pub use self::first_reading::FirstReadings;
pub use self::machine::VirtualMachine;
pub use self::source::Templates;
use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<VirtualMachine>().function::<lookup::GetVirtualMachine>();
}

fn owned(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}

fn listed<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

/// vSphere wants a count with every level, and ignores it unless the level is custom.
fn shares(level: &Option<String>, count: Option<i32>) -> api::SharesInfo {
    let level = level.as_deref().unwrap_or("normal");
    api::SharesInfo::new().with_level(level).with_shares(count.filter(|_| level == "custom").unwrap_or(0))
}
