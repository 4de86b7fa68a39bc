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

/// A run makes some 20,000 small allocations for each VM, on which the system's allocator spends a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> std::process::ExitCode {
    cli::run()
}
