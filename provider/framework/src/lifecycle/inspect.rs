//! Check and Diff. Both are offline.

use serde_json::Value;

use super::{Lifecycle, Naming, Program, Stored};
use crate::change::Change;
use crate::check::{broken_constraint, check};
use crate::inputs::{Partial, fill_in, fill_in_canonical, for_resource, with_defaults};
use crate::merge::{IMPORTED, merge};
use crate::path::Path;
use crate::record::{RECORD, next_record};
use crate::report::Report;
use crate::secrets::Secrets;
use crate::shape::{Kind, Shape};
use crate::value::{at, entries, field, is_unknown, is_zero, put};

const LONGEST_NAME: usize = 255;

impl<P> Lifecycle<'_, P> {
    /// The inputs to store. `olds` is empty for a new resource.
    pub fn check(&self, news: &Value, olds: &Value, naming: &Naming, secrets: &Secrets) -> (Value, Report) {
        let mut report = Report::default();
        // Both sides get the same repairs, so that what `ignoreChanges` copied still matches its source.
        let [news, olds] = &[news, olds].map(|inputs| {
            let mut inputs = inputs.clone();
            (self.resource.describe().upgrade_inputs)(&mut inputs);
            inputs
        });
        let mut inputs = check(self.shape, news, Some(olds), &mut report);
        let old = self.program(olds.clone());
        fill_in_canonical(self.shape, &mut inputs);
        self.fill_in_name(&mut inputs, &old, naming, &mut report);
        if report.failures.is_empty() {
            self.validate(&inputs, olds, &mut report);
            let program = self.program(inputs.clone());
            // Without a preview, a replacement that deletes first would be refused only after the deletion.
            if is_zero(olds) && report.failures.is_empty() {
                report.failures = self.creation_report(&self.creation_inputs(&program)).failures;
            }
            let declared = program.declared;
            let mut record = next_record(self.shape, &declared, Some(&old.inputs));
            put(&mut record, IMPORTED, self.was_imported_unmarked(&old).then(|| true.into()));
            put(&mut inputs, RECORD, Some(record));
            self.warn_of_edits(&declared, olds, naming.logical_name, secrets, &mut report);
        }
        (inputs, report)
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
                Some(value) => match broken_constraint(member, &value).filter(|_| existing.is_none()) {
                    Some(reason) => {
                        report.refuse(name, format_args!("{reason}; set one, as {value} was generated"))
                    }
                    None => fill_in(inputs, name, value),
                },
            }
        }
    }

    /// The program with the defaults that a new object gets.
    pub(super) fn creation_inputs(&self, program: &Program) -> Value {
        let inputs = for_resource(self.shape, &program.inputs);
        if self.resource.instance(&inputs).is_ok_and(|resource| resource.inherits()) {
            with_defaults(self.shape, &inputs, |member| member.rules.canonical)
        } else {
            with_defaults(self.shape, &inputs, |_| true)
        }
    }

    pub(super) fn creation_report(&self, inputs: &Value) -> Report {
        let (inputs, mut report) = (Partial::of(self.shape, inputs), Report::default());
        self.resource.review_create(&inputs.value, &mut report);
        report.failures.retain(|(path, _)| !inputs.is_doubtful(path));
        let remarks = report.remarks.drain(..).filter(|(path, _)| !inputs.is_doubtful(path));
        report.warnings.extend(remarks.map(|(_, remark)| remark));
        report
    }

    fn validate(&self, inputs: &Value, olds: &Value, report: &mut Report) {
        let partial = Partial::of(self.shape, &for_resource(self.shape, inputs));
        self.resource.validate(&partial.value, report);
        // A block that `ignoreChanges` copied from bridged state is not the user's to mend.
        let is_copied = |path: &Path| {
            let block = at(inputs, &path.parent()).filter(|_| path.steps().len() > 1);
            block.is_some_and(|block| block.get(crate::value::DEFAULTS).is_some())
                && at(olds, &path.parent()).is_some()
        };
        report.failures.retain(|(path, _)| !partial.is_doubtful(path) && !is_copied(path));
    }

    /// Diff may not speak, so what it is about to decide from the edit alone is said here.
    fn warn_of_edits(
        &self,
        declared: &Value,
        olds: &Value,
        name: &str,
        secrets: &Secrets,
        report: &mut Report,
    ) {
        let old = self.stored(olds.clone(), olds.clone());
        let mut merged = merge(self.shape, declared, &old.program.declared, &old.recorded, &[]);
        for path in merged.released {
            report.warn(format!(
                "{path} is no longer in the program; it keeps its value and is no longer managed"
            ));
        }
        conceal(&mut merged.changes, secrets);
        let is_cause =
            |change: &&Change| change.replaces() && at(&old.program.declared, &change.path).is_some();
        let causes: Vec<String> = merged.changes.iter().filter(is_cause).map(Change::to_string).collect();
        if let Some(cost) = self.resource.describe().replacement_warning.filter(|_| !causes.is_empty()) {
            let verb =
                if merged.changes.iter().filter(is_cause).all(Change::is_unknown) { "may" } else { "will" };
            report.warn(format!("{name} {verb} be replaced because of {}: {cost}", causes.join(", ")));
        }
    }

    pub fn diff(&self, program: &Program, stored: &Stored, ignored: &[Path]) -> Vec<Change> {
        merge(self.shape, &program.declared, &stored.program.declared, &stored.recorded, ignored).changes
    }

    /// Whether a replacement would collide with the object that it replaces.
    pub fn must_delete_first(&self, program: &Program, stored: &Stored) -> bool {
        let declared = Partial::of(self.shape, &for_resource(self.shape, &program.inputs)).value;
        if self.resource.describe().deletes_first || self.resource.collides(&declared, &stored.recorded) {
            return true;
        }
        let (mut wanted, mut held) = (Vec::new(), Vec::new());
        unique_values(self.shape, &program.declared, &mut wanted);
        unique_values(self.shape, &stored.recorded, &mut held);
        wanted.iter().any(|(shape, value)| {
            let same_property = held.iter().filter(|(other, _)| std::ptr::eq(*shape, *other));
            same_property.into_iter().any(|(_, old)| is_unknown(value) || shape.is_met(value, Some(old)))
        })
    }
}

/// Keeps values that the program made secret out of messages.
pub(super) fn conceal(changes: &mut [Change], secrets: &Secrets) {
    changes.iter_mut().for_each(|change| change.secret |= secrets.touches(&change.path));
}

fn unique_values<'a>(shape: &'a Shape, value: &'a Value, found: &mut Vec<(&'a Shape, &'a Value)>) {
    if shape.rules.unique && !is_zero(value) {
        found.push((shape, value));
    }
    if let Kind::List(item) = &shape.kind {
        entries(Some(value)).iter().for_each(|entry| unique_values(item, entry, found));
    }
    for (name, member) in shape.fields() {
        let counts = |(sibling, wanted): &(&str, Value)| value.get(sibling) == Some(wanted);
        if let Some(value) = value.get(name).filter(|_| member.rules.only_when.as_ref().is_none_or(counts)) {
            unique_values(member, value, found);
        }
    }
}
