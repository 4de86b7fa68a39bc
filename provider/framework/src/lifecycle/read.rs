//! Read, for refresh and for import.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Lifecycle, Outcome};
use crate::context::Context;
use crate::erased::Reading;
use crate::path::Path;
use crate::resource::{Provider, Query, Wanted};
use crate::state::inputs::{for_resource, import_inputs, refresh_inputs};
use crate::state::private::{self, OutputNotes};
use crate::state::{Program, Stored};
use crate::value::{empty, is_zero};

/// An object, and the inputs to store with it unless the engine is to keep those that it has.
pub(crate) type Found = Option<(Outcome, Option<Value>)>;

impl<P: Provider> Lifecycle<'_, P> {
    /// Reads the object and completes the reading from `program` and `known`.
    pub(super) async fn observe(
        &self,
        cx: &Context<P>,
        id: &str,
        program: &Program,
        known: &Value,
        wanted: &Wanted,
    ) -> Result<Option<Reading>> {
        let declared = for_resource(self.shape, &program.inputs);
        let query = Query { id, known: Some(known), declared: Some(&declared), given: None, wanted };
        let reading = self.resource.read(cx, query).await?;
        Ok(reading.map(|reading| Reading { value: self.complete(reading.value, program, known), ..reading }))
    }

    pub async fn find_secrets(&self, cx: &Context<P>, inputs: &Value, olds: &Value) {
        self.resource.find_secrets(cx, inputs, olds).await;
    }

    pub async fn refresh(&self, cx: &Context<P>, id: &str, stored: Stored) -> Result<Found> {
        let server = match cx.provider().allows_server_change() {
            true => self.server(cx).await?,
            false => self.own_server(cx, &stored).await?,
        };
        let Stored { program, outputs, mut notes } = stored;
        // A resource from `get` has no inputs.
        let wanted = match is_zero(&program.inputs) {
            true => Wanted::Everything,
            false => Wanted::Only(program.mentioned(self.shape)),
        };
        let reading = cx.until_interrupted(self.observe(cx, id, &program, &outputs, &wanted)).await?;
        let Some(Reading { value: live, unfinished, .. }) = reading else { return Ok(None) };
        let is_renamed = !notes.is_half_made && self.other_name(id, &outputs, &live).is_some();
        if is_renamed && notes.server.is_some() && notes.server != server {
            return Ok(None);
        }
        notes.was_renamed_unverified = (notes.was_renamed_unverified || is_renamed)
            && notes.server.is_none()
            && !cx.provider().allows_server_change();
        notes.server = if notes.was_renamed_unverified { None } else { server };
        notes.is_half_made = false;
        for path in notes.applied.iter().flat_map(|applied| &applied.secrets) {
            cx.conceal(path.clone(), "");
        }
        // Unlike an update that failed, a refresh can hand the engine the inputs that were applied. It keeps back those
        // in doubt, which `ignoreChanges` would copy into the program.
        notes.applied.take_if(|applied| !applied.is_in_doubt);
        notes.mismatches.retain(|mismatch| mismatch.survives(self.shape, &program.declared, &live));
        let kept: Vec<&Path> = notes.mismatches.iter().map(|mismatch| &mismatch.path).collect();
        let inputs = refresh_inputs(self.shape, &program.inputs, &live, &kept);
        let error = unfinished.map(|unfinished| anyhow!(unfinished.reason));
        let outcome =
            Outcome { id: id.to_owned(), outputs: self.outputs(id, &live, &program, &notes), error };
        Ok(Some((outcome, notes.applied.is_none().then(|| private::store_inputs(inputs, &program.notes)))))
    }

    pub async fn import(&self, cx: &Context<P>, given: &str) -> Result<Found> {
        let Some(id) = cx.until_interrupted(self.resource.resolve_import(cx, given)).await? else {
            return Ok(None);
        };
        let query =
            Query { id: &id, known: None, declared: None, given: Some(given), wanted: &Wanted::Everything };
        let Some(reading) = cx.until_interrupted(self.resource.read(cx, query)).await? else {
            return Ok(None);
        };
        let nothing = self.program(empty())?;
        let live = self.complete(reading.value, &nothing, &empty());
        let trimmed = self.complete(self.resource.trim_import(reading.typed)?, &nothing, &empty());
        let notes = OutputNotes { imported: true, server: self.server(cx).await?, ..OutputNotes::default() };
        let outcome = Outcome { outputs: self.outputs(&id, &live, &nothing, &notes), id, error: None };
        Ok(Some((outcome, Some(import_inputs(self.shape, &trimmed)))))
    }
}
