//! A virtual disk's file on a datastore.

use std::fmt;

use tokio::sync::Mutex;

use crate::connection::is_fault;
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

pub struct Vmdk {
    pub datastore: MoRef,
    pub datacenter: vim::Entry,
    pub datastore_name: String,
    pub path: String,
    browser: MoRef,
}

pub struct Description {
    pub capacity_kb: i64,
    pub is_thin: Option<bool>,
    /// Whether a snapshot's delta lies beside it, which growing or deleting it would corrupt.
    pub has_deltas: bool,
}

impl fmt::Display for Vmdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.on_datastore(&self.path))
    }
}

impl Vmdk {
    /// `None` if the datastore is gone.
    pub async fn at(cx: &Cx, datastore: MoRef, path: &str) -> Result<Option<Vmdk>> {
        let Some(at) = cx.vim().try_read_located::<api::Datastore>(&datastore, &["browser"]).await? else {
            return Ok(None);
        };
        Ok(Some(Vmdk {
            datacenter: at.datacenter().with_context(|| format!("{datastore} is in no datacenter"))?.clone(),
            browser: at.object.browser().with_context(|| format!("{datastore} cannot be browsed"))?.clone(),
            datastore_name: at.name,
            path: normalize(path),
            datastore,
        }))
    }

    fn on_datastore(&self, path: &str) -> String {
        format!("[{}] {path}", self.datastore_name).trim_end().to_owned()
    }

    fn folder_and_name(&self) -> (&str, &str) {
        self.path.rsplit_once('/').unwrap_or(("", &self.path))
    }

    /// `None` if there is no such file.
    pub async fn describe(&self, cx: &Cx) -> Result<Option<Description>> {
        let (folder, name) = self.folder_and_name();
        let stem = name.strip_suffix(".vmdk").unwrap_or(name);
        let details = api::VmDiskFileQueryFlags::new().with_disk_type(true).with_capacity_kb(true);
        let query =
            api::VmDiskFileQuery::new().with_details(details.with_hardware_version(false).with_thin(true));
        let flags = api::FileQueryFlags::new().with_file_type(true).with_file_size(false);
        // The plain query shows a file that is there but cannot be read as a disk.
        let spec = api::HostDatastoreBrowserSearchSpec::new()
            .with_query([query.into(), api::FileQuery::new()])
            .with_details(flags.with_modification(false).with_file_owner(false))
            .with_match_pattern([name.to_owned(), format!("{stem}-0*.vmdk")]);
        let search =
            api::SearchDatastoreTask::new(&self.browser).with_datastore_path(self.on_datastore(folder));
        let listing = match cx.vim().run(search.with_search_spec(spec)).await {
            Err(error) if error.is_fault::<api::FileNotFound>() => return Ok(None),
            listing => listing.with_context(|| format!("cannot look for {self}"))?,
        };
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

    pub async fn make_folder(&self, cx: &Cx) -> Result<()> {
        // Servers fail in several ways when two requests make one folder at once.
        static TURN: Mutex<()> = Mutex::const_new(());
        let (folder, _) = self.folder_and_name();
        if folder.is_empty() {
            return Ok(());
        }
        let make = api::MakeDirectory::new(cx.vim().manager(api::ServiceContent::file_manager).await?)
            .with_name(self.on_datastore(folder))
            .with_datacenter(&self.datacenter.moref)
            .with_create_parent_directories(true);
        let _turn = TURN.lock().await;
        // A second request finds out what became of a first: its only effect is to say that the folder exists.
        let send = || cx.vim().call(make.clone());
        match crate::connection::send_checked(cx, send, async { Ok(None) }).await {
            Err(error) if is_fault::<api::FileAlreadyExists>(&error) => Ok(()),
            outcome => outcome.with_context(|| format!("cannot make the folder of {self}")),
        }
    }
}

/// vSphere names the deltas of `disk.vmdk` from `disk-000001.vmdk` on.
fn is_delta_of(stem: &str, file: &str) -> bool {
    let number = file.strip_prefix(stem).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".vmdk"));
    number.is_some_and(|number| number.len() == 6 && number.bytes().all(|byte| byte.is_ascii_digit()))
}
