//! Delete.

use anyhow::Result;

use super::Lifecycle;
use crate::context::Context;
use crate::erased::Instance;
use crate::resource::{Provider, Wanted};
use crate::state::{Stored, ownership};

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
    ) -> Result<()> {
        self.own_server(cx, stored).await?;
        let mut reading = None;
        if !cx.until_interrupted(object.refresh_for_delete(cx)).await? {
            let nothing = Wanted::Only(Vec::new());
            let read = self.observe(cx, id, &stored.program, &stored.outputs, &nothing);
            let Some(live) = cx.until_interrupted(read).await? else { return Ok(()) };
            self.require_same_name(id, stored, &live.value)?;
            object = self.resource.instance(reading.insert(live.value))?;
        }
        let live = reading.unwrap_or_else(|| stored.outputs.clone());
        let owned = ownership::owned_entries(self.shape, &stored.program.declared, live);
        cx.with_grace(object.delete(cx, id, owned, ownership::is_confirmed(&stored.program))).await
    }
}
