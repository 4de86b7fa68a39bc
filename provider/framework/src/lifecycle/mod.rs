//! The life of any resource, in terms of its shape and its few methods.

mod autoname;
mod check;
mod consent;
mod converge;
mod delete;
mod diff;
mod preflight;
mod preview;
mod read;
mod rollout;
mod server;
mod verify;

use anyhow::Result;
use serde_json::Value;

pub(crate) use self::autoname::Naming;
use crate::bridged;
use crate::context::Operation;
use crate::diff::merge::Merged;
use crate::erased::AnyResource;
use crate::report::Report;
use crate::schema::shape::Shape;
use crate::state::inputs::{Side, for_resource, tidy, with_defaults};
use crate::state::outputs::{Source, complete, publish};
use crate::state::private::{self, OutputNotes};
use crate::state::{Program, Stored};
use crate::update::Comparison;
use crate::value::put;

pub(crate) struct Lifecycle<'a, P> {
    resource: &'a dyn AnyResource<P>,
    pub shape: &'a Shape,
}

/// An object that exists, and whatever went wrong on the way.
pub(crate) struct Outcome {
    pub id: String,
    pub outputs: Value,
    pub error: Option<anyhow::Error>,
}

impl<'a, P> Lifecycle<'a, P> {
    pub fn new(resource: &'a dyn AnyResource<P>) -> Self {
        Lifecycle { resource, shape: resource.shape() }
    }

    pub fn program(&self, inputs: Value) -> Result<Program> {
        Program::open(self.shape, &self.resource.describe(), inputs)
    }

    pub fn stored(&self, inputs: Value, outputs: Value) -> Result<Stored> {
        Stored::open(self.shape, &self.resource.describe(), inputs, outputs)
    }

    /// A new program beside the state that it follows.
    pub fn successor(&self, inputs: Value, stored: &Stored) -> Result<Program> {
        let mut program = self.program(inputs)?;
        if program.notes.ownership.is_some() {
            bridged::unscramble_lists(self.shape, &mut program, &stored.outputs);
        }
        Ok(program)
    }

    pub fn lock_key(&self, program: &Program) -> Option<String> {
        self.resource.instance(&for_resource(self.shape, &program.inputs)).ok()?.lock_key()
    }

    /// The program with the defaults that a new object gets.
    fn creation_inputs(&self, program: &Program) -> Value {
        let inputs = for_resource(self.shape, &program.inputs);
        if self.resource.has_source(&inputs) { inputs } else { with_defaults(self.shape, &inputs, |_| true) }
    }

    /// Completes what a resource returned with what only state knows.
    fn complete(&self, observed: Value, program: &Program, prior: &Value) -> Value {
        let observed = tidy(self.shape, observed, Side::Outputs);
        complete(self.shape, observed, &program.declared, prior, Source::Server)
    }

    fn comparison(
        &self,
        operation: &Operation,
        program: &Program,
        live: &Value,
        mut merged: Merged,
    ) -> Comparison<Value> {
        operation.secrets().conceal_in(&mut merged.changes);
        let declared = for_resource(self.shape, &program.inputs);
        Comparison { live: live.clone(), target: merged.target, declared, changes: merged.changes }
    }

    /// The outputs to store.
    fn outputs(&self, id: &str, live: &Value, program: &Program, notes: &OutputNotes) -> Value {
        let mut outputs = publish(self.shape, live.clone(), Some(&program.declared));
        put(&mut outputs, "id", Some(id.into()));
        bridged::set_schema_version(&mut outputs, self.resource.describe().bridged_schema_version);
        private::store_outputs(self.shape, outputs, notes)
    }
}

/// Fails with a report's refusals, or else shows its warnings.
async fn announce(operation: &Operation, report: &Report) -> Result<()> {
    operation.debug(&report.explanations.join("\n")).await;
    report.fail_if_refused()?;
    for warning in &report.warnings {
        operation.warn(warning).await;
    }
    Ok(())
}
