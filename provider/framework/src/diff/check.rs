//! Validates a program's inputs against their shape, collecting every failure with its path.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::path::Path;
use crate::report::Report;
use crate::schema::shape::{Kind, Shape};
use crate::value::{DEFAULTS, empty, entries, field, is_hidden, is_unknown, is_zero, members};

/// Returns `inputs` with nulls dropped and scalars converted to their declared types.
///
/// `ignoreChanges` copies old inputs into the new ones, and old inputs may hold anything that a bridged
/// refresh wrote. Nobody can edit those, so what is unchanged from `old` is never refused.
pub(crate) fn check(shape: &Shape, inputs: &Value, old: Option<&Value>, report: &mut Report) -> Value {
    Checker { report }.value(shape, &Path::default(), inputs, old).unwrap_or_else(empty)
}

struct Checker<'a> {
    report: &'a mut Report,
}

impl Checker<'_> {
    fn value(&mut self, shape: &Shape, path: &Path, given: &Value, old: Option<&Value>) -> Option<Value> {
        if is_unset(shape, given) {
            return None;
        }
        if let Some(reason) = shape.rules.unsupported
            && !is_zero(given)
        {
            self.report.refuse_at(path, reason);
        }
        if is_unknown(given) {
            return Some(given.clone());
        }
        let Some(value) = convert(shape, given).map(Cow::into_owned) else {
            self.report.refuse_at(path, format_args!("must be {}", describe_type(shape)));
            return Some(given.clone());
        };
        match broken_constraint(shape, &value) {
            Some(_) if is_zero(given) && !shape.required && (given == "" || old == Some(given)) => {
                return None;
            }
            Some(reason) if old != Some(given) => self.report.refuse_at(path, reason),
            _ => {}
        }
        Some(match &shape.kind {
            Kind::Block(_) => self.block(shape, path, &value, old),
            Kind::List(item) => self.list(item, path, &value, old),
            Kind::Map(element) => {
                let pairs =
                    members(Some(&value)).filter(|(key, _)| *key != DEFAULTS).filter_map(|(key, given)| {
                        Some((key.clone(), self.value(element, &path.key(key), given, field(old, key))?))
                    });
                Value::Object(pairs.collect())
            }
            _ => value,
        })
    }

    fn list(&mut self, item: &Shape, path: &Path, list: &Value, old: Option<&Value>) -> Value {
        let check_item = |(index, given): (usize, &Value)| {
            let checked = self.value(item, &path.index(index), given, entries(old).get(index));
            if checked.is_none() {
                self.report
                    .refuse_at(&path.index(index), "is empty; give it a value or take it out of the list");
            }
            checked
        };
        entries(Some(list)).iter().enumerate().filter_map(check_item).collect()
    }

    fn block(&mut self, shape: &Shape, path: &Path, block: &Value, old: Option<&Value>) -> Value {
        let mut checked = Map::new();
        for (name, given) in members(Some(block)).filter(|(_, given)| !given.is_null()) {
            let (path, old) = (path.key(name), field(old, name));
            match shape.member(name) {
                _ if name == DEFAULTS => drop(checked.insert(name.clone(), given.clone())),
                _ if is_hidden(name) => {}
                Some(member) if !member.rules.output => {
                    checked.extend(self.value(member, &path, given, old).map(|value| (name.clone(), value)));
                }
                _ if old == Some(given) => {}
                Some(member) if !member.rules.private => {
                    self.report.refuse_at(&path, "is an output and cannot be set; remove it")
                }
                _ => self.report.refuse_at(&path, no_such_property(shape, name)),
            }
        }
        let checked = Value::Object(checked);
        for (name, member) in shape.fields() {
            if member.required && checked.get(name).is_none() {
                self.report.refuse_at(&path.key(name), "is required; give it a value");
            }
            let value = checked.get(name);
            if member.rules.first_entry_only && entries(value).len() > 1 {
                self.report.warn(format!(
                    "{} has several entries, and only the first has an effect",
                    path.key(name)
                ));
            }
            if let Some(reason) = member.why_ignored_in(&checked) {
                if value.is_some_and(|value| !is_zero(value) && Some(value) != member.default()) {
                    self.report.warn(format!("{} has no effect {reason}", path.key(name)));
                }
            } else if old != Some(block) {
                self.relations(shape, path, name, &checked, field(old, name));
            }
        }
        checked
    }

    fn relations(&mut self, shape: &Shape, parent: &Path, name: &str, block: &Value, old: Option<&Value>) {
        let is_set = |name: &str| block.get(name).is_some_and(|value| !is_zero(value) || value.is_object());
        let Some(member) = shape.member(name) else { return };
        if !is_set(name) {
            return;
        }
        let path = parent.key(name);
        for other in member.rules.conflicts.iter().filter(|other| is_set(other)) {
            self.report
                .refuse_at(&path, format_args!("cannot be set together with {other}; remove one of them"));
        }
        for other in member.rules.needs.iter().filter(|other| !is_set(other)) {
            self.report.refuse_at(&path, format_args!("needs {other}; set that too, or remove {name}"));
        }
        if let Some((sibling, value)) = &member.rules.only_when
            && (block.get(sibling).or_else(|| shape.member(sibling)?.default()))
                .is_none_or(|actual| actual != value && !is_unknown(actual))
            && block.get(name) != old
        {
            self.report.warn(format!("{path} has no effect unless {sibling} is {value}"));
        }
    }
}

/// Null, or an empty string where a string cannot be meant.
pub(crate) fn is_unset(shape: &Shape, value: &Value) -> bool {
    let is_free_string = matches!(shape.kind, Kind::String | Kind::Any) && shape.rules.choices.is_empty();
    value.is_null() || (value == "" && !is_free_string)
}

/// The value in its declared type. YAML programs and provider settings spell scalars loosely.
pub(crate) fn convert<'a>(shape: &Shape, value: &'a Value) -> Option<Cow<'a, Value>> {
    let converted = match (&shape.kind, value) {
        (Kind::Bool, Value::String(text)) => match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => true.into(),
            "false" | "f" | "0" => false.into(),
            _ => return None,
        },
        (Kind::Integer, Value::String(text)) => text.parse::<i64>().ok()?.into(),
        (Kind::Number, Value::String(text)) => text.parse::<serde_json::Number>().ok()?.into(),
        (Kind::String, Value::Bool(_) | Value::Number(_)) => value.to_string().into(),
        (Kind::Integer, Value::Number(number)) => return number.is_i64().then_some(Cow::Borrowed(value)),
        (Kind::Any, _)
        | (Kind::Bool, Value::Bool(_))
        | (Kind::Number, Value::Number(_))
        | (Kind::String, Value::String(_))
        | (Kind::List(_), Value::Array(_))
        | (Kind::Map(_) | Kind::Block(_), Value::Object(_)) => return Some(Cow::Borrowed(value)),
        _ => return None,
    };
    Some(Cow::Owned(converted))
}

pub(crate) fn broken_constraint(shape: &Shape, value: &Value) -> Option<String> {
    let rules = &shape.rules;
    if !rules.choices.is_empty() && !rules.choices.contains(value) {
        return Some(format!("must be one of {}", list_choices(&rules.choices)));
    }
    let (size, unit) = match value {
        Value::Number(number) => {
            let number = number.as_f64()?;
            let too_small =
                rules.min.filter(|min| number < *min as f64).map(|min| format!("must be at least {min}"));
            return too_small.or(rules
                .max
                .filter(|max| number > *max as f64)
                .map(|max| format!("must be at most {max}")));
        }
        Value::String(text) => match rules.normalizer {
            Some(normalize) if rules.as_written => (normalize(text).chars().count(), "characters"),
            _ => (text.chars().count(), "characters"),
        },
        Value::Array(items) => (items.len(), "entries"),
        _ => return None,
    };
    match rules.length {
        Some((1, _)) if size == 0 => Some("must not be empty".to_owned()),
        Some((least, _)) if size < least => Some(format!("must have at least {least} {unit}")),
        Some((_, most)) if size > most => Some(format!("must have at most {most} {unit}, and has {size}")),
        _ => rules.validator?(value.as_str()?).err(),
    }
}

pub(crate) fn list_choices(choices: &[Value]) -> String {
    choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

fn describe_type(shape: &Shape) -> &'static str {
    match shape.kind {
        Kind::Bool => "true or false",
        Kind::Integer => "a whole number",
        Kind::Number => "a number",
        Kind::String | Kind::Any => "a string",
        Kind::List(_) => "a list",
        Kind::Map(_) | Kind::Block(_) => "an object",
    }
}

fn no_such_property(block: &Shape, name: &str) -> String {
    let simplified = name.replace('_', "").to_lowercase();
    let inputs = block.fields().filter(|(_, shape)| !shape.rules.output);
    let scored = inputs.map(|(known, _)| (strsim::jaro_winkler(&simplified, &known.to_lowercase()), known));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, known)) if likeness > 0.8 => {
            format!("is not a known property; did you mean {known}?")
        }
        _ => "is not a known property; remove it".to_owned(),
    }
}
