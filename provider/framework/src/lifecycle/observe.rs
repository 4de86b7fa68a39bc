//! Read, for refresh and for import.

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::{Lifecycle, Outcome, Program, Stored};
use crate::context::Context;
use crate::erased::Reading;
use crate::inputs::{fill_in_canonical, for_resource};
use crate::merge::IMPORTED;
use crate::reconcile::{import_inputs, refresh_inputs};
use crate::resource::{Provider, Query, Wanted};
use crate::value::{empty, is_zero};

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

    pub async fn refresh(&self, cx: &Context<P>, id: &str, stored: &Stored) -> Result<Option<Outcome>> {
        let program = &stored.program;
        let has_program = !is_zero(&program.inputs);
        let wanted =
            if has_program { Wanted::Only(program.mentioned().collect()) } else { Wanted::Everything };
        let reading = cx.until_interrupted(self.observe(cx, id, program, &stored.recorded, &wanted)).await?;
        Ok(reading.map(|reading| {
            let mut inputs = refresh_inputs(self.shape, &program.inputs, Some(&reading.value));
            if has_program {
                fill_in_canonical(self.shape, &mut inputs);
            }
            let error = reading.unfinished.map(|unfinished| anyhow!(unfinished.reason));
            Outcome { id: id.to_owned(), outputs: self.outputs(id, &reading.value, program), inputs, error }
        }))
    }

    pub async fn import(&self, cx: &Context<P>, given: &str) -> Result<Option<Outcome>> {
        let id = cx.until_interrupted(self.resource.resolve_import(cx, given)).await?;
        let query =
            Query { id: &id, known: None, declared: None, given: Some(given), wanted: &Wanted::Everything };
        let Some(reading) = cx.until_interrupted(self.resource.read(cx, query)).await? else {
            return Ok(None);
        };
        let nothing = self.program(empty());
        let live = self.complete(reading.value, &nothing, &json!({IMPORTED: true}));
        let trimmed = self.complete(self.resource.trim_import(reading.typed)?, &nothing, &empty());
        let inputs = import_inputs(self.shape, &trimmed);
        Ok(Some(Outcome { outputs: self.outputs(&id, &live, &nothing), id, inputs, error: None }))
    }
}
