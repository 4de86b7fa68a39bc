//! One creation, change or deletion, as the declarations see it.

use std::any::Any;
use std::ops::Deref;

use framework::{Change, Path, Step, is_placeholder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Need, Occasion};
use crate::prelude::*;

/// It dereferences to the preflight, whose values are JSON. In a deletion, all three are the stored object.
pub struct Case<'a> {
    pub cx: &'a Cx,
    pub(super) preflight: &'a Preflight<'a, Value>,
    pub(super) study: Option<Box<dyn Any + Send + Sync>>,
}

/// Why a need arises.
pub(super) struct Cause {
    pub property: Option<String>,
    pub is_certain: bool,
}

impl<'a> Deref for Case<'a> {
    type Target = Preflight<'a, Value>;

    fn deref(&self) -> &Self::Target {
        self.preflight
    }
}

impl Case<'_> {
    /// The target's text at `pattern`, if it is known and not empty.
    pub fn text(&self, pattern: &str) -> Option<&str> {
        texts_at(self.target, pattern).into_iter().next().map(|(_, text)| text)
    }

    /// The same of the existing object.
    pub fn live_text(&self, pattern: &str) -> Option<&str> {
        texts_at(self.live?, pattern).into_iter().next().map(|(_, text)| text)
    }

    /// Whether the target has something at `pattern` that is not empty, zero or false.
    pub fn has(&self, pattern: &str) -> bool {
        values_at(self.target, pattern).into_iter().any(|(_, value)| is_set(value))
    }

    /// The target as its resource's struct, unless a required value is unknown.
    pub fn typed<R: DeserializeOwned>(&self) -> Option<R> {
        R::deserialize(self.target).ok()
    }

    /// What the resource's `study` has worked out.
    pub fn studied<T: 'static>(&self) -> Option<&T> {
        self.study.as_ref()?.downcast_ref()
    }

    /// The changes at or inside `pattern` that are certain to reach the server.
    pub fn changes_in(&self, pattern: &str) -> impl Iterator<Item = &Change> {
        let pattern = std::cell::LazyCell::new(move || Path::parse(pattern));
        let is_sent = |change: &&Change| !matches!(change.impact, Impact::Local) && !change.is_unknown();
        self.changes().iter().filter(move |change| pattern.covers(&change.path)).filter(is_sent)
    }

    /// `None` if the need does not arise.
    pub(super) fn cause_of(&self, need: &Need) -> Option<Cause> {
        let (is_new, is_deletion) = (self.id.is_none(), self.is_deletion());
        let changed = |patterns: &[&str]| {
            let mut patterns = patterns.iter().copied().chain(patterns.is_empty().then_some(""));
            let change = patterns.find_map(|pattern| self.changes_in(pattern).next());
            change.map(|change| Some(change.path.to_string()))
        };
        let occasion = match need.occasion {
            Occasion::Create => is_new.then_some(None),
            Occasion::Delete => is_deletion.then_some(None),
            Occasion::Manage if is_new || is_deletion => Some(None),
            Occasion::Manage => changed(&[]),
            Occasion::Set(patterns) if is_new => {
                let mut values = patterns.iter().flat_map(|pattern| values_at(self.declared, pattern));
                values.find(|(_, value)| is_set(value)).map(|(path, _)| Some(path.to_string()))
            }
            Occasion::Set(patterns) | Occasion::Change(patterns) => changed(patterns),
        };
        if occasion.is_none() && (is_deletion || !need.is_decided) {
            return None;
        }
        match need.condition.as_ref().map_or(Some(true), |(_, holds)| holds(self)) {
            Some(true) => Some(Cause { property: occasion.flatten(), is_certain: need.is_certain }),
            Some(false) => None,
            None => occasion.map(|property| Cause { property, is_certain: false }),
        }
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        // That key is bookkeeping, which `ignoreChanges` may have copied.
        Value::Object(fields) => fields.keys().any(|key| key != "__defaults"),
    }
}

/// The known texts at `pattern` that are not empty.
pub(super) fn texts_at<'a>(root: &'a Value, pattern: &str) -> Vec<(Path, &'a str)> {
    let texts = values_at(root, pattern).into_iter().filter_map(|(path, it)| Some((path, it.as_str()?)));
    texts.filter(|(_, text)| !text.is_empty() && !is_placeholder(text)).collect()
}

fn values_at<'a>(root: &'a Value, pattern: &str) -> Vec<(Path, &'a Value)> {
    let descend = |(path, value): (Path, &'a Value), step: &Step| -> Vec<(Path, &'a Value)> {
        match (step, value) {
            (Step::Key(key), _) => value.get(key).map(|it| (path.key(key), it)).into_iter().collect(),
            (Step::Index(at), _) => value.get(at).map(|it| (path.index(*at), it)).into_iter().collect(),
            (Step::Any, Value::Array(items)) => {
                items.iter().enumerate().map(|(at, it)| (path.index(at), it)).collect()
            }
            (Step::Any, Value::Object(fields)) => {
                fields.iter().map(|(key, it)| (path.key(key), it)).collect()
            }
            (Step::Any, _) => Vec::new(),
        }
    };
    Path::parse(pattern).steps().iter().fold(vec![(Path::default(), root)], |found, step| {
        found.into_iter().flat_map(|at| descend(at, step)).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_with_only_bookkeeping_is_not_set() {
        assert!(!is_set(&serde_json::json!({"__defaults": []})));
        assert!(is_set(&serde_json::json!({"__defaults": [], "a": 0})));
    }

    #[test]
    fn a_pattern_finds_each_text_with_its_path() {
        let vm =
            serde_json::json!({"disks": [{"id": "a"}, {}, {"id": ""}, {"id": "b"}], "map": {"k.1": "c"}});
        let found = |pattern| -> Vec<String> {
            texts_at(&vm, pattern).iter().map(|(path, text)| format!("{path}={text}")).collect()
        };
        assert_eq!(found("disks[*].id"), ["disks[0].id=a", "disks[3].id=b"]);
        assert_eq!(found("map.*"), ["map[\"k.1\"]=c"]);
        assert_eq!(found("absent[*].id"), [""; 0]);
    }
}
