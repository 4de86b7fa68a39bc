//! A native Pulumi provider for VMware vSphere.

mod access;
mod cli;
mod cluster;
mod common;
mod disks;
mod guest;
mod hosts;
mod images;
mod inventory;
mod library;
mod listing;
mod network;
mod package;
mod platform;
mod pools;
mod prelude;
mod provider;
mod storage;
mod stored_customization;
mod tagging;
mod vm;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> std::process::ExitCode {
    cli::run()
}
