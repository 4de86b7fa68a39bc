//! The inputs that a preview does not know yet.

use std::borrow::Cow;
use std::cell::LazyCell;

use serde_json::Value;

use crate::path::{LazyPath, Path};
use crate::schema::shape::{Kind, Shape};
use crate::value::{empty, entries, has_unknown, is_unknown, members};

/// Where a program has values that are not known until `up`. It is empty outside a preview.
///
/// In a resource's struct an unknown string holds a placeholder, so that checks see that it is set. An
/// unknown of any other type is left out, and only this tells it from an absent one.
#[derive(Clone, Default)]
pub struct Unknowns {
    placeholders: Vec<Path>,
    left_out: Vec<Path>,
}

/// Like [`Unknowns::extract`], but the result can always be decoded and its lists keep their indexes: an unknown entry or
/// required value gets a stand-in of its type.
pub(crate) fn with_stand_ins(shape: &Shape, value: &Value) -> Value {
    let takes_placeholder =
        |shape: &Shape| matches!(shape.kind, Kind::String) && shape.rules.choices.is_empty();
    let member = |(key, value): (&String, &Value)| {
        let member = shape.member(key)?;
        let is_needed = takes_placeholder(member) || (member.required && shape.is_block());
        (is_needed || !is_unknown(value)).then(|| (key.clone(), with_stand_ins(member, value)))
    };
    match &shape.kind {
        Kind::Block(_) if is_unknown(value) => {
            let required = shape.fields().filter(|(_, member)| member.required);
            Value::Object(required.map(|(name, it)| (name.to_owned(), with_stand_ins(it, value))).collect())
        }
        Kind::Block(_) | Kind::Map(_) => Value::Object(members(Some(value)).filter_map(member).collect()),
        Kind::List(item) => entries(Some(value)).iter().map(|entry| with_stand_ins(item, entry)).collect(),
        _ if !is_unknown(value) => value.clone(),
        Kind::Bool => false.into(),
        Kind::Integer | Kind::Number => shape.rules.min.unwrap_or(0).into(),
        Kind::String | Kind::Any => shape.rules.choices.first().unwrap_or(value).clone(),
    }
}

impl Unknowns {
    /// Makes `value` fit for decoding into its struct, and says where it held unknowns.
    pub(crate) fn extract<'a>(shape: &Shape, value: &'a Value) -> (Cow<'a, Value>, Unknowns) {
        let mut unknowns = Unknowns::default();
        if value.is_object() && !has_unknown(value) {
            return (Cow::Borrowed(value), unknowns);
        }
        (Cow::Owned(unknowns.visit(shape, &Path::default, value).unwrap_or_else(empty)), unknowns)
    }

    /// Whether the value at `pattern`, such as `disks[*].label`, is unknown or lies in something that is.
    pub fn include(&self, pattern: &str) -> bool {
        let pattern = LazyCell::new(|| Path::parse(pattern));
        let mut paths = self.placeholders.iter().chain(&self.left_out);
        paths.any(|path| pattern.prefix(path.steps().len()).matches(path))
    }

    /// Whether what a check says about `path` could be an artefact of something unknown.
    pub(crate) fn cast_doubt_on(&self, path: &Path) -> bool {
        self.placeholders.iter().any(|unknown| unknown.covers(path))
            || self.left_out.iter().any(|unknown| unknown.parent().covers(path) || path.covers(unknown))
    }

    fn visit(&mut self, shape: &Shape, path: LazyPath, value: &Value) -> Option<Value> {
        if is_unknown(value) {
            if matches!(shape.kind, Kind::String) && shape.rules.choices.is_empty() {
                self.placeholders.push(path());
                return Some(value.clone());
            }
            self.left_out.push(path());
            // Without a required list the resource could not be decoded, and so would give no warning.
            let item = shape.item()?;
            return shape
                .required
                .then(|| self.visit(item, &|| path().index(0), value).into_iter().collect());
        }
        Some(match &shape.kind {
            Kind::List(item) => {
                let items = entries(Some(value)).iter().enumerate();
                let visit_entry = |(index, entry): (usize, &Value)| {
                    let known = self.visit(item, &|| path().index(index), entry)?;
                    // An entry that has lost a required value would keep the whole resource from being decoded.
                    let mut required = item.fields().filter(|(_, member)| member.required);
                    required
                        .all(|(name, _)| known.get(name).is_some() || entry.get(name).is_none())
                        .then_some(known)
                };
                items.filter_map(visit_entry).collect()
            }
            Kind::Block(_) | Kind::Map(_) => {
                let visit_member = |(key, value): (&String, &Value)| {
                    Some((key.clone(), self.visit(shape.member(key)?, &|| path().key(key), value)?))
                };
                Value::Object(members(Some(value)).filter_map(visit_member).collect())
            }
            _ => value.clone(),
        })
    }
}
