//! The guest's own account of which files are a copy's. State cannot keep it: another resource, of this stack or
//! not, may write the same path at any time.
//!
//! Each copy has one record in `~/.pulumi-copies`: the line `id ID`, and entries of the form `KIND STAMP PATH`.
//!
//! | Kind | The path is | When the copy gives it up |
//! |---|---|---|
//! | A SHA-256 | A file that copies made | It is removed if it has that content, and nobody wrote it since |
//! | `kept` | A file that was there before | It stays |
//! | `folder`, `parent` | A folder that copies made, of the tree or above it | It is removed if empty |
//! | `used` | A folder of the tree that was there before | It stays |
//!
//! Whatever another record lists stays too, unless as a `parent`. The stamp is the mode that the copy gave a file,
//! or on Windows its time of writing; `-` is any.

use ring::digest::{SHA256, digest};

use super::paths::ancestors;
use crate::Platform;
use crate::shell::{posix, powershell};

const NAMES_SHOWN: usize = 10;
/// No file has this hash, so a file that is recorded with it may be overwritten as ours but is never removed.
pub(super) const UNKNOWN_HASH: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// Names one copy's record in the guest.
#[derive(Clone, Debug)]
pub struct Record {
    /// From [`Record::name_for`]. A copy takes over the record of an earlier one with the same name.
    pub name: String,
    /// The copy itself. Only the last one to have written a record can remove what it lists.
    pub id: String,
    /// Stands in for a record that the guest does not have.
    pub inherited: Option<Inherited>,
}

/// What is known of a copy that left no record in its guest.
#[derive(Clone, Debug)]
pub struct Inherited {
    /// The absolute paths of its files.
    pub files: Vec<String>,
    /// The folders that it made. Only a file in one of these is known not to have been there before.
    pub folders: Vec<String>,
    /// The hash of a single file's content, as [`sha256`] gives it.
    pub sha256: Option<String>,
}

/// The SHA-256 of a text, in hexadecimal.
pub fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

impl Record {
    /// The same for each attempt to create one resource, so that a killed attempt leaves no record behind.
    pub fn name_for(resource: &str, remote_path: &str) -> String {
        sha256(&format!("{resource}\0{remote_path}")).chars().take(32).collect()
    }

    /// The script in which `body` works on this record, and on the path `$destination`.
    pub(super) fn script(&self, platform: Platform, destination: &str, body: &str) -> String {
        let name: String = self.name.chars().filter(char::is_ascii_alphanumeric).collect();
        let inherited = self.inherited.as_ref().map(Inherited::entries).unwrap_or_default();
        let values = [name.as_str(), &self.id, &inherited, destination];
        match platform {
            Platform::Posix => {
                let [name, id, inherited, destination] = values.map(posix::quote);
                let ledger = include_str!("ledger.sh");
                format!(
                    "record_name={name} id={id} inherited={inherited} destination={destination}\n{ledger}{body}"
                )
            }
            Platform::Windows => {
                powershell::with_values(&[include_str!("ledger.ps1"), body].concat(), values)
            }
        }
    }
}

impl Inherited {
    fn entries(&self) -> String {
        let hash =
            self.sha256.as_deref().filter(|hash| hash.len() == UNKNOWN_HASH.len()).unwrap_or(UNKNOWN_HASH);
        let files = self.files.iter().map(|file| {
            let is_new = ancestors(file).any(|above| self.folders.iter().any(|folder| folder == above));
            entry(if is_new { hash } else { "kept" }, "-", file)
        });
        let entries: String =
            files.chain(self.folders.iter().map(|folder| entry("folder", "-", folder))).collect();
        entries.trim_end_matches('\n').to_owned()
    }
}

/// One line of a record.
pub(super) fn entry(kind: &str, stamp: &str, path: &str) -> String {
    format!("{kind} {stamp} {}\n", path.replace('\n', "\u{1}"))
}

/// What a script prints, each field ended by NUL: `report`, the absolute destination, notes, and `end`. A note is
/// `unrecorded`, or the path of a file that stays.
pub(super) struct Report<'a> {
    pub destination: &'a str,
    pub is_unrecorded: bool,
    staying: Vec<&'a str>,
}

impl<'a> Report<'a> {
    pub fn parse(stdout: &'a str) -> Option<Self> {
        let mut fields = stdout.split_once("report\0")?.1.rsplit_once("\0end\0")?.0.split('\0');
        let destination = fields.next()?;
        let (unrecorded, mut staying): (Vec<_>, Vec<_>) = fields.partition(|note| *note == "unrecorded");
        staying.sort_unstable();
        staying.dedup();
        Some(Self { destination, is_unrecorded: !unrecorded.is_empty(), staying })
    }

    pub fn warning_of_staying_files(&self, shows_names: bool) -> Option<String> {
        let names = match self.staying.len() {
            0 => return None,
            count if !shows_names => format!("{count} in all"),
            1..=NAMES_SHOWN => self.staying.join(", "),
            count => format!("{} and {} more", self.staying[..NAMES_SHOWN].join(", "), count - NAMES_SHOWN),
        };
        Some(format!(
            "files that were there before the copy, or may have changed since, stay in the guest: {names}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_in_a_new_folder_is_inherited_as_ours() {
        let files = ["/srv/new/deep/a\nb", "/srv/newer"].map(str::to_owned).to_vec();
        let inherited = Inherited { files, folders: vec!["/srv/new".to_owned()], sha256: None };
        let expected =
            format!("{UNKNOWN_HASH} - /srv/new/deep/a\u{1}b\nkept - /srv/newer\nfolder - /srv/new");
        assert_eq!(inherited.entries(), expected);
    }

    #[test]
    fn a_report_counts_only_when_complete() {
        assert!(Report::parse("report\0/srv\0/srv/a\0").is_none());
        let report =
            Report::parse("Welcome!\nreport\0/srv\0/srv/b\0unrecorded\0/srv/a\0/srv/b\0end\0").unwrap();
        assert!(report.destination == "/srv" && report.is_unrecorded);
        assert!(report.warning_of_staying_files(true).unwrap().ends_with(": /srv/a, /srv/b"));
        assert!(report.warning_of_staying_files(false).unwrap().ends_with(": 2 in all"));
    }
}
