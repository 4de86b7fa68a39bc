//! Inputs that cannot be carried to the server, or back to the engine.

use serde_json::Value;

use crate::path::Path;
use crate::report::Report;
use crate::schema::rules::Impact;
use crate::schema::shape::Shape;
use crate::value::{entries, field, members};

/// After a failure state travels in a gRPC trailer, of which the engine takes 16 MiB. That holds the inputs up to
/// three times, in base64.
const MOST_MIB: usize = 2;

/// What is unchanged from `old` is never refused, so that an existing stack goes on working.
pub(crate) fn refuse_untransportable(shape: &Shape, inputs: &Value, old: &Value, report: &mut Report) {
    let sizes = || members(Some(inputs)).map(|(name, value)| (value.to_string().len(), name));
    let largest = sizes().max().filter(|(_, name)| old.get(name) != inputs.get(name));
    if let Some((_, name)) = largest
        && sizes().map(|(size, _)| size).sum::<usize>() > MOST_MIB << 20
    {
        let reason = format!("takes the inputs past the limit of {MOST_MIB} MiB; shorten it");
        return report.refuse_at(&Path::default().key(name), reason);
    }
    refuse_control_characters(shape, &Path::default(), inputs, Some(old), report);
}

fn refuse_control_characters(
    shape: &Shape,
    path: &Path,
    value: &Value,
    old: Option<&Value>,
    report: &mut Report,
) {
    if old == Some(value) || shape.rules.any_characters || matches!(shape.impact(), Impact::Local) {
        return;
    }
    let keys = members(Some(value)).map(|(key, _)| key.as_str());
    if let Some(found) = keys.chain(value.as_str()).flat_map(str::chars).find(|it| !is_valid_in_xml(*it)) {
        let code = u32::from(found);
        return report.refuse_at(path, format_args!("holds the control character U+{code:04X}; remove it"));
    }
    for (key, value) in members(Some(value)) {
        if let Some(member) = shape.member(key) {
            refuse_control_characters(member, &path.key(key), value, field(old, key), report);
        }
    }
    if let Some(item) = shape.item() {
        for (index, entry) in entries(Some(value)).iter().enumerate() {
            refuse_control_characters(item, &path.index(index), entry, entries(old).get(index), report);
        }
    }
}

fn is_valid_in_xml(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}
