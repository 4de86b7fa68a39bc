//! Runs a user's script, at most once.

use std::collections::BTreeMap;

use crate::operation::{Backoff, Context};
use crate::output::{Capture, Captured};
use crate::sudo::elevated;
use crate::{BootId, ErrorKind, Operation, Platform, Result, Shown};

/// When the guest is restarted after a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reboot {
    /// The guest is not restarted.
    #[default]
    Never,
    /// The guest is restarted after every successful run.
    Always,
    /// The guest is restarted when the exit code asks for it.
    IfRequired,
}

/// A user's script, and how to run it.
pub struct Command {
    /// The source, for `sh` or PowerShell.
    pub script: String,
    /// The environment variables to set.
    pub environment: BTreeMap<String, String>,
    /// The script's standard input.
    pub stdin: String,
    /// Whether it runs as root.
    pub sudo: bool,
    /// The exit codes that count as success.
    pub success_exit_codes: Vec<i64>,
    /// When to restart the guest afterwards.
    pub reboot: Reboot,
    /// What the log and an error may show of its output.
    pub shown: Shown,
}

/// The result of a script that succeeded.
pub struct Finished {
    /// The script's exit code.
    pub exit_code: i64,
    /// Its standard output, of which only the end is kept if it is long.
    pub stdout: String,
    /// Its standard error, of which only the end is kept if it is long.
    pub stderr: String,
    /// The boot that must end, if a restart is due: pass it to [`Operation::reboot`].
    pub reboot_from: Option<BootId>,
}

/// How an installer says that it has asked Windows to restart.
const RESTART_BEGUN: i64 = 1641;

/// The codes for "done, once restarted". 194 is what `exit 3010` gives in eight bits.
fn reboot_codes(platform: Platform) -> &'static [i64] {
    match platform {
        Platform::Posix => &[194],
        Platform::Windows => &[3010, RESTART_BEGUN],
    }
}

/// Compares the low 32 bits, because Windows reports the same code as signed or unsigned.
fn contains_exit_code(code: i64, codes: &[i64]) -> bool {
    codes.iter().any(|other| *other as u32 == code as u32)
}

impl Operation {
    /// Runs the script to its successful end. Restarting is a separate step, so that a caller can record
    /// that the script has run.
    pub async fn command(&mut self, command: &Command) -> Result<Finished> {
        self.with_deadline(async |context| run(context, command).await).await
    }
}

async fn run(context: &mut Context, command: &Command) -> Result<Finished> {
    context.check_sudo(command.sudo).await?;
    // The boot id is read before the script runs, because an installer may restart the guest by itself.
    let boot = match command.reboot {
        Reboot::Never => None,
        Reboot::Always | Reboot::IfRequired => Some(context.boot_id().await?),
    };
    let platform = context.login().await?;
    let mut success = command.success_exit_codes.clone();
    if boot.is_some() {
        success.extend(reboot_codes(platform));
    }
    let script = platform.wrap(&command.script, &command.environment, &success)?;
    let Captured { exit_code, stdout, stderr } = start_once(context, &script, command).await?;

    let asks_for_reboot = contains_exit_code(exit_code, reboot_codes(platform));
    if !contains_exit_code(exit_code, &success) {
        let hint =
            if asks_for_reboot { ", which asks for a restart; set `reboot` to \"ifRequired\"" } else { "" };
        return Err(
            context.error(ErrorKind::Failed, &format!("the script exited with code {exit_code}{hint}"))
        );
    }
    let reboot_from = if asks_for_reboot || command.reboot == Reboot::Always { boot } else { None };
    // Windows derives its boot time from its clock, which a script may set, as by joining a domain. So a
    // changed boot id does not prove a restart there.
    context.boot_is_current = platform == Platform::Windows && exit_code != RESTART_BEGUN;
    Ok(Finished { exit_code, stdout, stderr, reboot_from })
}

async fn start_once(context: &mut Context, script: &str, command: &Command) -> Result<Captured> {
    let mut backoff = Backoff::default();
    loop {
        let platform = context.login().await?;
        context.set_stage("running the script");
        let input = elevated(command.sudo, platform.frame(script, command.stdin.as_bytes()));
        match context.run(input, Capture::Script(command.shown)).await {
            Ok(captured) => return Ok(captured),
            Err(error) if error.kind == ErrorKind::Lost => {
                let what = format!(
                    "the connection was lost while the script ran ({error}). Its outcome is unknown, and it was not \
                     started again. If it restarts the guest, leave that to `reboot`"
                );
                return Err(context.error(ErrorKind::Lost, &what));
            }
            Err(error) => context.retry_if_transient(error)?,
        }
        backoff.wait().await;
    }
}
