//! Property paths, such as `runtime.powerState`.

use super::{ApiVersion, Kind, Object, TypeId, Value};
use crate::{Error, Result};

/// A path resolved against the table: for each step, the type that holds it and its field.
pub(crate) struct PropertyPath {
    steps: Vec<(TypeId, u16)>,
    pub since: ApiVersion,
}

impl PropertyPath {
    pub fn resolve(root: TypeId, path: &str) -> Result<Self> {
        let unbound = || Error::BadRequest(format!("{}.{path} is not a property with bindings", root.name()));
        let mut resolved = Self { steps: Vec::new(), since: ApiVersion::OLDEST };
        let mut holder = Some(root);
        for name in path.split('.') {
            let ty = holder.ok_or_else(unbound)?;
            let (at, field) =
                ty.field_named(name).filter(|(_, field)| field.kind != Kind::Raw).ok_or_else(unbound)?;
            resolved.steps.push((ty, at));
            resolved.since = resolved.since.max(field.since());
            holder = match field.kind {
                Kind::Object(inner) if !field.list => Some(inner),
                _ => None,
            };
        }
        Ok(resolved)
    }

    pub fn get<'a>(&self, root: &'a Object) -> Option<&'a Value> {
        let (&(_, last), parents) = self.steps.split_last()?;
        let holder = parents.iter().try_fold(root, |object, (_, at)| match object.value(*at)? {
            Value::Object(child) => Some(child),
            _ => None,
        });
        holder?.value(last)
    }

    /// Sets or clears the property, creating the objects on the way to a value.
    pub fn set(&self, root: &mut Object, value: Option<Value>) {
        let Some(&(_, last)) = self.steps.last() else { return };
        if value.is_some() || self.get(root).is_some() {
            let holder = self.steps.windows(2).fold(root, |object, pair| object.child(pair[0].1, pair[1].0));
            holder.store(last, value);
        }
    }
}

/// Whether the paths are the same, or one leads into the other.
pub(crate) fn overlaps(a: &str, b: &str) -> bool {
    a.split('.').zip(b.split('.')).all(|(a, b)| a == b)
}
