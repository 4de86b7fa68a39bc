//! Writes requests: fields in the schema's order, typed where the schema leaves the type open.

use super::{ENVELOPE, PRIMITIVES, XSD, XSI};
use crate::model::{ApiVersion, Element, Kind, Object, Signature, Value};
use crate::{Error, Result};
use base64::Engine;

/// What goes into the SOAP header.
#[derive(Default)]
pub(crate) struct Header<'a> {
    /// How services other than vim learn of the session.
    pub session_cookie: Option<&'a str>,
    /// Shows up in the server's logs, and as the `activationId` of a task that the request starts.
    pub operation_id: Option<&'a str>,
}

pub(crate) fn encode_request(
    call: &Object,
    signature: &Signature,
    version: ApiVersion,
    header: &Header<'_>,
) -> Result<String> {
    let name = call.ty.name();
    if signature.since() > version {
        return Err(Error::TooNew { what: name.to_owned(), since: signature.since(), server: version });
    }
    let mut out = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <soapenv:Envelope xmlns:soapenv=\"{ENVELOPE}\" xmlns:xsd=\"{XSD}\" xmlns:xsi=\"{XSI}\">"
    );
    let entries = [("vcSessionCookie", header.session_cookie), ("operationID", header.operation_id)];
    if entries.iter().any(|(_, text)| text.is_some()) {
        out.push_str("<soapenv:Header>");
        for (name, text) in entries.into_iter().filter_map(|(name, text)| Some((name, text?))) {
            open(&mut out, name, None, None);
            escape(&mut out, text, false);
            close(&mut out, name);
        }
        out.push_str("</soapenv:Header>");
    }
    out.extend(["<soapenv:Body><", name, " xmlns=\"", signature.service.namespace(), "\">"]);
    fields(&mut out, call, version)?;
    out.extend(["</", name, "></soapenv:Body></soapenv:Envelope>"]);
    Ok(out)
}

fn fields(out: &mut String, object: &Object, version: ApiVersion) -> Result<()> {
    let label = |field: &str| format!("{}.{field}", object.type_name());
    let mut required = object.ty.fields().filter(|(_, field)| field.required && field.since() <= version);
    if let Some((_, missing)) = required.find(|(at, _)| object.value(*at).is_none()) {
        return Err(Error::BadRequest(format!("{} is required", label(missing.name))));
    }
    let mut unknown = object.unknown.iter().flat_map(|unknown| &unknown.elements).peekable();
    for (at, value) in object.fields.iter() {
        while let Some((_, element)) = unknown.next_if(|(before, _)| before <= at) {
            write_element(out, &element.name, element);
        }
        let field = object.ty.field(*at).ok_or_else(|| Error::BadRequest(label("? is not a field")))?;
        if field.since() > version {
            return Err(Error::TooNew { what: label(field.name), since: field.since(), server: version });
        }
        for item in if field.list { value.as_slice() } else { std::slice::from_ref(value) } {
            if item.as_str().is_some_and(|text| !text.chars().all(is_xml_char)) {
                return Err(Error::ControlCharacter(label(field.name)));
            }
            element(out, field.name, item, field.kind, version)?;
        }
    }
    unknown.for_each(|(_, element)| write_element(out, &element.name, element));
    Ok(())
}

fn element(out: &mut String, name: &str, value: &Value, declared: Kind, version: ApiVersion) -> Result<()> {
    let actual = kind_of(value);
    let names = |kind| PRIMITIVES.iter().find(|(primitive, ..)| *primitive == kind);
    let ty = if declared == Kind::Any { names(actual).map(|(_, ty, _)| *ty) } else { None };
    match value {
        Value::Raw(raw) => {
            write_element(out, name, raw);
            return Ok(());
        }
        Value::Object(object) => {
            let exact = actual == declared && object.type_name() == object.ty.name();
            open(out, name, (!exact).then(|| object.type_name()), None);
            fields(out, object, version)?;
        }
        Value::List(items) => {
            let kind = common_kind(items);
            let (item_name, suffix) = match (kind, names(kind)) {
                (Kind::Object(ty), _) => (ty.name(), ty.name()),
                (_, Some((_, ty, suffix))) => (ty.trim_start_matches("xsd:"), *suffix),
                (_, None) => ("anyType", "AnyType"),
            };
            open(out, name, Some(&format!("ArrayOf{suffix}")), None);
            items.iter().try_for_each(|item| element(out, item_name, item, kind, version))?;
        }
        Value::Ref(moref) => {
            open(out, name, ty, Some(&moref.kind));
            escape(out, &moref.id, false);
        }
        scalar => {
            open(out, name, ty, None);
            write_scalar(out, scalar);
        }
    }
    close(out, name);
    Ok(())
}

fn write_scalar(out: &mut String, value: &Value) {
    match value {
        Value::String(text) => escape(out, text, false),
        Value::Boolean(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Byte(number) => out.push_str(&number.to_string()),
        Value::Short(number) => out.push_str(&number.to_string()),
        Value::Int(number) => out.push_str(&number.to_string()),
        Value::Long(number) => out.push_str(&number.to_string()),
        Value::Float(number) => out.push_str(&number.to_string().replace("inf", "INF")),
        Value::Double(number) => out.push_str(&number.to_string().replace("inf", "INF")),
        Value::DateTime(time) => out.push_str(&time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)),
        Value::Binary(bytes) => base64::prelude::BASE64_STANDARD.encode_string(bytes, out),
        Value::Ref(_) | Value::Object(_) | Value::List(_) | Value::Raw(_) => {}
    }
}

fn kind_of(value: &Value) -> Kind {
    match value {
        Value::Boolean(_) => Kind::Boolean,
        Value::Byte(_) => Kind::Byte,
        Value::Short(_) => Kind::Short,
        Value::Int(_) => Kind::Int,
        Value::Long(_) => Kind::Long,
        Value::Float(_) => Kind::Float,
        Value::Double(_) => Kind::Double,
        Value::String(_) => Kind::String,
        Value::DateTime(_) => Kind::DateTime,
        Value::Binary(_) => Kind::Binary,
        Value::Ref(_) => Kind::Ref,
        Value::Object(object) => Kind::Object(object.ty),
        Value::List(_) | Value::Raw(_) => Kind::Any,
    }
}

/// The narrowest type that all the items have.
fn common_kind(items: &[Value]) -> Kind {
    let widen = |a, b| match (a, b) {
        (Kind::Object(a), Kind::Object(b)) => {
            a.ancestry().find(|base| b.is(*base)).map_or(Kind::Any, Kind::Object)
        }
        _ if a == b => a,
        _ => Kind::Any,
    };
    items.iter().map(kind_of).reduce(widen).unwrap_or(Kind::Any)
}

pub(crate) fn write_element(out: &mut String, name: &str, element: &Element) {
    open(out, name, element.ty.as_deref(), element.ref_kind.as_deref());
    escape(out, &element.text, false);
    element.children.iter().for_each(|child| write_element(out, &child.name, child));
    close(out, name);
}

fn open(out: &mut String, name: &str, ty: Option<&str>, ref_kind: Option<&str>) {
    out.extend(["<", name]);
    for (attribute, value) in [(" type=\"", ref_kind), (" xsi:type=\"", ty)] {
        if let Some(value) = value {
            out.push_str(attribute);
            escape(out, value, true);
            out.push('"');
        }
    }
    out.push('>');
}

fn close(out: &mut String, name: &str) {
    out.extend(["</", name, ">"]);
}

/// Whether XML 1.0 can carry the character. It cannot carry the others even as references.
pub(crate) fn is_xml_char(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

fn escape(out: &mut String, text: &str, in_attribute: bool) {
    for character in text.chars() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' if in_attribute => out.push_str("&quot;"),
            '\t' | '\n' if !in_attribute => out.push(character),
            // A parser would turn a literal carriage return into a line feed.
            _ if character.is_control() => out.push_str(&format!("&#{};", u32::from(character))),
            _ => out.push(character),
        }
    }
}
