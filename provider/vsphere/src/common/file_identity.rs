//! Tells the file that a resource made from another that has since taken its path.

use super::datastore_file::DatastoreFile;
use crate::prelude::*;
use crate::provider::is_fault;

/// These two follow a file's name in a message.
pub const FOREIGN: &str = "has been changed or exchanged since this resource put it there";
pub const TAKE_OVER: &str = "to manage it as it is now, run `pulumi state delete` and import it";

/// What changes when a file is written or exchanged.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stamp {
    // Text, since a number in state has only 53 bits.
    size: Option<String>,
    modified: Option<String>,
}

impl Stamp {
    pub fn of(file: &api::FileInfo) -> Stamp {
        Stamp {
            size: file.file_size().map(|size| size.to_string()),
            modified: file.modification().map(|time| time.to_string()),
        }
    }
}

impl DatastoreFile {
    /// A disk keeps this however much is written to it. `None` if the server will not tell, as it may not while
    /// the disk is open.
    pub async fn disk_uuid(&self, cx: &Cx) -> Result<Option<String>> {
        let manager = cx.vim().manager(api::ServiceContent::virtual_disk_manager).await?;
        let query = api::QueryVirtualDiskUuid::new(manager).with_name(self.to_string());
        match cx.vim().call(query.with_datacenter(&self.datacenter.moref)).await.map_err(anyhow::Error::from)
        {
            Ok(uuid) => Ok(Some(uuid.replace([' ', '-'], "").to_lowercase()).filter(|uuid| !uuid.is_empty())),
            Err(error) if is_fault::<api::MethodFault>(&error) => Ok(None),
            Err(error) => Err(error.context(format!("cannot identify {self}"))),
        }
    }

    /// Whether the disk here is proven not to be the one with the `recorded` UUID.
    pub async fn is_another_disk(&self, cx: &Cx, recorded: &str) -> Result<bool> {
        Ok(self.disk_uuid(cx).await?.is_some_and(|uuid| uuid != recorded))
    }
}
