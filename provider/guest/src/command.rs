//! Runs a user's script, at most once.

use std::collections::BTreeMap;

use crate::operation::{Backoff, Link};
use crate::output::{Capture, Captured};
use crate::{BootId, ErrorKind, Operation, Platform, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reboot {
    #[default]
    Never,
    Always,
    /// When the exit code asks for it.
    IfRequired,
}

pub struct Command {
    pub script: String,
    pub environment: BTreeMap<String, String>,
    pub stdin: String,
    pub success_exit_codes: Vec<i64>,
    pub reboot: Reboot,
}

pub struct Finished {
    pub exit_code: i64,
    pub stdout: String,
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

/// Windows reports the same 32 bits as signed or unsigned.
fn is_among(code: i64, codes: &[i64]) -> bool {
    codes.iter().any(|other| *other as u32 == code as u32)
}

impl Operation {
    /// Runs the script to its successful end. Restarting is a separate step, so that a caller can record
    /// that the script has run.
    pub async fn command(&mut self, command: &Command) -> Result<Finished> {
        self.bounded(async |link| run(link, command).await).await
    }
}

async fn run(link: &mut Link, command: &Command) -> Result<Finished> {
    // Read first: an installer may restart the guest by itself.
    let boot = match command.reboot {
        Reboot::Never => None,
        Reboot::Always | Reboot::IfRequired => Some(link.boot_id().await?),
    };
    let platform = link.login().await?;
    let mut success = command.success_exit_codes.clone();
    if boot.is_some() {
        success.extend(reboot_codes(platform));
    }
    let script = platform.wrap(&command.script, &command.environment, &success)?;
    let Captured { exit_code, stdout, stderr } = start_once(link, &script, &command.stdin).await?;

    let asks_for_reboot = is_among(exit_code, reboot_codes(platform));
    if !is_among(exit_code, &success) {
        let hint =
            if asks_for_reboot { ", which asks for a restart; set `reboot` to \"ifRequired\"" } else { "" };
        return Err(link.error(ErrorKind::Failed, &format!("the script exited with code {exit_code}{hint}")));
    }
    let reboot_from = boot.filter(|_| asks_for_reboot || command.reboot == Reboot::Always);
    // Windows works out its boot time from its clock, which a script may set, as by joining a domain.
    link.boot_is_current = platform == Platform::Windows && exit_code != RESTART_BEGUN;
    Ok(Finished { exit_code, stdout, stderr, reboot_from })
}

async fn start_once(link: &mut Link, script: &str, stdin: &str) -> Result<Captured> {
    let mut pause = Backoff::default();
    loop {
        let platform = link.login().await?;
        link.enter("running the script");
        match link.run(platform.frame(script, stdin.as_bytes()), Capture::Script).await {
            Ok(captured) => return Ok(captured),
            Err(error) if error.kind == ErrorKind::Lost => {
                let what = format!(
                    "the connection was lost while the script ran ({error}). Its outcome is unknown, and it was not \
                     started again. If it restarts the guest, leave that to `reboot`"
                );
                return Err(link.error(ErrorKind::Lost, &what));
            }
            Err(error) => link.tolerate(error)?,
        }
        pause.wait().await;
    }
}
