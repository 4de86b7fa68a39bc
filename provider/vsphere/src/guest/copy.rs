use std::sync::{Mutex, MutexGuard, PoisonError};

use super::connection::{Connection, Kind, Pins};
use super::run::in_guest;
use super::source::source_of;
use crate::prelude::*;

/// Copies a file, a string or a tree into a guest. It travels as one archive, and moves into place only
/// after its hash has been checked. Deleting removes only what was copied.
///
/// Import: not possible, since it stands for something done and not for an object.
///
/// Evidence: real OpenSSH and PowerShell on Linux; WinRM and VMware Tools only as the tests simulate them.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Copy {
    connection: Connection,
    /// An asset for a file, or an archive for a tree: a folder, a tar or zip file, or a map of assets.
    #[schemars(transform = write_only().cleared().external_type("pulumi.json#/Asset"))]
    source: Option<serde_json::Value>,
    /// The text of a file, in place of `source`.
    #[schemars(transform = write_only().cleared())]
    content: Option<String>,
    /// The file to write, or the folder in which a tree's contents land beside whatever else is there.
    /// Missing folders are made. On Windows either slash works.
    #[schemars(transform = write_only().replace().length(1, 4096))]
    remote_path: String,
    /// Octal permissions for every file, such as `0600`. If omitted, files keep their source's, and text gets
    /// `0644`. Not for Windows.
    #[schemars(transform = write_only().cleared().valid(|text| mode(text).map(drop)))]
    mode: Option<String>,
    /// Any values. When one changes, the copy is made again.
    #[schemars(transform = write_only())]
    triggers: Option<Vec<serde_json::Value>>,
    /// Seconds for everything together, logging in included.
    #[schemars(transform = local().default(1800).min(1))]
    timeout: Option<u32>,

    #[serde(flatten)]
    pins: Pins,
    #[schemars(transform = private())]
    placed: Option<Placed>,
}

/// What is ours in the guest.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Placed {
    path: String,
    files: Vec<String>,
    folders: Vec<String>,
}

fn mode(text: &str) -> Result<u32, String> {
    let bits =
        u32::from_str_radix(text, 8).ok().filter(|bits| *bits <= 0o7777 && matches!(text.len(), 3 | 4));
    bits.ok_or_else(|| "must be three or four octal digits in quotes, such as \"0644\"".to_owned())
}

/// The id of the resource that last wrote each path, by guest, during this run. The engine deletes a renamed
/// or replaced resource after it has made the successor, whose files must survive that.
fn writers() -> MutexGuard<'static, BTreeMap<(String, String), String>> {
    static WRITERS: Mutex<BTreeMap<(String, String), String>> = Mutex::new(BTreeMap::new());
    WRITERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Copy {
    /// What is ours, without what another resource has written since.
    fn still_ours(&self, id: &str) -> Option<guest::Placed> {
        let Placed { path, mut files, folders } = self.placed.clone()?;
        let (writers, guests) = (writers(), self.connection.identities());
        files.retain(|file| {
            guests
                .iter()
                .all(|guest| writers.get(&(guest.clone(), file.clone())).is_none_or(|writer| writer == id))
        });
        Some(guest::Placed { path, files, folders })
    }

    async fn send(&mut self, cx: &Cx, id: &str) -> Result<()> {
        let copy = guest::Copy {
            source: match &self.source {
                Some(source) => source_of(source).map_err(|reason| anyhow!("source {reason}"))?,
                None => guest::Source::Text(self.content.clone().unwrap_or_default().into()),
            },
            remote_path: self.remote_path.clone(),
            mode: self.mode.as_deref().map(mode).transpose().map_err(|reason| anyhow!("mode {reason}"))?,
        };
        let previous = self.still_ours(id);
        let work = async |guest: &mut guest::Operation| guest.copy(&copy, previous.as_ref()).await;
        let guest::Placed { path, files, folders } =
            in_guest(cx, &self.connection, &mut self.pins, self.timeout, work).await?;
        for guest in self.connection.identities() {
            writers().extend(files.iter().map(|file| ((guest.clone(), file.clone()), id.to_owned())));
        }
        self.placed = Some(Placed { path, files, folders });
        Ok(())
    }
}

impl Resource for Copy {
    type Provider = Vsphere;

    const TOKEN: &'static str = "vsphere:guest/copy:Copy";
    const IS_ON_SERVER: bool = false;

    fn validate(&self, report: &mut Report) {
        self.connection.validate(report);
        match (&self.source, &self.content) {
            (None, None) => report.refuse("source", "is missing; set it, or content"),
            (Some(_), Some(_)) => {
                report.refuse("content", "cannot be set together with source; remove one of them")
            }
            (Some(source), None) => {
                source_of(source).map_or_else(|reason| report.refuse("source", reason), drop)
            }
            (None, Some(_)) => {}
        }
        if self.mode.is_some() && self.connection.kind() == Kind::Winrm {
            report.refuse("mode", "has no meaning in a Windows guest; remove it");
        }
    }

    /// YAML reads an unquoted `0644` as the number 420, which must not pass for the octal digits `420`.
    fn normalize_inputs(inputs: &mut serde_json::Value) {
        if let Some(mode) = inputs.get_mut("mode").filter(|mode| mode.is_number()) {
            *mode = format!("the number {mode}").into();
        }
    }

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        comparison.target.connection.review(&comparison.live.connection, report);
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let id = super::new_id();
        self.send(cx, &id).await?;
        Ok(id)
    }

    async fn read(_: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        super::stored(query)
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let id = update.id.clone();
        // State holds an asset without its content, so what is unchanged must come from the program too.
        update.progress = Copy { source: update.declared.source.clone(), ..update.target.clone() };
        update.progress.send(cx, &id).await
    }

    async fn delete(&self, cx: &Cx, Deletion { id, .. }: Deletion<'_, Self>) -> Result<()> {
        let Some(placed) = self.still_ours(id) else { return Ok(()) };
        let is_taken_over =
            placed.files.is_empty() && self.placed.as_ref().is_some_and(|all| !all.files.is_empty());
        if is_taken_over || self.connection.is_gone(cx).await? {
            return Ok(());
        }
        let work = async |guest: &mut guest::Operation| guest.remove(&placed).await;
        in_guest(cx, &self.connection, &mut self.pins.clone(), self.timeout, work).await
    }
}
