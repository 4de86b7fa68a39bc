//! Restarts a guest and waits until it has really come back.

use crate::operation::{Backoff, Context};
use crate::output::{Capture, Captured};
use crate::{AS_ROOT, Error, ErrorKind, Input, Operation, Platform, Result, Shown};

/// Tells one boot of a guest from the next.
pub type BootId = String;

const POSIX_BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime";
const WINDOWS_BOOT_ID: &str = "(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToFileTimeUtc()";

/// BusyBox has only `reboot`, and a user's PATH may lack both.
const POSIX_RESTART: &str = r#"restarter() { command -v shutdown || command -v reboot; }
program=$(restarter || { PATH=/sbin:/usr/sbin; restarter; }) || program=reboot
case $program in *shutdown) as_root "$program" -r now ;; *) as_root "$program" ;; esac"#;
/// 1115 and 1190 say that a restart is already under way.
const WINDOWS_RESTART: &str = "shutdown.exe /r /f /t 2 /d p:4:1
if ($LASTEXITCODE -notin 0, 1115, 1190) { exit $LASTEXITCODE }";

fn boot_id_script(platform: Platform) -> Input<'static> {
    platform.script_for_platform(POSIX_BOOT_ID, WINDOWS_BOOT_ID)
}

fn boot_id_in(captured: &Captured) -> Option<BootId> {
    let id = captured.stdout.trim();
    (captured.exit_code == 0 && !id.is_empty()).then(|| id.to_owned())
}

impl Operation {
    /// Ends the boot `from`, unless it is over, and waits until the guest runs commands again.
    pub async fn reboot(&mut self, from: &str) -> Result<()> {
        self.with_deadline(async |context| {
            context.set_stage("waiting for the guest to restart");
            let from = (!std::mem::take(&mut context.boot_is_current)).then(|| from.to_owned());
            let mut restart = Restart { from, request: Request::Unsent };
            let mut backoff = Backoff::default();
            loop {
                // A guest that goes down often leaves its connections hanging.
                let probe = tokio::time::timeout(context.patience().probe, restart.advance(context)).await;
                match probe.unwrap_or_else(|_| Err(Error::unreachable("the guest does not answer"))) {
                    Ok(()) => return Ok(()),
                    Err(error) => context.retry_if_transient(error)?,
                }
                context.disconnect().await;
                backoff.wait().await;
            }
        })
        .await
    }
}

struct Restart {
    /// The boot to end; `None` for whichever is seen first.
    from: Option<BootId>,
    request: Request,
}

#[derive(Clone, Copy, PartialEq)]
enum Request {
    Unsent,
    /// Contact ended before the answer, as it may when the restart is quick.
    Unanswered,
    Accepted,
}

impl Restart {
    /// Succeeds once the guest is in a later boot; until then sees to it that it has been asked to restart.
    async fn advance(&mut self, context: &mut Context) -> Result<()> {
        let platform = context.try_login().await?;
        // A guest that is going down kills what runs in it.
        let probed =
            context.run(boot_id_script(platform), Capture::Report).await.map_err(Error::unreachable)?;
        let Some(id) = boot_id_in(&probed) else {
            return Err(Error::unreachable(format!("cannot read the boot time{}", context.tail.report())));
        };
        if *self.from.get_or_insert_with(|| id.clone()) != id {
            return Ok(());
        }
        if self.request != Request::Accepted {
            let is_first = std::mem::replace(&mut self.request, Request::Unanswered) == Request::Unsent;
            let script =
                platform.script_for_platform(&format!("{AS_ROOT}\n{POSIX_RESTART}"), WINDOWS_RESTART);
            let asked = context.run(script, Capture::Check(Shown::ALL)).await;
            match asked.map_err(Error::unreachable)?.exit_code {
                0 => self.request = Request::Accepted,
                // This is how sh reports the signal with which the shutdown ended it.
                129.. if platform == Platform::Posix => {}
                code if is_first => {
                    return Err(Error::failed(format!(
                        "the guest refused to restart (exit code {code}); `reboot` needs root, sudo without a \
                         password, or a Windows administrator"
                    )));
                }
                _ => {}
            }
        }
        Err(Error::unreachable("the guest has not gone down yet"))
    }
}

impl Context {
    pub(crate) async fn boot_id(&mut self) -> Result<BootId> {
        let captured = self.run_repeatable("reading the boot time", boot_id_script).await?;
        boot_id_in(&captured)
            .ok_or_else(|| self.error(ErrorKind::Failed, "cannot read the boot time, which `reboot` needs"))
    }
}
