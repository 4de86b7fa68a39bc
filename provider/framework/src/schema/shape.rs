//! The typed description of a resource's properties, lowered once from its struct's JSON Schema.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Mutex;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::context::locked;
use crate::diff::pairing::Pairing;
use crate::schema::rules::{Impact, Rules, apply_marks};
use crate::value::{entries, field, is_hidden, is_same, is_zero, members};

/// A property, or a whole resource, with all that is declared about it.
pub struct Shape {
    /// Its type.
    pub kind: Kind,
    /// What its type cannot say.
    pub rules: Rules,
    /// Whether a program must give it.
    pub required: bool,
    /// Its doc comment.
    pub description: String,
}

/// The type of a property.
#[expect(missing_docs, reason = "these are JSON's types")]
pub enum Kind {
    Bool,
    Integer,
    Number,
    String,
    /// Passed through as it is.
    Any,
    List(Box<Shape>),
    Map(Box<Shape>),
    /// An object with fixed properties.
    Block(BTreeMap<String, Shape>),
}

impl Shape {
    /// The shape of a struct of properties. Building it is not cheap.
    pub fn of<T: JsonSchema>() -> Shape {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<T>();
        lower(schema.as_value(), Rules::default(), true)
    }

    /// The same, built once for the whole process.
    pub fn shared<T: JsonSchema + 'static>() -> &'static Shape {
        shared(TypeId::of::<T>(), Shape::of::<T>)
    }

    /// The properties of a block; none for any other kind.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Shape)> {
        let fields = if let Kind::Block(fields) = &self.kind { Some(fields) } else { None };
        fields.into_iter().flatten().map(|(name, shape)| (name.as_str(), shape))
    }

    /// The shape of a block's field or of a map's value.
    pub fn member(&self, key: &str) -> Option<&Shape> {
        match &self.kind {
            Kind::Block(fields) => fields.get(key),
            Kind::Map(value) => Some(value),
            _ => None,
        }
    }

    /// The shape of a list's entries.
    pub fn item(&self) -> Option<&Shape> {
        if let Kind::List(item) = &self.kind { Some(item) } else { None }
    }

    pub(crate) fn is_block(&self) -> bool {
        matches!(self.kind, Kind::Block(_))
    }

    /// Whether it is a list that is compared entry by entry rather than as one value.
    pub(crate) fn has_entries(&self) -> bool {
        self.item().is_some_and(|item| item.is_block() || !matches!(self.rules.pairing, Pairing::Position))
    }

    /// Whether dropping the property from a program resets it, rather than leaving it as it is.
    pub(crate) fn resets_when_dropped(&self) -> bool {
        if self.rules.kept || self.impact().is_always_costly() {
            return false;
        }
        let is_collection = matches!(self.kind, Kind::List(_) | Kind::Map(_));
        is_collection || (self.rules.default.is_some() && !matches!(self.impact(), Impact::Disruptive(_)))
    }

    /// Whether entries that the program does not name are removed.
    pub(crate) fn is_exclusive(&self) -> bool {
        self.rules.exclusive || (self.item().is_some() && matches!(self.rules.pairing, Pairing::Position))
    }

    /// What changing it costs.
    pub fn impact(&self) -> Impact {
        match self.rules.impact {
            Some(Impact::Replace) if self.rules.never_replaces => Impact::Local,
            impact => impact.unwrap_or(Impact::Live),
        }
    }

    /// Whether it counts only when the object is made, and can never be read back.
    pub(crate) fn is_creation_only(&self) -> bool {
        self.rules.write_only && matches!(self.impact(), Impact::Replace)
    }

    /// Whether the server is free to change it in `block`, the value of its parent.
    pub(crate) fn may_drift_in(&self, block: Option<&Value>) -> bool {
        self.rules.drifts_unless.is_some_and(|sibling| field(block, sibling).is_none_or(is_zero))
    }

    /// Whether it has any effect in `block`, the value of its parent.
    pub(crate) fn counts_in(&self, block: Option<&Value>) -> bool {
        self.rules.only_when.as_ref().is_none_or(|(sibling, value)| field(block, sibling) == Some(value))
    }

    /// Why it is ignored in `block`, the program's value of its parent, if it is.
    pub(crate) fn why_ignored_in(&self, block: &Value) -> Option<&'static str> {
        let (condition, reason) = self.rules.ignored_if?;
        condition(block).then_some(reason)
    }

    pub(crate) fn holds_secret(&self) -> bool {
        self.rules.secret
            || self.item().is_some_and(Shape::holds_secret)
            || self.fields().any(|(_, member)| member.holds_secret())
    }

    pub(crate) fn default(&self) -> Option<&Value> {
        self.rules.default.as_ref().filter(|value| !value.is_null())
    }

    /// Whether `wanted` asks for nothing that `actual` lacks. Absence equals a zero value.
    pub(crate) fn is_met(&self, wanted: &Value, actual: Option<&Value>) -> bool {
        if let (true, Value::Object(entries)) = (self.rules.whole, wanted) {
            return actual.map_or(entries.is_empty(), |actual| actual == wanted);
        }
        let Some(actual) = actual else { return is_zero(wanted) || self.is_met_by_empty_string(wanted) };
        match (&self.kind, wanted, actual, self.rules.normalizer) {
            (Kind::String, Value::String(a), Value::String(b), Some(normalize)) => {
                normalize(a) == normalize(b)
            }
            (Kind::List(item), Value::Array(a), Value::Array(b), _) => {
                let pairs = crate::diff::pairing::pair(self, a, b);
                a.len() == b.len()
                    && a.iter().zip(pairs).all(|(a, at)| at.is_some_and(|at| item.is_met(a, b.get(at))))
            }
            (Kind::Block(_) | Kind::Map(_), Value::Object(a), Value::Object(b), _) => a
                .iter()
                .filter(|(key, _)| !is_hidden(key))
                .all(|(key, a)| self.member(key).is_none_or(|shape| shape.is_met(a, b.get(key)))),
            (Kind::Number, a, b, _) => a.as_f64() == b.as_f64(),
            (Kind::Any, a, b, _) => is_same(a, b),
            (_, a, b, _) => a == b,
        }
    }

    fn is_met_by_empty_string(&self, wanted: &Value) -> bool {
        matches!((wanted, self.rules.normalizer), (Value::String(text), Some(normalize)) if normalize(text) == normalize(""))
    }
}

fn shared(id: TypeId, build: fn() -> Shape) -> &'static Shape {
    static SHAPES: Mutex<BTreeMap<TypeId, &Shape>> = Mutex::new(BTreeMap::new());
    if let Some(shape) = locked(&SHAPES).get(&id) {
        return shape;
    }
    // Not under the lock, since a rule may ask for another shape.
    let shape = build();
    locked(&SHAPES).entry(id).or_insert_with(|| Box::leak(Box::new(shape)))
}

fn lower(schema: &Value, mut rules: Rules, required: bool) -> Shape {
    // An `Option` of a type that has no plain `type` of its own arrives as `anyOf: [T, null]`.
    let inner = entries(schema.get("anyOf")).first().unwrap_or(schema);
    if !std::ptr::eq(inner, schema) {
        apply_marks(inner, &mut rules);
    }
    apply_marks(schema, &mut rules);

    let documented = entries(inner.get("oneOf")).iter();
    let variants = documented.flat_map(|one| one.get("const").into_iter().chain(entries(one.get("enum"))));
    let choices: Vec<Value> =
        variants.chain(entries(inner.get("enum"))).filter(|v| !v.is_null()).cloned().collect();
    let kind = if choices.is_empty() { lower_kind(inner, &mut rules) } else { Kind::String };
    rules.choices.extend(choices);

    let description = schema.get("description").or(inner.get("description")).and_then(Value::as_str);
    let required = required && !rules.output && !rules.auto_named;
    Shape { kind, rules, required, description: description.unwrap_or_default().to_owned() }
}

fn lower_kind(schema: &Value, rules: &mut Rules) -> Kind {
    let declared = schema.get("type");
    let name = declared.and_then(Value::as_str).or_else(|| entries(declared).first()?.as_str());
    match name {
        _ if rules.external_type.is_some() => Kind::Any,
        Some("boolean") => Kind::Bool,
        Some("integer") => {
            // Out-of-range numbers are then refused by name, before serde meets them.
            let (least, greatest) = match schema.get("format").and_then(Value::as_str) {
                Some("int32") => (Some(i32::MIN.into()), Some(i32::MAX.into())),
                Some("uint32") => (Some(0), Some(u32::MAX.into())),
                _ => (schema["minimum"].as_i64(), schema["maximum"].as_i64()),
            };
            (rules.min, rules.max) = (rules.min.or(least), rules.max.or(greatest));
            Kind::Integer
        }
        Some("number") => Kind::Number,
        Some("string") => Kind::String,
        Some("array") => Kind::List(Box::new(lower(&schema["items"], for_element(rules), true))),
        Some("object") if schema.get("additionalProperties").is_some() => {
            Kind::Map(Box::new(lower(&schema["additionalProperties"], for_element(rules), true)))
        }
        Some("object") => {
            let lower_field = |(name, member): (&String, &Value)| {
                let required = entries(schema.get("required")).iter().any(|listed| listed == name);
                (name.clone(), lower(member, for_field(rules), required))
            };
            Kind::Block(members(schema.get("properties")).map(lower_field).collect())
        }
        _ => Kind::Any,
    }
}

fn for_field(parent: &Rules) -> Rules {
    Rules { impact: parent.impact, write_only: parent.write_only, held: parent.held, ..Rules::default() }
}

/// Rules about values that are written on a list or map are meant for its elements.
fn for_element(parent: &mut Rules) -> Rules {
    Rules {
        choices: std::mem::take(&mut parent.choices),
        min: parent.min.take(),
        max: parent.max.take(),
        validator: parent.validator.take(),
        normalizer: parent.normalizer.take(),
        type_name: parent.type_name.take(),
        ..for_field(parent)
    }
}
