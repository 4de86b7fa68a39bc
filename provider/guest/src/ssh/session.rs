//! Runs the launcher on a channel of an SSH connection.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use russh::client::{Handle, Msg};
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Disconnect};
use tokio::time::{Instant, timeout_at};

use super::HandshakeHandler;
use crate::transport::with_connect_timeout;
use crate::{AS_ROOT, Error, Input, Output, Platform, Result, Session, Stream};

/// Precedes the shell's process id on the first line of its output.
const STARTED: &str = "pulumi-started ";
const LONGEST_PREAMBLE: usize = 1000;
/// A daemon that a script starts may hold its output open for ever. Once the script has exited, we read
/// only until there is this much silence, and no longer than `DRAIN_LIMIT`.
const DRAIN_SILENCE: Duration = Duration::from_secs(2);
const DRAIN_LIMIT: Duration = Duration::from_secs(15);

pub(super) struct SshSession {
    handle: Handle<HandshakeHandler>,
    jump: Option<Handle<HandshakeHandler>>,
    platform: Platform,
    /// The shell that is running.
    pid: Option<u32>,
    /// Whether the shell of a Windows guest's server is PowerShell, once known.
    shell_is_powershell: Option<bool>,
}

impl SshSession {
    pub fn new(
        handle: Handle<HandshakeHandler>,
        jump: Option<Handle<HandshakeHandler>>,
        platform: Platform,
    ) -> Self {
        Self { handle, jump, platform, pid: None, shell_is_powershell: None }
    }

    async fn start(&self, command: String) -> Result<(ChannelReadHalf, ChannelWriteHalf<Msg>)> {
        let refused = |error| Error::unreachable(format!("cannot open an SSH session: {error}"));
        with_connect_timeout("the request for a session", async {
            let channel = self.handle.channel_open_session().await.map_err(refused)?;
            channel.exec(true, command).await.map_err(refused)?;
            Ok(channel.split())
        })
        .await
    }

    /// Only PowerShell has this variable, and every shell has `echo`.
    async fn shell_is_powershell(&mut self) -> Result<bool> {
        if let Some(known) = self.shell_is_powershell {
            return Ok(known);
        }
        let (mut reader, writer) = self.start("echo pulumi-shell-$ShellId".to_owned()).await?;
        // If the channel is gone, reading will say why.
        let _ = writer.eof().await;
        let mut said = LastOutput::default();
        relay(&mut reader, &mut said).await.map_err(Error::before_start)?;
        let _ = writer.close().await;
        let said = String::from_utf8_lossy(&said.0);
        Ok(*self.shell_is_powershell.insert(said.contains("pulumi-shell-Microsoft.PowerShell")))
    }

    async fn launch(&mut self, mut input: Input<'_>, output: &mut dyn Output) -> Result<i64> {
        let launcher = self.platform.launcher();
        let platform = self.platform;
        let command = match platform {
            Platform::Posix => format!("exec sh -c 'echo {STARTED}$$; {launcher}'"),
            // PowerShell would turn each code but 0 into 1. A program that does not start sets none.
            Platform::Windows if self.shell_is_powershell().await? => {
                format!("$LASTEXITCODE = 1; {launcher}; exit $LASTEXITCODE")
            }
            Platform::Windows => launcher,
        };
        let (mut reader, writer) = self.start(command).await?;
        // No input is sent until the process id is known, so that whatever runs can also be stopped.
        if self.platform == Platform::Posix {
            self.pid = announced_pid(&mut reader).await?;
        }
        let feed = async {
            while let Some(chunk) = input.next().await {
                if writer.data_bytes(chunk?).await.is_err() {
                    break;
                }
            }
            // If the channel is gone, reading will say why.
            let _ = writer.eof().await;
            std::future::pending().await
        };
        let result = tokio::select! {
            result = relay(&mut reader, output) => result,
            failed = feed => failed,
        };
        if result.is_ok() {
            self.pid = None;
            let _ = writer.close().await;
        }
        result
    }

    /// Runs `kill`, because closing a channel does not stop its processes and not every server relays
    /// signals.
    async fn kill(&self, pid: u32, as_root: bool) {
        // This is the one way to name a process group that both dash and BusyBox understand.
        let mut kill = format!("kill -TERM -{pid} || kill -TERM {pid}");
        if as_root {
            kill = format!(r#"{AS_ROOT}; as_root sh -c "{kill}""#);
        }
        let command = format!("exec sh -c '{kill}'");
        if let Ok((mut reader, _writer)) = self.start(command).await {
            while reader.wait().await.is_some_and(|message| !matches!(message, ChannelMsg::ExitStatus { .. }))
            {
            }
        }
    }
}

/// The end of standard output.
#[derive(Default)]
struct LastOutput(Vec<u8>);

impl Output for LastOutput {
    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stdout {
            self.0.extend_from_slice(bytes);
            self.0.drain(..self.0.len().saturating_sub(LONGEST_PREAMBLE));
        }
    }

    fn interrupted(&mut self, _: &Error) {}
}

/// Waits for `sh` to name its process. What a login prints before that is dropped, unless `sh` never starts.
async fn announced_pid(reader: &mut ChannelReadHalf) -> Result<Option<u32>> {
    let (mut stdout, mut stderr) = (String::new(), String::new());
    loop {
        let (seen, data) = match reader.wait().await {
            Some(ChannelMsg::Data { data }) => (&mut stdout, data),
            Some(ChannelMsg::ExtendedData { data, .. }) => (&mut stderr, data),
            Some(ChannelMsg::Failure) => return Err(refused_to_run()),
            Some(ChannelMsg::Close) | None => break,
            Some(_) => continue,
        };
        seen.drain(..seen.floor_char_boundary(seen.len().saturating_sub(LONGEST_PREAMBLE)));
        seen.push_str(&String::from_utf8_lossy(&data));
        if let Some((pid, _)) = stdout.split_once(STARTED).and_then(|(_, rest)| rest.split_once('\n')) {
            // Signalling -1 would reach every process.
            return Ok(pid.trim().parse().ok().filter(|pid| *pid > 1));
        }
    }
    // The cause is an expired password or a guest that is still booting. Both may be temporary.
    let said = stdout + &stderr;
    Err(Error::unreachable(format!("the login worked, but `sh` did not start: {:?}", said.trim())))
}

fn refused_to_run() -> Error {
    Error::failed("the SSH server refuses to run commands")
}

async fn relay(reader: &mut ChannelReadHalf, output: &mut dyn Output) -> Result<i64> {
    let mut exit: Option<(Result<i64>, Instant)> = None;
    let mut output_ended = false;
    while !(output_ended && exit.is_some()) {
        let message = match &exit {
            None => reader.wait().await,
            Some((_, at)) if at.elapsed() > DRAIN_LIMIT => None,
            Some(_) => timeout_at(Instant::now() + DRAIN_SILENCE, reader.wait()).await.unwrap_or(None),
        };
        match message {
            Some(ChannelMsg::Data { data }) => output.write(Stream::Stdout, &data),
            Some(ChannelMsg::ExtendedData { data, .. }) => output.write(Stream::Stderr, &data),
            Some(ChannelMsg::ExitStatus { exit_status }) => {
                exit = Some((Ok(i64::from(exit_status as i32)), Instant::now()));
            }
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                exit = Some((
                    Err(Error::lost(format!("signal {signal_name:?} ended the shell"))),
                    Instant::now(),
                ));
            }
            Some(ChannelMsg::Failure) => return Err(refused_to_run()),
            Some(ChannelMsg::Eof) => output_ended = true,
            Some(ChannelMsg::Close) | None => break,
            Some(_) => {}
        }
    }
    exit.map_or_else(|| Err(Error::lost("the SSH connection ended")), |(result, _)| result)
}

impl Session for SshSession {
    fn platform(&self) -> Platform {
        self.platform
    }

    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>> {
        Box::pin(self.launch(input, output))
    }

    fn close(&mut self, as_root: bool) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if let Some(pid) = self.pid.take() {
                self.kill(pid, as_root).await;
            }
            for handle in [Some(&self.handle), self.jump.as_ref()].into_iter().flatten() {
                // It fails only if the connection has already ended.
                let _ = handle.disconnect(Disconnect::ByApplication, "", "en").await;
            }
        })
    }
}
