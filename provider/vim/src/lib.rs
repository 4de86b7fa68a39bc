//! A vSphere client: SOAP, REST, sessions, tasks and watching.
//!
//! ```no_run
//! use vim::types::*;
//! use vim::{MoRef, Settings, Vim};
//!
//! # async fn example(settings: Settings, note: Option<String>) -> vim::Result<()> {
//! let vim = Vim::new(settings); // connects and logs in when first used
//! let template = MoRef::of::<VirtualMachine>("vm-42");
//!
//! // Reads name their properties. Every getter gives an `Option`, or an iterator for a list.
//! let source: VirtualMachine = vim.read(&template, &["config.hardware", "parent"]).await?;
//! let hardware = source.config().and_then(|config| config.hardware());
//! let devices = hardware.into_iter().flat_map(|hardware| hardware.device());
//!
//! // Setters take a value, a subtype, a borrowed string or reference, or an `Option` of those.
//! let mut config = VirtualMachineConfigSpec::new().with_num_cpus(4).with_annotation(note);
//! for disk in devices.filter_map(|device| device.downcast::<VirtualDisk>()) {
//!     let grown = disk.clone().with_capacity_in_kb(1 << 25);
//!     config.push_device_change(VirtualDeviceConfigSpec::new().with_operation("edit").with_device(grown));
//! }
//! config.flags_mut().set_disk_uuid_enabled(true);
//!
//! // A method is a value. `run` follows its task; `call` is for methods that have none.
//! let spec = VirtualMachineCloneSpec::new().with_template(false).with_power_on(true);
//! let spec = spec.with_location(VirtualMachineRelocateSpec::new()).with_config(config);
//! let clone = CloneVmTask::new(&template).with_folder(source.parent()).with_name("web").with_spec(spec);
//! let vm = match vim.run(clone).await {
//!     Err(error) if error.is_fault::<DuplicateName>() => return Ok(()),
//!     vm => vm?,
//! };
//!
//! let mut watch = vim.watch::<VirtualMachine>(&vm, &["guest.ipAddress"]);
//! while watch.next().await?.guest().and_then(|guest| guest.ip_address()).is_none() {}
//!
//! let path = vim.locate(&vm).await?.path();
//! let files = vim.manager(ServiceContent::file_manager).await?;
//! vim.call(MakeDirectory::new(files).with_name("[datastore] logs")).await?;
//! let tags: Vec<String> = vim.rest().get("/rest/com/vmware/cis/tagging/tag").await?;
//! vim.logout().await;
//! # Ok(())
//! # }
//! ```
//!
//! Reads are sent again through outages and expired sessions. A write is sent again only if it is known to
//! have had no effect, and otherwise fails with [`Error::OutcomeUnknown`]; `connection/retry.rs` has the
//! rule. Replies over 64 MiB or 200 levels deep are refused.
//!
//! A client with [`Settings::read_only`] refuses to send anything that `read_only.rs` does not name.
//!
//! Requests, retries and tasks emit `tracing` events at debug level. These name the method, the object, the
//! outcome and the duration, and never hold a body or a message of the server.
//!
//! # Finding and adding types
//!
//! `bindings/api.txt` lists every bound type and method with its fields, one to a line. To bind more, add
//! the method, property or type to `bindings/roots.txt` and run `bindings/derive.py`. Every type has
//! getters and `with_*`; those marked `write` also have `set_*`, `push_*` and `*_mut`. Subtypes and fields
//! without bindings are kept when an object is read, edited and sent back.

#![warn(missing_docs)]

mod client;
mod connection;
mod error;
mod events;
mod hosts;
mod inventory;
mod login;
mod model;
mod pacing;
mod read;
mod read_only;
mod rest;
mod secrets;
mod settings;
mod soap;
pub mod sso;
mod task;
mod thumbprint;
mod transfer;
pub mod types;
mod watch;

pub use client::Vim;
pub use connection::{Certificate, install_cryptography};
pub use error::{Error, Fault, Result};
pub use events::MAX_EVENTS;
pub use hosts::HostAddress;
pub use inventory::{InventoryObject, Located, escape_literal, escape_name, unescape_literal, unescape_name};
pub use model::{
    ApiVersion, Arg, Args, Element, Is, Item, Items, Managed, Method, MoRef, Object, Reply, TaskMethod,
    Timestamp, TypeId, Value, View,
};
pub use read::Route;
pub use rest::{Rest, RestPath};
pub use secrets::Secret;
pub use settings::Settings;
pub use task::{TaskCall, TaskOutcome, TaskProgress};
pub use thumbprint::Thumbprint;
pub use watch::Watch;

/// No critical section here can leave its data half changed, so a poisoned lock is still good.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
