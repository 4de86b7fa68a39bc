//! Starts the launcher once, and polls until it has ended.

use std::time::Duration;

use futures_util::future::BoxFuture;
use guest::{Error, Input, Output, Platform, Result, Session, Stream, sh_quote};
use tokio::time::Instant;

use super::{Guest, failure, request};
use crate::prelude::api;
use framework::Backoff;

const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Tools remembers an exit code for five minutes, so a longer outage has lost it.
const POLL_PATIENCE: Duration = Duration::from_secs(300);
/// A file can only be fetched whole, so output beyond this is fetched once, at the end.
const LARGEST_FOLLOWED: i64 = 1 << 20;
const OUTPUTS: [(&str, Stream); 2] = [("stdout", Stream::Stdout), ("stderr", Stream::Stderr)];

/// Tools would end only the process itself. Stopping each first keeps it from starting more.
const END_TREE: &str = r#"end() { kill -s STOP "$1"; for child in $(pgrep -P "$1"); do end "$child"; done; kill -s TERM "$1"; kill -s CONT "$1"; }; end "$0""#;

pub(super) struct ToolsSession {
    guest: Guest,
    /// The path of `cmd.exe` or `sh`, once known.
    shell: Option<String>,
    folder: Option<String>,
    pid: Option<i64>,
}

impl ToolsSession {
    pub fn new(guest: Guest) -> Self {
        let shell = (guest.platform == Platform::Posix).then(|| "/bin/sh".to_owned());
        ToolsSession { guest, shell, folder: None, pid: None }
    }

    /// Everything before the start. Returns the folder.
    async fn prepare(&mut self, input: Input<'_>) -> Result<String> {
        self.tidy_up().await;
        let guest = &self.guest;
        if self.shell.is_none() {
            let read = request!(guest.processes, ReadEnvironmentVariableInGuest).with_names(["ComSpec"]);
            let variables = guest.vim.call(read).await.map_err(failure)?;
            let path = variables.iter().find_map(|variable| variable.split_once('=')).map(|(_, path)| path);
            self.shell = Some(path.unwrap_or(r"C:\Windows\System32\cmd.exe").to_owned());
        }
        let create =
            request!(guest.files, CreateTemporaryDirectoryInGuest).with_prefix("pulumi-").with_suffix("");
        let folder = guest.vim.call(create).await.map_err(failure)?;
        self.folder = Some(folder.clone());
        guest.upload(&guest.path(&folder, "stdin"), input).await?;
        Ok(folder)
    }

    async fn start(&self, arguments: String) -> vim::Result<i64> {
        let guest = &self.guest;
        let program =
            api::GuestProgramSpec::new().with_program_path(self.shell.clone()).with_arguments(arguments);
        guest.vim.call(request!(guest.processes, StartProgramInGuest).with_spec(program)).await
    }

    fn launcher_arguments(&self, folder: &str) -> String {
        let launcher = self.guest.platform.launcher();
        match self.guest.platform {
            // The input holds secrets, so it loses its name at once.
            Platform::Posix => format!(
                r#"-c 'exec <"$1/stdin" >"$1/stdout" 2>"$1/stderr"; rm -f "$1/stdin"; shift; {launcher}' sh {}"#,
                sh_quote(folder)
            ),
            Platform::Windows => {
                format!(r#"/d /s /c "<"{folder}\stdin" >"{folder}\stdout" 2>"{folder}\stderr" {launcher}""#)
            }
        }
    }

    /// The launcher's process, unless the guest has forgotten it or has given its id to another.
    async fn process(&self, pid: i64, folder: &str) -> Result<Option<api::GuestProcessInfo>> {
        let guest = &self.guest;
        let listed = guest
            .vim
            .call(request!(guest.processes, ListProcessesInGuest).with_pids([pid]))
            .await
            .map_err(failure)?;
        let name = folder.rsplit(['/', '\\']).next().unwrap_or(folder);
        let is_ours =
            |process: &api::GuestProcessInfo| process.cmd_line().is_some_and(|line| line.contains(name));
        Ok(listed.into_iter().find(|process| process.pid() == Some(pid) && is_ours(process)))
    }

    async fn fetch_output(
        &self,
        folder: &str,
        seen: &mut [u64; 2],
        limit: i64,
        output: &mut dyn Output,
    ) -> Result<()> {
        let guest = &self.guest;
        let listing = guest
            .vim
            .call(request!(guest.files, ListFilesInGuest).with_file_path(folder))
            .await
            .map_err(failure)?;
        for ((name, stream), seen) in OUTPUTS.into_iter().zip(seen) {
            let size = listing.files().find(|file| file.path() == Some(name)).and_then(|file| file.size());
            if size.is_some_and(|size| size as u64 > *seen && size <= limit) {
                guest.download(&guest.path(folder, name), seen, |bytes| output.write(stream, bytes)).await?;
            }
        }
        Ok(())
    }

    async fn launch(&mut self, input: Input<'_>, output: &mut dyn Output) -> Result<i64> {
        let folder = self.prepare(input).await.map_err(Error::before_start)?;
        // Even a fault does not prove that nothing started: Tools may have failed only to answer.
        let pid = self.start(self.launcher_arguments(&folder)).await.map_err(failure)?;
        self.pid = Some(pid);

        let (mut seen, mut backoff, mut last_contact) =
            ([0; 2], Backoff::up_to(LONGEST_PAUSE), Instant::now());
        let mut exit_code = None;
        loop {
            backoff.wait().await;
            let poll = async {
                if exit_code.is_none() {
                    let Some(process) = self.process(pid, &folder).await? else { return Ok(None) };
                    exit_code = if process.end_time().is_some() { process.exit_code() } else { None };
                }
                match exit_code {
                    Some(_) => self.fetch_output(&folder, &mut seen, i64::MAX, output).await?,
                    // What cannot be read while it is being written is read at the end.
                    None => drop(self.fetch_output(&folder, &mut seen, LARGEST_FOLLOWED, output).await),
                }
                Ok::<_, Error>(Some(exit_code))
            };
            match poll.await {
                Ok(None) => {
                    return Err(Error::lost("the guest no longer knows the process, as after a restart"));
                }
                Ok(Some(None)) => last_contact = Instant::now(),
                Ok(Some(Some(code))) => {
                    self.pid = None;
                    return Ok(code.into());
                }
                Err(error) if error.is_transient() && last_contact.elapsed() < POLL_PATIENCE => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Nothing more can be done about a failure here, and the guest's temporary folder is its own to clean.
    async fn tidy_up(&mut self) {
        let (guest, Some(folder)) = (&self.guest, self.folder.take()) else { return };
        if let Some(pid) = self.pid.take()
            && self
                .process(pid, &folder)
                .await
                .is_ok_and(|process| process.is_some_and(|p| p.end_time().is_none()))
        {
            let arguments = match guest.platform {
                Platform::Posix => format!("-c '{END_TREE}' {pid}"),
                Platform::Windows => format!(r#"/d /s /c "taskkill /t /f /pid {pid}""#),
            };
            let _ = self.start(arguments).await;
        }
        let delete =
            request!(guest.files, DeleteDirectoryInGuest).with_directory_path(folder).with_recursive(true);
        let _ = guest.vim.call(delete).await;
    }
}

impl Session for ToolsSession {
    fn platform(&self) -> Platform {
        self.guest.platform
    }

    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>> {
        Box::pin(self.launch(input, output))
    }

    fn close(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.tidy_up())
    }
}
