//! The types and qualifiers of properties (DSP0243, "Property types" and "Property qualifiers").

use super::Property;
use crate::error::quoted_list;

/// Says which rule a value breaks, without repeating the value.
pub(super) fn check(property: &Property, value: &str) -> Result<(), String> {
    if value.chars().any(|c| (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}')) {
        return Err(
            "has a control character, which XML cannot carry; encode the value, as base64 for example".into(),
        );
    }
    if value.is_empty() && !is_required(property) {
        return Ok(());
    }
    check_type(&property.kind, value.trim())?;
    let (length, number) = (value.chars().count() as f64, value.trim().parse::<f64>().ok());
    let limit = |name| bound(property, name);
    if let Some(least) = limit("MinLen").filter(|&least| length < least) {
        return Err(format!("must have at least {least} characters"));
    }
    if let Some(most) = limit("MaxLen").filter(|&most| length > most) {
        return Err(format!("must have at most {most} characters"));
    }
    if let Some(least) = limit("MinValue").filter(|&least| number.is_some_and(|number| number < least)) {
        return Err(format!("must be at least {least}"));
    }
    if let Some(most) = limit("MaxValue").filter(|&most| number.is_some_and(|number| number > most)) {
        return Err(format!("must be at most {most}"));
    }
    match value_map(&property.qualifiers) {
        Some(allowed) if !allowed.iter().any(|choice| allows(choice, value)) => {
            Err(format!("must be one of {}", quoted_list(allowed)))
        }
        _ => Ok(()),
    }
}

pub(super) fn is_required(property: &Property) -> bool {
    bound(property, "MinLen").is_some_and(|least| least > 0.0)
}

/// vSphere takes only `True` and `False`, and that is what appliances compare with.
pub(super) fn canonical(property: &Property, value: &str) -> String {
    match (property.kind.as_str(), value.trim().to_ascii_lowercase().as_str()) {
        ("boolean", "true") => "True".into(),
        ("boolean", "false") => "False".into(),
        _ => value.into(),
    }
}

fn check_type(kind: &str, value: &str) -> Result<(), String> {
    let (least, most): (i128, i128) = match kind {
        "boolean" if !["true", "false"].contains(&value.to_ascii_lowercase().as_str()) => {
            return Err("must be \"true\" or \"false\"".into());
        }
        "real" | "real32" | "real64" if !value.parse().is_ok_and(f64::is_finite) => {
            return Err("must be a number".into());
        }
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        "uint64" => (0, u64::MAX.into()),
        "sint8" => (i8::MIN.into(), i8::MAX.into()),
        "sint16" => (i16::MIN.into(), i16::MAX.into()),
        "sint32" => (i32::MIN.into(), i32::MAX.into()),
        "sint64" | "int" => (i64::MIN.into(), i64::MAX.into()),
        _ => return Ok(()),
    };
    match value.parse() {
        Ok(number) if (least..=most).contains(&number) => Ok(()),
        _ => Err(format!("must be a whole number from {least} to {most}")),
    }
}

fn bound(property: &Property, name: &str) -> Option<f64> {
    let (_, rest) = property.qualifiers.split_once(name)?;
    rest.trim_start().strip_prefix('(')?.split_once(')')?.0.trim().parse().ok()
}

/// The entries of `ValueMap{"a, b", "c"}` or `ValueMap{1, 2}`.
fn value_map(qualifiers: &str) -> Option<Vec<String>> {
    let list = qualifiers.split_once("ValueMap")?.1.trim_start().strip_prefix('{')?;
    let (mut entries, mut entry, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = list.chars();
    loop {
        match (characters.next()?, quoted) {
            ('"', _) => quoted = !quoted,
            ('\\', true) => entry.push(characters.next()?),
            (',', false) => entries.push(std::mem::take(&mut entry)),
            ('}', false) => return Some([entries, vec![entry]].concat()),
            (' ', false) => {}
            (other, _) => entry.push(other),
        }
    }
}

/// An entry is a value, or a range of numbers such as `1..5`.
fn allows(entry: &str, value: &str) -> bool {
    let in_range = || {
        let (least, most) = entry.split_once("..")?;
        let end = |text: &str, open: i128| if text.is_empty() { Some(open) } else { text.parse().ok() };
        Some((end(least, i128::MIN)?..=end(most, i128::MAX)?).contains(&value.trim().parse().ok()?))
    };
    entry == value || in_range() == Some(true)
}
