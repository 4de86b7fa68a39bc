//! Runs the launcher on a channel of an SSH connection.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use russh::client::{Handle, Msg};
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Disconnect};
use tokio::time::{Instant, timeout_at};

use super::Greeter;
use crate::transport::promptly;
use crate::{Error, Input, Output, Platform, Result, Session, Stream};

/// Precedes the shell's process id on the first line of our output. Whatever came earlier is the login's.
const STARTED: &str = "pulumi-started ";
const LONGEST_PREAMBLE: usize = 64 << 10;
/// A daemon that a script starts may hold its output open for ever. Once the script has exited, we read
/// only until there is this much silence, and no longer than `DRAIN_LIMIT`.
const DRAIN_SILENCE: Duration = Duration::from_secs(2);
const DRAIN_LIMIT: Duration = Duration::from_secs(15);

pub(super) struct SshSession {
    handle: Handle<Greeter>,
    jump: Option<Handle<Greeter>>,
    platform: Platform,
    /// The shell that is running.
    pid: Option<u32>,
}

impl SshSession {
    pub fn new(handle: Handle<Greeter>, jump: Option<Handle<Greeter>>, platform: Platform) -> Self {
        Self { handle, jump, platform, pid: None }
    }

    async fn start(&self, command: String) -> Result<(ChannelReadHalf, ChannelWriteHalf<Msg>)> {
        let refused = |error| Error::unreachable(format!("cannot open an SSH session: {error}"));
        promptly("the request for a session", async {
            let channel = self.handle.channel_open_session().await.map_err(refused)?;
            channel.exec(true, command).await.map_err(refused)?;
            Ok(channel.split())
        })
        .await
    }

    async fn launch(&mut self, mut input: Input<'_>, output: &mut dyn Output) -> Result<i64> {
        let launcher = self.platform.launcher();
        let (command, preamble) = match self.platform {
            Platform::Posix => (format!("exec sh -c 'echo {STARTED}$$; {launcher}'"), Some(Vec::new())),
            Platform::Windows => (launcher, None),
        };
        let (mut reader, writer) = self.start(command).await?;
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
            result = relay(&mut reader, preamble, &mut self.pid, output) => result,
            failed = feed => failed,
        };
        if result.is_ok() {
            self.pid = None;
            let _ = writer.close().await;
        }
        result
    }

    /// Closing a channel does not stop its processes, and not every server passes signals on.
    async fn kill(&self, pid: u32) {
        let command = format!("exec sh -c 'kill -s TERM -- -{pid} || kill -s TERM {pid}'");
        if let Ok((mut reader, _writer)) = self.start(command).await {
            while reader.wait().await.is_some_and(|message| !matches!(message, ChannelMsg::ExitStatus { .. }))
            {
            }
        }
    }
}

async fn relay(
    reader: &mut ChannelReadHalf,
    mut preamble: Option<Vec<u8>>,
    pid: &mut Option<u32>,
    output: &mut dyn Output,
) -> Result<i64> {
    let mut exit: Option<(Result<i64>, Instant)> = None;
    let mut output_ended = false;
    while !(output_ended && exit.is_some()) {
        let message = match &exit {
            None => reader.wait().await,
            Some((_, at)) if at.elapsed() > DRAIN_LIMIT => None,
            Some(_) => timeout_at(Instant::now() + DRAIN_SILENCE, reader.wait()).await.unwrap_or(None),
        };
        match message {
            Some(ChannelMsg::Data { data }) => match &mut preamble {
                None => output.write(Stream::Stdout, &data),
                Some(seen) => {
                    seen.drain(..seen.len().saturating_sub(LONGEST_PREAMBLE));
                    seen.extend_from_slice(&data);
                    if let Some((announced, rest)) = after_announcement(seen) {
                        *pid = announced;
                        output.write(Stream::Stdout, rest);
                        preamble = None;
                    }
                }
            },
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
            Some(ChannelMsg::Failure) => return Err(Error::failed("the SSH server refuses to run commands")),
            Some(ChannelMsg::Eof) => output_ended = true,
            Some(ChannelMsg::Close) | None => break,
            Some(_) => {}
        }
    }
    match (exit, preamble) {
        (None, _) => Err(Error::lost("the SSH connection ended")),
        (Some((result, _)), None) => result,
        // A forced command or an expired password. Its exit code says nothing of our script.
        (Some(_), Some(seen)) => {
            output.write(Stream::Stderr, &seen);
            Err(Error::failed("the login worked, but the server ran something else in place of `sh`"))
        }
    }
}

/// The process id that the shell announced, and the output after it.
fn after_announcement(seen: &[u8]) -> Option<(Option<u32>, &[u8])> {
    let start = seen.windows(STARTED.len()).position(|window| window == STARTED.as_bytes())? + STARTED.len();
    let end = start + seen[start..].iter().position(|byte| *byte == b'\n')?;
    // Signalling -1 would reach every process.
    let pid = String::from_utf8_lossy(&seen[start..end]).trim().parse().ok().filter(|pid| *pid > 1);
    Some((pid, &seen[end + 1..]))
}

impl Session for SshSession {
    fn platform(&self) -> Platform {
        self.platform
    }

    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>> {
        Box::pin(self.launch(input, output))
    }

    fn close(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(pid) = self.pid.take() {
                self.kill(pid).await;
            }
            for handle in [Some(&self.handle), self.jump.as_ref()].into_iter().flatten() {
                // It fails only if the connection has already ended.
                let _ = handle.disconnect(Disconnect::ByApplication, "", "en").await;
            }
        })
    }
}
