//! The debug log. With `--logflow`, Pulumi passes its `-v` flag on to plugins, and shows their standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Pulumi's own providers begin to log their calls at this verbosity.
const LEAST_VERBOSITY: u32 = 5;

pub fn init(arguments: &[String]) {
    let verbosity = arguments.iter().find_map(|argument| argument.strip_prefix("-v=")?.parse::<u32>().ok());
    if verbosity < Some(LEAST_VERBOSITY) {
        return;
    }
    // The HTTP libraries' events can hold headers, and so session cookies.
    let ours = Targets::new().with_targets(["framework", "vim"].map(|target| (target, Level::DEBUG)));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
