//! Reading back after a write: what did not take effect fails once, and is then remembered.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Lifecycle;
use super::converge::Run;
use crate::context::Operation;
use crate::diff::change::{Change, ChangeKind};
use crate::diff::merge::{Baseline, Merged, merge};
use crate::path::Path;
use crate::state::mismatch::Mismatch;
use crate::value::at;

/// Where an object that has been written to differs from its program.
struct Differences {
    new: Vec<Mismatch>,
    /// Those that state holds already.
    known: Vec<Mismatch>,
    overridden: Vec<Path>,
}

impl<P> Lifecycle<'_, P> {
    /// Checks the object at the end of a run that did all its work.
    pub(super) async fn verify(&self, operation: &Operation, run: &mut Run<'_>) -> Result<()> {
        let declared = &run.program.declared;
        run.notes.mismatches.retain(|it| it.is_reported(self.shape, declared, &run.seen) != Some(false));
        let Differences { new, known, overridden } = self.differences(run, &run.seen);
        for path in overridden {
            operation
                .warn(format!("{path} differs from the program, because the server chose otherwise"))
                .await;
        }
        // What was right at the read-back did take effect, and has been changed by what the update started.
        let early = run.read_back.as_ref().map(|object| self.differences(run, object).new);
        let has_failed =
            |it: &&Mismatch| early.as_ref().is_none_or(|all| all.iter().any(|e| e.path == it.path));
        let (failed, changed_later): (Vec<_>, Vec<_>) = new.iter().partition(has_failed);
        for mismatch in changed_later {
            let warning = mismatch.describe(&operation.secrets());
            operation.warn(warning).await;
        }
        let failures = describe(operation, failed);
        run.notes.mismatches = [known, new].concat();
        run.notes.mismatches.iter_mut().for_each(|it| it.note_set(self.shape, declared, &run.seen));
        if !failures.is_empty() {
            bail!(failures);
        }
        Ok(())
    }

    /// Keeps what a read-back found before a later step failed, so that the next run does not write it again.
    pub(super) fn verify_after_failure(
        &self,
        operation: &Operation,
        run: &mut Run<'_>,
        error: anyhow::Error,
    ) -> anyhow::Error {
        let Some(object) = &run.read_back else { return error };
        let new = self.differences(run, object).new;
        if new.is_empty() {
            return error;
        }
        let failures = describe(operation, &new);
        run.notes.mismatches.extend(new);
        anyhow::anyhow!("{error:#}\n{failures}")
    }

    fn differences(&self, run: &Run, object: &Value) -> Differences {
        let declared = &run.program.declared;
        let baseline = Baseline::of(run.program).with(&run.notes);
        let Merged { changes, tolerated: mut known, overridden, .. } =
            merge(self.shape, declared, baseline, object, run.ignored);
        let mismatch = |change: &Change| match change.kind {
            ChangeKind::Remove => Mismatch::of(change, None),
            _ => Mismatch::of(change, at(declared, &change.path)),
        };
        let mut new: Vec<_> = changes.iter().filter(|change| change.is_verifiable).map(mismatch).collect();

        // A removed value is no longer managed, so the merge passes over it. It fails only if the server has left
        // it exactly as it was.
        let removals =
            run.sent.iter().filter(|change| change.kind == ChangeKind::Remove && change.is_verifiable);
        let ignored =
            removals.map(mismatch).filter(|it| it.is_reported(self.shape, declared, object) == Some(true));
        add_missing(&mut new, ignored);
        let earlier =
            run.notes.mismatches.iter().filter(|it| it.applied.is_none() && it.applies_to(declared));
        add_missing(&mut known, earlier.cloned());
        Differences { new, known, overridden }
    }
}

fn describe<'a>(operation: &Operation, mismatches: impl IntoIterator<Item = &'a Mismatch>) -> String {
    let secrets = operation.secrets();
    mismatches.into_iter().map(|mismatch| mismatch.describe(&secrets)).collect::<Vec<_>>().join("\n")
}

fn add_missing(list: &mut Vec<Mismatch>, more: impl Iterator<Item = Mismatch>) {
    for mismatch in more {
        if !list.iter().any(|other| other.is_for(&mismatch.path, None)) {
            list.push(mismatch);
        }
    }
}
