//! Reading back after a write: what did not take effect fails once, and is then remembered.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Lifecycle;
use super::converge::Run;
use crate::context::Operation;
use crate::diff::change::{Change, ChangeKind};
use crate::diff::merge::{Baseline, Merged, merge};
use crate::path::Path;
use crate::schema::shape::Shape;
use crate::state::mismatch::Mismatch;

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
        let early = run.read_back.as_ref().map(|early| self.differences(run, &early.object).new);
        let has_failed = |it: &Mismatch| early.as_ref().is_none_or(|all| all.iter().any(|e| e.repeats(it)));
        let (failed, mut changed_later): (Vec<_>, Vec<_>) = new.into_iter().partition(has_failed);
        changed_later.retain(|it| was_sent(run, it));
        for mismatch in &changed_later {
            let warning = mismatch.describe(self.shape, &operation.secrets());
            operation.warn(warning).await;
        }
        let failures = describe(self.shape, operation, &failed);
        run.notes.mismatches = [known, failed, changed_later].concat();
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
        let Some(early) = &run.read_back else { return error };
        let mut new = self.differences(run, &early.object).new;
        new.iter_mut().for_each(|it| it.note_set(self.shape, &run.program.declared, &early.object));
        if new.is_empty() {
            return error;
        }
        let failures = describe(self.shape, operation, &new);
        run.notes.mismatches.extend(new);
        anyhow::anyhow!("{error:#}\n{failures}")
    }

    /// Keeps what changed between the read-back and the reading after a later step failed.
    pub(super) fn note_later_changes(&self, run: &mut Run<'_>) {
        let Some(early) = &run.read_back else { return };
        let mut new = self.differences(run, &run.seen).new;
        new.retain(|it| was_sent(run, it) && !early.anticipated.iter().any(|name| name == it.path.root()));
        new.iter_mut().for_each(|it| it.note_set(self.shape, &run.program.declared, &run.seen));
        run.notes.mismatches.extend(new);
    }

    fn differences(&self, run: &Run, object: &Value) -> Differences {
        let declared = &run.program.declared;
        let baseline = Baseline::of(run.program).with(&run.notes);
        let Merged { changes, tolerated: mut known, overridden, .. } =
            merge(self.shape, declared, baseline, object, &run.ignored);
        let mismatch = |change: &Change| Mismatch::of(change, declared);
        let mut new: Vec<_> = changes.iter().filter(|change| change.is_verifiable).map(mismatch).collect();

        // A removed value is no longer managed, so the merge passes over it. It fails only if the server has left
        // it exactly as it was.
        let removals =
            run.sent.iter().filter(|change| change.kind == ChangeKind::Remove && change.is_verifiable);
        let ignored =
            removals.map(mismatch).filter(|it| it.is_reported(self.shape, declared, object) == Some(true));
        add_missing(&mut new, ignored);
        let earlier = run.notes.mismatches.iter().filter(|it| it.applied.is_none());
        add_missing(&mut known, earlier.cloned());
        Differences { new, known, overridden }
    }
}

/// Whether the run set the value. If not, someone else's edit during the run is drift like any other.
fn was_sent(run: &Run, mismatch: &Mismatch) -> bool {
    run.stored.is_none() || run.sent.iter().any(|change| change.path.covers(&mismatch.path))
}

fn describe(shape: &Shape, operation: &Operation, mismatches: &[Mismatch]) -> String {
    let secrets = operation.secrets();
    mismatches.iter().map(|mismatch| mismatch.describe(shape, &secrets)).collect::<Vec<_>>().join("\n")
}

fn add_missing(list: &mut Vec<Mismatch>, more: impl Iterator<Item = Mismatch>) {
    for mismatch in more {
        if !list.iter().any(|other| other.repeats(&mismatch)) {
            list.push(mismatch);
        }
    }
}
