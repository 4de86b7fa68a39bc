//! Secrecy travels beside the values: wrappers come off on the way in and go back on on the way out.

use std::fmt;

use schemars::transform::Transform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mask::{MASK, Mask};
use super::private::PRIVATE;
use crate::diff::change::Change;
use crate::path::{Path, Step};
use crate::schema::rules;
use crate::value::{at, entries, is_hidden};

/// A string that cannot be printed, and that is secret in state whatever the program did.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// The string itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Secret(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = String::json_schema(generator);
        rules::secret().transform(&mut schema);
        schema
    }
}

/// Where the secrets of one request are, and what they say.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    paths: Vec<Path>,
    strings: Mask,
}

impl Secrets {
    pub fn add(&mut self, path: Path, value: &Value) {
        // Private state is secret as a whole because of some part, and most of it is what messages are made of.
        match value {
            _ if path.root() == PRIVATE => {}
            // The numbers inside a secret list or block are mostly indexes and sizes, so only this one counts.
            Value::Number(number) => self.strings.add(&number.to_string()),
            _ => self.add_strings(value),
        }
        self.paths.push(path);
    }

    pub fn add_strings(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.strings.add(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_strings(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_strings(field)),
            _ => {}
        }
    }

    pub fn extend(&mut self, other: &Secrets) {
        self.paths.extend_from_slice(&other.paths);
        self.strings.extend(&other.strings);
    }

    pub fn strings_only(&self) -> Secrets {
        Secrets { paths: Vec::new(), strings: self.strings.clone() }
    }

    /// Adds the old secrets whose values are still in place: a value that was once secret stays so.
    pub fn with_unchanged(mut self, old: &Secrets, before: &Value, after: &Value) -> Secrets {
        let is_unchanged =
            |path: &&Path| at(before, path).is_some_and(|value| at(after, path) == Some(value));
        self.paths.extend(old.paths.iter().filter(is_unchanged).cloned());
        self
    }

    /// Adds the secret outputs whose inputs a refresh has changed, since it has copied the output there.
    pub fn with_changed(mut self, outputs: &Secrets, before: &Value, after: &Value) -> Secrets {
        self.paths
            .extend(outputs.public_paths().into_iter().filter(|path| at(before, path) != at(after, path)));
        self
    }

    /// Where a list has lost entries, indexes no longer hold, so a secret inside it makes the list secret.
    pub fn widened_where_shortened(mut self, before: &Value, after: &Value) -> Secrets {
        let length = |value: &Value, list: &Path| entries(at(value, list)).len();
        let lists = self.widened_to_lists().paths;
        self.paths.extend(lists.into_iter().filter(|list| length(before, list) != length(after, list)));
        self
    }

    /// The paths of the secret properties.
    pub fn public_paths(&self) -> Vec<Path> {
        self.paths.iter().filter(|path| !is_hidden(path.root())).cloned().collect()
    }

    /// Makes the private key secret if anything else is, since it may hold a copy of any value.
    pub fn with_private(mut self, holds_secret: bool) -> Secrets {
        if holds_secret || !self.paths.is_empty() {
            self.paths.push(Path::default().key(PRIVATE));
        }
        self
    }

    /// Keeps the values of changes to secret properties out of messages.
    pub fn conceal_in(&self, changes: &mut [Change]) {
        changes.iter_mut().for_each(|change| change.secret |= self.touches(&change.path));
    }

    pub fn is_at(&self, path: impl FnOnce() -> Path) -> bool {
        !self.paths.is_empty() && self.paths.contains(&path())
    }

    pub fn touches(&self, path: &Path) -> bool {
        self.paths.iter().any(|secret| secret.covers(path) || path.covers(secret))
    }

    /// For values whose lists may have been reordered: a secret inside a list makes the list secret.
    pub fn widened_to_lists(&self) -> Secrets {
        let widen = |path: &Path| {
            let keys = path
                .steps()
                .iter()
                .map_while(|step| if let Step::Key(key) = step { Some(key) } else { None });
            keys.fold(Path::default(), |path, key| path.key(key))
        };
        Secrets { paths: self.paths.iter().map(widen).collect(), strings: self.strings.clone() }
    }

    pub fn mask(&self, message: &str) -> String {
        self.strings.apply(message)
    }
}
