//! Provider settings: from the stack or an explicit provider, else from the environment.

use anyhow::Result;
use serde_json::Value;

use crate::diff::check::{check, convert};
use crate::report::Report;
use crate::schema::rules::Impact;
use crate::schema::shape::Shape;
use crate::state::inputs::with_defaults;
use crate::value::{empty, field, is_hidden, members, put};

/// Keys that the engine keeps among a provider's settings.
const ENGINE_KEYS: [&str; 4] = ["version", "pluginDownloadURL", "pluginChecksums", "parameterization"];

pub(crate) fn validate(shape: &Shape, settings: &Value) -> Report {
    let mut own = settings.clone();
    ENGINE_KEYS.iter().for_each(|key| put(&mut own, key, None));
    let mut report = Report::default();
    check(shape, &own, None, &mut report);
    report
}

/// The keys whose meaning differs. SDKs send `"true"` where YAML sends `true`.
pub(crate) fn changed_keys(shape: &Shape, olds: &Value, news: &Value) -> Vec<String> {
    let meaning = |settings: &Value, key: &str| {
        let value = field(Some(settings), key)?;
        shape.member(key).and_then(|member| convert(member, value)).as_deref().or(Some(value)).cloned()
    };
    let mut keys: Vec<String> =
        members(Some(olds)).chain(members(Some(news))).map(|(key, _)| key.clone()).collect();
    keys.sort();
    keys.dedup();
    keys.retain(|key| !is_hidden(key) && meaning(olds, key) != meaning(news, key));
    keys
}

/// The settings in effect. The environment is read only here, so that it never reaches state.
pub(crate) fn resolve(shape: &Shape, settings: &Value) -> Result<Value> {
    let mut resolved = empty();
    for (name, member) in shape.fields() {
        let given = field(Some(settings), name).filter(|value| *value != "").cloned();
        let from_environment =
            || std::env::var(member.rules.environment?).ok().filter(|value| !value.is_empty());
        put(&mut resolved, name, given.or_else(|| from_environment().map(Value::from)));
    }
    let mut report = Report::default();
    let resolved = check(shape, &resolved, None, &mut report);
    for (path, reason) in &mut report.refusals {
        if let Some(variable) = shape.member(path.root()).and_then(|member| member.rules.environment) {
            reason.push_str(&format!("; correct the provider setting or {variable}"));
        }
    }
    report.fail_if_refused()?;
    Ok(with_defaults(shape, &resolved, |_| true))
}

/// The settings under the names that a Terraform module expects. It would refuse the `local` ones.
pub(crate) fn for_terraform(shape: &Shape, settings: &Value) -> Value {
    let snake = |name: &str| {
        name.chars()
            .flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]))
            .collect()
    };
    let shared = shape.fields().filter(|(_, member)| !matches!(member.impact(), Impact::Local));
    Value::Object(shared.filter_map(|(name, _)| Some((snake(name), settings.get(name)?.clone()))).collect())
}
