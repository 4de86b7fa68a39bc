//! Finds each template once per run, however many VMs are cloned from it.

use std::collections::HashMap;

use tokio::sync::Mutex;

use crate::prelude::*;

#[derive(Default)]
pub struct Templates(Mutex<HashMap<String, MoRef>>);

impl Templates {
    /// The lock is held while asking, so that concurrent clones wait for one answer.
    pub async fn find(&self, cx: &Cx, uuid: &str) -> Result<Option<MoRef>> {
        let mut found = self.0.lock().await;
        if !found.contains_key(uuid) {
            let template = cx.vim().find_by_uuid(uuid).await?;
            found.extend(template.map(|template| (uuid.to_owned(), template)));
        }
        Ok(found.get(uuid).cloned())
    }
}
