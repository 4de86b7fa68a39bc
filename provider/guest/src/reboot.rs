//! Restarts a guest and waits until it has really come back.

use std::time::Duration;

use crate::operation::{Backoff, Link};
use crate::output::{Capture, Captured};
use crate::{Error, ErrorKind, Input, Operation, Platform, Result};

/// Tells one boot of a guest from the next.
pub type BootId = String;

/// A guest that goes down often leaves its connections hanging, so each look at it is cut short.
const PROBE_TIMEOUT: Duration = Duration::from_secs(45);

const POSIX_BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime";
const WINDOWS_BOOT_ID: &str = "(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToFileTimeUtc()";

const POSIX_RESTART: &str = r#"PATH=$PATH:/sbin:/usr/sbin
if [ "$(id -u)" = 0 ]; then shutdown -r now; else sudo -n shutdown -r now; fi"#;
/// 1115 and 1190 say that a restart is already under way.
const WINDOWS_RESTART: &str = "shutdown.exe /r /f /t 2 /d p:4:1
if ($LASTEXITCODE -notin 0, 1115, 1190) { exit $LASTEXITCODE }";

fn boot_id_script(platform: Platform) -> Input<'static> {
    platform.either(POSIX_BOOT_ID, WINDOWS_BOOT_ID)
}

fn boot_id_in(captured: &Captured) -> Option<BootId> {
    let id = captured.stdout.trim();
    (captured.exit_code == 0 && !id.is_empty()).then(|| id.to_owned())
}

impl Operation {
    /// Ends the boot `from`, unless it is over, and waits until the guest runs commands again.
    pub async fn reboot(&mut self, from: &str) -> Result<()> {
        self.bounded(async |link| {
            link.enter("waiting for the guest to restart");
            let mut asked = false;
            let mut pause = Backoff::default();
            loop {
                let look = tokio::time::timeout(PROBE_TIMEOUT, advance(link, from, &mut asked)).await;
                match look.unwrap_or_else(|_| Err(Error::unreachable("the guest does not answer"))) {
                    Ok(()) => return Ok(()),
                    Err(error) => link.tolerate(error)?,
                }
                link.disconnect().await;
                pause.wait().await;
            }
        })
        .await
    }
}

/// Succeeds once the guest is in a later boot; until then asks it, once, to restart.
async fn advance(link: &mut Link, from: &str, asked: &mut bool) -> Result<()> {
    let platform = link.try_login().await?;
    // A guest that is going down kills what runs in it.
    let probed = link.run(boot_id_script(platform), Capture::Report).await.map_err(Error::unreachable)?;
    match boot_id_in(&probed) {
        Some(id) if id != from => return Ok(()),
        Some(_) => {}
        None => return Err(Error::unreachable(format!("cannot read the boot time{}", link.tail.report()))),
    }
    if !*asked {
        *asked = true;
        match link.run(platform.either(POSIX_RESTART, WINDOWS_RESTART), Capture::Check).await {
            // Above 128, sh reports the signal with which the shutdown ended it.
            Ok(Captured { exit_code, .. })
                if exit_code != 0 && (platform == Platform::Windows || exit_code <= 128) =>
            {
                return Err(Error::failed(format!(
                    "the guest refused to restart (exit code {exit_code}); `reboot` needs root, sudo without a \
                     password, or a Windows administrator"
                )));
            }
            Err(error) if error.kind == ErrorKind::Unreachable => *asked = false,
            _ => {}
        }
    }
    Err(Error::unreachable("the guest has not gone down yet"))
}

impl Link {
    pub(crate) async fn boot_id(&mut self) -> Result<BootId> {
        let captured = self.run_repeatable("reading the boot time", boot_id_script).await?;
        boot_id_in(&captured)
            .ok_or_else(|| self.error(ErrorKind::Failed, "cannot read the boot time, which `reboot` needs"))
    }
}
