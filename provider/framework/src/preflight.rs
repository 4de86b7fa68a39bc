//! What a resource is given to check a creation or a change against the server, before anything is written.

use std::collections::HashSet;
use std::fmt::Display;
use std::mem::take;
use std::ops::Deref;
use std::sync::Mutex;

use anyhow::Result;
use futures_util::future::BoxFuture;

use crate::context::locked;
use crate::diff::change::Change;
use crate::diff::unknowns::Unknowns;
use crate::path::Path;
use crate::report::Report;

/// An object that is about to be made or changed. It dereferences to the [`Findings`] about it.
pub struct Preflight<'a, R> {
    /// The id of the object; `None` for a new one.
    pub id: Option<&'a str>,
    /// The object as state has it in a preview, and as it was just read in an update; `None` for a new one.
    pub live: Option<&'a R>,
    /// What it should become. For a new object that is the program with its defaults.
    pub target: &'a R,
    /// Only what the program says.
    pub declared: &'a R,
    pub(crate) findings: &'a Findings,
}

impl<R> Deref for Preflight<'_, R> {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        self.findings
    }
}

/// Why a check could not be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// The account may not ask.
    Forbidden,
    /// The server cannot be reached from here, or not yet.
    Unreachable,
    /// The login or the certificate is wrong, so `up` would fail too.
    Rejected,
    /// Anything else.
    Other,
}

/// Collects all problems of one object. It is shared, so that checks can run side by side and share requests.
///
/// Each reason continues the sentence that its path begins, and names the value and the nearest valid ones.
pub struct Findings {
    /// `None` for a new object.
    changes: Option<Vec<Change>>,
    unknowns: Unknowns,
    is_preview: bool,
    is_deletion: bool,
    /// The types of which the run has previewed a change before this one.
    previewed_types: HashSet<String>,
    pub(crate) report: Mutex<Report>,
    /// What could not be checked, and why.
    pub(crate) failures: Mutex<Vec<(String, anyhow::Error)>>,
}

impl Findings {
    pub(crate) fn new(
        changes: Option<Vec<Change>>,
        unknowns: Unknowns,
        is_preview: bool,
        previewed_types: HashSet<String>,
    ) -> Self {
        let (report, failures) = Default::default();
        Findings { changes, unknowns, is_preview, is_deletion: false, previewed_types, report, failures }
    }

    /// Empty findings about the same change, which count only once they are adopted.
    pub fn draft(&self) -> Findings {
        Findings::new(
            self.changes.clone(),
            self.unknowns.clone(),
            self.is_preview,
            self.previewed_types.clone(),
        )
    }

    /// Adds all that a draft holds.
    pub fn adopt(&self, draft: &Findings) {
        self.extend(take(&mut *locked(&draft.report)));
        locked(&self.failures).append(&mut locked(&draft.failures));
    }

    /// Whether anything has been refused so far.
    pub fn has_refusals(&self) -> bool {
        !locked(&self.report).refusals.is_empty()
    }

    pub(crate) fn of_deletion() -> Self {
        Findings {
            is_deletion: true,
            ..Findings::new(Some(Vec::new()), Unknowns::default(), false, HashSet::new())
        }
    }

    /// Whether the object is about to be deleted. Only the privileges are checked for that.
    pub fn is_deletion(&self) -> bool {
        self.is_deletion
    }

    /// Whether the run may yet make or change other things before this object's turn.
    pub fn is_preview(&self) -> bool {
        self.is_preview
    }

    /// The changes of an existing object.
    pub fn changes(&self) -> &[Change] {
        self.changes.as_deref().unwrap_or_default()
    }

    /// The inputs that are not known yet.
    pub fn unknowns(&self) -> &Unknowns {
        &self.unknowns
    }

    /// Whether the value at `pattern`, such as `disks[*].size`, is known. An unknown string holds a placeholder, an
    /// unknown entry or required value holds a stand-in, and any other unknown is absent.
    pub fn is_known(&self, pattern: impl AsRef<str>) -> bool {
        !self.unknowns.include(pattern.as_ref())
    }

    /// Whether the object is new, or something changes at `pattern`, inside it or around it.
    pub fn touches(&self, pattern: impl AsRef<str>) -> bool {
        let Some(changes) = &self.changes else { return true };
        let pattern = Path::parse(pattern.as_ref());
        changes.iter().any(|change| pattern.prefix(change.path.steps().len()).covers(&change.path))
    }

    /// Whether the value at `pattern` is new or changed, and known.
    pub fn is_due(&self, pattern: impl AsRef<str>) -> bool {
        self.touches(&pattern) && self.is_known(&pattern)
    }

    /// Refuses what is certain to fail.
    pub fn refuse(&self, path: impl AsRef<str>, reason: impl Display) {
        if self.is_known(&path) {
            locked(&self.report).refuse(path, reason);
        }
    }

    /// Refuses what fails as things stand. A preview only warns, since the same run may yet change that.
    pub fn refuse_for_now(&self, path: impl AsRef<str>, reason: impl Display) {
        if self.is_preview {
            self.warn(path, format_args!("{reason}; this fails unless that has changed by then"));
        } else {
            self.refuse(path, reason);
        }
    }

    /// Refuses with an error that is a whole sentence, and names the property itself.
    pub fn refuse_with(&self, path: impl AsRef<str>, error: &anyhow::Error) {
        if self.is_known(&path) {
            locked(&self.report).refuse_with(path, error);
        }
    }

    /// Refuses what only a change to a resource of one of these types, such as `ComputeCluster`, could mend. Whatever
    /// this one depends on is previewed before it, so a preview warns instead only if it has seen such a change.
    pub fn refuse_unless_changed(&self, types: &[&str], path: impl AsRef<str>, reason: impl Display) {
        if types.iter().any(|it| self.previewed_types.contains(*it)) {
            self.refuse_for_now(path, reason);
        } else {
            self.refuse(path, reason);
        }
    }

    /// Warns of what is likely to be a mistake.
    pub fn warn(&self, path: impl AsRef<str>, reason: impl Display) {
        if self.is_known(&path) {
            locked(&self.report).warn_of_input(path, reason);
        }
    }

    /// Adds the findings of an offline review.
    pub fn extend(&self, mut report: Report) {
        report.drop_refusals(|path| !self.is_known(path.to_string()));
        locked(&self.report).extend(report);
    }

    /// Runs one check, so that the others go on if it cannot be made. `subject` continues "could not check".
    pub fn check<'a, T: 'a>(
        &'a self,
        subject: &'a str,
        check: impl Future<Output = Result<T>> + Send + 'a,
    ) -> impl Future<Output = Option<T>> + Send + 'a {
        self.check_boxed(subject, Box::pin(check))
    }

    async fn check_boxed<T>(&self, subject: &str, check: BoxFuture<'_, Result<T>>) -> Option<T> {
        check.await.map_err(|error| self.note_failure(subject, error)).ok()
    }

    fn note_failure(&self, subject: &str, error: anyhow::Error) {
        locked(&self.failures).push((subject.to_owned(), error));
    }
}

/// Up to three of `valid`, the most like `given` first, as in `a, b or c`. Empty if there are none.
pub fn nearest<S: AsRef<str>>(given: &str, valid: impl IntoIterator<Item = S>) -> String {
    nearest_of(given, &mut valid.into_iter().map(|name| name.as_ref().to_owned()))
}

fn nearest_of(given: &str, valid: &mut dyn Iterator<Item = String>) -> String {
    let given = given.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&given, &name.to_lowercase());
    let mut scored: Vec<(f64, String)> = valid.map(|name| (likeness(&name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup_by(|a, b| a.1 == b.1);
    let names: Vec<String> = scored.into_iter().take(3).map(|(_, name)| name).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_names_come_first() {
        let valid = ["vmnic0", "centos8_64Guest", "ubuntu64Guest", "ubuntuGuest", "ubuntuGuest"];
        assert!(nearest("Ubuntu64", valid).starts_with("ubuntu64Guest, ubuntuGuest or "));
        assert_eq!(nearest("a", ["b"]), "b");
        assert_eq!(nearest::<&str>("a", []), "");
    }
}
