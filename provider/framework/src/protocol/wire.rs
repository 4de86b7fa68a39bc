//! Between protobuf `Struct`s and plain JSON.

use prost_types::value::Kind as Wire;
use prost_types::{ListValue, Struct};
use serde_json::Value;

use crate::path::{LazyPath, Path};
use crate::schema::shape::Shape;
use crate::state::secrets::Secrets;
use crate::value::{SIGNATURE, is_unknown, unknown};

pub(crate) const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";

/// Sentinels for unknown booleans, numbers, arrays, objects, assets and archives.
const TYPED_UNKNOWNS: [&str; 6] = [
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// Unwraps a property bag, noting in `secrets` what the caller or the shape calls secret.
pub(crate) fn decode(bag: Option<Struct>, shape: &Shape, secrets: &mut Secrets) -> Value {
    decode_value(Some(Wire::StructValue(bag.unwrap_or_default())), Some(shape), &Path::default, secrets)
}

fn decode_value(wire: Option<Wire>, shape: Option<&Shape>, path: LazyPath, secrets: &mut Secrets) -> Value {
    let value = match wire {
        None | Some(Wire::NullValue(_)) => Value::Null,
        Some(Wire::BoolValue(flag)) => flag.into(),
        // Every number arrives as a double, and serde will not read `2.0` as an integer.
        Some(Wire::NumberValue(number)) if number == (number as i64) as f64 => (number as i64).into(),
        Some(Wire::NumberValue(number)) => number.into(),
        Some(Wire::StringValue(text)) if TYPED_UNKNOWNS.contains(&text.as_str()) => unknown(),
        Some(Wire::StringValue(text)) => text.into(),
        Some(Wire::ListValue(list)) => {
            let item = shape.and_then(Shape::item);
            let items = list.values.into_iter().enumerate();
            items
                .map(|(index, value)| decode_value(value.kind, item, &|| path().index(index), secrets))
                .collect()
        }
        Some(Wire::StructValue(mut object)) if is_secret(&object) => {
            let inner = object.fields.remove("value").and_then(|value| value.kind);
            let value = decode_value(inner, shape, path, secrets);
            secrets.add(path(), &value);
            value
        }
        Some(Wire::StructValue(object)) => {
            let decode_member = |(key, value): (String, prost_types::Value)| {
                let value = decode_value(
                    value.kind,
                    shape.and_then(|s| s.member(&key)),
                    &|| path().key(&key),
                    secrets,
                );
                (key, value)
            };
            Value::Object(object.fields.into_iter().map(decode_member).collect())
        }
    };
    if shape.is_some_and(|shape| shape.rules.secret) {
        secrets.add_strings(&value);
    }
    value
}

fn is_secret(object: &Struct) -> bool {
    let signature = object.fields.get(SIGNATURE).and_then(|value| value.kind.as_ref());
    matches!(signature, Some(Wire::StringValue(text)) if text == SECRET)
}

/// Wraps what `secrets` or the shape calls secret.
pub(crate) fn encode(bag: &Value, shape: &Shape, secrets: &Secrets) -> Option<Struct> {
    match encode_value(bag, Some(shape), &Path::default, secrets) {
        Wire::StructValue(object) => Some(object),
        _ => None,
    }
}

fn encode_value(value: &Value, shape: Option<&Shape>, path: LazyPath, secrets: &Secrets) -> Wire {
    let secret = shape.is_some_and(|shape| shape.rules.secret) || secrets.is_at(path);
    if secret && !is_unknown(value) && !value.is_null() {
        let inner = encode_value(value, None, path, &Secrets::default());
        let fields = [(SIGNATURE, Wire::StringValue(SECRET.into())), ("value", inner)];
        return Wire::StructValue(Struct {
            fields: fields.map(|(key, kind)| (key.into(), boxed(kind))).into(),
        });
    }
    match value {
        Value::Null => Wire::NullValue(0),
        Value::Bool(flag) => Wire::BoolValue(*flag),
        Value::Number(number) => Wire::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Wire::StringValue(text.clone()),
        Value::Array(items) => {
            let item = shape.and_then(Shape::item);
            let encode_item =
                |(index, value)| boxed(encode_value(value, item, &|| path().index(index), secrets));
            Wire::ListValue(ListValue { values: items.iter().enumerate().map(encode_item).collect() })
        }
        Value::Object(fields) => {
            let encode_member = |(key, value): (&String, &Value)| {
                (
                    key.clone(),
                    boxed(encode_value(
                        value,
                        shape.and_then(|s| s.member(key)),
                        &|| path().key(key),
                        secrets,
                    )),
                )
            };
            Wire::StructValue(Struct { fields: fields.iter().map(encode_member).collect() })
        }
    }
}

fn boxed(kind: Wire) -> prost_types::Value {
    prost_types::Value { kind: Some(kind) }
}
