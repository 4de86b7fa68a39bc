//! The command line.

mod logging;

use std::io::Write;
use std::process::ExitCode;

use crate::{VERSION, package, vm};

const HELP: &str = "\
A Pulumi provider for VMware vSphere. Pulumi starts it; to make it do so, add this to Pulumi.yaml:

  plugins:
    providers:
      - name: vsphere
        path: <the directory that holds this program>

Options:
  --schema    Print the Pulumi package schema
  --impacts   Print what a change to each property does to a VM
  --version   Print the version
  --help      Print this text";

pub fn run() -> ExitCode {
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|a| a.to_string_lossy().into_owned()).collect();
    logging::init(&arguments);
    let outcome = match arguments.last().map(String::as_str) {
        Some("--help" | "-h") => print(HELP),
        Some("--version" | "-V") => print(VERSION),
        Some("--impacts") => vm::impacts_page().and_then(print),
        Some("--schema") => print(format_args!("{:#}", package::package().schema())),
        // The engine's address comes last, after its logging flags. Under a debugger it attaches later.
        last => serve(last.filter(|argument| !argument.starts_with('-'))),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn serve(engine_address: Option<&str>) -> anyhow::Result<()> {
    // The work is nearly all waiting; more threads would only cost memory and wake-ups.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(framework::serve(package::package(), engine_address));
    runtime.shutdown_background();
    served
}
