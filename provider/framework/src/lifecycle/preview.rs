//! Create and Update in a preview: nothing changes, and outputs are known only where they are certain.

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::preflight::{Moment, announce_both};
use super::{Lifecycle, announce};
use crate::context::Context;
use crate::diff::change::ChangeKind;
use crate::path::Path;
use crate::report::Report;
use crate::resource::Provider;
use crate::schema::shape::{Kind, Shape};
use crate::state::inputs::for_resource;
use crate::state::private::PRIVATE;
use crate::state::{Program, Stored};
use crate::value::{empty, has_unknown, put, unknown};

impl<P: Provider> Lifecycle<'_, P> {
    pub async fn preview_create(&self, cx: &Context<P>, program: &Program) -> Result<Value> {
        let inputs = self.creation_inputs(program);
        let checked = self.preflight_creation(cx, program, &inputs, Moment::Preview).await?;
        announce_both(cx, self.creation_report(&inputs), checked).await?;
        let certain = for_resource(self.shape, &program.inputs);
        let mut outputs = empty();
        for (name, member) in self.shape.fields().filter(|(_, member)| !member.rules.private) {
            let value = if is_stored_as_written(member) { certain.get(name).cloned() } else { None };
            put(&mut outputs, name, value.or_else(|| (!member.rules.write_only).then(unknown)));
        }
        Ok(outputs)
    }

    /// Checks all that can be checked of the successor of the object `id`, before that is deleted.
    pub async fn check_successor(&self, cx: &Context<P>, id: &str, program: &Program) -> Result<()> {
        let inputs = self.creation_inputs(program);
        if has_unknown(&inputs) {
            return Ok(());
        }
        announce(cx, &self.preflight_deletion(cx, id, &Value::Null).await?).await?;
        cx.mark_replacing(id);
        let checked = async {
            announce(cx, &self.preflight_creation(cx, program, &inputs, Moment::BeforeWriting).await?).await
        };
        checked.await.context("it is not replaced, because its successor could not be made")
    }

    pub async fn preview_update(
        &self,
        cx: &Context<P>,
        id: &str,
        program: &Program,
        stored: &Stored,
        ignored: &[Path],
    ) -> Result<Value> {
        stored.refuse_stale_copies(self.shape, program, ignored)?;
        self.refuse_replacement(cx, program, stored, ignored).await?;
        let merged = stored.merge(self.shape, &program.declared, &stored.notes, &stored.outputs, ignored);
        let comparison = self.comparison(cx, program, &stored.outputs, merged);
        let mut outputs = self.outputs(id, &comparison.target, program, &stored.notes);
        // The outputs of a preview are never stored.
        put(&mut outputs, PRIVATE, None);

        let checked = self.preflight_update(cx, id, &comparison, Moment::Preview).await?;
        let (known, unknowns) = comparison.without_unknowns(self.shape);
        let mut report = Report::with_unknowns(unknowns);
        let reviewed = self.resource.review(cx.provider(), &known, &mut report);
        // With unknowns it may not be decodable yet; `up` reviews again.
        if !has_unknown(&program.declared) {
            reviewed?;
        }
        let unknown_outputs = report.unknown_outputs.clone();
        announce_both(cx, report, checked).await?;

        for (name, member) in self.shape.fields() {
            // A new spelling is no change, and yet the outputs get it.
            if member.rules.as_written
                && let Some(spelling) = program.declared.get(name)
                && member.is_met(spelling, outputs.get(name))
            {
                put(&mut outputs, name, Some(spelling.clone()));
            }
            let mut changes = known.changes.iter().filter(|change| change.path.root() == name);
            // A new entry brings values that only the server can choose.
            let is_open = changes.any(|change| match member.kind {
                // What is cleared and yet always reported gets its value from elsewhere.
                _ if change.to.is_none() && member.rules.always && change.path.steps().len() == 1 => true,
                Kind::List(_) | Kind::Block(_) => change.kind == ChangeKind::Add && change.is_verifiable,
                _ => may_be_respelled(member),
            });
            if is_open || member.rules.volatile || unknown_outputs.contains(&name) {
                put(&mut outputs, name, Some(unknown()));
            }
        }
        Ok(outputs)
    }
}

fn may_be_respelled(shape: &Shape) -> bool {
    shape.rules.normalizer.is_some() && !shape.rules.as_written
}

fn is_stored_as_written(shape: &Shape) -> bool {
    let is_scalar = !matches!(shape.kind, Kind::List(_) | Kind::Map(_) | Kind::Block(_));
    let rules = &shape.rules;
    rules.write_only
        || (is_scalar && !may_be_respelled(shape) && !rules.advisory && rules.only_when.is_none())
}
