//! Property paths in Pulumi's notation, such as `disks[0].size` and `extraConfig["a.b"]`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// A property of a block, or a key of a map.
    Key(String),
    /// An entry of a list.
    Index(usize),
    /// `*` in an `ignoreChanges` pattern.
    Any,
}

/// The way to a property. State holds it as a list of keys and indexes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Path(Vec<Step>);

/// A path that is built only on demand, since few values need theirs.
pub(crate) type LazyPath<'a> = &'a dyn Fn() -> Path;

impl Path {
    /// The path of a member of this block or map.
    pub fn key(&self, key: &str) -> Path {
        self.then(Step::Key(key.to_owned()))
    }

    /// The path of an entry of this list.
    pub fn index(&self, index: usize) -> Path {
        self.then(Step::Index(index))
    }

    fn then(&self, step: Step) -> Path {
        Path(self.0.iter().cloned().chain([step]).collect())
    }

    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub(crate) fn prefix(&self, length: usize) -> Path {
        Path(self.0.iter().take(length).cloned().collect())
    }

    /// As much of it as the engine can parse, which is no key that is empty or ends in a backslash.
    pub(crate) fn for_engine(&self) -> Path {
        let is_spellable =
            |step: &&Step| !matches!(step, Step::Key(key) if key.is_empty() || key.ends_with('\\'));
        Path(self.0.iter().take_while(is_spellable).cloned().collect())
    }

    /// Whether this pattern stands for exactly `other`.
    pub(crate) fn matches(&self, other: &Path) -> bool {
        self.0.len() == other.0.len() && self.covers(other)
    }

    /// The path without its last step.
    pub fn parent(&self) -> Path {
        Path(self.0.split_last().map_or_else(Vec::new, |(_, parent)| parent.to_vec()))
    }

    /// The top-level property that the path lies in.
    pub fn root(&self) -> &str {
        match self.0.first() {
            Some(Step::Key(key)) => key,
            _ => "",
        }
    }

    /// Whether `other` is this path or lies below it.
    pub fn covers(&self, other: &Path) -> bool {
        self.0.len() <= other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| *a == Step::Any || a == b)
    }

    /// Reads as much of `text` as is well formed; the engine has validated users' paths already.
    pub fn parse(text: &str) -> Path {
        let mut steps = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let Some((step, tail)) = next_step(rest.strip_prefix('.').unwrap_or(rest)) else { break };
            steps.push(step);
            rest = tail;
        }
        Path(steps)
    }
}

fn next_step(text: &str) -> Option<(Step, &str)> {
    if let Some(quoted) = text.strip_prefix("[\"") {
        let (end, _) = quoted.match_indices("\"]").find(|(at, _)| !quoted[..*at].ends_with('\\'))?;
        return Some((Step::Key(quoted[..end].replace("\\\"", "\"")), &quoted[end + 2..]));
    }
    if let Some(bracketed) = text.strip_prefix('[') {
        let (index, tail) = bracketed.split_once(']')?;
        return Some((if index == "*" { Step::Any } else { Step::Index(index.parse().ok()?) }, tail));
    }
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("", _) => None,
        ("*", tail) => Some((Step::Any, tail)),
        (key, tail) => Some((Step::Key(key.to_owned()), tail)),
    }
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if !is_identifier(key) => write!(f, "[\"{}\"]", key.replace('"', "\\\""))?,
                Step::Key(key) if position == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_round_trip() {
        for text in ["memory", "disks[1].size", r#"extraConfig["guestinfo.a\"b"]"#, "disks[*].label"] {
            assert_eq!(Path::parse(text).to_string(), text);
        }
    }

    #[test]
    fn a_pattern_covers_what_lies_below_it() {
        let size = Path::parse("disks[1].size");
        for pattern in ["disks", "disks[*]", "disks[*].size", "*", r#"["disks"][1]"#] {
            assert!(Path::parse(pattern).covers(&size), "{pattern}");
        }
        for pattern in ["disks[0]", "disks[*].label", "disks[1].size.unit"] {
            assert!(!Path::parse(pattern).covers(&size), "{pattern}");
        }
    }
}
