//! Lists what a copy will send.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::unpack::unpack;
use crate::{Error, Result};

pub(super) const DEFAULT_MODE: u32 = 0o644;

/// What a copy sends.
#[derive(Clone)]
pub enum Source {
    /// One file with this content.
    Text(Bytes),
    /// One local file.
    File(PathBuf),
    /// A folder, or a tar or zip file.
    Tree(PathBuf),
    /// A tree from its members. A name may have several parts, and `.` is the tree itself.
    Members(BTreeMap<String, Source>),
}

pub(super) enum Content {
    Text(Bytes),
    /// A path, which may own a temporary file.
    File(Box<dyn AsRef<Path> + Send + Sync>),
}

pub(super) enum Member {
    Folder,
    File { content: Content, size: u64, mode: u32 },
}

/// Members by their `/`-separated name, so that a folder precedes its contents. The name of the whole is
/// empty.
pub(super) type Listing = BTreeMap<String, Member>;

pub(super) fn list(source: &Source) -> Result<Listing> {
    let mut listing = Listing::new();
    add(&mut listing, "", source)?;
    Ok(listing)
}

fn add(listing: &mut Listing, name: &str, source: &Source) -> Result<()> {
    match source {
        Source::Text(text) => {
            let content = Content::Text(text.clone());
            insert(listing, name, Member::File { content, size: text.len() as u64, mode: DEFAULT_MODE })
        }
        Source::File(path) if path.is_dir() => Err(invalid(path, "is a folder; use a FileArchive for it")),
        Source::Tree(path) if path.is_file() => {
            insert(listing, name, Member::Folder)?;
            unpack(path)?.into_iter().try_for_each(|(member, entry)| {
                let full = add_parent_folders(listing, name, &member)?;
                insert(listing, &full, entry)
            })
        }
        Source::File(path) | Source::Tree(path) => add_path(listing, name, path),
        Source::Members(members) => {
            insert(listing, name, Member::Folder)?;
            members.iter().try_for_each(|(member, source)| {
                let full = add_parent_folders(listing, name, member)?;
                add(listing, &full, source)
            })
        }
    }
}

/// Lists the folders that lead to a member of the tree `name`, and returns the member's full name.
fn add_parent_folders(listing: &mut Listing, name: &str, member: &str) -> Result<String> {
    let mut full = name.to_owned();
    for part in member.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." || part.contains('\0') {
            return Err(Error::failed(format!("source: {member:?} is not a name inside the archive")));
        }
        insert(listing, &full, Member::Folder)?;
        full = join(&full, part);
    }
    Ok(full)
}

fn add_path(listing: &mut Listing, name: &str, path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).map_err(|error| unreadable(path, error))?;
    if metadata.is_file() {
        let content = Content::File(Box::new(path.to_owned()));
        return insert(
            listing,
            name,
            Member::File { content, size: metadata.len(), mode: mode_of(&metadata) },
        );
    }
    if !metadata.is_dir() {
        return Err(invalid(path, "is neither a file nor a folder"));
    }
    insert(listing, name, Member::Folder)?;
    for child in fs::read_dir(path).map_err(|error| unreadable(path, error))? {
        let child = child.map_err(|error| unreadable(path, error))?;
        let path = child.path();
        // It may hold a stack's state, and is no part of an archive to Pulumi either.
        if child.file_name() == ".pulumi" {
            continue;
        }
        // Pulumi's hash leaves out what is behind such a link, so changes there would go unnoticed.
        if child.file_type().is_ok_and(|kind| kind.is_symlink()) && path.is_dir() {
            return Err(invalid(&path, "is a link to a folder; name its target in an AssetArchive instead"));
        }
        let part =
            child.file_name().into_string().map_err(|_| invalid(&path, "has a name that is not Unicode"))?;
        add_path(listing, &join(name, &part), &path)?;
    }
    Ok(())
}

fn insert(listing: &mut Listing, name: &str, entry: Member) -> Result<()> {
    let is_folder = matches!(entry, Member::Folder);
    match listing.insert(name.to_owned(), entry) {
        None => Ok(()),
        Some(Member::Folder) if is_folder => Ok(()),
        Some(_) => Err(Error::failed(format!("source: two members are named {name:?}"))),
    }
}

/// `folder/name`, where either may be empty.
pub(super) fn join(folder: &str, name: &str) -> String {
    let separator = if folder.is_empty() || name.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{separator}{name}")
}

#[cfg(unix)]
fn mode_of(metadata: &fs::Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o777
}

#[cfg(not(unix))]
fn mode_of(_: &fs::Metadata) -> u32 {
    DEFAULT_MODE
}

pub(super) fn unreadable(path: &Path, error: std::io::Error) -> Error {
    invalid(path, &format!("cannot be read: {error}"))
}

pub(super) fn invalid(path: &Path, problem: &str) -> Error {
    Error::failed(format!("source: {} {problem}", path.display()))
}
