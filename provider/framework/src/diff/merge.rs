//! The three-way merge of a program, its last version and an observation: the one differ.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{Change, ChangeKind};
use super::pairing::{pair, pair_unknown_keys, set_position};
use crate::path::Path;
use crate::schema::rules::Impact;
use crate::schema::shape::{Kind, Shape};
use crate::state::Program;
use crate::state::inputs::{is_unclaimed, with_defaults};
use crate::state::mismatch::{self, Mismatch};
use crate::state::private::OutputNotes;
use crate::value::{empty, entries, field, is_unknown, is_zero, members, put};

/// What is known of a resource's past.
#[derive(Clone, Copy)]
pub(crate) struct Baseline<'a> {
    /// What the last program declared.
    pub declared: &'a Value,
    /// Which of that a program really wrote. Nothing else can count as removed.
    pub ownership: Option<&'a Value>,
    pub imported: bool,
    pub mismatches: &'a [Mismatch],
}

impl<'a> Baseline<'a> {
    pub fn of(last: &'a Program) -> Self {
        let ownership = last.notes.ownership.as_ref();
        Baseline { declared: &last.declared, ownership, imported: false, mismatches: &[] }
    }

    pub fn with(self, notes: &'a OutputNotes) -> Self {
        Baseline { imported: notes.imported, mismatches: &notes.mismatches, ..self }
    }
}

#[derive(Default)]
pub(crate) struct Merged {
    /// The observation with every change applied. What the program does not mention is as observed.
    pub target: Value,
    pub changes: Vec<Change>,
    /// Settings that were dropped from the program and are left as they are.
    pub released: Vec<Path>,
    /// Advisory settings that the server has overridden.
    pub overridden: Vec<Path>,
    /// The baseline's mismatches that stood in for a change.
    pub tolerated: Vec<Mismatch>,
}

/// `declared` is a view made by [`crate::state::inputs::declared`].
pub(crate) fn merge(
    shape: &Shape,
    declared: &Value,
    baseline: Baseline,
    observed: &Value,
    ignored: &[Path],
) -> Merged {
    let mismatches = &mismatch::standing(baseline.mismatches, shape, declared, observed);
    let baseline = Baseline { mismatches, ..baseline };
    let mut merger = Merger { baseline, ignored, entry: None, merged: Merged::default() };
    let sides = Sides {
        declared: Some(declared),
        last: Some(baseline.declared),
        ownership: baseline.ownership,
        observed: Some(observed),
    };
    let target = merger.block(shape, &Path::default(), sides);
    Merged { target, ..merger.merged }
}

/// One property in each of the merged trees.
#[derive(Clone, Copy)]
struct Sides<'a> {
    declared: Option<&'a Value>,
    last: Option<&'a Value>,
    ownership: Option<&'a Value>,
    observed: Option<&'a Value>,
}

impl<'a> Sides<'a> {
    fn field(self, name: &str) -> Sides<'a> {
        let [declared, last, ownership, observed] =
            [self.declared, self.last, self.ownership, self.observed].map(|side| field(side, name));
        Sides { declared, last, ownership, observed }
    }

    /// Whether the last program wrote it.
    fn was_owned(self) -> bool {
        self.ownership.is_some()
    }

    /// Whether the program says something other than it last did.
    fn is_edited(self, shape: &Shape) -> bool {
        self.declared.is_none_or(|declared| !shape.is_met(declared, self.last.or(shape.default())))
    }
}

struct Merger<'a> {
    baseline: Baseline<'a>,
    ignored: &'a [Path],
    /// The observed list entry that the walk is inside.
    entry: Option<&'a Value>,
    merged: Merged,
}

impl<'a> Merger<'a> {
    /// The target value of one property.
    fn value(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        let cost = shape.rules.applied_whole.zip(sides.declared);
        let Some((impact, declared)) = cost.and_then(|(cost, declared)| Some((cost(declared)?, declared)))
        else {
            return self.value_by_parts(shape, path, sides);
        };
        let (changes, released) = (self.merged.changes.len(), self.merged.released.len());
        // An imported object adopts it once. What the program adds later is an edit.
        let imported = self.baseline.imported;
        self.baseline.imported &= sides.last.is_none();
        let target = self.value_by_parts(shape, path, sides);
        self.baseline.imported = imported;

        let removals = self.merged.released.split_off(released);
        self.merged.changes.extend(removals.into_iter().map(Change::unreadable_removal));
        let mut is_sent = false;
        for change in
            self.merged.changes.iter_mut().skip(changes).filter(|it| !matches!(it.impact, Impact::Local))
        {
            (change.impact, is_sent) = (impact, true);
        }
        if is_sent { Some(with_defaults(shape, declared, |_| true)) } else { target }
    }

    fn value_by_parts(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        if shape.rules.output || self.is_ignored(path) {
            return sides.observed.cloned();
        }
        if shape.rules.held {
            return self.held(shape, path, sides);
        }
        let Some(declared) = sides.declared else { return self.undeclared(shape, path, sides) };
        if self.adopts(shape, sides) {
            return Some(with_defaults(shape, declared, |_| true));
        }
        if is_unknown(declared) {
            return self.change(shape, path, sides, Some(declared.clone()));
        }
        let stops_inheriting = shape.rules.inherited && sides.last.is_none();
        if stops_inheriting && shape.is_met(declared, sides.observed) {
            return self.change(shape, path, Sides { observed: None, ..sides }, sides.observed.cloned());
        }
        match &shape.kind {
            Kind::Block(_) if sides.observed.is_none() && !holds_only_maps(shape) => {
                self.change(shape, path, sides, Some(with_defaults(shape, declared, |_| true)))
            }
            Kind::Block(_) => Some(self.block(shape, path, sides)),
            Kind::Map(element) if !shape.rules.whole => Some(self.map(shape, element, path, sides)),
            Kind::List(item) if shape.has_entries() => Some(self.list(shape, item, path, sides)),
            _ => self.whole_value(shape, path, declared, sides),
        }
    }

    /// A scalar, or a list that is compared as one value.
    fn whole_value(&mut self, shape: &Shape, path: &Path, declared: &Value, sides: Sides) -> Option<Value> {
        if shape.is_met(declared, sides.observed) {
            // A declared `false` is met by nothing at all, and yet the provider must see it.
            let is_local = matches!(shape.impact(), Impact::Local);
            return if is_local { Some(declared.clone()) } else { sides.observed.cloned() };
        }
        if shape.rules.advisory && !sides.is_edited(shape) {
            self.merged.overridden.push(path.clone());
            return sides.observed.cloned();
        }
        self.change(shape, path, sides, Some(declared.clone()))
    }

    /// A property with the rule `held`, where the observation itself says what the resource owns.
    fn held(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        if matches!(shape.kind, Kind::Block(_) | Kind::Map(_)) && !sides.declared.is_some_and(is_unknown) {
            let keys: BTreeSet<_> =
                members(sides.declared).chain(members(sides.observed)).map(|(key, _)| key).collect();
            let (mut target, earlier_changes) = (empty(), self.merged.changes.len());
            for (key, member) in keys.into_iter().filter_map(|key| Some((key, shape.member(key)?))) {
                put(&mut target, key, self.value(member, &path.key(key), sides.field(key)));
            }
            let changes = self.merged.changes.iter_mut().skip(earlier_changes);
            changes.for_each(|change| change.is_in_map |= !shape.is_block());
            return Some(target).filter(|target| !is_zero(target));
        }
        match (sides.declared, sides.observed) {
            (Some(declared), Some(_)) => self.whole_value(shape, path, declared, sides),
            (Some(declared), None) => self.change(shape, path, sides, Some(declared.clone())),
            (None, Some(_)) if !self.baseline.imported => self.change(shape, path, sides, None),
            (None, observed) => observed.cloned(),
        }
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.ignored.iter().any(|pattern| pattern.covers(path))
    }

    /// Where state does not know how an object was made, as after import, the program's word is taken for it.
    fn adopts(&self, shape: &Shape, sides: Sides) -> bool {
        let (imported, replaces) = (self.baseline.imported, matches!(shape.impact(), Impact::Replace));
        let is_missing = sides.observed.is_none_or(is_zero);
        if shape.rules.digest_of.is_some() {
            return is_missing;
        }
        if shape.rules.assumed {
            return is_missing && (imported || replaces);
        }
        let is_unset = is_missing || sides.observed == shape.default();
        // Import has to write something for a required input.
        let is_unsaid =
            sides.last.is_none_or(|last| (shape.required && last == "") || Some(last) == sides.declared);
        imported && shape.is_creation_only() && is_unset && is_unsaid
    }

    fn undeclared(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Option<Value> {
        let observed = sides.observed?;
        let is_reset = match &shape.rules.default {
            Some(_) => shape.default().is_some_and(|default| shape.is_met(default, Some(observed))),
            None => is_zero(observed),
        };
        if !sides.was_owned() || is_reset {
            return Some(observed.clone());
        }
        let is_plain_block = shape.is_block() && shape.rules.default.is_none() && !shape.rules.kept;
        if is_plain_block && !shape.impact().is_always_costly() {
            return Some(self.block(shape, path, sides));
        }
        if !shape.resets_when_dropped() {
            self.merged.released.push(path.clone());
            return Some(observed.clone());
        }
        match &shape.kind {
            Kind::Map(element) if !shape.rules.whole => Some(self.map(shape, element, path, sides)),
            Kind::List(item) if shape.has_entries() => Some(self.list(shape, item, path, sides)),
            Kind::List(_) => {
                self.change(shape, path, sides, shape.default().cloned().or(Some(Value::Array(vec![]))))
            }
            _ => self.change(shape, path, sides, shape.default().cloned()),
        }
    }

    fn block(&mut self, shape: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let mut target = sides.observed.cloned().unwrap_or_else(empty);
        let is_mentioned = |(name, member): &(&str, &Shape)| {
            member.rules.held
                || field(sides.declared, name).or_else(|| field(sides.ownership, name)).is_some()
        };
        let mut fields: Vec<_> = shape.fields().filter(is_mentioned).collect();
        // A dependent property comes after the sibling that decides whether it counts.
        fields.sort_by_key(|&(_, member)| {
            std::iter::successors(Some(member), |m| shape.member(m.rules.only_when.as_ref()?.0)).count()
        });
        let blocks = sides.declared.zip(sides.observed);
        for (name, member) in fields {
            let mut sides = sides.field(name);
            if let (Some(is_met), Some((declared, observed))) = (member.rules.met_if, blocks)
                && sides.declared.is_some_and(|value| !is_unknown(value))
                && is_met(declared, observed)
            {
                sides.observed = sides.declared;
            }
            let counts = member.rules.only_when.as_ref().is_none_or(|(sibling, value)| {
                target.get(sibling).is_some_and(|actual| actual == value || is_unknown(actual))
            });
            let is_left_to_server = member.may_drift_in(Some(&target)) && !sides.is_edited(member);
            let is_ignored = member.rules.digest_of.is_some_and(|source| self.is_ignored(&path.key(source)));
            let aliases = entries(member.rules.aliases_in.and_then(|sibling| target.get(sibling)));
            let is_alias = sides.declared.is_some_and(|declared| aliases.contains(declared));
            if counts && !is_left_to_server && !is_ignored && !is_alias {
                let merged = self.value(member, &path.key(name), sides);
                put(&mut target, name, merged);
            }
        }
        target
    }

    fn map(&mut self, shape: &Shape, element: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let mut target = sides.observed.cloned().unwrap_or_else(empty);
        let earlier_changes = self.merged.changes.len();
        for (key, _) in members(sides.declared) {
            let merged = self.value(element, &path.key(key), sides.field(key));
            put(&mut target, key, merged);
        }
        for (key, _) in members(sides.observed) {
            let entry = sides.field(key);
            let was_owned = shape.is_exclusive() || (sides.was_owned() && entry.last.is_some());
            if entry.declared.is_some() || !was_owned || self.is_ignored(&path.key(key)) {
                continue;
            }
            if shape.impact().always_disrupts() {
                self.merged.released.push(path.key(key));
            } else {
                put(&mut target, key, self.change(element, &path.key(key), entry, None));
            }
        }
        self.merged.changes.iter_mut().skip(earlier_changes).for_each(|change| change.is_in_map = true);
        target
    }

    /// The target keeps the observed order, with new entries at the end.
    fn list(&mut self, shape: &Shape, item: &Shape, path: &Path, sides: Sides<'a>) -> Value {
        let (declared, last, observed) =
            (entries(sides.declared), entries(sides.last), entries(sides.observed));
        let (mut now, before) = (pair(shape, declared, observed), pair(shape, last, observed));
        pair_unknown_keys(shape, declared, observed, &before, &mut now);
        let last_index = |at: usize| before.iter().position(|pair| *pair == Some(at));
        let ownership = |index: usize| match sides.ownership? {
            Value::Array(notes) => notes.get(index).filter(|note| !note.is_null()),
            whole_set => Some(whole_set),
        };
        let sides_of = |declared: Option<&'a Value>, at: Option<usize>| {
            let index = at.and_then(last_index);
            Sides {
                declared,
                last: index.and_then(|index| last.get(index)).filter(|entry| !is_unclaimed(entry)),
                ownership: index.and_then(ownership),
                observed: at.and_then(|at| observed.get(at)),
            }
        };

        let (outer, earlier_changes) = (self.entry, self.merged.changes.len());
        let unpaired = |(at, entry): (usize, &Value)| (!now.contains(&Some(at))).then(|| entry.clone());
        let mut target: Vec<Option<Value>> = observed.iter().enumerate().map(unpaired).collect();
        for (index, (entry, at)) in declared.iter().zip(&now).enumerate() {
            let mut merged = self.list_entry(item, &path.index(index), entry, sides_of(Some(entry), *at));
            merged.iter_mut().for_each(|entry| set_position(item, entry, index));
            match at {
                Some(at) => target[*at] = merged,
                None => target.push(merged),
            }
        }
        // An unknown entry may turn out to be any of the old ones, so none counts as removed.
        let are_all_known = !declared.iter().any(is_unknown);
        for at in (0..observed.len()).filter(|at| are_all_known && !now.contains(&Some(*at))) {
            let (sides, path) = (sides_of(None, Some(at)), path.index(last_index(at).unwrap_or(at)));
            if (shape.is_exclusive() || sides.was_owned()) && !self.is_ignored(&path) {
                self.entry = sides.observed;
                target[at] = self.change(item, &path, sides, None);
            }
        }
        self.entry = outer;
        if shape.rules.trims_freely {
            let changes = self.merged.changes.iter_mut().skip(earlier_changes);
            for change in changes.filter(|it| it.path.parent() == *path && it.to.as_ref().is_none_or(is_zero))
            {
                change.impact = Impact::Local;
            }
        }
        target.into_iter().flatten().collect()
    }

    fn list_entry(&mut self, item: &Shape, path: &Path, declared: &Value, sides: Sides<'a>) -> Option<Value> {
        self.entry = sides.observed;
        if self.is_ignored(path) {
            sides.observed.cloned()
        } else if sides.observed.is_none() {
            self.change(item, path, sides, Some(with_defaults(item, declared, |_| true)))
        } else if item.is_block() && !is_unknown(declared) {
            Some(self.block(item, path, sides))
        } else {
            self.value(item, path, sides)
        }
    }

    /// Notes a change and returns its target value, unless the server is known not to take it.
    fn change(&mut self, shape: &Shape, path: &Path, sides: Sides, to: Option<Value>) -> Option<Value> {
        let mut mismatches = self.baseline.mismatches.iter();
        if let Some(mismatch) = mismatches.find(|it| it.is_for(shape, path, sides.declared, sides.observed)) {
            self.merged.tolerated.push(mismatch.clone());
            return sides.observed.cloned();
        }
        let kind = match (sides.declared, sides.observed) {
            (None, _) => ChangeKind::Remove,
            (_, None) => ChangeKind::Add,
            _ => ChangeKind::Update,
        };
        let is_cleared = to.is_none() && (shape.rules.default.is_some() || shape.rules.held);
        let may_replace = sides.declared.is_some_and(is_unknown) && holds_replacing(shape, sides.observed);
        self.merged.changes.push(Change {
            path: path.clone(),
            kind,
            from: sides.observed.cloned(),
            to: to.clone(),
            entry: self.entry.cloned(),
            impact: if may_replace { Impact::Replace } else { shape.impact() },
            secret: shape.holds_secret(),
            is_verifiable: !shape.rules.write_only && !is_cleared,
            is_edit: sides.last.map_or(sides.observed.is_none(), |last| shape.is_met(last, sides.observed)),
            is_in_map: false,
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

/// Such a block is only a namespace: it is never added or removed itself, and only its entries are.
fn holds_only_maps(block: &Shape) -> bool {
    block.fields().all(|(_, member)| matches!(member.kind, Kind::Map(_)))
}
