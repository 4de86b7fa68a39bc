//! Values that the server did not take as they were sent. Each is sent once, and never twice.
//!
//! Servers hide, round, ignore and rewrite values. Sending such a value again would repeat the write, and
//! any restart that goes with it, on every `up`. So state holds the pair, and while the program says the one
//! and the server the other, the merge sees no difference.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::secrets::Secrets;
use crate::diff::change::Change;
use crate::diff::pairing::observed_at;
use crate::path::Path;
use crate::schema::shape::Shape;
use crate::value::{at, is_same, is_zero};

/// The longest value that a message quotes.
const LONGEST_QUOTED: usize = 80;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mismatch {
    /// List indexes are the program's.
    pub path: Path,
    /// What the program said; `None` if it had removed the value.
    pub applied: Option<Value>,
    pub reported: Option<Value>,
    #[serde(default)]
    secret: bool,
}

impl Mismatch {
    /// `change` is what is left to do after `declared` has been applied.
    pub fn of(change: &Change, declared: Option<&Value>) -> Mismatch {
        let (path, applied) = (change.path.clone(), declared.cloned());
        Mismatch { path, applied, reported: change.from.clone(), secret: change.secret }
    }

    pub fn is_for(&self, path: &Path, declared: Option<&Value>) -> bool {
        let is_applied = match (&self.applied, declared) {
            (Some(applied), Some(declared)) => is_same(applied, declared),
            (applied, declared) => applied.is_none() && declared.is_none(),
        };
        self.path == *path && is_applied
    }

    /// Whether a program still says what was applied.
    pub fn applies_to(&self, program: &Value) -> bool {
        self.is_for(&self.path, at(program, &self.path))
    }

    /// Whether the server still reports the same value. If the path leads nowhere, nothing says otherwise.
    pub fn is_still_reported(&self, shape: &Shape, program: &Value, observed: &Value) -> bool {
        match (observed_at(shape, program, observed, &self.path), &self.reported) {
            (None, _) => true,
            (Some(Some(now)), Some(before)) => is_same(now, before),
            (Some(now), before) => now.or(before.as_ref()).is_none_or(is_zero),
        }
    }

    /// Names the property and both values.
    pub fn describe(&self, secrets: &Secrets) -> String {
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
