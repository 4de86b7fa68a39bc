//! Create and Update in a preview: nothing changes, and outputs are known only where they are certain.

use anyhow::Result;
use serde_json::Value;

use super::{Lifecycle, Program, Stored};
use crate::change::ChangeKind;
use crate::context::Context;
use crate::inputs::{Partial, for_resource};
use crate::path::Path;
use crate::report::Report;
use crate::resource::{Comparison, Provider};
use crate::shape::{Kind, Shape};
use crate::value::{empty, has_unknown, is_hidden, put, unknown};

impl<P: Provider> Lifecycle<'_, P> {
    pub async fn preview_create(&self, cx: &Context<P>, program: &Program) -> Result<Value> {
        let inputs = self.creation_inputs(program);
        self.review_create(cx, &inputs).await?;
        if !has_unknown(&inputs) {
            cx.until_interrupted(self.resource.preview_create(cx, &inputs)).await?;
        }
        let certain = for_resource(self.shape, &program.inputs);
        let mut outputs = empty();
        for (name, member) in self.shape.fields().filter(|(name, _)| !is_hidden(name)) {
            let value = certain.get(name).filter(|_| is_stored_as_written(member)).cloned();
            put(&mut outputs, name, value.or_else(|| (!member.rules.write_only).then(unknown)));
        }
        Ok(outputs)
    }

    pub(super) async fn review_create(&self, cx: &Context<P>, inputs: &Value) -> Result<()> {
        let report = self.creation_report(inputs);
        report.verdict()?;
        for warning in &report.warnings {
            cx.warn(warning).await;
        }
        Ok(())
    }

    pub async fn preview_update(
        &self,
        cx: &Context<P>,
        id: &str,
        program: &Program,
        stored: &Stored,
        ignored: &[Path],
    ) -> Result<Value> {
        let comparison = self.compare(cx, program, &stored.program, &stored.recorded, ignored);
        let mut outputs = self.outputs(id, &comparison.target, program);

        let [target, declared] =
            [&comparison.target, &comparison.declared].map(|side| Partial::of(self.shape, side));
        let known = Comparison { target: target.value, declared: declared.value.clone(), ..comparison };
        let mut report = Report::default();
        let reviewed = self.resource.review(cx.provider(), &known, &mut report);
        // With unknowns it may not be decodable yet; `up` reviews again.
        if !has_unknown(&program.declared) {
            reviewed?;
        }
        report.failures.retain(|(path, _)| !declared.is_doubtful(path));
        report.verdict()?;
        for warning in &report.warnings {
            cx.warn(warning).await;
        }

        for (name, member) in self.shape.fields() {
            let mut changes = known.changes.iter().filter(|change| change.path.root() == name);
            // A new entry brings values that only the server can choose.
            let is_open = changes.any(|change| match member.kind {
                // What is cleared and yet always reported gets its value from elsewhere.
                _ if change.to.is_none() && member.rules.always && change.path.steps().len() == 1 => true,
                Kind::List(_) | Kind::Block(_) => change.kind == ChangeKind::Add && !change.write_only,
                _ => member.rules.normalizer.is_some(),
            });
            if is_open || member.rules.volatile || report.unsettled.contains(&name) {
                put(&mut outputs, name, Some(unknown()));
            }
        }
        Ok(outputs)
    }
}

fn is_stored_as_written(shape: &Shape) -> bool {
    let is_scalar = !matches!(shape.kind, Kind::List(_) | Kind::Map(_) | Kind::Block(_));
    let rules = &shape.rules;
    rules.write_only
        || (is_scalar && rules.normalizer.is_none() && !rules.advisory && rules.only_when.is_none())
}
