//! The life of any resource, in terms of its shape and its few methods.

mod apply;
mod autoname;
mod inspect;
mod observe;
mod preview;

use serde_json::{Value, json};

pub(crate) use self::autoname::Naming;
use crate::additions::{self, ADDED};
use crate::erased::AnyResource;
use crate::inputs::{self, Side, tidy};
use crate::merge::IMPORTED;
use crate::reconcile::{Source, publish, remember};
use crate::record::RECORD;
use crate::shape::Shape;
use crate::value::{field, is_zero, members, put};

pub(crate) struct Lifecycle<'a, P> {
    resource: &'a dyn AnyResource<P>,
    pub shape: &'a Shape,
}

/// One version of a resource's inputs.
pub(crate) struct Program {
    /// As stored, after repairs.
    inputs: Value,
    /// Without what providers filled in.
    declared: Value,
}

/// What the stack holds of a resource.
pub(crate) struct Stored {
    program: Program,
    /// The outputs, completed from the inputs: the engine leaves outputs stale when nothing differs.
    recorded: Value,
}

/// An object that exists, and whatever went wrong on the way.
pub(crate) struct Outcome {
    pub id: String,
    pub outputs: Value,
    pub inputs: Value,
    pub error: Option<anyhow::Error>,
}

impl Program {
    /// The top-level properties that say something.
    fn mentioned(&self) -> impl Iterator<Item = String> {
        members(Some(&self.declared)).filter(|(_, value)| !is_zero(value)).map(|(name, _)| name.clone())
    }
}

impl<'a, P> Lifecycle<'a, P> {
    pub fn new(resource: &'a dyn AnyResource<P>) -> Self {
        Lifecycle { resource, shape: resource.shape() }
    }

    pub fn program(&self, inputs: Value) -> Program {
        let mut inputs = tidy(self.shape, inputs, Side::Inputs);
        (self.resource.describe().upgrade_inputs)(&mut inputs);
        Program { declared: inputs::declared(self.shape, &inputs), inputs }
    }

    pub fn stored(&self, mut inputs: Value, outputs: Value) -> Stored {
        if let Some(added) = outputs.get(ADDED) {
            additions::claim(self.shape, added, &mut inputs);
        }
        let program = self.program(inputs);
        let mut outputs = tidy(self.shape, outputs, Side::Outputs);
        // It describes the exact outputs that the bridge wrote, and crashes the bridge when it is stale.
        put(&mut outputs, "__pulumi_raw_state_delta", None);
        (self.resource.describe().upgrade_outputs)(&mut outputs, &program.inputs);
        if self.was_imported_unmarked(&program) {
            put(&mut outputs, IMPORTED, Some(true.into()));
        }
        let recorded = remember(self.shape, outputs.clone(), &program.declared, &outputs, Source::State);
        Stored { program, recorded }
    }

    /// The bridged provider marks few imports. Its state could be one if it says nothing of how the object was
    /// made. Outputs stay stale while nothing differs, so Check passes the finding on in the record.
    fn was_imported_unmarked(&self, program: &Program) -> bool {
        if let Some(record) = program.inputs.get(RECORD) {
            return record.get(IMPORTED).is_some();
        }
        let mut values = Vec::new();
        creation_only_values(self.shape, Some(&program.declared), &mut values);
        !self.resource.describe().bridged_state_marks_imports
            && !is_zero(&program.inputs)
            && !values.is_empty()
            && values.into_iter().flatten().all(is_zero)
    }

    /// Completes what a resource returned with what only state knows.
    fn complete(&self, observed: Value, program: &Program, prior: &Value) -> Value {
        let observed = tidy(self.shape, observed, Side::Outputs);
        let mut live = remember(self.shape, observed, &program.declared, prior, Source::Server);
        put(&mut live, IMPORTED, prior.get(IMPORTED).cloned());
        live
    }

    /// The outputs to store, in the form that the bridged provider can read too.
    fn outputs(&self, id: &str, live: &Value, program: &Program) -> Value {
        let mut outputs = publish(self.shape, live, Some(&program.declared));
        put(&mut outputs, "id", Some(id.into()));
        let version = self.resource.describe().bridged_schema_version;
        put(
            &mut outputs,
            "__meta",
            version.map(|v| json!({"schema_version": v.to_string()}).to_string().into()),
        );
        outputs
    }
}

fn creation_only_values<'a>(block: &Shape, value: Option<&'a Value>, found: &mut Vec<Option<&'a Value>>) {
    for (name, member) in block.fields() {
        match member.is_creation_only() {
            true => found.push(field(value, name)),
            false => creation_only_values(member, field(value, name), found),
        }
    }
}
