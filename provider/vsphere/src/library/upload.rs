//! Filling a library item through an update session.

use std::time::Duration;

use ovf::{Content, Location, Meter};
use serde_json::{Value, json};
use vim::RestPath;

use super::{member, messages};
use crate::images::transfer::{self, alongside, every};
use crate::prelude::*;
use crate::provider::polling::poll;

const SESSIONS: &str = "/rest/com/vmware/content/library/item/update-session";
const SESSION_FILES: &str = "/rest/com/vmware/content/library/item/updatesession/file";
const ITEM_FILES: &str = "/rest/com/vmware/content/library/item/file";
/// An idle session expires after five minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// What an item is to hold. An image is unpacked here, because vCenter takes only some forms of one.
pub struct Payload {
    /// The name and text of an image's descriptor.
    descriptor: Option<(String, String)>,
    files: Vec<Content>,
}

impl Payload {
    pub async fn open(cx: &Cx, source: &str, is_image: bool, insecure: bool) -> Result<Self> {
        let location = Location::parse(source)?;
        if !is_image {
            return Ok(Payload {
                descriptor: None,
                files: vec![transfer::open_file(cx, &location, insecure).await?],
            });
        }
        let name = location.file_name();
        let stem = name.rsplit_once('.').map_or("image", |(stem, _)| stem);
        let image = transfer::open(cx, &location, insecure).await?;
        let hrefs: Vec<&str> = image.descriptor().files().iter().map(|file| file.href.as_str()).collect();
        let files = transfer::fetch(cx, &image, &hrefs).await?;
        let size =
            |file: &ovf::File| files.iter().find(|content| content.name() == file.href).map(Content::size);
        Ok(Payload {
            descriptor: Some((format!("{stem}.ovf"), image.descriptor().xml_with_sizes(size))),
            files,
        })
    }

    /// What the item held goes only once vCenter has accepted all of this.
    pub async fn upload(&self, cx: &Cx, item: &str) -> Result<()> {
        let id: String =
            cx.vim().rest().post(SESSIONS, &json!({"create_spec": {"library_item_id": item}})).await?;
        let session = Session { cx, id: &id };
        let meter = Meter::new(self.files.iter().map(Content::size).sum());
        let keep_alive = every(KEEP_ALIVE, || session.act("keep-alive"));
        let outcome = async {
            transfer::metered(cx, "uploading", &meter, alongside(keep_alive, self.send(&session, &meter)))
                .await?;
            cx.until_interrupted(cx.showing("waiting for vCenter to store it", session.complete())).await?;
            self.verify(cx, item).await
        };
        let outcome = outcome.await;
        // Either may be refused, depending on how the session ended; it expires by itself anyway.
        if outcome.is_err() {
            let _ = session.act("cancel").await;
        }
        let _ = cx.vim().rest().delete(member(SESSIONS, &id)).await;
        outcome
    }

    async fn send(&self, session: &Session<'_>, meter: &Meter) -> Result<()> {
        let cx = session.cx;
        // A file of the same name is exchanged by adding it, but vCenter wants an image's descriptor to come anew.
        let is_exchanged =
            |name: &str| self.descriptor.is_none() && self.files.iter().any(|file| file.name() == name);
        for name in session.file_names().await?.iter().filter(|name| !is_exchanged(name)) {
            session.remove(name).await?;
        }
        if let Some((name, text)) = &self.descriptor {
            let request =
                session.add(name, text.len() as u64).await?.timeout(transfer::options(false)?.stall);
            transfer::accepted(cx, name, request.body(text.clone()).send().await)?;
        }
        for content in &self.files {
            transfer::upload(cx, session.add(content.name(), content.size()).await?, content, meter).await?;
        }
        Ok(())
    }

    /// vCenter converts and may rename an image's files, so only a plain file's size can be compared.
    async fn verify(&self, cx: &Cx, item: &str) -> Result<()> {
        let stored: Vec<Value> =
            cx.vim().rest().get(RestPath::new(ITEM_FILES).query("library_item_id", item)).await?;
        let sent = self.files.len() + usize::from(self.descriptor.is_some());
        ensure!(
            stored.len() >= sent,
            "vCenter stored {} of the item's {sent} files; try again",
            stored.len()
        );
        if let (None, [content], [file]) = (&self.descriptor, &self.files[..], &stored[..])
            && !content.name().ends_with(".vmdk")
        {
            let size = file["size"].as_u64().unwrap_or(0);
            ensure!(
                size == content.size(),
                "vCenter stored {size} of the file's {} bytes; try again",
                content.size()
            );
        }
        Ok(())
    }
}

struct Session<'a> {
    cx: &'a Cx,
    id: &'a str,
}

impl Session<'_> {
    async fn act(&self, action: &str) -> Result<()> {
        let path = member(SESSIONS, self.id).query("~action", action);
        Ok(self.cx.vim().rest().post::<Value>(path, &()).await.map(drop)?)
    }

    /// A session begins with the files that its item has.
    async fn file_names(&self) -> Result<Vec<String>> {
        let path = RestPath::new(SESSION_FILES).query("update_session_id", self.id);
        let files: Option<Vec<Value>> = self.cx.vim().rest().get(path).await?;
        Ok(files.iter().flatten().filter_map(|file| file["name"].as_str()).map(str::to_owned).collect())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        let path = member(SESSION_FILES, self.id).query("~action", "remove");
        Ok(self.cx.vim().rest().post::<Value>(path, &json!({"file_name": name})).await.map(drop)?)
    }

    /// Announces a file, and returns the request that takes its bytes.
    async fn add(&self, name: &str, size: u64) -> Result<reqwest::RequestBuilder> {
        let vim = self.cx.vim();
        let spec = json!({"file_spec": {"name": name, "source_type": "PUSH", "size": size}});
        let added: Value =
            vim.rest().post(member(SESSION_FILES, self.id).query("~action", "add"), &spec).await?;
        let endpoint = &added["upload_endpoint"];
        let url = endpoint["uri"]
            .as_str()
            .with_context(|| format!("vCenter refused {name:?}: {}", messages(&added)))?;
        let (header, token) = vim.rest().session_header().await?;
        let url = vim.transfer_url(url)?;
        let client = vim.http_for(&url, endpoint["ssl_certificate_thumbprint"].as_str()).await?;
        Ok(client.put(url).header(header, token.expose()))
    }

    /// Has the files checked, and follows the session to its end for as long as they keep moving.
    async fn complete(&self) -> Result<()> {
        let rest = self.cx.vim().rest();
        let validate = member(SESSION_FILES, self.id).query("~action", "validate").read_only();
        let verdict: Value = rest.post(validate, &()).await?;
        if verdict["has_errors"] == true {
            match verdict["missing_files"].as_array().filter(|missing| !missing.is_empty()) {
                Some(_) => bail!("vCenter misses files of the image: {}", verdict["missing_files"]),
                None => bail!("vCenter refused the content: {}", messages(&verdict)),
            }
        }
        self.act("complete").await?;
        let (stall, mut progress) = (transfer::options(false)?.stall, Value::Null);
        loop {
            if let Ok(outcome) = tokio::time::timeout(stall, poll(|| self.ending())).await {
                return outcome;
            }
            let now = rest.get(RestPath::new(SESSION_FILES).query("update_session_id", self.id)).await?;
            ensure!(
                now != progress,
                "vCenter made no progress in storing the item for {stall:?}; see its recent tasks"
            );
            progress = now;
        }
    }

    async fn ending(&self) -> Result<Option<()>> {
        let session: Value = self.cx.vim().rest().get(member(SESSIONS, self.id)).await?;
        match session["state"].as_str() {
            Some("ACTIVE") => Ok(None),
            Some("DONE") => Ok(Some(())),
            Some("CANCELED") => bail!("the transfer was cancelled in vCenter"),
            _ => bail!("vCenter could not store the item: {}", messages(&session)),
        }
    }
}
