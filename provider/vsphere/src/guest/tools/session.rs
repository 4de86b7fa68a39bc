//! Starts the launcher once, and polls until it has ended.

use std::time::Duration;

use futures_util::future::BoxFuture;
use guest::{AS_ROOT, Error, Input, Output, Platform, Result, Session, Stream, sh_quote};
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

/// Runs the launcher `$2` on the files in the folder `$1`. The input holds secrets, so it loses its name at once.
/// Tools reports 0 for a process that a signal ended, so the exit code is left as the name of a file.
const SUPERVISE: &str = r#"exec <"$1/stdin" >"$1/stdout" 2>"$1/stderr"; rm -f "$1/stdin"; cd 2>/dev/null; sh -c "$2"; : >"$1/exit-$?""#;

/// Tools would end only the process itself. Stopping each first keeps it from starting more.
const END_TREE: &str = r#"end() { kill -s STOP "$1"; for child in $(pgrep -P "$1"); do end "$child"; done; kill -s TERM "$1"; kill -s CONT "$1"; }; end "$0""#;

/// What Tools says of a process that no longer runs.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Reported(i32),
    Forgotten,
}

impl Ending {
    fn exit_code(self, platform: Platform, recorded: Option<i32>) -> Result<i64> {
        match (recorded, self, platform) {
            (Some(code), ..) | (None, Self::Reported(code), Platform::Windows) => Ok(code.into()),
            (None, Self::Reported(_), Platform::Posix) => {
                Err(Error::lost("the shell ended without an exit code, as when a signal kills it"))
            }
            (None, Self::Forgotten, _) => {
                Err(Error::lost("the guest no longer knows the process, as after a restart"))
            }
        }
    }
}

pub(super) struct ToolsSession {
    guest: Guest,
    /// The path of `cmd.exe` or `sh`, once known.
    shell: Option<String>,
    /// Where a Windows program starts. Only for Linux does Tools choose the user's home.
    home: Option<String>,
    folder: Option<String>,
    pid: Option<i64>,
}

impl ToolsSession {
    pub fn new(guest: Guest) -> Self {
        let shell = (guest.platform == Platform::Posix).then(|| "/bin/sh".to_owned());
        ToolsSession { guest, shell, home: None, folder: None, pid: None }
    }

    /// Everything before the start. Returns the folder.
    async fn prepare(&mut self, input: Input<'_>) -> Result<String> {
        self.tidy_up(false).await;
        let guest = &self.guest;
        if self.shell.is_none() {
            let names = ["ComSpec", "USERPROFILE"];
            let read = request!(guest.processes, ReadEnvironmentVariableInGuest).with_names(names);
            let variables = guest.vim.call(read).await.map_err(failure)?;
            let [shell, home] = names.map(|wanted| {
                let mut pairs = variables.iter().filter_map(|variable| variable.split_once('='));
                pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_owned())
            });
            self.shell = shell.or_else(|| Some(r"C:\Windows\System32\cmd.exe".to_owned()));
            self.home = home;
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
        let program = api::GuestProgramSpec::new()
            .with_program_path(self.shell.clone())
            .with_arguments(arguments)
            .with_working_directory(self.home.clone());
        guest.vim.call(request!(guest.processes, StartProgramInGuest).with_spec(program)).await
    }

    fn launcher_arguments(&self, folder: &str) -> String {
        let launcher = self.guest.platform.launcher();
        match self.guest.platform {
            Platform::Posix => format!("-c '{SUPERVISE}' sh {} '{launcher}'", sh_quote(folder)),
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

    /// Passes on new output, and returns the exit code that [`SUPERVISE`] has left, if any.
    async fn fetch_output(
        &self,
        folder: &str,
        seen: &mut [u64; 2],
        limit: i64,
        output: &mut dyn Output,
    ) -> Result<Option<i32>> {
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
        Ok(listing.files().find_map(|file| file.path()?.strip_prefix("exit-")?.parse().ok()))
    }

    async fn launch(&mut self, input: Input<'_>, output: &mut dyn Output) -> Result<i64> {
        let folder = self.prepare(input).await.map_err(Error::before_start)?;
        // Even a fault does not prove that nothing started: Tools may have failed only to answer.
        let pid = self.start(self.launcher_arguments(&folder)).await.map_err(failure)?;
        self.pid = Some(pid);

        let (mut seen, mut backoff, mut last_contact) =
            ([0; 2], Backoff::up_to(LONGEST_PAUSE), Instant::now());
        let mut ending = None;
        loop {
            backoff.wait().await;
            let poll = async {
                if ending.is_none() {
                    ending = match self.process(pid, &folder).await? {
                        Some(process) => process.end_time().and(process.exit_code()).map(Ending::Reported),
                        None => Some(Ending::Forgotten),
                    };
                }
                let Some(ending) = ending else {
                    // What cannot be read while it is being written is read at the end.
                    let _ = self.fetch_output(&folder, &mut seen, LARGEST_FOLLOWED, output).await;
                    return Ok(None);
                };
                let recorded = match self.fetch_output(&folder, &mut seen, i64::MAX, output).await {
                    // A restart may have emptied the temporary folder.
                    Err(error) if !error.is_transient() && ending == Ending::Forgotten => None,
                    fetched => fetched?,
                };
                Ok::<_, Error>(Some(ending.exit_code(self.guest.platform, recorded)))
            };
            match poll.await {
                Ok(None) => last_contact = Instant::now(),
                Ok(Some(outcome)) => {
                    self.pid = None;
                    return outcome;
                }
                Err(error) if error.is_transient() && last_contact.elapsed() < POLL_PATIENCE => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Stops the launcher and what it has started, and says whether there was anything to stop.
    async fn stop(&self, pid: i64, folder: &str, as_root: bool) -> bool {
        let process = self.process(pid, folder).await;
        if !process.is_ok_and(|process| process.is_some_and(|process| process.end_time().is_none())) {
            return false;
        }
        let arguments = match self.guest.platform {
            Platform::Posix if as_root => {
                format!(r#"-c '{AS_ROOT}; as_root sh -c "$@"' sh '{END_TREE}' {pid}"#)
            }
            Platform::Posix => format!("-c '{END_TREE}' {pid}"),
            Platform::Windows => format!(r#"/d /s /c "taskkill /t /f /pid {pid}""#),
        };
        self.start(arguments).await.is_ok()
    }

    /// Nothing more can be done about a failure here, and the guest's temporary folder is its own to clean.
    async fn tidy_up(&mut self, as_root: bool) {
        let Some(folder) = self.folder.clone() else { return };
        let is_stopping = match self.pid {
            Some(pid) => self.stop(pid, &folder, as_root).await,
            None => false,
        };
        let guest = &self.guest;
        // Windows cannot delete the files until the processes that have them open are gone.
        for attempts_left in (0..if is_stopping { 5 } else { 1 }).rev() {
            let delete = request!(guest.files, DeleteDirectoryInGuest)
                .with_directory_path(&folder)
                .with_recursive(true);
            if guest.vim.call(delete).await.is_ok() || attempts_left == 0 {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        // Only now, so that closing can finish what a cancellation has interrupted.
        (self.folder, self.pid) = (None, None);
    }
}

impl Session for ToolsSession {
    fn platform(&self) -> Platform {
        self.guest.platform
    }

    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>> {
        Box::pin(self.launch(input, output))
    }

    fn close(&mut self, as_root: bool) -> BoxFuture<'_, ()> {
        Box::pin(self.tidy_up(as_root))
    }
}
