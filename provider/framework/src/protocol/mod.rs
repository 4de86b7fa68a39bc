//! Pulumi's provider protocol: the plugin process, its gRPC service, and values on the wire.

mod calls;
mod config;
mod dependents;
pub(crate) mod engine;
mod grpc;
mod import_ids;
mod list;
mod locks;
mod lookups;
mod replacements;
pub(crate) mod replies;
mod rollouts;
mod round_trip;
pub(crate) mod server;
pub(crate) mod service;
pub(crate) mod wire;

pub use round_trip::{Flaw, FlawKind, Standalone};
pub use server::serve;
