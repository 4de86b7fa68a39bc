//! Values that the server did not take as they were sent. Each is sent once, and never twice.
//!
//! Servers hide, round, ignore and rewrite values. Sending such a value again would repeat the write, and
//! any restart that goes with it, on every `up`. So state holds the pair, and while the program says the one
//! and the server the other, the merge sees no difference.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::secrets::Secrets;
use crate::diff::change::{Change, ChangeKind};
use crate::diff::pairing::{moved_path, observed_at, pair};
use crate::path::{Path, Step};
use crate::schema::shape::Shape;
use crate::value::{at, entries, field, is_same, is_zero};

/// The longest value that a message quotes.
const LONGEST_QUOTED: usize = 80;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mismatch {
    /// List indexes are the program's.
    pub path: Path,
    /// The top-level property as that program had it, if the path leads through a list. A later program may
    /// have the entries in another order.
    #[serde(skip_serializing_if = "Option::is_none")]
    within: Option<Value>,
    /// What the program said; `None` if it had removed the value.
    pub applied: Option<Value>,
    pub reported: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reported_set: Option<Value>,
    #[serde(default)]
    secret: bool,
}

impl Mismatch {
    /// `change` is what is left to do after `program` has been applied.
    pub fn of(change: &Change, program: &Value) -> Mismatch {
        let path = change.path.clone();
        let applied = at(program, &path).filter(|_| change.kind != ChangeKind::Remove).cloned();
        let (within, reported) = (enclosing_list(program, &path), change.from.clone());
        Mismatch { path, within, applied, reported, reported_set: None, secret: change.secret }
    }

    /// The mismatch with the indexes of `program`. `None` if that says something else by now, which ends it.
    pub fn for_program(&self, shape: &Shape, program: &Value) -> Option<Mismatch> {
        let moved = |path: &Path| match &self.within {
            Some(within) => moved_path(shape, &json!({path.root(): within}), program, path),
            None => Some(path.clone()),
        };
        let path = match self.removed_entry() {
            Some((index, _)) => moved(&self.path.parent())?.index(index),
            None => moved(&self.path).filter(|path| self.was_applied(at(program, path)))?,
        };
        Some(Mismatch { within: enclosing_list(program, &path), path, ..self.clone() })
    }

    /// The old index and the value of a list entry that the server did not remove. Other entries have moved up,
    /// so only its value identifies it.
    fn removed_entry(&self) -> Option<(usize, &Value)> {
        match (&self.applied, &self.reported, self.path.steps().last()) {
            (None, Some(entry), Some(Step::Index(index))) => Some((*index, entry)),
            _ => None,
        }
    }

    /// Whether this stands in for bringing the property at `path`, of `shape`, from `observed` to `declared`.
    pub fn is_for(
        &self,
        shape: &Shape,
        path: &Path,
        declared: Option<&Value>,
        observed: Option<&Value>,
    ) -> bool {
        let is_same_place = match self.removed_entry() {
            Some((_, removed)) => {
                self.path.parent() == path.parent()
                    && observed.is_some_and(|it| is_same_entry(shape, removed, it))
            }
            None => self.path == *path,
        };
        is_same_place && self.was_applied(declared)
    }

    /// Whether both are about the same thing.
    pub fn repeats(&self, other: &Mismatch) -> bool {
        match (self.removed_entry(), other.removed_entry()) {
            (Some((_, a)), Some((_, b))) => self.path.parent() == other.path.parent() && is_same(a, b),
            (None, None) => self.path == other.path,
            _ => false,
        }
    }

    fn was_applied(&self, declared: Option<&Value>) -> bool {
        match (&self.applied, declared) {
            (Some(applied), Some(declared)) => is_same(applied, declared),
            (applied, declared) => applied.is_none() && declared.is_none(),
        }
    }

    /// Whether `object` has the reported value. `None` if the program lacks the entry that the path lies in.
    pub fn is_reported(&self, shape: &Shape, program: &Value, object: &Value) -> Option<bool> {
        if let Some((_, removed)) = self.removed_entry() {
            let (list, observed) = observed_at(shape, program, object, &self.path.parent())?;
            let (item, observed) = (list.item()?, entries(observed));
            let declared = pair(list, entries(at(program, &self.path.parent())), observed);
            let mut others = observed.iter().enumerate().filter(|(at, _)| !declared.contains(&Some(*at)));
            return Some(others.any(|(_, entry)| is_same_entry(item, removed, entry)));
        }
        Some(match (observed_at(shape, program, object, &self.path)?.1, &self.reported) {
            (Some(now), Some(before)) => is_same(now, before),
            (now, before) => now.or(before.as_ref()).is_none_or(is_zero),
        })
    }

    /// Whether a later reading leaves the mismatch standing, as it does unless it shows a third value.
    pub fn survives(&self, shape: &Shape, program: &Value, object: &Value) -> bool {
        let is_same_set = match (&self.reported_set, self.enclosing_set(shape, program, object)) {
            (Some(before), Some((set, now))) => set.is_met(before, Some(&now)),
            _ => true,
        };
        is_same_set && self.is_reported(shape, program, object) != Some(false)
    }

    /// A member that is missing from a set has no value of its own, so what the server reports is the set.
    pub fn note_set(&mut self, shape: &Shape, program: &Value, object: &Value) {
        self.reported_set = self.enclosing_set(shape, program, object).map(|(_, members)| members);
    }

    fn enclosing_set<'a>(
        &self,
        shape: &'a Shape,
        program: &Value,
        object: &'a Value,
    ) -> Option<(&'a Shape, Value)> {
        let (set, members) = observed_at(shape, program, object, &self.path.parent())?;
        (self.applied.is_some() && !set.item()?.is_block()).then(|| (set, entries(members).into()))
    }

    /// Names the property and both values.
    pub fn describe(&self, shape: &Shape, secrets: &Secrets) -> String {
        match shape.member(self.path.root()).and_then(|member| member.rules.mismatch_advice) {
            Some(advice) => format!("{}. {advice}", self.describe_values(secrets)),
            None => self.describe_values(secrets),
        }
    }

    fn describe_values(&self, secrets: &Secrets) -> String {
        let quote = |value: &Value| {
            let is_secret = self.secret || secrets.touches(&self.path);
            let quoted = match value {
                Value::String(string) if !string.is_empty() && !string.contains('\n') => string.clone(),
                other => other.to_string(),
            };
            (!is_secret && quoted.len() <= LONGEST_QUOTED).then_some(quoted)
        };
        let path = &self.path;
        let reported = match &self.reported {
            Some(reported) => quote(reported),
            None => Some("nothing".to_owned()),
        };
        let Some(applied) = &self.applied else {
            let reported = reported.as_deref().unwrap_or("it");
            return format!(
                "{path} was not removed: the server still reports {reported}. The removal did not take effect, \
                 and is not sent again; make it on the server, or put the value back in the program"
            );
        };
        format!(
            "{path} did not take effect: the server reports {} where the program says {}. It is not sent again; \
             change the program to what the server reports, or remove it",
            reported.as_deref().unwrap_or("something else"),
            quote(applied).as_deref().unwrap_or("otherwise"),
        )
    }
}

/// Those of `mismatches` that `program` has not ended, with its indexes. `object` is the last reading.
pub(crate) fn standing(
    mismatches: &[Mismatch],
    shape: &Shape,
    program: &Value,
    object: &Value,
) -> Vec<Mismatch> {
    let is_declared_again =
        |it: &Mismatch| it.removed_entry().is_some() && it.is_reported(shape, program, object) == Some(false);
    mismatches
        .iter()
        .filter_map(|it| it.for_program(shape, program))
        .filter(|it| !is_declared_again(it))
        .collect()
}

fn enclosing_list(program: &Value, path: &Path) -> Option<Value> {
    let has_index = path.steps().iter().any(|step| matches!(step, Step::Index(_)));
    program.get(path.root()).filter(|_| has_index).cloned()
}

/// What the server gives an entry, such as a device's key, identifies it better than what can be declared.
fn is_same_entry(item: &Shape, a: &Value, b: &Value) -> bool {
    let mut outputs =
        item.fields().filter(|(_, member)| member.rules.output && !member.rules.private).peekable();
    if outputs.peek().is_none() {
        return is_same(a, b);
    }
    outputs.all(|(name, _)| field(Some(a), name) == field(Some(b), name))
}
