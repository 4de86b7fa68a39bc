//! What the preflights of the resources other than the VM share. Their messages are whole sentences that begin with
//! the property and a colon.

mod files;
mod labels;
mod objects;
mod plans;
pub mod supplies;

use std::fmt::Display;
use std::ops::Deref;

use framework::{Findings, is_placeholder, nearest};

pub use self::objects::{Home, folder_at};
use crate::prelude::*;

/// It dereferences to the findings.
pub struct Checks<'a> {
    pub cx: &'a Cx,
    findings: &'a Findings,
    /// `None` for a new object.
    pub id: Option<&'a str>,
}

impl Deref for Checks<'_> {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        self.findings
    }
}

/// What has the name that a resource wants.
pub struct Holder {
    /// The id that a resource for it would have, if that is known.
    pub id: Option<String>,
    pub import_id: String,
}

impl Holder {
    pub fn with_id(id: impl ToString) -> Holder {
        Holder { id: Some(id.to_string()), import_id: id.to_string() }
    }
}

impl<'a> Checks<'a> {
    pub fn of<R>(cx: &'a Cx, preflight: &'a Preflight<'_, R>) -> Self {
        let checks = Checks { cx, findings: preflight, id: preflight.id };
        if let Some(id) = preflight.id {
            checks.plan_change_of(id);
        }
        checks
    }

    /// Only for asking what the run plans.
    pub fn beside(cx: &'a Cx, findings: &'a Findings) -> Self {
        Checks { cx, findings, id: None }
    }

    /// Whether the operation itself is still to come. Just before it, what it finds out first anyway is left to it.
    pub fn is_ahead(&self) -> bool {
        self.is_preview() || self.cx.is_replacing()
    }

    pub fn are_known(&self, properties: &[&str]) -> bool {
        properties.iter().all(|property| self.is_known(property))
    }

    /// Whether all of these are known, and the object is new or one of them changes.
    pub fn are_due(&self, properties: &[&str]) -> bool {
        self.are_known(properties) && properties.iter().any(|property| self.touches(property))
    }

    /// Refuses what is certain to fail.
    pub fn fail(&self, sentence: impl Display) {
        let mut report = Report::default();
        report.refuse_with("", &anyhow!("{sentence}"));
        self.extend(report);
    }

    /// Refuses what fails as things stand. A preview only warns, since the same run may yet change that.
    pub fn fail_for_now(&self, sentence: impl Display) {
        match self.is_preview() {
            true => self.caution(format_args!("{sentence}; this fails unless that has changed by then")),
            false => self.fail(sentence),
        }
    }

    pub fn caution(&self, sentence: impl Display) {
        let mut report = Report::default();
        report.warn(sentence.to_string());
        self.extend(report);
    }

    /// Asks the server. `None` if it could not be asked, which is no fault of the program.
    pub fn ask<'b, T: 'b>(
        &'b self,
        question: impl Future<Output = Result<T>> + Send + 'b,
    ) -> impl Future<Output = Option<T>> + Send + 'b {
        self.findings.check("it against the server", question)
    }

    /// Runs a step that the operation takes too, and refuses what that objects to.
    pub async fn require<T>(&self, step: impl Future<Output = Result<T>> + Send) -> Option<T> {
        self.ask(async { objection(step.await) }).await?.map_err(|sentence| self.fail(sentence)).ok()
    }

    /// Like `require`, for what the same run may yet mend.
    pub async fn expect<T>(&self, step: impl Future<Output = Result<T>> + Send) -> Option<T> {
        self.ask(async { objection(step.await) }).await?.map_err(|sentence| self.fail_for_now(sentence)).ok()
    }

    pub async fn has_vcenter(&self, feature: &str) -> bool {
        self.require(self.cx.require_vcenter(feature)).await.is_some()
    }

    /// Checks that `name` is free. `scope` says among what, as in "the switches of host-21".
    pub fn free_name<'b>(
        &'b self,
        property_and_name: (&'b str, &'b str),
        scope: &'b str,
        holder: impl Future<Output = Result<Option<Holder>>> + Send + 'b,
    ) -> BoxFuture<'b, ()> {
        Box::pin(self.check_name(property_and_name, scope, Box::pin(holder)))
    }

    async fn check_name(
        &self,
        (property, name): (&str, &str),
        scope: &str,
        holder: BoxFuture<'_, Result<Option<Holder>>>,
    ) {
        if !self.is_known(property) || !self.is_ahead() {
            return;
        }
        if let Some(rival) = self.plan(named(name, scope)) {
            return self.fail(format_args!(
                "{property}: name conflict: the resource {rival} of this program takes {name} too; change one of them"
            ));
        }
        let Some(Some(holder)) = self.ask(holder).await else { return };
        let own = self.id.map(str::to_owned).or(self.cx.predecessor_id());
        let is_own = own.is_some_and(|own| holder.id.is_none_or(|id| id.eq_ignore_ascii_case(&own)));
        match (is_own, self.id) {
            (true, _) => {}
            (false, None) => {
                self.fail_for_now(format_args!(
                    "{property}: {}",
                    self.cx.name_conflict(name, &holder.import_id)
                ));
            }
            (false, Some(_)) => self.fail_for_now(format_args!(
                "{property}: name conflict: {name} already exists; choose another name"
            )),
        }
    }

    /// Whether another resource has passed this to `free_name`.
    pub fn is_name_planned(&self, name: &str, scope: &str) -> bool {
        self.is_planned(&named(name, scope))
    }
}

fn named(name: &str, scope: &str) -> String {
    format!("{name} among {scope}")
}

/// Tells what a step objects to, which is the inner error, from trouble with the server.
fn objection<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    let is_objection = |error: &anyhow::Error| match error.downcast_ref::<vim::Error>() {
        None | Some(vim::Error::Unsupported(_) | vim::Error::AmbiguousUuid { .. }) => true,
        Some(other) => other.is_fault::<api::RestrictedVersion>(),
    };
    match outcome {
        Err(error) if is_objection(&error) => Ok(Err(format!("{error:#}"))),
        outcome => outcome.map(Ok),
    }
}

/// The known entries of `wanted` that `present` lacks.
pub fn added<'a>(
    wanted: impl IntoIterator<Item = &'a String>,
    present: Option<&Vec<String>>,
) -> Vec<&'a str> {
    let is_new = |entry: &&String| !is_placeholder(entry) && present.is_none_or(|it| !it.contains(entry));
    wanted.into_iter().filter(is_new).map(String::as_str).collect()
}

/// The end of a message, with the valid values that are most like `given`.
pub fn advice<S: AsRef<str>>(given: &str, valid: impl IntoIterator<Item = S>) -> String {
    match nearest(given, valid) {
        none if none.is_empty() => "there are none to choose from".to_owned(),
        some => format!("use {some}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_providers_own_errors_are_objections() {
        assert_eq!(objection::<()>(Err(anyhow!("no").context("a"))).unwrap(), Err("a: no".to_owned()));
        assert!(objection::<()>(Err(anyhow::Error::from(vim::Error::Closed).context("a"))).is_err());
    }

    #[test]
    fn what_is_there_already_is_not_checked_again() {
        let (wanted, present) = (["a".to_owned(), "b".to_owned()], vec!["a".to_owned()]);
        assert_eq!(added(&wanted, Some(&present)), ["b"]);
        assert_eq!(added(&wanted, None), ["a", "b"]);
    }
}
