//! A virtual disk's file on a datastore.

pub use crate::common::datastore_file::DatastoreFile as Vmdk;
use crate::common::inventory::paths;
use crate::prelude::*;

pub fn normalize(path: &str) -> String {
    path.trim_start().split('/').filter(|name| !["", "."].contains(name)).collect::<Vec<_>>().join("/")
}

pub fn valid_path(path: &str) -> Result<(), String> {
    match path {
        _ if !path.ends_with(".vmdk") => Err("must end in .vmdk".to_owned()),
        _ if path.starts_with('[') => {
            Err("must not name the datastore; remove the part in brackets".to_owned())
        }
        _ if path.split('/').any(|name| name == "..") => Err("must not hold `..`".to_owned()),
        _ => Ok(()),
    }
}

/// The datastore's name and the path in `[datastore] folder/disk.vmdk`.
pub fn split(name: &str) -> Option<(&str, String)> {
    let (datastore, path) = name.strip_prefix('[')?.split_once(']')?;
    Some((datastore, normalize(path)))
}

/// A path and the bare name at its end mean the same object.
pub fn last_name(path: &str) -> String {
    paths::names(path).next_back().unwrap_or_default()
}

/// A file's place in a program's words, any of which may be unknown.
pub struct Named<'a> {
    pub datacenter: Option<&'a str>,
    pub datastore: &'a str,
    pub path: &'a str,
}

impl Named<'_> {
    pub fn may_be(&self, known: &Named) -> bool {
        let may_agree = |own: &str, other: &str, spelling: fn(&str) -> String| {
            framework::is_placeholder(own) || spelling(own) == spelling(other)
        };
        may_agree(self.path, known.path, normalize)
            && may_agree(self.datastore, known.datastore, last_name)
            && self
                .datacenter
                .zip(known.datacenter)
                .is_none_or(|(own, other)| may_agree(own, other, last_name))
    }
}

pub struct Description {
    pub capacity_kb: i64,
    pub is_thin: Option<bool>,
}

impl Vmdk {
    /// `None` if there is no such file.
    pub async fn describe(&self, cx: &Cx) -> Result<Option<Description>> {
        let name = self.name();
        let details = api::VmDiskFileQueryFlags::new().with_disk_type(true).with_capacity_kb(true);
        let query =
            api::VmDiskFileQuery::new().with_details(details.with_hardware_version(false).with_thin(true));
        // The plain query shows a file that is there but cannot be read as a disk.
        let spec = api::HostDatastoreBrowserSearchSpec::new()
            .with_query([query.into(), api::FileQuery::new()])
            .with_match_pattern([name]);
        let Some(listing) = self.search_beside(cx, spec).await? else { return Ok(None) };
        let files = || listing.file().filter(|file| file.path() == Some(name));
        if files().next().is_none() {
            return Ok(None);
        }
        let unreadable = || format!("{self} exists but cannot be read as a virtual disk; check the file");
        let disk =
            files().find_map(|file| file.downcast::<api::VmDiskFileInfo>()).with_context(unreadable)?;
        Ok(Some(Description {
            capacity_kb: disk.capacity_kb().with_context(unreadable)?,
            is_thin: disk.thin(),
        }))
    }

    fn stem(&self) -> &str {
        self.name().strip_suffix(".vmdk").unwrap_or(self.name())
    }

    /// Whether a snapshot's delta lies beside it.
    pub async fn has_deltas(&self, cx: &Cx) -> Result<bool> {
        let spec = api::HostDatastoreBrowserSearchSpec::new()
            .with_match_pattern([format!("{}-0*.vmdk", self.stem())]);
        let Some(listing) = self.search_beside(cx, spec).await? else { return Ok(false) };
        Ok(listing.file().filter_map(|file| file.path()).any(|name| is_delta_of(self.stem(), name)))
    }

    /// Growing, moving or deleting a disk would corrupt a snapshot that builds on it.
    pub async fn require_no_deltas(&self, cx: &Cx) -> Result<()> {
        ensure!(
            !self.has_deltas(cx).await?,
            "a snapshot builds on {self}, so it was left as it is; first delete that snapshot"
        );
        Ok(())
    }

    /// A new disk here would keep its data in a second file, which may be all that is left of someone else's.
    pub async fn require_no_extent(&self, cx: &Cx) -> Result<()> {
        let extent = self.sibling(&format!("{}-flat.vmdk", self.stem()));
        ensure!(
            extent.stat(cx).await?.is_none(),
            "name conflict: the disk would keep its data in {extent}, which already exists; choose another name, \
             or move that file"
        );
        Ok(())
    }
}

/// vSphere names the deltas of `disk.vmdk` from `disk-000001.vmdk` on.
fn is_delta_of(stem: &str, file: &str) -> bool {
    let number = file.strip_prefix(stem).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".vmdk"));
    number.is_some_and(|number| number.len() == 6 && number.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Splits `[datastore] directory/file` into the datastore's name and the path as it stands.
pub fn split_as_written(full: &str) -> (&str, &str) {
    let parts = full.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    parts.map_or(("", full), |(datastore, path)| (datastore, path.trim_start()))
}

/// Whether `reported` could be vSAN's spelling of `path`. It reports a top-level folder by its UUID.
pub fn may_be_vsan_spelling(reported: &str, path: &str) -> bool {
    match (reported.split_once('/'), path.split_once('/')) {
        (Some((uuid, rest)), Some((name, same_rest))) => {
            is_folder_uuid(uuid) && uuid != name && rest == same_rest
        }
        _ => false,
    }
}

/// vSAN's UUIDs have the usual groups, and those of a vVol datastore begin with `rfc4122.` or `naa.`.
fn is_folder_uuid(folder: &str) -> bool {
    ids::is_uuid(folder.trim_start_matches("rfc4122.")) || folder.starts_with("naa.")
}

/// How the server reports `path`. `None` if the datastore has no such folder, or reports folders by name.
pub async fn vsan_spelling(cx: &Cx, datastore_id: &str, path: &str) -> Result<Option<String>> {
    let Some((folder, rest)) = path.split_once('/') else { return Ok(None) };
    let datastore = MoRef::of::<api::Datastore>(datastore_id);
    let Some(at) = cx.vim().try_read_located::<api::Datastore>(&datastore, &["summary.url"]).await? else {
        return Ok(None);
    };
    let root =
        at.object.summary().and_then(|summary| summary.url()).unwrap_or_default().trim_end_matches('/');
    let manager = cx.vim().manager(api::ServiceContent::datastore_namespace_manager).await?;
    let request = api::ConvertNamespacePathToUuidPath::new(manager)
        .with_datacenter(at.datacenter().map(|datacenter| &datacenter.moref))
        .with_namespace_url(format!("{root}/{folder}"));
    match cx.vim().call(request).await {
        Ok(url) => Ok(url.trim_end_matches('/').rsplit('/').next().map(|uuid| format!("{uuid}/{rest}"))),
        Err(error) if error.is_fault::<api::InvalidDatastore>() || error.is_fault::<api::FileNotFound>() => {
            Ok(None)
        }
        Err(error) => {
            Err(error).with_context(|| format!("cannot tell which folder {folder} is on {datastore_id}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_another_only_if_a_name_says_so() {
        let at = |datacenter, datastore, path| Named { datacenter, datastore, path };
        let known = at(Some("dc"), "fast", "a/b.vmdk");
        assert!(at(None, "/dc/datastore/fast", "/a//b.vmdk").may_be(&known));
        assert!(!at(None, "slow", "a/b.vmdk").may_be(&known));
        assert!(!at(Some("other"), "fast", "a/b.vmdk").may_be(&known));
        assert!(!at(Some("dc"), "fast", "a/c.vmdk").may_be(&known));
    }
}
