//! Create and Update for real. Once an object exists, every exit describes it.

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::preflight::{Moment, announce_both};
use super::{Lifecycle, Outcome, announce};
use crate::context::Context;
use crate::diff::change::{Change, ChangeKind};
use crate::diff::merge::{Baseline, merge};
use crate::erased::{Attempt, Reading, Work};
use crate::path::{Path, Step};
use crate::report::Report;
use crate::resource::{Provider, Wanted};
use crate::retry::ConflictRetry;
use crate::rollout::Visit;
use crate::schema::rules::Impact;
use crate::schema::shape::Shape;
use crate::state::inputs::{Side, tidy};
use crate::state::mismatch::{self, Mismatch};
use crate::state::private::{self, Applied, OutputNotes};
use crate::state::{Program, Stored};
use crate::state::{additions, doubt};
use crate::update::{Comparison, ReadBack};
use crate::value::{empty, put};

/// One run of "read, update, read back".
pub(super) struct Run<'a> {
    pub id: &'a str,
    pub program: &'a Program,
    /// What the stack held before; `None` for a new object.
    pub stored: Option<&'a Stored>,
    /// The paths of `ignoreChanges`, and those of drift that the preview did not show.
    pub ignored: Vec<Path>,
    wanted: Wanted,
    /// The best description of the object so far.
    pub seen: Value,
    pub notes: OutputNotes,
    /// How far the resource's `update` got, once it has been called.
    progress: Option<Value>,
    /// The object as `update` read it back, if it did.
    pub read_back: Option<ReadBack>,
    /// The changes that were handed to `update`.
    pub sent: Vec<Change>,
    /// What `update` may have written, though no reading would show it.
    in_doubt: Vec<Path>,
    /// For the update of a member of a rollout.
    visit: Option<&'a Visit>,
}

enum Attempted<'a> {
    Done,
    /// Nothing was sent, because the change would take a member of a rollout down.
    NeedsTurn(&'a Visit),
}

impl<'a> Run<'a> {
    fn new(
        shape: &Shape,
        id: &'a str,
        program: &'a Program,
        stored: Option<&'a Stored>,
        seen: Value,
    ) -> Self {
        let programs = [program].into_iter().chain(stored.map(|stored| &stored.program));
        let wanted = Wanted::Only(programs.flat_map(|program| program.mentioned(shape)).collect());
        let mut notes = stored.map(|stored| stored.notes.clone()).unwrap_or_default();
        notes.mismatches = mismatch::standing(&notes.mismatches, shape, &program.declared, &seen);
        let (progress, read_back, sent) = (None, None, Vec::new());
        let (ignored, in_doubt) = (Vec::new(), Vec::new());
        Run {
            id,
            program,
            stored,
            ignored,
            wanted,
            seen,
            notes,
            progress,
            read_back,
            sent,
            in_doubt,
            visit: None,
        }
    }

    fn known(&self) -> &Value {
        self.progress.as_ref().unwrap_or(&self.seen)
    }
}

impl<P: Provider> Lifecycle<'_, P> {
    pub async fn create(&self, cx: &Context<P>, program: &Program) -> Result<Outcome> {
        cx.check_cancelled()?;
        let mut seen = self.creation_inputs(program);
        announce(cx, &self.creation_report(&seen)).await?;
        let server = self.server(cx).await?;
        announce_both(
            cx,
            Report::default(),
            self.preflight_creation(cx, program, &seen, Moment::BeforeWriting).await?,
        )
        .await?;
        let (id, error) = match cx.with_grace(self.resource.create(cx, &mut seen)).await {
            Ok(id) => (id, None),
            Err(error) => match cx.created_id() {
                Some(id) => (id, Some(error)),
                None => return Err(error),
            },
        };
        let mut run = Run::new(self.shape, &id, program, None, tidy(self.shape, seen, Side::Outputs));
        run.notes.server = server;
        let outcome = match error {
            None => self.converge(cx, &mut run).await,
            Some(error) => Err(error),
        };
        Ok(self.conclude(cx, run, outcome).await)
    }

    pub async fn update(
        &self,
        cx: &Context<P>,
        id: &str,
        program: &Program,
        stored: &Stored,
        ignored: &[Path],
        visit: Option<&Visit>,
    ) -> Result<Outcome> {
        stored.refuse_stale_copies(self.shape, program, ignored)?;
        self.refuse_replacement(cx, program, stored, ignored).await?;
        cx.mark_as_update();
        let server = self.own_server(cx, stored).await?;
        let mut run = Run {
            ignored: ignored.to_vec(),
            visit,
            ..Run::new(self.shape, id, program, Some(stored), stored.outputs.clone())
        };
        (run.notes.server, run.notes.was_renamed_unverified) = (server, false);
        match self.converge(cx, &mut run).await {
            // Nothing was touched, so the state stays as it is.
            Err(error) if run.progress.is_none() => Err(error),
            outcome => Ok(self.conclude(cx, run, outcome).await),
        }
    }

    /// Leaves the object as it is afterwards in `run.seen`.
    async fn converge(&self, cx: &Context<P>, run: &mut Run<'_>) -> Result<()> {
        let mut retry = ConflictRetry::default();
        loop {
            match self.attempt(cx, run).await {
                Ok(Attempted::Done) => break,
                // The wait can be long, so the object is read again after it.
                Ok(Attempted::NeedsTurn(visit)) => self.take_turn(cx, visit).await?,
                Err(error) => retry.wait_or_fail(cx, error).await?,
            }
        }
        if let Some(known) = &run.progress {
            let reading = cx.with_grace(self.observe(cx, run.id, run.program, known, &run.wanted)).await?;
            run.seen =
                reading.context("it was deleted while it was being changed; run `pulumi refresh`")?.value;
        }
        Ok(())
    }

    /// Reads the object and applies what differs.
    async fn attempt<'a>(&self, cx: &Context<P>, run: &mut Run<'a>) -> Result<Attempted<'a>> {
        let last = run.stored.map_or(run.program, |stored| &stored.program);
        // After a conflict, the last attempt's progress says what is still owed.
        let reading = cx.until_interrupted(self.observe(cx, run.id, last, run.known(), &run.wanted)).await?;
        let Reading { value, unfinished, typed } = reading
            .context("it no longer exists; run `pulumi refresh`, and then `pulumi up` creates it again")?;
        run.seen =
            if run.progress.is_some() { forget_unapplied(self.shape, value, &run.seen) } else { value };
        run.notes.mismatches.retain(|it| it.survives(self.shape, &run.program.declared, &run.seen));

        let is_unconfigured = unfinished.as_ref().is_some_and(|unfinished| unfinished.is_unconfigured);
        let needs_defaults = is_unconfigured || (unfinished.is_none() && run.stored.is_none());
        let goal =
            if needs_defaults { self.creation_inputs(run.program) } else { run.program.declared.clone() };
        let comparison = match run.stored {
            Some(stored) => {
                self.require_same_name(run.id, stored, &run.seen)?;
                if !is_unconfigured && !stored.notes.is_half_made {
                    self.set_drift_aside(cx, run, stored, &goal).await;
                }
                let (comparison, report) = self.review_update(cx, run, stored, &goal)?;
                if let Some(visit) = run.visit.filter(|visit| !visit.has_turn() && report.refusals.is_empty())
                {
                    if report.needs_turn {
                        return Ok(Attempted::NeedsTurn(visit));
                    }
                    if unfinished.is_none() && !comparison.changes.iter().all(is_local) {
                        visit.refuse_after_failure()?;
                    }
                }
                self.check_update(cx, run, &comparison, report).await?;
                comparison
            }
            None => self.review_first_update(cx, run, &goal, is_unconfigured).await?,
        };
        drop(goal);

        if unfinished.is_none() && comparison.changes.is_empty() && run.progress.is_none() {
            run.seen = self.complete(run.seen.take(), run.program, &comparison.target);
            return Ok(Attempted::Done);
        }
        if unfinished.is_none() && comparison.changes.iter().all(is_local) {
            run.progress = Some(comparison.target);
            return Ok(Attempted::Done);
        }
        if run.stored.is_some() {
            additions::note(self.shape, &comparison.changes, run.notes.added.get_or_insert_with(empty));
        }
        run.sent.clone_from(&comparison.changes);
        let mut attempt = Attempt::default();
        let work = Work {
            id: run.id,
            comparison,
            as_read: typed,
            wanted: run.wanted.clone(),
            attempt: &mut attempt,
        };
        let outcome = cx.with_grace(self.resource.update(cx, work)).await;
        run.in_doubt.extend(attempt.in_doubt);
        if let Some(progress) = attempt.progress {
            let progress = run.progress.insert(tidy(self.shape, progress, Side::Outputs));
            run.read_back = attempt
                .read_back
                .map(|it| ReadBack { object: self.complete(it.object, run.program, progress), ..it });
        }
        outcome.map(|()| Attempted::Done)
    }

    /// An update applies only what its preview showed. Any other difference goes into state, for the next preview.
    async fn set_drift_aside(&self, cx: &Context<P>, run: &mut Run<'_>, stored: &Stored, goal: &Value) {
        let shown = stored.merge(self.shape, goal, &stored.notes, &stored.outputs, &run.ignored).changes;
        for change in stored.merge(self.shape, goal, &run.notes, &run.seen, &run.ignored).changes {
            let is_shown = shown.iter().any(|it| includes(it, &change) || includes(&change, it));
            if !is_shown && !matches!(change.impact, Impact::Local) {
                cx.warn(format!(
                    "{} has changed outside Pulumi, which the preview did not show; it is left for the next update",
                    change.path
                ))
                .await;
                run.ignored.push(change.path);
            }
        }
    }

    /// Compares the program with the live object, and stops if that is worse than what the preview showed.
    fn review_update(
        &self,
        cx: &Context<P>,
        run: &Run<'_>,
        stored: &Stored,
        goal: &Value,
    ) -> Result<(Comparison<Value>, Report)> {
        const REMEDY: &str = "run `pulumi refresh` and preview again";
        let compare = |notes: &OutputNotes, object: &Value| {
            self.comparison(
                cx,
                run.program,
                object,
                stored.merge(self.shape, goal, notes, object, &run.ignored),
            )
        };
        let comparison = compare(&run.notes, &run.seen);
        if let Some(change) = comparison.changes.iter().find(|change| change.replaces()) {
            bail!("{change} needs a replacement, which the preview did not show; {REMEDY}");
        }
        let report = self.review(cx, &comparison)?;
        if report.refusals.is_empty() && !report.disruptions.is_empty() {
            let previewed = self.review(cx, &compare(&stored.notes, &stored.outputs))?.disruptions;
            let is_previewed = |kind: &str| previewed.iter().any(|shown| shown.kind == kind);
            if let Some(surprise) = report.disruptions.iter().find(|it| !is_previewed(&it.kind)) {
                bail!(
                    "{} has changed since the last refresh and {}, which the preview did not show; nothing was \
                     changed; {REMEDY}",
                    cx.logical_name(),
                    surprise.description
                );
            }
        }
        Ok((comparison, report))
    }

    /// Checks an update against the server, and shows what that and its review have found.
    async fn check_update(
        &self,
        cx: &Context<P>,
        run: &Run<'_>,
        comparison: &Comparison<Value>,
        report: Report,
    ) -> Result<()> {
        // After a conflict the first write has been made.
        let checked = match run.progress {
            None => self.preflight_update(cx, run.id, comparison, Moment::BeforeWriting).await?,
            Some(_) => Report::default(),
        };
        announce_both(cx, report, checked).await
    }

    /// Compares the program with the object that `create` has made. What only `create` can set and the server
    /// reports differently is left as it is, for the verification to find.
    async fn review_first_update(
        &self,
        cx: &Context<P>,
        run: &Run<'_>,
        goal: &Value,
        is_unconfigured: bool,
    ) -> Result<Comparison<Value>> {
        let compare = |mismatches: &[Mismatch]| {
            let baseline = Baseline { mismatches, ..Baseline::of(run.program) };
            self.comparison(cx, run.program, &run.seen, merge(self.shape, goal, baseline, &run.seen, &[]))
        };
        let mut comparison = compare(&[]);
        let mut report = self.review(cx, &comparison)?;
        // Nothing has been sent to an unconfigured object yet, so a refusal there is about the program.
        let is_refused = |change: &Change| {
            !is_unconfigured && report.refusals.iter().any(|(path, _)| path.root() == change.path.root())
        };
        let fixed = comparison.changes.iter().filter(|change| change.replaces() || is_refused(change));
        let fixed: Vec<_> = fixed.map(|change| Mismatch::of(change, goal)).collect();
        if !fixed.is_empty() {
            comparison = compare(&fixed);
            report = self.review(cx, &comparison)?;
        }
        // The creation has had its own warnings.
        report.warnings.clear();
        announce(cx, &report).await?;
        Ok(comparison)
    }

    fn review(&self, cx: &Context<P>, comparison: &Comparison<Value>) -> Result<Report> {
        let mut report = Report::default();
        self.resource.review(cx.provider(), comparison, &mut report)?;
        Ok(report)
    }

    async fn conclude(&self, cx: &Context<P>, mut run: Run<'_>, outcome: Result<()>) -> Outcome {
        let is_converged = outcome.is_ok();
        let error = match outcome {
            Ok(()) => self.verify(cx, &mut run).await.err(),
            Err(error) => Some(self.verify_after_failure(cx, &mut run, error)),
        };
        // The stored program after a failure is the old one, unless every write of the new one was made.
        let is_written = is_converged || run.read_back.is_some();
        let program = match run.stored {
            Some(stored) if !is_written => &stored.program,
            _ => run.program,
        };
        if !is_converged && self.read_after_failure(cx, &mut run, program, is_written).await {
            self.note_later_changes(&mut run);
        }
        run.notes.is_half_made = !is_written && run.stored.is_none_or(|stored| stored.notes.is_half_made);
        let error = match (error, self.hand_over(cx, &run.seen).await) {
            (None, Err(failure)) => Some(failure),
            (error, _) => error,
        };
        let applied =
            |inputs| Applied { inputs, is_in_doubt: !is_written, secrets: cx.secrets().public_paths() };
        if is_written {
            let engine_keeps_old_inputs = error.is_some() && run.stored.is_some();
            run.notes.added = None;
            run.notes.applied = engine_keeps_old_inputs
                .then(|| applied(private::store_inputs(program.inputs.clone(), &program.notes)));
        } else if run.stored.is_some() {
            run.notes.added = run.notes.added.and_then(|it| additions::confirmed(self.shape, &it, &run.seen));
            run.in_doubt.extend(doubt::write_only_strings(self.shape, &run.sent));
            if !run.in_doubt.is_empty() {
                run.notes.applied = Some(applied(doubt::in_inputs(self.shape, program, &run.in_doubt)));
                doubt::cast(&mut run.seen, &run.in_doubt);
            }
        }
        Outcome {
            id: run.id.to_owned(),
            outputs: self.outputs(run.id, &run.seen, program, &run.notes),
            error,
        }
    }

    async fn hand_over(&self, cx: &Context<P>, object: &Value) -> Result<()> {
        cx.with_grace(self.resource.instance(object)?.hand_over(cx)).await
    }

    /// Leaves the best description of the object in `run.seen`, and says whether that is a new reading.
    async fn read_after_failure(
        &self,
        cx: &Context<P>,
        run: &mut Run<'_>,
        program: &Program,
        is_written: bool,
    ) -> bool {
        match cx.with_grace(self.observe(cx, run.id, program, run.known(), &run.wanted)).await {
            Ok(Some(reading)) if is_written => run.seen = reading.value,
            Ok(Some(reading)) => run.seen = forget_unapplied(self.shape, reading.value, &run.seen),
            _ => {
                for (name, _) in self.shape.fields().filter(|(_, member)| member.rules.private) {
                    if let Some(noted) = run.progress.as_ref().and_then(|progress| progress.get(name)) {
                        put(&mut run.seen, name, Some(noted.clone()));
                    }
                }
                return false;
            }
        }
        true
    }
}

fn is_local(change: &Change) -> bool {
    matches!(change.impact, Impact::Local)
}

/// A removed entry has its old index, which may now be another entry's, so nothing lies inside it.
fn includes(outer: &Change, inner: &Change) -> bool {
    let removes_entry =
        outer.kind == ChangeKind::Remove && matches!(outer.path.steps().last(), Some(Step::Index(_)));
    outer.path == inner.path || (!removes_entry && outer.path.covers(&inner.path))
}

/// Nothing can tell whether a write-only value arrived before the failure, so it is sent again.
fn forget_unapplied(block: &Shape, mut now: Value, before: &Value) -> Value {
    for (name, member) in block.fields() {
        if member.rules.write_only {
            put(&mut now, name, before.get(name).cloned());
        } else if let (true, Some(inner)) = (member.is_block(), now.get_mut(name)) {
            *inner = forget_unapplied(member, inner.take(), &before[name]);
        }
    }
    now
}
