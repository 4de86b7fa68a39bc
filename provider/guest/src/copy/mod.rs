//! Copies a file or a tree as one archive, and removes it again.

mod archive;
mod ledger;
mod paths;
mod source;
mod unpack;

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::archive::{Archive, Permissions, Pipe, Progress};
use self::ledger::Report;
pub use self::ledger::{Inherited, Record, sha256};
use self::paths::Destination;
pub use self::source::Source;
use self::source::{Listing, Member, join};
use crate::operation::{Backoff, Context};
use crate::output::Capture;
use crate::shell::{posix, random};
use crate::sudo::elevated;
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
    /// Permission bits for every file, in place of the source's or of those of a file that it replaces.
    pub mode: Option<u32>,
    /// Whose the files and the new folders are, as `chown` takes it.
    pub owner: Option<String>,
    /// Whether the copy is made as root.
    pub sudo: bool,
    /// Whether the content is secret, so that new files are for their owner only.
    pub is_secret: bool,
    /// Where the guest notes what is this copy's.
    pub record: Record,
    /// Whether a warning may name files.
    pub shows_names: bool,
}

impl Copy {
    fn permissions(&self) -> Permissions {
        Permissions { mode: self.mode, is_secret: self.is_secret }
    }
}

impl Operation {
    /// Copies the source, gives up what the record lists beyond it, and returns the absolute path of the result.
    pub async fn copy(&mut self, copy: &Copy) -> Result<String> {
        self.with_deadline(async |context| {
            context.set_stage("reading the source");
            let source = copy.source.clone();
            let listing =
                tokio::task::spawn_blocking(move || source::list(&source)).await.map_err(Error::failed)??;
            let listing = Arc::new(listing);
            context.check_sudo(copy.sudo).await?;
            let mut backoff = Backoff::default();
            let mut broken = 0;
            loop {
                let platform = context.login().await?;
                match transfer(context, platform, copy, &listing).await {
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

    /// Removes what is still this copy's alone, of the result at the absolute `path`.
    pub async fn remove(&mut self, record: &Record, path: &str, sudo: bool, shows_names: bool) -> Result<()> {
        self.with_deadline(async |context| {
            context.check_sudo(sudo).await?;
            let script = |platform: Platform| {
                let removal = match platform {
                    Platform::Posix => include_str!("remove.sh"),
                    Platform::Windows => include_str!("remove.ps1"),
                };
                elevated(sudo, platform.frame(&record.script(platform, path, removal), b""))
            };
            let captured = context.run_repeatable("removing the copied files", script).await?;
            let report = Report::parse(&captured.stdout).filter(|_| captured.exit_code == 0);
            let report =
                report.ok_or_else(|| context.error(ErrorKind::Failed, "cannot remove the copied files"))?;
            if report.is_unrecorded {
                let what = if shows_names { path } else { "it" };
                context.observer.warning(&format!(
                    "this account has no record of the copy, so {what} stays in the guest"
                ));
            }
            report.warning_of_staying_files(shows_names).inspect(|warning| context.observer.warning(warning));
            Ok(())
        })
        .await
    }
}

async fn transfer(
    context: &mut Context,
    platform: Platform,
    copy: &Copy,
    listing: &Arc<Listing>,
) -> Result<String> {
    for (name, is_set) in [("mode", copy.mode.is_some()), ("owner", copy.owner.is_some())] {
        if is_set && platform == Platform::Windows {
            return Err(Error::failed(format!("`{name}` has no meaning in a Windows guest; remove it")));
        }
    }
    let destination = Destination::new(platform, &copy.remote_path, listing)?;
    let (file_name, permissions) = (destination.file_name.clone(), copy.permissions());
    let length = Archive { listing, file_name: &file_name, permissions }.hashed_tar_length()?;
    let script = install_script(platform, copy, &destination, length)?;

    context.set_stage("copying");
    let input = stream_archive(context, platform, script, listing.clone(), file_name, permissions);
    let captured = context.run(elevated(copy.sudo, input), Capture::Report).await?;
    if captured.exit_code != 0 {
        return Err(Error::failed(format!("the copy to {:?} failed", copy.remote_path)));
    }
    let report =
        Report::parse(&captured.stdout).ok_or_else(|| Error::lost("the guest's report is incomplete"))?;
    if report.is_unrecorded {
        context
            .observer
            .warning("~/.pulumi-copies cannot be written in the guest, so the copy will never be removed");
    }
    report.warning_of_staying_files(copy.shows_names).inspect(|warning| context.observer.warning(warning));
    Ok(join(report.destination, &destination.file_name))
}

fn install_script(platform: Platform, copy: &Copy, destination: &Destination, length: u64) -> Result<String> {
    let stage = format!(".pulumi-copy-{}", hex::encode(random::<4>()?));
    let body = match platform {
        Platform::Posix => format!(
            "stage={stage} length={length} sets_mode={} owner={}\n{}{}",
            if copy.mode.is_some() { "yes" } else { "" },
            posix::quote(copy.owner.as_deref().unwrap_or_default()),
            include_str!("claim.sh"),
            include_str!("install.sh"),
        ),
        Platform::Windows => format!(
            "{}& {{\n{}}} $args[0] $destination '{stage}' ${} {}",
            include_str!("claim.ps1"),
            include_str!("install.ps1"),
            copy.is_secret,
            if destination.file_name.is_empty() { "folder" } else { "parent" },
        ),
    };
    Ok(copy.record.script(platform, &destination.folder, &body))
}

/// Packs on a thread of its own, a few chunks ahead of the transport, and reports what the transport takes.
fn stream_archive(
    context: &Context,
    platform: Platform,
    script: String,
    listing: Arc<Listing>,
    file_name: String,
    permissions: Permissions,
) -> Input<'static> {
    let sizes = listing
        .values()
        .filter_map(|entry| if let Member::File { size, .. } = entry { Some(size) } else { None });
    let total = Progress { files: sizes.clone().count(), bytes: sizes.sum() };
    let (sender, mut receiver) = mpsc::channel(8);
    tokio::task::spawn_blocking(move || {
        let (archive, mut pipe) =
            (Archive { listing: &listing, file_name: &file_name, permissions }, Pipe::new(sender));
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
