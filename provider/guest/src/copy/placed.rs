//! Works out what a copy put in the guest, and what of an earlier one must go.

use std::collections::{BTreeSet, HashSet};

use super::Placed;
use super::paths::{Destination, ancestors, identity};
use super::source::{Listing, Member, join};
use crate::Platform;
use crate::shell::{posix, powershell};

#[derive(Default)]
pub(super) struct Removal {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

impl Removal {
    pub fn functions(platform: Platform) -> &'static str {
        match platform {
            Platform::Posix => include_str!("remove.sh"),
            Platform::Windows => include_str!("remove.ps1"),
        }
    }

    pub fn statements(&self, platform: Platform) -> String {
        let mut folders = self.folders.clone();
        folders.sort_by(|a, b| b.cmp(a));
        let list = |paths: &[String], quote: fn(&str) -> String, separator| {
            paths.iter().map(|path| quote(path)).collect::<Vec<_>>().join(separator)
        };
        let [files, folders] = [&self.files, &folders].map(|paths| match platform {
            Platform::Posix => list(paths, posix::quote, " "),
            Platform::Windows => list(paths, powershell::quote, ","),
        });
        match platform {
            Platform::Posix => format!("remove_files {files}\nremove_folders {folders}\n"),
            Platform::Windows => format!("Remove-Copied @({files}) @({folders})\n"),
        }
    }
}

/// What the previous copy left, sorted by what the new one makes of it.
#[derive(Default)]
pub(super) struct Outdated {
    /// A file where a folder is to be, or the reverse. It must go first.
    pub in_the_way: Removal,
    pub elsewhere: Removal,
    pub folders_in_use: Vec<String>,
}

impl Outdated {
    pub fn new(platform: Platform, previous: Option<&Placed>, listing: &Listing) -> Self {
        let mut outdated = Self::default();
        let Some(previous) = previous else { return outdated };
        let (mut files, mut folders) = (HashSet::new(), HashSet::new());
        folders.extend(ancestors(&identity(platform, &previous.path)).skip(1).map(str::to_owned));
        for (name, entry) in listing {
            let paths = if matches!(entry, Member::Folder) { &mut folders } else { &mut files };
            paths.insert(identity(platform, &join(&previous.path, name)));
        }
        let under_file = |path: &str| ancestors(path).any(|path| files.contains(path));
        for file in &previous.files {
            match identity(platform, file) {
                path if files.contains(&path) => {}
                path if folders.contains(&path) || under_file(&path) => {
                    outdated.in_the_way.files.push(file.clone())
                }
                _ => outdated.elsewhere.files.push(file.clone()),
            }
        }
        for folder in &previous.folders {
            match identity(platform, folder) {
                path if folders.contains(&path) => outdated.folders_in_use.push(folder.clone()),
                path if under_file(&path) => outdated.in_the_way.folders.push(folder.clone()),
                _ => outdated.elsewhere.folders.push(folder.clone()),
            }
        }
        outdated
    }
}

/// What an install script prints, each field ended by NUL: `placed`, the absolute destination folder, each
/// new folder that it moved into place, and `end`.
pub(super) struct Report<'a> {
    folder: &'a str,
    new_folders: HashSet<&'a str>,
}

impl<'a> Report<'a> {
    pub fn parse(stdout: &'a str) -> Option<Self> {
        let mut fields = stdout.split_once("placed\0")?.1.rsplit_once("\0end\0")?.0.split('\0');
        Some(Self { folder: fields.next()?, new_folders: fields.collect() })
    }

    pub fn placed(
        &self,
        destination: &Destination,
        listing: &Listing,
        folders_in_use: Vec<String>,
    ) -> Placed {
        let path = join(self.folder, &destination.file_name);
        let mut files = Vec::new();
        let mut folders: BTreeSet<_> = ancestors(self.folder).map(str::to_owned).collect();
        for (name, entry) in listing {
            match entry {
                Member::Folder => drop(folders.insert(join(&path, name))),
                Member::File { .. } => files.push(join(&path, name)),
            }
        }
        folders.retain(|folder| ancestors(folder).any(|folder| self.new_folders.contains(folder)));
        folders.extend(folders_in_use);
        Placed { path, files, folders: folders.into_iter().collect() }
    }
}
