//! An in-process harness: a fake resource on a fake server, driven through the gRPC service as the engine would.

mod engine;
mod ignored;
mod lifecycle;
mod merge;
mod properties;
mod state;
mod widget;
