//! The checks against the server: in a preview, before the first write, and before a predecessor is deleted.

use std::collections::HashSet;
use std::mem::take;
use std::sync::atomic::Ordering;

use anyhow::Result;
use serde_json::Value;

use super::{Lifecycle, announce};
use crate::context::{Context, locked};
use crate::diff::change::Change;
use crate::diff::unknowns::{Unknowns, with_stand_ins};
use crate::preflight::{Findings, Obstacle, Preflight};
use crate::report::Report;
use crate::resource::Provider;
use crate::schema::rules::Impact;
use crate::state::Program;
use crate::state::inputs::for_resource;
use crate::update::Comparison;
use crate::value::{has_unknown, is_filled_in};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Preview,
    BeforeWriting,
}

impl<P: Provider> Lifecycle<'_, P> {
    pub(super) async fn preflight_creation(
        &self,
        cx: &Context<P>,
        program: &Program,
        target: &Value,
        moment: Moment,
    ) -> Result<Report> {
        if self.shape.fields().any(|(name, it)| it.rules.auto_named && is_filled_in(&program.inputs, name)) {
            cx.mark_name_as_generated();
        }
        let declared = for_resource(self.shape, &program.inputs);
        let findings = &findings(cx, None, Unknowns::extract(self.shape, target).1, moment);
        self.preflight(cx, Preflight { id: None, live: None, target, declared: &declared, findings }).await
    }

    pub(super) async fn preflight_update(
        &self,
        cx: &Context<P>,
        id: &str,
        comparison: &Comparison<Value>,
        moment: Moment,
    ) -> Result<Report> {
        let Comparison { live, target, declared, changes } = comparison;
        if changes.iter().all(|change| matches!(change.impact, Impact::Local)) {
            return Ok(Report::default());
        }
        let findings =
            &findings(cx, Some(changes.clone()), Unknowns::extract(self.shape, declared).1, moment);
        self.preflight(cx, Preflight { id: Some(id), live: Some(live), target, declared, findings }).await
    }

    /// `stored` is null where only the id is known.
    pub(super) async fn preflight_deletion(
        &self,
        cx: &Context<P>,
        id: &str,
        stored: &Value,
    ) -> Result<Report> {
        let findings = &Findings::of_deletion();
        let preflight =
            Preflight { id: Some(id), live: Some(stored), target: stored, declared: stored, findings };
        self.preflight(cx, preflight).await
    }

    async fn preflight(&self, cx: &Context<P>, preflight: Preflight<'_, Value>) -> Result<Report> {
        let (findings, is_offline) = (preflight.findings, &cx.run.is_offline);
        if cx.run.has_unknown_settings || (findings.is_preview() && is_offline.load(Ordering::Relaxed)) {
            return Ok(Report::default());
        }
        let has_unknowns = has_unknown(preflight.target) || has_unknown(preflight.declared);
        let known = (has_unknowns && !findings.is_deletion())
            .then(|| [preflight.target, preflight.declared].map(|it| with_stand_ins(self.shape, it)));
        let preflight = match &known {
            Some([target, declared]) => Preflight { target, declared, ..preflight },
            None => preflight,
        };
        let (needs, subject) = (self.resource.privileges(), Preflight { ..preflight });
        let privileges = findings.check("the privileges", P::check_privileges(cx, &needs, &subject));
        let checks = async {
            if !findings.is_deletion() {
                findings.check("it against the server", self.resource.preflight(cx, preflight)).await;
            }
        };
        cx.until_interrupted(async { Ok(tokio::join!(privileges, checks)) }).await?;
        let (mut report, failures) =
            (take(&mut *locked(&findings.report)), take(&mut *locked(&findings.failures)));
        for (subject, error) in failures {
            match P::obstacle(&error) {
                Obstacle::Forbidden => report.explain(format!("did not check {subject}: {error:#}")),
                Obstacle::Unreachable if findings.is_preview() => {
                    if !is_offline.swap(true, Ordering::Relaxed) {
                        cx.warn(format!("this preview is not checked against the server: {error:#}")).await;
                    }
                }
                Obstacle::Other if !cx.is_replacing() => {
                    report.warn(format!("could not check {subject}: {error:#}"))
                }
                _ => return Err(error),
            }
        }
        Ok(report)
    }
}

fn findings<P>(
    cx: &Context<P>,
    changes: Option<Vec<Change>>,
    unknowns: Unknowns,
    moment: Moment,
) -> Findings {
    let mut previewed = locked(&cx.run.previewed_types);
    let findings = Findings::new(changes, unknowns, moment == Moment::Preview, previewed.clone());
    if moment == Moment::Preview {
        previewed.extend(cx.type_token().rsplit(':').next().map(str::to_owned));
    }
    findings
}

/// Shows the findings of the offline review and of the preflight together, so that one run names every problem.
pub(super) async fn announce_both<P>(cx: &Context<P>, review: Report, preflight: Report) -> Result<()> {
    let (mut all, doubts) = (Report::default(), preflight.warnings.clone());
    all.extend(review);
    all.extend(preflight);
    let mut said = HashSet::new();
    all.refusals.retain(|(_, sentence)| said.insert(sentence.clone()));
    // The review's own warnings describe a change, which a refusal calls off.
    if !all.refusals.is_empty() {
        for warning in doubts {
            cx.warn(warning).await;
        }
    }
    announce(cx, &all).await
}
