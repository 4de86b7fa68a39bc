//! Waits until a guest is working.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::operation::{Backoff, Context};
use crate::output::Capture;
use crate::{AS_ROOT, Error, Operation, Platform, Result, Shown};

/// The pause between checks while they must keep passing.
const STABLE_INTERVAL: Duration = Duration::from_secs(1);

/// What must hold, beyond a working login.
pub struct Ready {
    /// Whether cloud-init must have finished.
    pub cloud_init: bool,
    /// A TCP port on which something in the guest must listen.
    pub port: Option<u16>,
    /// A script that must succeed. It runs many times.
    pub command: Option<String>,
    /// What an error may show of its output.
    pub shown: Shown,
    /// How long everything must hold without a break.
    pub stable_for: Duration,
}

impl Operation {
    /// Waits until the guest accepts a login and passes every check.
    pub async fn ready(&mut self, ready: &Ready) -> Result<()> {
        self.with_deadline(async |context| {
            context.login().await?;
            context.set_stage("waiting for the guest to be ready");
            let mut backoff = Backoff::default();
            let mut passing_since = None;
            loop {
                if let Err(error) = check(context, ready).await {
                    passing_since = None;
                    context.retry_if_transient(error)?;
                    backoff.wait().await;
                    continue;
                }
                let passing = passing_since.get_or_insert_with(Instant::now).elapsed();
                if passing >= ready.stable_for {
                    return Ok(());
                }
                let (so_far, needed) = (passing.as_secs(), ready.stable_for.as_secs());
                context.set_last_attempt(format!("ready for {so_far} of the {needed} s of `stableFor`"));
                sleep(STABLE_INTERVAL.min(ready.stable_for - passing)).await;
            }
        })
        .await
    }
}

/// Checks everything once. What does not hold yet is a transient error.
async fn check(context: &mut Context, ready: &Ready) -> Result<()> {
    let platform = context.try_login().await?;
    if ready.cloud_init {
        cloud_init(context, platform).await?;
    }
    if let Some(port) = ready.port {
        let script = platform.script_for_platform(&posix_listening(port), &windows_listening(port));
        passes(context, script, Shown::ALL, |_| format!("nothing listens on port {port}")).await?;
    }
    if let Some(command) = &ready.command {
        let script = platform.frame(&platform.wrap(command, &BTreeMap::new(), &[0])?, b"");
        passes(context, script, ready.shown, |code| format!("the command exited with code {code}")).await?;
    } else if !ready.cloud_init && ready.port.is_none() {
        // A guest may accept a login and still run nothing, as when the password has expired.
        passes(context, platform.script_for_platform(":", "exit 0"), Shown::ALL, |code| {
            format!("the shell exited with code {code}")
        })
        .await?;
    }
    Ok(())
}

async fn passes(
    context: &mut Context,
    script: crate::Input<'_>,
    shown: Shown,
    failure: impl Fn(i64) -> String,
) -> Result<()> {
    match context.run(script, Capture::Check(shown)).await?.exit_code {
        0 => Ok(()),
        code => Err(Error::unreachable(failure(code) + &context.tail.report())),
    }
}

async fn cloud_init(context: &mut Context, platform: Platform) -> Result<()> {
    if platform == Platform::Windows {
        return Err(Error::failed(
            "`cloudInit` does not work in a Windows guest; check with `command` instead",
        ));
    }
    let script = format!("{AS_ROOT}\n{}", include_str!("cloud_init.sh"));
    let captured = context.run(platform.frame(&script, b""), Capture::Check(Shown::ALL)).await?;
    match captured.stdout.lines().find_map(|line| line.strip_prefix("status:")).map(str::trim) {
        Some("done" | "degraded done") => Ok(()),
        Some("error") => {
            Err(Error::failed("cloud-init failed; see /var/log/cloud-init-output.log in the guest"))
        }
        None if captured.exit_code == 127 => {
            Err(Error::failed("`cloudInit` is set, but the guest has no cloud-init"))
        }
        Some("disabled") => Err(Error::failed(
            "`cloudInit` is set, but cloud-init is disabled in the guest and has not run in this boot; enable it \
             in the template and give the VM user data, or remove `cloudInit`",
        )),
        None if captured.exit_code == 0 => Err(Error::failed(
            "cloud-init does not tell its status to this user, nor through sudo, and /run/cloud-init has no sign \
             of it; log in as root, or check with `command` instead",
        )),
        status => Err(Error::unreachable(format!(
            "cloud-init's status is {:?}{}",
            status.unwrap_or("unknown"),
            context.tail.report()
        ))),
    }
}

fn posix_listening(port: u16) -> String {
    format!(
        "if [ -r /proc/net/tcp ]; then grep -qs ':{port:04X} [0-9A-F]*:0000 0A' /proc/net/tcp /proc/net/tcp6
else netstat -an | grep -q '[.:]{port} .*LISTEN'; fi"
    )
}

fn windows_listening(port: u16) -> String {
    format!(
        "$listeners = [Net.NetworkInformation.IPGlobalProperties]::GetIPGlobalProperties().GetActiveTcpListeners()
if ($listeners.Port -notcontains {port}) {{ exit 1 }}"
    )
}
