//! A place on a datastore, and what can be done with the file there.

use std::fmt;

use crate::connection::is_fault;
use crate::inventory::paths::FolderKind;
use crate::inventory::search;
use crate::prelude::*;

#[derive(Clone, PartialEq)]
pub struct DatastoreFile {
    datacenter: MoRef,
    datacenter_path: String,
    datastore: String,
    browser: MoRef,
    path: String,
}

impl fmt::Display for DatastoreFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{}] {}", self.datastore, self.path)
    }
}

impl DatastoreFile {
    pub async fn find(cx: &Cx, datacenter: Option<&str>, datastore: &str, path: &str) -> Result<Self> {
        let datacenter = match datacenter {
            Some(name) => Some(
                search::find::<api::Datacenter>(cx, None, FolderKind::Datacenter, name, "datacenter")
                    .await?
                    .id,
            ),
            None => None,
        };
        let datastore = search::find::<api::Datastore>(
            cx,
            datacenter.as_deref(),
            FolderKind::Datastore,
            datastore,
            "datastore",
        );
        Self::on(cx, &datastore.await?, path).await
    }

    pub async fn on(cx: &Cx, datastore: &MoRef, path: &str) -> Result<Self> {
        let at = cx.vim().read_located::<api::Datastore>(datastore, &["browser"]).await?;
        let incomplete = || format!("the server did not say where the datastore {} is", at.name);
        Ok(DatastoreFile {
            datacenter: at.datacenter().with_context(incomplete)?.moref.clone(),
            datacenter_path: at.datacenter_path().with_context(incomplete)?,
            browser: at.object.browser().with_context(incomplete)?.clone(),
            datastore: at.name,
            path: path.split('/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/"),
        })
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn parent(&self) -> Self {
        Self {
            path: self.path.rsplit_once('/').map(|(parent, _)| parent.to_owned()).unwrap_or_default(),
            ..self.clone()
        }
    }

    pub fn child(&self, name: &str) -> Self {
        Self { path: format!("{}/{name}", self.path).trim_start_matches('/').to_owned(), ..self.clone() }
    }

    pub fn sibling(&self, name: &str) -> Self {
        self.parent().child(name)
    }

    /// Whether it is named like a virtual disk, and not like the file that holds one's data.
    pub fn is_disk(&self) -> bool {
        let is_extent =
            |stem: &str| ["-flat", "-delta", "-sesparse", "-ctk"].iter().any(|end| stem.ends_with(end));
        self.path.strip_suffix(".vmdk").is_some_and(|stem| !is_extent(stem))
    }

    pub fn url(&self, cx: &Cx) -> Result<reqwest::Url> {
        Ok(cx.vim().datastore_url(Some(&self.datacenter_path), &self.datastore, &self.path)?)
    }

    /// The file or folder, or `None` if it is proven absent.
    pub async fn stat(&self, cx: &Cx) -> Result<Option<api::FileInfo>> {
        let pattern = if self.name().contains(['*', '?', '[', '\\']) { "*" } else { self.name() };
        let details =
            api::FileQueryFlags::new().with_file_type(true).with_file_size(false).with_modification(false);
        let mut spec = api::HostDatastoreBrowserSearchSpec::new()
            .with_match_pattern([pattern])
            .with_details(details.with_file_owner(false));
        spec.push_query(api::FolderFileQuery::new());
        spec.push_query(api::FileQuery::new());
        let search =
            api::SearchDatastoreTask::new(&self.browser).with_datastore_path(self.parent().to_string());
        match cx.vim().run(search.with_search_spec(spec)).await {
            Err(error) if error.is_fault::<api::FileNotFound>() => Ok(None),
            found => Ok(found?.file().find(|file| file.path() == Some(self.name())).cloned()),
        }
    }

    /// Fails with `FileAlreadyExists` if it is there, unless parents are made too.
    pub async fn make_directory(&self, cx: &Cx, with_parents: bool) -> Result<()> {
        let make = api::MakeDirectory::new(cx.vim().manager(api::ServiceContent::file_manager).await?);
        let make = make
            .with_name(self.to_string())
            .with_datacenter(&self.datacenter)
            .with_create_parent_directories(with_parents);
        cx.vim().call(make).await.with_context(|| format!("making the folder {self} failed"))
    }

    pub async fn make_parents(&self, cx: &Cx) -> Result<()> {
        let parent = self.parent();
        if parent.path.is_empty() {
            return Ok(());
        }
        parent
            .make_directory(cx, true)
            .await
            .or_else(|error| if is_fault::<api::FileAlreadyExists>(&error) { Ok(()) } else { Err(error) })
    }

    pub async fn copy_to(&self, cx: &Cx, to: &Self) -> Result<()> {
        let (vim, doing) = (cx.vim(), format!("copying {self}"));
        if self.is_disk() && to.is_disk() {
            let copy =
                api::CopyVirtualDiskTask::new(vim.manager(api::ServiceContent::virtual_disk_manager).await?);
            let copy = copy.with_source_name(self.to_string()).with_source_datacenter(&self.datacenter);
            cx.run(&doing, copy.with_dest_name(to.to_string()).with_dest_datacenter(&to.datacenter))
                .await
                .map(drop)
        } else {
            let copy = api::CopyDatastoreFileTask::new(vim.manager(api::ServiceContent::file_manager).await?);
            let copy = copy.with_source_name(self.to_string()).with_source_datacenter(&self.datacenter);
            cx.run(
                &doing,
                copy.with_destination_name(to.to_string()).with_destination_datacenter(&to.datacenter),
            )
            .await
        }
    }

    pub async fn move_to(&self, cx: &Cx, to: &Self, as_disk: bool) -> Result<()> {
        let (vim, doing) = (cx.vim(), format!("moving it to {to}"));
        if as_disk {
            let task =
                api::MoveVirtualDiskTask::new(vim.manager(api::ServiceContent::virtual_disk_manager).await?);
            let task = task.with_source_name(self.to_string()).with_source_datacenter(&self.datacenter);
            cx.run(&doing, task.with_dest_name(to.to_string()).with_dest_datacenter(&to.datacenter))
                .await
                .map(drop)
        } else {
            let task = api::MoveDatastoreFileTask::new(vim.manager(api::ServiceContent::file_manager).await?);
            let task = task.with_source_name(self.to_string()).with_source_datacenter(&self.datacenter);
            cx.run(
                &doing,
                task.with_destination_name(to.to_string()).with_destination_datacenter(&to.datacenter),
            )
            .await
        }
    }

    /// Deletes a folder with all that it holds. It runs after Ctrl-C too, since it cleans up after one.
    pub async fn delete(&self, cx: &Cx, as_disk: bool) -> Result<()> {
        let (vim, name) = (cx.vim(), self.to_string());
        let outcome = if as_disk {
            let manager = vim.manager(api::ServiceContent::virtual_disk_manager).await?;
            vim.run(
                api::DeleteVirtualDiskTask::new(manager).with_name(name).with_datacenter(&self.datacenter),
            )
            .await
        } else {
            let manager = vim.manager(api::ServiceContent::file_manager).await?;
            vim.run(
                api::DeleteDatastoreFileTask::new(manager).with_name(name).with_datacenter(&self.datacenter),
            )
            .await
        };
        match outcome {
            Err(error) if !as_disk && error.is_fault::<api::FileNotFound>() => Ok(()),
            outcome => outcome.with_context(|| format!("deleting {self} failed")),
        }
    }
}
