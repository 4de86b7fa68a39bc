//! The client against a scripted server on loopback.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod debug_log;
mod encoding;
mod hostile;
mod read_only;
mod reads;
mod real;
mod resending;
mod rest;
mod server;
mod sessions;
mod tasks;
mod thumbprints;
mod tracing_events;
mod watches;
