//! Subtypes that a server sent and the bindings lack. They are carried along, but nothing understands them.

use crate::model::{MoRef, Value};
use crate::types::ObjectContent;
use crate::{Vim, lock};
use std::collections::BTreeSet;

pub(crate) type UnknownTypes = BTreeSet<(MoRef, String)>;

impl Vim {
    /// Each object that a read-only client has read, with each type in it that has no bindings.
    pub fn unknown_types(&self) -> BTreeSet<(MoRef, String)> {
        lock(&self.0.unknown_types).clone()
    }

    pub(super) fn note_unknown_types(&self, contents: &[ObjectContent]) {
        let mut noted = lock(&self.0.unknown_types);
        for (content, object) in contents.iter().filter_map(|content| Some((content, content.obj()?))) {
            let mut pending: Vec<&Value> = content.prop_set().filter_map(|property| property.val()).collect();
            while let Some(value) = pending.pop() {
                match value {
                    Value::List(items) => pending.extend(items),
                    Value::Object(inner) => {
                        if inner.type_name() != inner.ty.name() {
                            noted.insert((object.clone(), inner.type_name().to_owned()));
                        }
                        pending.extend(inner.fields.iter().map(|(_, value)| value));
                    }
                    _ => {}
                }
            }
        }
    }
}
