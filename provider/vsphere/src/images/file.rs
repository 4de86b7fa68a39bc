use ovf::{Location, Meter};
use reqwest::header::COOKIE;

use super::datastore_file::DatastoreFile;
use super::transfer;
use crate::connection::is_fault;
use crate::prelude::*;

/// A file on a datastore: uploaded, or copied from another datastore file. It never overwrites one. A change
/// to its place moves it; a change to the source's content is not noticed.
///
/// Import: by `[datastore] datacenter/path`, with nothing before the slash where there is one datacenter.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// The name of the datastore's datacenter. It is needed only where the datastore's name is ambiguous.
    datacenter: Option<String>,
    /// The name of the datastore to put the file on.
    datastore: String,
    /// The file's path on the datastore.
    #[schemars(transform = unique().valid(within_datastore))]
    destination_file: String,
    /// Whether to make the missing folders of `destinationFile`. They stay when the file is deleted.
    #[schemars(transform = local())]
    create_directories: Option<bool>,
    /// A local path or an HTTP(S) URL to upload; with `sourceDatastore`, a path on that datastore to copy.
    #[schemars(transform = replace().write_only())]
    source_file: String,
    /// The name of the datastore to copy from.
    #[schemars(transform = replace().write_only())]
    source_datastore: Option<String>,
    /// The name of that datastore's datacenter.
    #[schemars(transform = replace().write_only())]
    source_datacenter: Option<String>,
}

fn within_datastore(path: &str) -> Result<(), String> {
    let is_file = !matches!(path.rsplit('/').next(), None | Some("" | "."));
    let fits = is_file && !path.split('/').any(|name| name == "..");
    if fits {
        Ok(())
    } else {
        Err("must be a file's path within the datastore, such as iso/setup.iso".to_owned())
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

impl File {
    fn id(&self) -> String {
        format!(
            "[{}] {}/{}",
            self.datastore,
            given(&self.datacenter).unwrap_or_default(),
            self.destination_file
        )
    }

    fn at(datacenter: Option<&str>, datastore: &str, path: &str) -> Self {
        File {
            datacenter: datacenter.filter(|name| !name.is_empty()).map(str::to_owned),
            datastore: datastore.to_owned(),
            destination_file: path.to_owned(),
            create_directories: None,
            source_file: String::new(),
            source_datastore: None,
            source_datacenter: None,
        }
    }

    async fn place(&self, cx: &Cx) -> Result<DatastoreFile> {
        DatastoreFile::find(cx, given(&self.datacenter), &self.datastore, &self.destination_file).await
    }

    /// Makes sure that the file can be put in its place.
    async fn make_room(&self, cx: &Cx, place: &DatastoreFile) -> Result<()> {
        if place.stat(cx).await?.is_some() {
            return Err(cx.name_conflict(&place.to_string(), &self.id()));
        }
        if self.create_directories == Some(true) { place.make_parents(cx).await } else { Ok(()) }
    }

    /// Uploads under another name first, so that a file with the right name is always whole.
    async fn upload(&self, cx: &Cx, place: &DatastoreFile) -> Result<()> {
        let location = Location::parse(&self.source_file).context("sourceFile")?;
        let content = transfer::open_file(cx, &location, cx.vim().settings().allow_unverified_ssl)
            .await
            .context("sourceFile")?;
        // Moving it as a disk converts an exported disk into one that a VM can use.
        let as_disk = place.is_disk() && content.starts_with(b"KDMV").await?;
        let partial =
            place.sibling(&format!("{}.partial{}", place.name(), if as_disk { ".vmdk" } else { "" }));
        self.make_room(cx, place).await?;
        let _shield = cx.shield();
        let outcome = async {
            let request =
                cx.vim().http()?.put(partial.url(cx)?).header(COOKIE, cx.vim().session_cookie().await?);
            let meter = Meter::new(content.size());
            transfer::metered(cx, "uploading", &meter, transfer::upload(cx, request, &content, &meter))
                .await?;
            partial.move_to(cx, place, as_disk).await
        };
        let Err(error) = outcome.await else { return Ok(()) };
        match partial.delete(cx, false).await {
            Ok(()) => Err(error),
            Err(stuck) => {
                bail!("{error:#}; {partial} may be left over, and could not be removed ({stuck:#})")
            }
        }
    }
}

impl Resource for File {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/file:File";

    fn validate(&self, report: &mut Report) {
        if given(&self.source_datacenter).is_some() && given(&self.source_datastore).is_none() {
            report.refuse("sourceDatastore", "is required with sourceDatacenter; for an upload, set neither");
        }
    }

    async fn find_secrets(cx: &Cx, inputs: &serde_json::Value, _: &serde_json::Value) {
        crate::images::conceal_signed_url(cx, inputs, "sourceFile");
    }

    fn lock_key(&self) -> Option<String> {
        Some(format!("file [{}] {}", self.datastore, self.destination_file.trim_start_matches('/')))
    }

    async fn preview_create(&self, cx: &Cx) -> Result<()> {
        cx.require_write_licence().await
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        self.preview_create(cx).await?;
        let place = self.place(cx).await?;
        match given(&self.source_datastore) {
            Some(datastore) => {
                let datacenter = given(&self.source_datacenter);
                let source = DatastoreFile::find(cx, datacenter, datastore, &self.source_file)
                    .await
                    .context("sourceDatastore")?;
                let found = source.stat(cx).await?.filter(|found| !found.is::<api::FolderFileInfo>());
                ensure!(found.is_some(), "sourceFile: there is no file {source}");
                self.make_room(cx, &place).await?;
                source.copy_to(cx, &place).await?;
            }
            None => self.upload(cx, &place).await?,
        }
        Ok(self.id())
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        // A moved file keeps its id, so only an import goes by that.
        let file = match query.known.filter(|known| !known.destination_file.is_empty()) {
            Some(known) => File::at(known.datacenter.as_deref(), &known.datastore, &known.destination_file),
            None => {
                let parts = query.id.strip_prefix('[').and_then(|rest| rest.split_once("] "));
                let parts = parts.and_then(|(datastore, rest)| Some((datastore, rest.split_once('/')?)));
                let (datastore, (datacenter, path)) =
                    parts.context("a file's id is like [datastore1] dc/iso/setup.iso")?;
                within_datastore(path).map_err(|rule| anyhow!("the path {rule}"))?;
                File::at(Some(datacenter), datastore, path)
            }
        };
        let place = file.place(cx).await?;
        let Some(found) = place.stat(cx).await? else { return Ok(None) };
        ensure!(!found.is::<api::FolderFileInfo>(), "{place} is a folder, not a file");
        Ok(Some(file))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let outcome = async {
            let (from, to) = (update.live.place(cx).await?, update.target.place(cx).await?);
            if from == to {
                return Ok(());
            }
            update.target.make_room(cx, &to).await?;
            from.move_to(cx, &to, from.is_disk() && to.is_disk()).await
        };
        let outcome = outcome.await;
        // The next read looks wherever the target says.
        if outcome.is_err() {
            let live = &update.live;
            update.target = File::at(live.datacenter.as_deref(), &live.datastore, &live.destination_file);
        }
        outcome
    }

    async fn delete(&self, cx: &Cx, _: &str) -> Result<()> {
        let place = self.place(cx).await?;
        match place.delete(cx, place.is_disk()).await {
            // Something that is only named like a disk is a plain file. One that is locked stays locked.
            Err(error)
                if place.is_disk()
                    && is_fault::<api::FileFault>(&error)
                    && !is_fault::<api::FileLocked>(&error) =>
            {
                place.delete(cx, false).await
            }
            outcome => outcome,
        }
    }
}
