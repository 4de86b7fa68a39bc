//! Create, Update and Delete for real. Once an object exists, every exit describes it.

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::Value;

use super::inspect::conceal;
use super::{Lifecycle, Outcome, Program, Stored};
use crate::additions::{self, ADDED};
use crate::change::{Change, ChangeKind};
use crate::context::Context;
use crate::erased::{Instance, Reading, Work};
use crate::inputs::{Side, for_resource, tidy};
use crate::merge::{IMPORTED, merge};
use crate::path::Path;
use crate::report::Report;
use crate::resource::{Comparison, Provider, Wanted};
use crate::rules::Impact;
use crate::shape::Shape;
use crate::value::{empty, is_hidden, members, put};

/// How often an update is computed afresh when someone else changed the object first.
const CONFLICT_ATTEMPTS: u32 = 5;

/// One run of "read, update, read back".
struct Convergence<'a> {
    id: &'a str,
    program: &'a Program,
    /// What the stack held before; `None` for a new object.
    stored: Option<&'a Stored>,
    ignored: &'a [Path],
    wanted: Wanted,
    /// The best description of the object so far.
    seen: Value,
    /// What the resource was last asked to make of it, with its own notes.
    attempted: Option<Value>,
    /// See [`additions`].
    added: Value,
}

impl<P: Provider> Lifecycle<'_, P> {
    pub fn lock_key(&self, program: &Program) -> Option<String> {
        self.resource.instance(&for_resource(self.shape, &program.inputs)).ok()?.lock_key()
    }

    /// The object as the stack holds it.
    pub fn recorded(&self, stored: &Stored) -> Result<Box<dyn Instance<P>>> {
        self.resource.instance(&stored.recorded)
    }

    pub async fn create(&self, cx: &Context<P>, program: &Program) -> Result<Outcome> {
        cx.proceed()?;
        let mut seen = self.creation_inputs(program);
        self.review_create(cx, &seen).await?;
        let (id, error) = match cx.with_grace(self.resource.create(cx, &mut seen)).await {
            Ok(id) => (id, None),
            Err(error) => match cx.created_id() {
                Some(id) => (id, Some(error)),
                None => return Err(error),
            },
        };
        let seen = tidy(self.shape, seen, Side::Outputs);
        let wanted = Wanted::Only(program.mentioned().collect());
        let mut run = Convergence {
            id: &id,
            program,
            stored: None,
            ignored: &[],
            wanted,
            seen,
            attempted: None,
            added: empty(),
        };
        let error = match error {
            None => self.converge(cx, &mut run).await.err(),
            failed => failed,
        };
        Ok(self.conclude(cx, run, error).await)
    }

    pub async fn update(
        &self,
        cx: &Context<P>,
        id: &str,
        program: &Program,
        stored: &Stored,
        ignored: &[Path],
    ) -> Result<Outcome> {
        let wanted = Wanted::Only(program.mentioned().chain(stored.program.mentioned()).collect());
        let seen = stored.recorded.clone();
        let added = seen.get(ADDED).cloned().unwrap_or_else(empty);
        let mut run =
            Convergence { id, program, stored: Some(stored), ignored, wanted, seen, attempted: None, added };
        match self.converge(cx, &mut run).await {
            // Nothing was touched, so the state stays as it is.
            Err(error) if run.attempted.is_none() => Err(error),
            outcome => Ok(self.conclude(cx, run, outcome.err()).await),
        }
    }

    pub async fn delete(
        &self,
        cx: &Context<P>,
        id: &str,
        stored: &Stored,
        mut object: Box<dyn Instance<P>>,
    ) -> Result<()> {
        if !cx.until_interrupted(object.glance(cx)).await? {
            let wanted = Wanted::Only(Vec::new());
            let reading = self.observe(cx, id, &stored.program, &stored.recorded, &wanted);
            let Some(live) = cx.until_interrupted(reading).await? else { return Ok(()) };
            object = self.resource.instance(&live.value)?;
        }
        cx.with_grace(object.delete(cx, id)).await
    }

    pub(super) fn compare(
        &self,
        cx: &Context<P>,
        program: &Program,
        last: &Program,
        live: &Value,
        ignored: &[Path],
    ) -> Comparison<Value> {
        let mut merged = merge(self.shape, &program.declared, &last.declared, live, ignored);
        conceal(&mut merged.changes, &cx.secrets());
        let declared = for_resource(self.shape, &program.inputs);
        Comparison { live: live.clone(), target: merged.target, declared, changes: merged.changes }
    }

    async fn converge(&self, cx: &Context<P>, run: &mut Convergence<'_>) -> Result<()> {
        let mut attempts = 1;
        let touched = loop {
            match self.attempt(cx, run).await {
                Err(error) if P::is_conflict(&error) && attempts < CONFLICT_ATTEMPTS => attempts += 1,
                outcome => break outcome?,
            }
        };
        if touched {
            let known = run.attempted.as_ref().unwrap_or(&run.seen);
            let reading = cx.with_grace(self.observe(cx, run.id, run.program, known, &run.wanted)).await?;
            run.seen =
                reading.context("it was deleted while it was being changed; run `pulumi refresh`")?.value;
        }
        self.verify(cx, run).await
    }

    /// Reads the object and applies what differs. Returns whether anything had to be done.
    async fn attempt(&self, cx: &Context<P>, run: &mut Convergence<'_>) -> Result<bool> {
        let last = run.stored.map_or(run.program, |stored| &stored.program);
        // After a conflict, the last attempt's notes say what is still owed, such as starting a VM.
        let known = run.attempted.as_ref().unwrap_or(&run.seen);
        let reading = cx.until_interrupted(self.observe(cx, run.id, last, known, &run.wanted)).await?;
        let Reading { value, unfinished, typed } = reading
            .context("it no longer exists; run `pulumi refresh`, and then `pulumi up` creates it again")?;
        run.seen =
            if run.attempted.is_some() { forget_unapplied(self.shape, value, &run.seen) } else { value };

        let is_bare = unfinished.as_ref().map_or(run.stored.is_none(), |unfinished| unfinished.is_bare);
        let with_defaults =
            Program { inputs: run.program.inputs.clone(), declared: self.creation_inputs(run.program) };
        let goal = if is_bare { &with_defaults } else { run.program };
        let comparison = self.compare(cx, goal, last, &run.seen, run.ignored);
        let only_local = comparison.changes.iter().all(|change| matches!(change.impact, Impact::Local));
        if let Some(change) =
            comparison.changes.iter().find(|change| change.replaces() && run.stored.is_some())
        {
            bail!(
                "{change} needs a replacement, which the preview did not show; run `pulumi refresh` and preview again"
            );
        }

        let mut report = Report::default();
        self.resource.review(cx.provider(), &comparison, &mut report)?;
        report.verdict()?;
        if run.stored.is_some() {
            for warning in &report.warnings {
                cx.warn(warning).await;
            }
        }
        if comparison.changes.is_empty() && unfinished.is_none() {
            run.seen = self.complete(run.seen.take(), run.program, &comparison.target);
            return Ok(false);
        }

        let mut target = None;
        let outcome = if only_local && unfinished.is_none() {
            target = Some(comparison.target);
            Ok(())
        } else {
            let previewed = run.stored.map(|old| self.compare(cx, goal, last, &old.recorded, run.ignored));
            drop(with_defaults);
            if run.stored.is_some() {
                additions::note(self.shape, &comparison.changes, &mut run.added);
            }
            let work = Work { id: run.id, comparison, previewed, attempted: &mut target, as_read: typed };
            cx.with_grace(self.resource.update(cx, work)).await
        };
        if let Some(target) = target {
            let attempted = run.attempted.insert(tidy(self.shape, target, Side::Outputs));
            put(attempted, IMPORTED, run.seen.get(IMPORTED).cloned());
        }
        outcome.map(|()| true)
    }

    /// A declared value that did not take effect is an error, unless the server may override it.
    async fn verify(&self, cx: &Context<P>, run: &Convergence<'_>) -> Result<()> {
        let mut merged =
            merge(self.shape, &run.program.declared, &run.program.declared, &run.seen, run.ignored);
        for path in &merged.overridden {
            cx.warn(format!("{path} differs from the program, because the server chose otherwise")).await;
        }
        conceal(&mut merged.changes, &cx.secrets());
        let missed: Vec<String> =
            merged.changes.iter().filter(|change| !change.write_only).map(missed).collect();
        if missed.is_empty() { Ok(()) } else { Err(anyhow!(missed.join("\n"))) }
    }

    async fn conclude(&self, cx: &Context<P>, run: Convergence<'_>, error: Option<anyhow::Error>) -> Outcome {
        let mut seen = run.seen;
        // After a failed update the engine keeps the old inputs, so the outputs must answer to those.
        let program = run.stored.filter(|_| error.is_some()).map_or(run.program, |stored| &stored.program);
        if error.is_some() {
            let known = run.attempted.as_ref().unwrap_or(&seen);
            match cx.with_grace(self.observe(cx, run.id, program, known, &run.wanted)).await {
                Ok(Some(reading)) => seen = forget_unapplied(self.shape, reading.value, &seen),
                _ => {
                    let notes = members(run.attempted.as_ref()).filter(|(name, _)| is_hidden(name));
                    notes.for_each(|(name, note)| put(&mut seen, name, Some(note.clone())));
                }
            }
        }
        let added = error.as_ref().and_then(|_| additions::confirmed(self.shape, &run.added, &seen));
        put(&mut seen, ADDED, added);
        let outputs = self.outputs(run.id, &seen, program);
        Outcome { id: run.id.to_owned(), outputs, inputs: program.inputs.clone(), error }
    }
}

/// Nothing can tell whether a write-only value arrived before the failure, so it is sent again.
fn forget_unapplied(block: &Shape, mut now: Value, before: &Value) -> Value {
    for (name, member) in block.fields() {
        if member.rules.write_only {
            put(&mut now, name, before.get(name).cloned());
        } else if let Some(inner) = now.get_mut(name).filter(|_| member.is_block()) {
            *inner = forget_unapplied(member, inner.take(), &before[name]);
        }
    }
    now
}

fn missed(change: &Change) -> String {
    match (change.kind, change.brief(change.from.as_ref())) {
        (ChangeKind::Remove, _) => format!("{} was not removed: the server still reports it", change.path),
        (_, Some(actual)) => format!("{} did not take effect: the server reports {actual}", change.path),
        (_, None) => format!("{} did not take effect: the server reports something else", change.path),
    }
}
