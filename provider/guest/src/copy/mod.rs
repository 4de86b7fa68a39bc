//! Copies a file or a tree as one archive, and removes it again.

mod archive;
mod paths;
mod placed;
mod source;
mod unpack;

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::archive::{Archive, Pipe, Progress};
use self::paths::Destination;
use self::placed::{Outdated, Removal, Report};
pub use self::source::Source;
use self::source::{Listing, Member};
use crate::operation::{Backoff, Context};
use crate::output::Capture;
use crate::shell::{hex, posix, powershell, random};
use crate::{Error, ErrorKind, Input, Operation, Platform, Result};

/// A broken transfer changes nothing at the destination, so it may start over.
const TRANSFERS: usize = 3;
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

/// What to copy, and where.
pub struct Copy {
    /// The local file or tree.
    pub source: Source,
    /// The file itself, or the folder in which a tree's contents land.
    pub remote_path: String,
    /// Permission bits for every file, in place of the source's.
    pub mode: Option<u32>,
}

/// What a copy put in the guest, by absolute path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placed {
    /// Where the remote path led.
    pub path: String,
    /// The files that were copied.
    pub files: Vec<String>,
    /// Only the folders that the copy had to make.
    pub folders: Vec<String>,
}

impl Operation {
    /// Copies the source. With `previous`, it goes to the same place, and what it no longer has is removed.
    pub async fn copy(&mut self, copy: &Copy, previous: Option<&Placed>) -> Result<Placed> {
        self.with_deadline(async |context| {
            context.set_stage("reading the source");
            let source = copy.source.clone();
            let listing =
                tokio::task::spawn_blocking(move || source::list(&source)).await.map_err(Error::failed)??;
            let listing = Arc::new(listing);
            let mut backoff = Backoff::default();
            let mut broken = 0;
            loop {
                let platform = context.login().await?;
                match transfer(context, platform, copy, &listing, previous).await {
                    Err(error) if error.is_transient() => {
                        broken += usize::from(error.kind == ErrorKind::Lost);
                        if broken == TRANSFERS {
                            let what =
                                format!("the connection was lost in each of {TRANSFERS} transfers: {error}");
                            return Err(context.error(ErrorKind::Lost, &what));
                        }
                        if error.kind == ErrorKind::Lost {
                            context
                                .observer
                                .warning(&format!("the transfer broke off ({error}); starting it again"));
                        }
                        context.set_last_attempt(error.message);
                    }
                    result => return result.map_err(|error| context.error(error.kind, &error.message)),
                }
                backoff.wait().await;
            }
        })
        .await
    }

    /// Removes the files, and those of the folders that are then empty.
    pub async fn remove(&mut self, placed: &Placed) -> Result<()> {
        self.with_deadline(async |context| {
            let script = |platform: Platform| {
                let removal = Removal { files: placed.files.clone(), folders: placed.folders.clone() };
                let script = format!("{}\n{}", Removal::functions(platform), removal.statements(platform));
                platform.frame(&script, b"")
            };
            match context.run_repeatable("removing the copied files", script).await?.exit_code {
                0 => Ok(()),
                _ => Err(context.error(ErrorKind::Failed, "cannot remove the copied files")),
            }
        })
        .await
    }
}

async fn transfer(
    context: &mut Context,
    platform: Platform,
    copy: &Copy,
    listing: &Arc<Listing>,
    previous: Option<&Placed>,
) -> Result<Placed> {
    if platform == Platform::Windows && copy.mode.is_some() {
        return Err(Error::failed("`mode` has no meaning in a Windows guest; remove it"));
    }
    let remote_path = previous.map_or(&copy.remote_path, |previous| &previous.path);
    let destination = Destination::new(platform, remote_path, listing)?;
    let outdated = Outdated::new(platform, previous, listing);
    let archive = Archive { listing, file_name: &destination.file_name, mode: copy.mode };
    let script = install_script(platform, &destination, &outdated, archive.hashed_tar_length()?)?;

    context.set_stage("copying");
    let input =
        stream_archive(context, platform, script, listing.clone(), destination.file_name.clone(), copy.mode);
    let captured = context.run(input, Capture::Report).await?;
    if captured.exit_code != 0 {
        return Err(Error::failed(format!("the copy to {:?} failed", copy.remote_path)));
    }
    let report =
        Report::parse(&captured.stdout).ok_or_else(|| Error::lost("the guest's report is incomplete"))?;
    Ok(report.placed(&destination, listing, outdated.folders_in_use))
}

fn install_script(
    platform: Platform,
    destination: &Destination,
    outdated: &Outdated,
    length: u64,
) -> Result<String> {
    let stage = format!(".pulumi-copy-{}", hex(&random::<4>()?));
    let functions = Removal::functions(platform);
    let (before, after) = (outdated.in_the_way.statements(platform), outdated.elsewhere.statements(platform));
    Ok(match platform {
        Platform::Posix => format!(
            "{functions}\nmake_way() {{\n{before}}}\ntidy_up() {{\n{after}}}\nfolder={} stage={stage} length={length}\n{}",
            posix::quote(&destination.folder),
            include_str!("install.sh"),
        ),
        Platform::Windows => format!(
            "{functions}\n& {{\n{}}} $args[0] {} '{stage}' {{\n{before}}} {{\n{after}}}",
            include_str!("install.ps1"),
            powershell::quote(&destination.folder),
        ),
    })
}

/// Packs on a thread of its own, a few chunks ahead of the transport, and reports what the transport takes.
fn stream_archive(
    context: &Context,
    platform: Platform,
    script: String,
    listing: Arc<Listing>,
    file_name: String,
    mode: Option<u32>,
) -> Input<'static> {
    let sizes = listing
        .values()
        .filter_map(|entry| if let Member::File { size, .. } = entry { Some(size) } else { None });
    let total = Progress { files: sizes.clone().count(), bytes: sizes.sum() };
    let (sender, mut receiver) = mpsc::channel(8);
    tokio::task::spawn_blocking(move || {
        let (archive, mut pipe) =
            (Archive { listing: &listing, file_name: &file_name, mode }, Pipe::new(sender));
        let written = match platform {
            Platform::Posix => archive.write_tar(&script, &mut pipe),
            Platform::Windows => archive.write_deflated(&script, &mut pipe),
        };
        pipe.finish(written);
    });
    let (observer, stage) = (context.observer.clone(), context.stage.clone());
    let mut next_status = Instant::now();
    let chunks = stream::poll_fn(move |task| receiver.poll_recv(task)).map(move |chunk| {
        let (bytes, done) = chunk?;
        let (sent, all) = (amount(done.bytes), amount(total.bytes));
        let status = format!("copying: {} of {} files, {sent} of {all}", done.files, total.files);
        if Instant::now() >= next_status || done.files == total.files {
            next_status = Instant::now() + STATUS_INTERVAL;
            observer.status(&status);
        }
        stage.set(status);
        Ok(bytes)
    });
    chunks.boxed()
}

fn amount(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
