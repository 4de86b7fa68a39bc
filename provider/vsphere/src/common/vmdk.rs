//! A virtual disk's file on a datastore.

pub use crate::common::datastore_file::DatastoreFile as Vmdk;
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

pub struct Description {
    pub capacity_kb: i64,
    pub is_thin: Option<bool>,
    /// Whether a snapshot's delta lies beside it, which growing or deleting it would corrupt.
    pub has_deltas: bool,
}

impl Vmdk {
    /// `None` if there is no such file.
    pub async fn describe(&self, cx: &Cx) -> Result<Option<Description>> {
        let name = self.name();
        let stem = name.strip_suffix(".vmdk").unwrap_or(name);
        let details = api::VmDiskFileQueryFlags::new().with_disk_type(true).with_capacity_kb(true);
        let query =
            api::VmDiskFileQuery::new().with_details(details.with_hardware_version(false).with_thin(true));
        // The plain query shows a file that is there but cannot be read as a disk.
        let spec = api::HostDatastoreBrowserSearchSpec::new()
            .with_query([query.into(), api::FileQuery::new()])
            .with_match_pattern([name.to_owned(), format!("{stem}-0*.vmdk")]);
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
            has_deltas: listing.file().filter_map(|file| file.path()).any(|other| is_delta_of(stem, other)),
        }))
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
