//! Delete.

use anyhow::{Result, ensure};

use super::Lifecycle;
use super::preflight::announce_both;
use crate::context::Context;
use crate::erased::Instance;
use crate::report::Report;
use crate::resource::{Provider, Wanted};
use crate::state::inputs::for_resource;
use crate::state::{Program, Stored, ownership};

impl<P: Provider> Lifecycle<'_, P> {
    /// The object as the stack holds it.
    pub fn stored_object(&self, stored: &Stored) -> Result<Box<dyn Instance<P>>> {
        self.resource.instance(&stored.outputs)
    }

    pub async fn delete(
        &self,
        cx: &Context<P>,
        id: &str,
        stored: &Stored,
        mut object: Box<dyn Instance<P>>,
        successor: Option<&Program>,
    ) -> Result<()> {
        self.own_server(cx, stored).await?;
        ensure!(
            !stored.notes.was_renamed_unverified,
            "a refresh found it under another name before the stack knew its server, so it may be another server's object; \
 nothing was changed. If the server is right, run `VSPHERE_ALLOW_SERVER_CHANGE=true pulumi refresh` first"
        );
        let mut reading = None;
        // Side by side, so that they share a request.
        let (checked, is_refreshed) = tokio::join!(
            self.preflight_deletion(cx, id, &stored.outputs),
            cx.until_interrupted(object.refresh_for_delete(cx))
        );
        if !is_refreshed? {
            let nothing = Wanted::Only(Vec::new());
            let read = self.observe(cx, id, &stored.program, &stored.outputs, &nothing);
            let Some(live) = cx.until_interrupted(read).await? else {
                if stored.notes.server.is_none() && self.resource.describe().is_on_server {
                    cx.info("this server does not have it, so it only leaves the stack").await;
                }
                return Ok(());
            };
            self.require_same_name(id, stored, &live.value)?;
            object = self.resource.instance(reading.insert(live.value))?;
        }
        announce_both(cx, Report::default(), checked?).await?;
        let live = reading.as_ref().unwrap_or(&stored.outputs);
        let owned = || ownership::owned_entries(self.shape, &stored.program.declared, live.clone());
        let successor = successor.map(|program| for_resource(self.shape, &program.inputs));
        cx.with_grace(object.delete(cx, id, &owned, ownership::is_confirmed(&stored.program), successor))
            .await
    }
}
