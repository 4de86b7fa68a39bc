//! The three-way merge of a program, its last version and an observation: the one differ.

use serde_json::Value;

use crate::change::{Change, ChangeKind};
use crate::inputs::{is_unclaimed, resets_when_dropped, with_defaults};
use crate::pairing::{pair, set_position};
use crate::path::Path;
use crate::record::RECORD;
use crate::rules::Impact;
use crate::shape::{Kind, Shape};
use crate::value::{empty, entries, field, is_unknown, is_zero, members, put};

/// The output that marks a resource which was imported rather than created.
pub const IMPORTED: &str = "__imported";

pub(crate) struct Merged {
    /// The observation with every change applied. What the program does not mention is as observed.
    pub target: Value,
    pub changes: Vec<Change>,
    /// Settings that were dropped from the program and are left as they are.
    pub released: Vec<Path>,
    /// Advisory settings that the server has overridden.
    pub overridden: Vec<Path>,
}

/// `declared` and `last` are views made by [`crate::inputs::declared`].
pub(crate) fn merge(
    shape: &Shape,
    declared: &Value,
    last: &Value,
    observed: &Value,
    ignored: &[Path],
) -> Merged {
    let record = field(Some(last), RECORD);
    let mut merger = Merger {
        ignored,
        imported: observed.get(IMPORTED).is_some(),
        has_record: record.is_some(),
        entry: None,
        merged: Merged { target: empty(), changes: Vec::new(), released: Vec::new(), overridden: Vec::new() },
    };
    let sides = Sides { declared: Some(declared), last: Some(last), record, observed: Some(observed) };
    let target = merger.block(shape, &Path::default(), sides);
    Merged { target, ..merger.merged }
}

#[derive(Clone, Copy)]
struct Sides<'a> {
    declared: Option<&'a Value>,
    last: Option<&'a Value>,
    record: Option<&'a Value>,
    observed: Option<&'a Value>,
}

impl<'a> Sides<'a> {
    fn field(self, name: &str) -> Sides<'a> {
        let [declared, last, record, observed] =
            [self.declared, self.last, self.record, self.observed].map(|side| field(side, name));
        Sides { declared, last, record, observed }
    }
}

struct Merger<'a> {
    ignored: &'a [Path],
    imported: bool,
    has_record: bool,
    /// The observed list entry that the walk is inside.
    entry: Option<&'a Value>,
    merged: Merged,
}

impl<'a> Merger<'a> {
    fn value(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        if shape.rules.output || self.is_ignored(path) {
            return sides.observed.cloned();
        }
        let Some(declared) = sides.declared else { return self.undeclared(shape, path, sides) };
        if self.adopts(shape, sides) {
            return Some(with_defaults(shape, declared, |_| true));
        }
        match &shape.kind {
            _ if is_unknown(declared) => self.change(shape, path, sides, Some(declared.clone())),
            _ if self.stops_inheriting(shape, sides) && shape.is_met(declared, sides.observed) => {
                self.change(shape, path, Sides { observed: None, ..sides }, sides.observed.cloned())
            }
            Kind::Block(_) if sides.observed.is_none() && !holds_only_collections(shape) => {
                self.change(shape, path, sides, Some(with_defaults(shape, declared, |_| true)))
            }
            Kind::Block(_) => Some(self.block(shape, path, sides)),
            Kind::Map(element) => Some(self.map(shape, element, path, sides)),
            Kind::List(item) if shape.entry().is_some() => Some(self.list(shape, item, path, sides)),
            _ if shape.is_met(declared, sides.observed) => sides.observed.cloned(),
            _ if shape.rules.advisory && !self.is_edited(shape, declared, sides.last) => {
                self.merged.overridden.push(path.clone());
                sides.observed.cloned()
            }
            _ => self.change(shape, path, sides, Some(declared.clone())),
        }
    }

    /// Inputs without a record may hold whatever a bridged refresh wrote, and so prove no edit.
    fn is_edited(&self, shape: &Shape, declared: &Value, last: Option<&Value>) -> bool {
        self.has_record && !shape.is_met(declared, last.or(shape.default()))
    }

    /// Inputs without a record may lack what the program has said all along.
    fn stops_inheriting(&self, shape: &Shape, sides: Sides) -> bool {
        shape.rules.inherited && self.has_record && sides.last.is_none()
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.ignored.iter().any(|pattern| pattern.covers(path))
    }

    /// After import, nothing is known of how a resource was made, so the program's word is taken for it.
    fn adopts(&self, shape: &Shape, sides: Sides) -> bool {
        if shape.rules.assumed {
            let is_missing = sides.observed.is_none_or(is_zero);
            return is_missing && (self.imported || matches!(shape.impact(), Impact::Replace));
        }
        // Import has to write something for a required input.
        let is_unsaid = sides
            .last
            .is_none_or(|last| shape.required && (last == "" || (!self.has_record && is_zero(last))));
        let unrecorded = self.imported && shape.rules.write_only && is_unsaid;
        unrecorded
            && match shape.impact() {
                Impact::Replace => sides.observed.is_none_or(|v| is_zero(v) || Some(v) == shape.default()),
                Impact::Local => !self.has_record,
                _ => false,
            }
    }

    fn undeclared(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        if sides.record.is_none() || sides.observed.is_none() {
            return sides.observed.cloned();
        }
        let is_at_default = shape.default().is_some_and(|default| shape.is_met(default, sides.observed));
        if is_at_default || sides.observed.is_some_and(|v| is_zero(v) && shape.rules.default.is_none()) {
            return sides.observed.cloned();
        }
        let is_plain_block = shape.is_block() && shape.rules.default.is_none() && !shape.rules.kept;
        match &shape.kind {
            _ if is_plain_block && !matches!(shape.impact(), Impact::Restart | Impact::Replace) => {
                Some(self.block(shape, path, sides))
            }
            _ if !resets_when_dropped(shape) => {
                self.merged.released.push(path.clone());
                sides.observed.cloned()
            }
            Kind::Map(element) => Some(self.map(shape, element, path, sides)),
            Kind::List(item) if shape.entry().is_some() => Some(self.list(shape, item, path, sides)),
            Kind::List(_) => {
                self.change(shape, path, sides, shape.default().cloned().or(Some(Value::Array(vec![]))))
            }
            _ => self.change(shape, path, sides, shape.default().cloned()),
        }
    }

    fn block(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let mut target = sides.observed.cloned().unwrap_or_else(empty);
        // A dependent property comes after the sibling that decides whether it counts.
        let mut fields: Vec<_> = shape.fields().collect();
        fields.sort_by_key(|&(_, member)| {
            std::iter::successors(Some(member), |m| shape.member(m.rules.only_when.as_ref()?.0)).count()
        });
        for (name, member) in fields {
            let sides = sides.field(name);
            let is_mentioned = sides.declared.is_some() || sides.record.is_some();
            let counts = |(sibling, value): &(&str, Value)| {
                target.get(sibling).is_some_and(|v| v == value || is_unknown(v))
            };
            let is_left_to_server = member.may_wander(Some(&target))
                && sides.declared.is_some_and(|declared| !self.is_edited(member, declared, sides.last));
            if is_mentioned && !is_left_to_server && member.rules.only_when.as_ref().is_none_or(counts) {
                let merged = self.value(member, &path.key(name), sides);
                put(&mut target, name, merged);
            }
        }
        target
    }

    fn map(&mut self, shape: &Shape, element: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let mut target = sides.observed.cloned().unwrap_or_else(empty);
        for (key, _) in members(sides.declared) {
            let merged = self.value(element, &path.key(key), sides.field(key));
            put(&mut target, key, merged);
        }
        for (key, _) in members(sides.observed) {
            let entry = sides.field(key);
            let was_ours = shape.is_exclusive() || (sides.record.is_some() && entry.last.is_some());
            if entry.declared.is_some() || !was_ours || self.is_ignored(&path.key(key)) {
                continue;
            }
            if matches!(shape.impact(), Impact::Restart) {
                self.merged.released.push(path.key(key));
            } else {
                put(&mut target, key, self.change(element, &path.key(key), entry, None));
            }
        }
        target
    }

    /// The target keeps the observed order, with new entries at the end.
    fn list(&mut self, shape: &Shape, item: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let (declared, last, observed) =
            (entries(sides.declared), entries(sides.last), entries(sides.observed));
        let (now, before) = (pair(shape, declared, observed), pair(shape, last, observed));
        let last_index = |at: usize| before.iter().position(|pair| *pair == Some(at));
        let record = |index: usize| match sides.record? {
            Value::Array(notes) => notes.get(index).filter(|note| !note.is_null()),
            whole_set => Some(whole_set),
        };
        let sides_of = |declared: Option<&'a Value>, at: Option<usize>| {
            let index = at.and_then(last_index);
            Sides {
                declared,
                last: index.and_then(|index| last.get(index)).filter(|entry| !is_unclaimed(entry)),
                record: index.and_then(record),
                observed: at.and_then(|at| observed.get(at)),
            }
        };

        let outer = self.entry;
        let mut target: Vec<Option<Value>> = observed.iter().cloned().map(Some).collect();
        for (index, (entry, at)) in declared.iter().zip(&now).enumerate() {
            let (sides, path) = (sides_of(Some(entry), *at), path.index(index));
            self.entry = sides.observed;
            let mut merged = match at {
                _ if self.is_ignored(&path) => sides.observed.cloned(),
                Some(_) if item.is_block() && !is_unknown(entry) => Some(self.block(item, &path, sides)),
                Some(_) => self.value(item, &path, sides),
                None => self.change(item, &path, sides, Some(with_defaults(item, entry, |_| true))),
            };
            merged.iter_mut().for_each(|entry| set_position(item, entry, index));
            match at {
                Some(at) => target[*at] = merged,
                None => target.push(merged),
            }
        }
        // An unknown entry may turn out to be any of the old ones.
        let is_settled = !declared.iter().any(is_unknown);
        for at in (0..observed.len()).filter(|at| is_settled && !now.contains(&Some(*at))) {
            let (sides, path) = (sides_of(None, Some(at)), path.index(last_index(at).unwrap_or(at)));
            if (shape.is_exclusive() || sides.record.is_some()) && !self.is_ignored(&path) {
                self.entry = sides.observed;
                target[at] = self.change(item, &path, sides, None);
            }
        }
        self.entry = outer;
        target.into_iter().flatten().collect()
    }

    fn change(&mut self, shape: &Shape, path: &Path, sides: Sides, to: Option<Value>) -> Option<Value> {
        let kind = match (sides.declared, sides.observed) {
            (None, _) => ChangeKind::Remove,
            (_, None) => ChangeKind::Add,
            _ => ChangeKind::Update,
        };
        self.merged.changes.push(Change {
            path: path.clone(),
            kind,
            from: sides.observed.cloned(),
            to: to.clone(),
            entry: self.entry.cloned(),
            impact: if sides.declared.is_some_and(is_unknown) && holds_replacing(shape, sides.observed) {
                Impact::Replace
            } else {
                shape.impact()
            },
            secret: shape.holds_secret(),
            write_only: shape.rules.write_only,
            is_edit: sides.last.map_or(sides.observed.is_none(), |last| shape.is_met(last, sides.observed)),
        });
        to
    }
}

/// Whether a block has a value whose change replaces, which it may well do if the whole block is unknown.
fn holds_replacing(block: &Shape, observed: Option<&Value>) -> bool {
    block.fields().any(|(name, member)| {
        matches!(member.impact(), Impact::Replace) && field(observed, name).is_some_and(|value| value != "")
    })
}

/// Such a block is only a namespace: it is not there or absent, but has entries or none.
fn holds_only_collections(block: &Shape) -> bool {
    block.fields().all(|(_, member)| matches!(member.kind, Kind::Map(_)))
}
