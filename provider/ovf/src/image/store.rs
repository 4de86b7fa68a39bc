//! Where the files that belong to a descriptor are: in its archive, its folder or beside its URL.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::Url;

use super::Options;
use super::archive::{Member, Scanner};
use super::blob::Blob;
use super::job::Job;
use super::slice::Slice;
use crate::error::{Error, Result, bail, quoted_list};

/// What would not stand for itself in a URL's path; `Url` escapes the rest.
const RESERVED: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#').add(b':').add(b'+').add(b' ');

pub(super) enum Store {
    Archive {
        entries: BTreeMap<String, Member>,
        /// The descriptor's folder in the archive, with its final slash.
        folder: String,
    },
    Folder(PathBuf),
    /// The descriptor's URL as given, and after redirects.
    Web(Vec<Url>, Options),
}

/// macOS packs a `._name` file of attributes beside each real one.
fn is_descriptor(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.to_ascii_lowercase().ends_with(".ovf") && !file.starts_with("._")
}

impl Store {
    /// Indexes an archive, all of it or only up to the descriptor, and names the descriptor.
    pub fn archive(blob: &Arc<Blob>, whole: bool, job: &Job) -> Result<(Self, String)> {
        let (mut scanner, mut entries) = (Scanner::new(blob, job), BTreeMap::new());
        while let Some((name, entry)) = scanner.next()? {
            let enough = !whole && is_descriptor(&name) && matches!(entry, Member::File(_));
            entries.insert(name, entry);
            if enough {
                break;
            }
        }
        let descriptors: Vec<_> = entries.keys().filter(|name| is_descriptor(name)).collect();
        let path = match descriptors[..] {
            [one] => one.clone(),
            [] => bail!(
                "{} holds no .ovf descriptor; it holds: {}",
                blob.name,
                quoted_list(entries.keys().take(20))
            ),
            _ => bail!(
                "{} holds several descriptors ({}); repack it with one",
                blob.name,
                quoted_list(descriptors)
            ),
        };
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        Ok((Self::Archive { entries, folder: folder.into() }, name.into()))
    }

    /// The file with a name that has passed `normalize_name`, downloaded if need be.
    pub fn get(&self, name: &str, job: &Job) -> Result<Slice> {
        match self {
            Self::Archive { entries, folder } => in_archive(entries, &format!("{folder}{name}")),
            Self::Folder(folder) => {
                let path = folder.join(name);
                if let (Ok(real), Ok(home)) = (path.canonicalize(), folder.canonicalize())
                    && !real.starts_with(home)
                {
                    bail!(
                        "{} is a link that points outside the image; put the file itself there",
                        path.display()
                    );
                }
                Slice::whole(&Blob::local(&path)?, job)
            }
            Self::Web(bases, options) => first_found(bases, |base| {
                let relative = utf8_percent_encode(name, RESERVED).to_string();
                let mut url =
                    base.join(&relative).map_err(|error| Error::new(format!("{name:?}: {error}")))?;
                // A token for a whole folder is as necessary for the disks as for the descriptor.
                url.set_query(base.query());
                Slice::whole(&Blob::remote(&url, options)?, job)
            }),
        }
    }

    /// The manifest is named after the descriptor, though renaming one often misses the other.
    pub fn manifest(&self, descriptor: &str, job: &Job) -> Result<Option<Slice>> {
        let (stem, extension) = descriptor.rsplit_once('.').unwrap_or((descriptor, ""));
        let mut names = vec![format!("{stem}.mf")];
        if extension == "OVF" {
            names.push(format!("{stem}.MF"));
        }
        if let Self::Archive { entries, folder } = self {
            let beside = entries
                .keys()
                .filter_map(|name| name.strip_prefix(folder))
                .filter(|name| !name.contains('/'));
            let manifests =
                beside.filter(|name| name.to_ascii_lowercase().ends_with(".mf") && !name.starts_with("._"));
            names.extend(manifests.map(Into::into));
        }
        optional(first_found(&names, |name| self.get(name, job)))
    }
}

fn in_archive(entries: &BTreeMap<String, Member>, wanted: &str) -> Result<Slice> {
    let mut name = wanted;
    for _ in 0..16 {
        // An image that was put together on Windows or macOS may differ from its descriptor in case.
        let ignoring_case =
            || entries.iter().find(|entry| entry.0.eq_ignore_ascii_case(name)).map(|entry| entry.1);
        match entries.get(name).or_else(ignoring_case) {
            Some(Member::File(slice)) => return Ok(slice.clone()),
            Some(Member::Link(target)) => name = target,
            None => break,
        }
    }
    let held = quoted_list(entries.keys().take(20));
    Err(Error::missing(format!("the archive is incomplete: it lacks {wanted:?}; it holds: {held}")))
}

pub(super) fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_missing() => Ok(None),
        other => other.map(Some),
    }
}

/// The first candidate that is there; if none is, why the first is not.
pub(super) fn first_found<C, T>(candidates: &[C], get: impl Fn(&C) -> Result<T>) -> Result<T> {
    let mut first = None;
    for candidate in candidates {
        match get(candidate) {
            Err(error) if error.is_missing() => drop(first.get_or_insert(error)),
            outcome => return outcome,
        }
    }
    Err(first.unwrap_or_else(|| Error::missing("the image lacks a file")))
}
