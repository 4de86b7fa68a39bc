//! Check: validates a program, notes what it owns, and gives the warnings that Diff must not log.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Lifecycle, Naming};
use crate::bridged;
use crate::context::Context;
use crate::diff::change::Change;
use crate::diff::check::{broken_constraint, check};
use crate::diff::limits::refuse_untransportable;
use crate::diff::unknowns::Unknowns;
use crate::path::Path;
use crate::report::Report;
use crate::state::inputs::{fill_in, for_resource};
use crate::state::private::{self, InputNotes};
use crate::state::secrets::Secrets;
use crate::state::{Program, Stored, mismatch, ownership};
use crate::value::{DEFAULTS, at, field, is_zero, members};

const LONGEST_NAME: usize = 255;

impl<P> Lifecycle<'_, P> {
    /// The inputs to store. `olds` is empty for a new resource.
    pub fn check(
        &self,
        news: &Value,
        olds: &Value,
        naming: &Naming,
        secrets: &Secrets,
    ) -> Result<(Value, Report)> {
        let (resource, mut report) = (self.resource.describe(), Report::default());
        // Both sides get the same repairs, so that what `ignoreChanges` copied still matches its source.
        let [news, olds] = &[news, olds].map(|inputs| {
            let mut inputs = inputs.clone();
            (resource.normalize_inputs)(&mut inputs);
            inputs
        });
        let mut inputs = check(self.shape, news, Some(olds), &mut report);
        if resource.is_on_server {
            refuse_untransportable(self.shape, &inputs, olds, &mut report);
        }
        self.keep_key_spelling(&mut inputs, olds, &mut report);
        // Not every engine sends the outputs, so what follows goes by the old inputs alone.
        let old = self.stored(olds.clone(), olds.clone())?;
        bridged::disclaim_doubtful_entries(self.shape, &mut inputs, &old.program);
        self.fill_in_name(&mut inputs, &old.program, naming, &mut report);
        if report.refusals.is_empty() {
            report.extend(self.validate(&inputs, olds));
        }
        let program = Program::new(self.shape, &resource, inputs.clone(), InputNotes::default());
        // Without a preview, a replacement that deletes first would be refused only after the deletion.
        if is_zero(olds) && report.refusals.is_empty() {
            report.extend_refusals(self.creation_report(&self.creation_inputs(&program)));
        }
        if !report.refusals.is_empty() {
            return Ok((inputs, report));
        }
        self.warn_of_edits(&program.declared, &old, naming.logical_name, secrets, &mut report);
        let notes = InputNotes {
            ownership: Some(ownership::next(self.shape, &program.declared, Some(&old.program))),
            imported: old.notes.imported
                && (old.program.notes.imported || bridged::may_be_imported(self.shape, &old.program)),
        };
        Ok((private::store_inputs(inputs, &notes), report))
    }

    pub fn review_overlaps(&self, cx: &Context<P>, inputs: &Value, id: Option<&str>, report: &mut Report) {
        let declared = for_resource(self.shape, inputs);
        if let Ok(declared) = self.resource.instance(&Unknowns::extract(self.shape, &declared).0) {
            declared.review_overlaps(cx, id, report);
        }
    }

    /// A warning for each value of `program` that the server is known not to take.
    pub fn mismatch_warnings(&self, program: &Program, stored: &Stored, secrets: &Secrets) -> Vec<String> {
        let mismatches =
            mismatch::standing(&stored.notes.mismatches, self.shape, &program.declared, &stored.outputs);
        mismatches.iter().map(|mismatch| mismatch.describe(self.shape, secrets)).collect()
    }

    /// Where a key has changed only its letter case, the old one stays, so that nothing differs.
    fn keep_key_spelling(&self, inputs: &mut Value, olds: &Value, report: &mut Report) {
        for (name, _) in self.shape.fields().filter(|(_, member)| member.rules.keys_ignore_case) {
            let Some(Value::Object(map)) = inputs.get_mut(name) else { continue };
            if olds[name].as_object() == Some(map) {
                continue;
            }
            let lowered =
                |(key, value): (&String, &Value)| (key.to_lowercase(), (key.clone(), value.clone()));
            let old: HashMap<_, _> = members(olds.get(name)).map(lowered).collect();
            let mut spellings = HashMap::new();
            for (key, value) in std::mem::take(map) {
                if let Some(twin) = spellings.insert(key.to_lowercase(), key.clone()) {
                    report.refuse(
                        name,
                        format_args!("has both {twin} and {key}, which are one key; remove one"),
                    );
                }
                let unchanged = old.get(&key.to_lowercase()).filter(|(_, was)| *was == value);
                map.insert(unchanged.map_or(key, |(old_key, _)| old_key.clone()), value);
            }
        }
    }

    /// An existing resource keeps the name that it has, whoever chose it.
    fn fill_in_name(&self, inputs: &mut Value, old: &Program, naming: &Naming, report: &mut Report) {
        for (name, member) in self.shape.fields().filter(|(_, member)| member.rules.auto_named) {
            if inputs.get(name).is_some_and(|given| given != "") {
                continue;
            }
            let longest = member.rules.length.map_or(LONGEST_NAME, |(_, longest)| longest);
            let existing = field(Some(&old.inputs), name).cloned();
            match existing.clone().or_else(|| naming.generate(longest).map(Value::from)) {
                None => report.refuse(name, "is required, because this stack has turned autonaming off"),
                Some(value) => match broken_constraint(member, &value) {
                    Some(reason) if existing.is_none() => {
                        report.refuse(name, format_args!("{reason}; set one, as {value} was generated"))
                    }
                    _ => fill_in(inputs, name, value),
                },
            }
        }
    }

    pub(super) fn creation_report(&self, inputs: &Value) -> Report {
        let (inputs, unknowns) = Unknowns::extract(self.shape, inputs);
        let mut report = Report::with_unknowns(unknowns);
        self.resource.review_create(&inputs, &mut report);
        report
    }

    fn validate(&self, inputs: &Value, olds: &Value) -> Report {
        let declared = for_resource(self.shape, inputs);
        let (known, unknowns) = Unknowns::extract(self.shape, &declared);
        let mut report = Report::with_unknowns(unknowns);
        self.resource.validate(&known, &mut report);
        // A block that `ignoreChanges` copied from bridged state is not the user's to mend.
        let is_copied = |path: &Path| {
            let block = path.parent();
            !block.steps().is_empty()
                && at(inputs, &block).is_some_and(|block| block.get(DEFAULTS).is_some())
                && at(olds, &block).is_some()
        };
        report.refusals.retain(|(path, _)| !is_copied(path));
        report
    }

    /// Refresh also calls Diff, so Diff must not log. What it will decide from the edit alone is said here.
    fn warn_of_edits(
        &self,
        declared: &Value,
        old: &Stored,
        name: &str,
        secrets: &Secrets,
        report: &mut Report,
    ) {
        let mut merged = old.merge(self.shape, declared, &old.notes, &old.outputs, &[]);
        for path in merged.released {
            report.warn(format!(
                "{path} is no longer in the program; it keeps its value and is no longer managed"
            ));
        }
        secrets.conceal_in(&mut merged.changes);
        merged
            .changes
            .retain(|change| change.replaces() && at(&old.program.declared, &change.path).is_some());
        if let Some(cost) = self.resource.describe().replacement_warning
            && !merged.changes.is_empty()
        {
            let verb = if merged.changes.iter().all(Change::is_unknown) { "may" } else { "will" };
            let causes: Vec<String> = merged.changes.iter().map(Change::to_string).collect();
            report.warn(format!("{name} {verb} be replaced because of {}: {cost}", causes.join(", ")));
        }
    }
}
