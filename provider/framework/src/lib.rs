//! A Pulumi provider framework in which each property is declared once.
//!
//! A [`Resource`] is a struct with serde and schemars derives. Its doc comments and [`rules`] are lowered to
//! a [`Shape`], and the shape drives everything that is the same for all resources:
//!
//! | Step | Module |
//! |---|---|
//! | Validate inputs, and note which ones the program wrote | `check`, `record` |
//! | Compare program, last program and observation | `merge` |
//! | Turn observations into outputs, refreshed inputs and imported inputs | `reconcile` |
//! | Create, read, update and delete, with previews, read-back and partial state | `lifecycle` |
//! | Describe the package to SDK generators | `schema` |
//!
//! The resource supplies only `create`, `read`, `update` and `delete`. Unknowns and secret wrappers never
//! reach those.

mod additions;
mod change;
mod check;
mod config;
mod context;
mod engine;
mod erased;
mod inputs;
mod lifecycle;
mod merge;
mod package;
mod pairing;
mod path;
mod reconcile;
mod record;
mod report;
mod resource;
pub mod rules;
mod schema;
mod secrets;
mod server;
mod shape;
mod value;
mod wire;

#[allow(clippy::enum_variant_names)]
mod proto {
    tonic::include_proto!("pulumirpc");
}

pub use change::{Change, ChangeKind};
pub use context::{Context, Operation};
pub use inputs::resets_when_dropped;
pub use merge::IMPORTED;
pub use package::Package;
pub use pairing::{Entry, Pairing, Pass};
pub use path::{Path, Step};
pub use report::Report;
pub use resource::{Comparison, Function, Properties, Provider, Query, Resource, Unfinished, Update};
pub use secrets::Secret;
pub use server::serve;
pub use shape::{Kind, Shape};
pub use value::is_placeholder;
