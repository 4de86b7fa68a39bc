//! What a stack holds of a resource, and the form in which the lifecycle works on it.

pub(crate) mod additions;
pub(crate) mod doubt;
mod format_1;
pub(crate) mod inputs;
mod mask;
pub(crate) mod mismatch;
pub(crate) mod outputs;
pub(crate) mod ownership;
pub(crate) mod private;
pub(crate) mod secrets;

use anyhow::{Result, bail};
use serde_json::Value;

use self::inputs::{Side, tidy};
use self::outputs::{Source, complete_alone};
use self::private::{InputNotes, OutputNotes};
use crate::bridged;
use crate::diff::merge::{Baseline, Merged, merge};
use crate::erased::Description;
use crate::path::Path;
use crate::resource::StoredState;
use crate::schema::rules::Impact;
use crate::schema::shape::{Kind, Shape};
use crate::value::{is_zero, members};

/// One version of a resource's inputs.
pub(crate) struct Program {
    /// As stored, after repairs, and without the private key.
    pub inputs: Value,
    /// Without what providers filled in.
    pub declared: Value,
    pub notes: InputNotes,
}

impl Program {
    /// Opens inputs of any state format.
    pub fn open(shape: &Shape, resource: &Description, mut inputs: Value) -> Result<Program> {
        let notes = private::open_inputs(&mut inputs)?;
        Ok(Program::new(shape, resource, inputs, notes))
    }

    pub fn new(shape: &Shape, resource: &Description, inputs: Value, notes: InputNotes) -> Program {
        let mut inputs = tidy(shape, inputs, Side::Inputs);
        (resource.normalize_inputs)(&mut inputs);
        Program { declared: inputs::declared(shape, &inputs), inputs, notes }
    }

    /// The inputs of a program that wrote all of them itself.
    pub fn owning_all(shape: &Shape, inputs: Value) -> Program {
        let declared = inputs::declared(shape, &inputs);
        let notes = InputNotes { ownership: Some(ownership::next(shape, &declared, None)), imported: false };
        Program { inputs, declared, notes }
    }

    /// The top-level properties that ask for something. An empty collection does not, and an empty scalar
    /// does only where that is the value which the property is reset to.
    pub fn mentioned(&self, shape: &Shape) -> Vec<String> {
        let asks_for_default = |name: &str| {
            shape.member(name).is_some_and(|member| {
                member.default().is_some() && !matches!(member.kind, Kind::List(_) | Kind::Map(_))
            })
        };
        let mentioned = members(Some(&self.declared));
        let mentioned = mentioned.filter(|(name, value)| !is_zero(value) || asks_for_default(name));
        mentioned.map(|(name, _)| name.clone()).collect()
    }
}

/// What the stack holds of a resource.
pub(crate) struct Stored {
    pub program: Program,
    /// The outputs with the resource's private fields in place. They are completed from the inputs, because the
    /// engine leaves outputs stale when nothing differs.
    pub outputs: Value,
    pub notes: OutputNotes,
}

impl Stored {
    /// Opens state of any format, a bridged provider's included.
    pub fn open(
        shape: &Shape,
        resource: &Description,
        mut inputs: Value,
        mut outputs: Value,
    ) -> Result<Stored> {
        let mut notes = private::open_outputs(shape, &mut outputs)?;
        if let Some(applied) = &notes.applied {
            inputs.clone_from(&applied.inputs);
        }
        let mut input_notes = private::open_inputs(&mut inputs)?;
        if let (Some(added), Some(ownership)) = (&notes.added, &mut input_notes.ownership) {
            additions::claim(shape, added, &mut inputs, ownership);
        }
        let mut program = Program::new(shape, resource, inputs, input_notes);
        let outputs = tidy(shape, bridged::without_raw_state(outputs), Side::Outputs);
        let imported = notes.imported || program.notes.imported || bridged::may_be_imported(shape, &program);
        let mut state = StoredState { inputs: &program.inputs, outputs, imported };
        (resource.repair_state)(&mut state);
        let outputs = state.outputs;
        notes.imported = state.imported;
        bridged::unscramble_lists(shape, &mut program, &outputs);
        let outputs = complete_alone(shape, outputs, &program.declared, Source::State);
        notes.mismatches = mismatch::standing(&notes.mismatches, shape, &program.declared, &outputs);
        Ok(Stored { program, outputs, notes })
    }

    /// After a failed update the engine holds the inputs from before it, and `ignoreChanges` copies from those.
    /// That would quietly take back a setting that lives only in state, such as one that protects a disk.
    pub fn refuse_stale_copies(&self, shape: &Shape, program: &Program, ignored: &[Path]) -> Result<()> {
        if self.notes.applied.is_none() {
            return Ok(());
        }
        let changes = self.merge(shape, &program.declared, &self.notes, &self.outputs, &[]).changes;
        let mut local = changes.iter().filter(|change| matches!(change.impact, Impact::Local));
        if let Some(change) = local.find(|change| ignored.iter().any(|pattern| pattern.covers(&change.path)))
        {
            bail!(
                "ignoreChanges would set {} back to what it was before the update that failed; run `pulumi \
                 refresh` first, which keeps what that update applied",
                change.path
            );
        }
        Ok(())
    }

    /// Merges `program` with the stored one and with an observation. `notes` are the newest ones.
    pub fn merge(
        &self,
        shape: &Shape,
        declared: &Value,
        notes: &OutputNotes,
        observed: &Value,
        ignored: &[Path],
    ) -> Merged {
        let baseline = Baseline::of(&self.program).with(notes);
        if baseline.ownership.is_some() {
            return merge(shape, declared, baseline, observed, ignored);
        }
        // Import or a bridged refresh may have written these inputs, so they prove no edit and no removal.
        let mut merged = merge(shape, declared, Baseline { declared, ..baseline }, observed, ignored);
        if notes.imported {
            merged.changes.retain(|change| !bridged::is_adopted_setting(change, &self.program));
        }
        merged
    }
}
