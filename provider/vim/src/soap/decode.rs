//! Reads replies. Whatever the table does not know is kept, and missing fields are tolerated.

use super::PRIMITIVES;
use super::xml::{Parser, Start, malformed};
use crate::model::{Field, Kind, MoRef, Object, Timestamp, TypeId, Unknown, Value, View};
use crate::types::MethodFault;
use crate::{Error, Fault, Result};
use base64::Engine;

/// The value that a reply returns, or its fault as an error.
pub(crate) fn decode_reply(xml: &str, result: &Field) -> Result<Option<Value>> {
    let mut parser = Parser::new(xml);
    let not_soap = || malformed("it is not a SOAP message");
    parser.child()?.filter(|root| parser.is_soap(root, "Envelope")).ok_or_else(not_soap)?;
    loop {
        let part = parser.child()?.ok_or_else(not_soap)?;
        if parser.is_soap(&part, "Body") {
            break;
        }
        parser.skip()?;
    }
    let response = parser.child()?.ok_or_else(not_soap)?;
    if parser.is_soap(&response, "Fault") {
        return Err(fault(&mut parser)?);
    }
    let mut values = items(&mut parser, result.kind)?;
    Ok(if result.list { Some(Value::List(values)) } else { values.pop() })
}

fn fault(parser: &mut Parser<'_>) -> Result<Error> {
    let (mut message, mut detail) = (String::new(), None);
    while let Some(part) = parser.child()? {
        match part.name() {
            "faultstring" => message = parser.text()?,
            "detail" => {
                while let Some(mut start) = parser.child()? {
                    // Without a type, the element is named after it: `InvalidLoginFault`.
                    start.ty =
                        start.ty.take().or_else(|| start.name().strip_suffix("Fault").map(str::to_owned));
                    detail = Some(object(parser, start.ty, MethodFault::TYPE)?);
                }
            }
            _ => parser.skip()?,
        }
    }
    let detail = detail.map_or_else(MethodFault::new, bytemuck::TransparentWrapper::wrap);
    Ok(Fault::new(detail, message).into())
}

fn items(parser: &mut Parser<'_>, kind: Kind) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    while let Some(start) = parser.child()? {
        items.extend(value(parser, start, kind)?);
    }
    Ok(items)
}

fn value(parser: &mut Parser<'_>, start: Start<'_>, kind: Kind) -> Result<Option<Value>> {
    if start.nil {
        return parser.skip().map(|()| None);
    }
    Ok(Some(match kind {
        Kind::Object(declared) => Value::Object(object(parser, start.ty, declared)?),
        Kind::Raw => Value::Raw(Box::new(parser.element(start)?)),
        Kind::String => Value::String(parser.text()?),
        Kind::Ref => Value::Ref(MoRef { kind: start.ref_kind.unwrap_or_default(), id: parser.text()? }),
        Kind::Any => return any(parser, start),
        _ => return scalar(parser.text()?.trim(), &start, kind),
    }))
}

fn any(parser: &mut Parser<'_>, start: Start<'_>) -> Result<Option<Value>> {
    let bound = |name| TypeId::named(name).filter(|ty| ty.signature().is_none()).map(Kind::Object);
    let ty = start.ty.as_deref().unwrap_or_default();
    if let Some(item) = ty.strip_prefix("ArrayOf") {
        let primitive = PRIMITIVES.iter().find(|(_, _, name)| *name == item).map(|(kind, ..)| *kind);
        let kind = primitive.or_else(|| bound(item)).unwrap_or(Kind::Raw);
        return Ok(Some(Value::List(items(parser, kind)?)));
    }
    let primitive = PRIMITIVES.iter().find(|(kind, name, _)| *name == ty && *kind != Kind::Any);
    let untyped = if start.ref_kind.is_some() { Kind::Ref } else { Kind::Raw };
    let kind = primitive.map(|(kind, ..)| *kind).or_else(|| bound(ty)).unwrap_or(untyped);
    value(parser, start, kind)
}

fn scalar(text: &str, start: &Start<'_>, kind: Kind) -> Result<Option<Value>> {
    if text.is_empty() {
        return Ok(None);
    }
    let value = match kind {
        Kind::Boolean if matches!(text, "true" | "1") => Some(Value::Boolean(true)),
        Kind::Boolean if matches!(text, "false" | "0") => Some(Value::Boolean(false)),
        // The schema says signed, but unsigned bytes are seen too.
        Kind::Byte => text.parse().or_else(|_| text.parse().map(u8::cast_signed)).ok().map(Value::Byte),
        Kind::Short => text.parse().ok().map(Value::Short),
        Kind::Int => text.parse().ok().map(Value::Int),
        Kind::Long => text.parse().ok().map(Value::Long),
        Kind::Float => text.parse().ok().map(Value::Float),
        Kind::Double => text.parse().ok().map(Value::Double),
        Kind::DateTime => timestamp(text).map(Value::DateTime),
        Kind::Binary => {
            let compact: String = text.split_ascii_whitespace().collect();
            base64::prelude::BASE64_STANDARD.decode(compact).ok().map(Value::Binary)
        }
        _ => None,
    };
    value.map(Some).ok_or_else(|| malformed(format!("the value of `{}` does not fit its type", start.name())))
}

/// A time without a zone is taken as UTC.
fn timestamp(text: &str) -> Option<Timestamp> {
    let parse = |text: &str| chrono::DateTime::parse_from_rfc3339(text).ok();
    parse(text).or_else(|| parse(&format!("{text}Z"))).map(|time| time.to_utc())
}

fn object(parser: &mut Parser<'_>, named: Option<String>, declared: TypeId) -> Result<Object> {
    let known = named.as_deref().and_then(TypeId::named).filter(|ty| ty.is(declared));
    let mut object = Object::new(known.unwrap_or(declared));
    let type_name = if known.is_some() { None } else { named };
    let mut unknown = Unknown { type_name, elements: Vec::new() };
    let (mut previous, mut placed) = (0, 0);
    while let Some(start) = parser.child()? {
        let Some((at, field)) = object.ty.field_from(previous, start.name()) else {
            // A new field usually comes last among those of the type that declares it.
            unknown.elements.push((object.ty.end_of_level(previous), parser.element(start)?));
            continue;
        };
        for (before, _) in &mut unknown.elements[placed..] {
            *before = at.min(*before);
        }
        (previous, placed) = (at, unknown.elements.len());
        match value(parser, start, field.kind)? {
            Some(item) if field.list => object.append(at, item),
            value => object.store(at, value),
        }
    }
    object.fields_mut().shrink_to_fit();
    object.unknown = (unknown != Unknown::default()).then(|| Box::new(unknown));
    Ok(object)
}
