//! Diff. Refresh also calls it, with its sides swapped, so it uses no network and refuses nothing.

use serde_json::Value;

use super::Lifecycle;
use crate::diff::change::Change;
use crate::diff::unknowns::Unknowns;
use crate::path::Path;
use crate::schema::shape::{Kind, Shape};
use crate::state::inputs::for_resource;
use crate::state::{Program, Stored};
use crate::value::{entries, is_unknown, is_zero};

impl<P> Lifecycle<'_, P> {
    pub fn diff(&self, program: &Program, stored: &Stored, ignored: &[Path]) -> Vec<Change> {
        stored.merge(self.shape, &program.declared, &stored.notes, &stored.outputs, ignored).changes
    }

    /// Whether a replacement would collide with the object that it replaces.
    pub fn must_delete_first(&self, program: &Program, stored: &Stored) -> bool {
        let declared = for_resource(self.shape, &program.inputs);
        let (declared, _) = Unknowns::extract(self.shape, &declared);
        if self.resource.deletes_first(&declared, &stored.outputs) {
            return true;
        }
        let (mut wanted, mut held) = (Vec::new(), Vec::new());
        unique_values(self.shape, &program.declared, &mut wanted);
        unique_values(self.shape, &stored.outputs, &mut held);
        wanted.iter().any(|(shape, value)| {
            let mut same_property = held.iter().filter(|(other, _)| std::ptr::eq(*shape, *other));
            same_property.any(|(_, old)| is_unknown(value) || shape.is_met(value, Some(old)))
        })
    }
}

fn unique_values<'a>(shape: &'a Shape, value: &'a Value, found: &mut Vec<(&'a Shape, &'a Value)>) {
    if shape.rules.unique && !is_zero(value) {
        found.push((shape, value));
    }
    if let Kind::List(item) = &shape.kind {
        entries(Some(value)).iter().for_each(|entry| unique_values(item, entry, found));
    }
    for (name, member) in shape.fields().filter(|(_, member)| member.counts_in(Some(value))) {
        if let Some(value) = value.get(name) {
            unique_values(member, value, found);
        }
    }
}
