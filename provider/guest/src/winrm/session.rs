//! Runs the launcher in a remote shell. Each run has a shell of its own, so none uses up a shell's quotas.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, timeout};

use super::Endpoint;
use super::http::Connection;
use super::soap::{Fault, Reply, Request, SEND_BYTES};
use crate::operation::Backoff;
use crate::shell::powershell::DAMAGED_INPUT;
use crate::{Error, Input, Output, Platform, Result, Session};

/// A shell outlives its connection, so polling goes on for this long without contact.
const MAX_OUTAGE: Duration = Duration::from_secs(120);
const FINAL_OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct WinRmSession {
    endpoint: Arc<Endpoint>,
    connection: Option<Connection>,
    shell: Option<String>,
    /// Whether a command has been sent to that shell.
    is_shell_used: bool,
    command: Option<String>,
}

/// How the server took the launcher's input.
enum Fed {
    Wholly,
    /// A Send timed out. Its input usually arrives all the same, and the launcher notices if not.
    Probably,
    Refused(Fault),
}

impl WinRmSession {
    /// Opens the first shell at once, because over HTTPS a login needs a request to carry it.
    pub async fn open(endpoint: Arc<Endpoint>) -> Result<Self> {
        let mut session =
            Self { endpoint, connection: None, shell: None, is_shell_used: false, command: None };
        session.unused_shell().await?;
        Ok(session)
    }

    /// Sends a request once. An interrupted exchange takes its connection with it.
    async fn exchange(&mut self, request: Request<'_>) -> Result<Reply> {
        let envelope = request.envelope(&self.endpoint.url())?;
        let (connection, reply) = match self.connection.take().filter(|connection| !connection.is_closed()) {
            Some(mut connection) => {
                let reply = connection.post(&envelope).await?;
                (connection, reply)
            }
            None => Connection::open(&self.endpoint, &envelope).await?,
        };
        self.connection = Some(connection);
        Reply::parse(&reply)
    }

    async fn unused_shell(&mut self) -> Result<String> {
        if let Some(shell) = self.shell.as_ref().filter(|_| !self.is_shell_used) {
            return Ok(shell.clone());
        }
        self.delete_shell().await;
        let created = self.exchange(Request::Create).await?;
        let shell = created.shell.ok_or_else(|| refusal("open a shell", created.fault))?;
        (self.shell, self.is_shell_used) = (Some(shell.clone()), false);
        Ok(shell)
    }

    /// Starts the launcher, which does nothing until all of its input has arrived.
    async fn start(&mut self) -> Result<(String, String)> {
        let shell = self.unused_shell().await?;
        self.is_shell_used = true;
        let started =
            self.exchange(Request::Command { shell: &shell, line: &Platform::Windows.launcher() }).await?;
        let command = started.command.ok_or_else(|| refusal("start PowerShell", started.fault))?;
        self.command = Some(command.clone());
        Ok((shell, command))
    }

    /// Sends the input. A Send that failed may still have been applied, so only one that was turned away is
    /// repeated.
    async fn feed(&mut self, shell: &str, command: &str, mut input: Input<'_>) -> Result<Fed> {
        let (mut fed, mut backoff) = (Fed::Wholly, Backoff::default());
        let mut pending = Vec::new();
        let mut ended = false;
        loop {
            while !ended && pending.len() <= SEND_BYTES {
                match input.next().await {
                    Some(chunk) => pending.extend_from_slice(&chunk?),
                    None => ended = true,
                }
            }
            let count = pending.len().min(SEND_BYTES);
            let end = ended && count == pending.len();
            let reply =
                self.exchange(Request::Send { shell, command, bytes: &pending[..count], end }).await?;
            match reply.fault {
                Some(fault) if fault.is_busy() => {
                    backoff.wait().await;
                    continue;
                }
                Some(fault) if fault.is_timeout() => fed = Fed::Probably,
                Some(fault) => return Ok(Fed::Refused(fault)),
                None => backoff = Backoff::default(),
            }
            if end {
                return Ok(fed);
            }
            pending.drain(..count);
        }
    }

    async fn collect(&mut self, shell: &str, command: &str, output: &mut dyn Output) -> Result<i64> {
        let mut outage: Option<(Instant, Backoff)> = None;
        loop {
            let reply = match self.exchange(Request::Receive { shell, command }).await {
                Ok(reply) => reply,
                Err(error) => {
                    if outage.is_none() && error.is_transient() {
                        output.interrupted(&error);
                    }
                    let (since, backoff) = outage.get_or_insert_with(|| (Instant::now(), Backoff::default()));
                    if !error.is_transient() || since.elapsed() > MAX_OUTAGE {
                        return Err(error);
                    }
                    backoff.wait().await;
                    continue;
                }
            };
            outage = None;
            reply.output.iter().for_each(|(stream, bytes)| output.write(*stream, bytes));
            match (reply.exit_code, reply.fault) {
                (Some(code), _) => return Ok(code),
                (None, Some(fault)) if !fault.is_timeout() => {
                    return Err(Error::lost(format!(
                        "the remote shell is gone, as after a restart; {fault}"
                    )));
                }
                (None, _) => {}
            }
        }
    }

    async fn launch(&mut self, input: Input<'_>, output: &mut dyn Output) -> Result<i64> {
        let (shell, command) = self.start().await.map_err(Error::before_start)?;
        let fed = self.feed(&shell, &command, input).await.map_err(Error::after_start)?;
        if let Fed::Refused(fault) = &fed {
            // If PowerShell has quit, its final output says why.
            let _ = timeout(FINAL_OUTPUT_TIMEOUT, self.collect(&shell, &command, output)).await;
            return Err(Error::lost(format!("the remote shell takes no input; {fault}")));
        }
        let exit_code = self.collect(&shell, &command, output).await.map_err(Error::after_start)?;
        self.command = None;
        if matches!(fed, Fed::Probably) && exit_code == DAMAGED_INPUT {
            return Err(Error::lost("the server timed out on part of the input"));
        }
        Ok(exit_code)
    }

    async fn delete_shell(&mut self) {
        let Some(shell) = self.shell.clone() else { return };
        // Failures are ignored, because Windows deletes a shell that has been idle for long enough.
        if let Some(command) = self.command.take() {
            let _ = self.exchange(Request::Terminate { shell: &shell, command: &command }).await;
        }
        let _ = self.exchange(Request::Delete { shell: &shell }).await;
        self.shell = None;
    }
}

/// Every refusal is treated as transient: quotas free up, and a first boot grants rights after WinRM has
/// started.
fn refusal(what: &str, fault: Option<Fault>) -> Error {
    match fault {
        Some(fault) if fault.subcode == "AccessDenied" || fault.code == Some(5) => {
            Error::unreachable(format!(
                "cannot {what}: {fault} connection.user must be an administrator; a local one other than the built-in \
             Administrator also needs LocalAccountTokenFilterPolicy"
            ))
        }
        Some(fault) => Error::unreachable(format!("cannot {what}: {fault}")),
        None => Error::unreachable(format!("cannot {what}: the reply holds no id")),
    }
}

impl Session for WinRmSession {
    fn platform(&self) -> Platform {
        Platform::Windows
    }

    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>> {
        Box::pin(self.launch(input, output))
    }

    fn close(&mut self, _: bool) -> BoxFuture<'_, ()> {
        Box::pin(self.delete_shell())
    }
}
