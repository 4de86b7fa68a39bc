//! What a resource is given to review a change and to carry it out.

use std::borrow::Cow;
use std::ops::Deref;

use anyhow::Result;
use serde_json::Value;

use crate::context::Context;
use crate::diff::change::Change;
use crate::diff::merge::{Baseline, merge};
use crate::diff::unknowns::Unknowns;
use crate::erased::{typed, untyped};
use crate::path::Path;
use crate::resource::{Properties, Query, Resource, Wanted};
use crate::schema::shape::Shape;
use crate::state::Program;
use crate::state::inputs::{Side, for_resource, tidy};
use crate::state::outputs::{Source, complete_alone};
use crate::value::{members, put};

/// An object beside what it should become.
pub struct Comparison<R> {
    /// As it is. Write-only values are the last ones applied.
    pub live: R,
    /// `live` with the program applied: what the program never mentioned, foreign entries included, is as
    /// in `live`, and so is a value that is only spelt differently. New list entries come last.
    pub target: R,
    /// Only what the program says.
    pub declared: R,
    /// Where `target` differs from `live`.
    pub changes: Vec<Change>,
}

impl<R> Comparison<R> {
    /// The target value of a property, if it differs from the live one.
    pub fn changed<T: PartialEq + ?Sized>(&self, property: impl Fn(&R) -> &T) -> Option<&T> {
        Some(property(&self.target)).filter(|target| *target != property(&self.live))
    }

    /// The target value of an optional property, if it has one and that differs from the live one.
    pub fn set<T: PartialEq + Clone>(&self, property: impl Fn(&R) -> &Option<T>) -> Option<T> {
        self.changed(property)?.clone()
    }
}

impl Comparison<Value> {
    pub(crate) fn typed<R: Properties>(&self) -> Result<Comparison<R>> {
        let (live, target, declared) = (typed(&self.live)?, typed(&self.target)?, typed(&self.declared)?);
        Ok(Comparison { live, target, declared, changes: self.changes.clone() })
    }

    pub(crate) fn unchanged(&self) -> Self {
        let [live, target, declared] = [(); 3].map(|()| self.live.clone());
        Comparison { live, target, declared, changes: Vec::new() }
    }

    /// The comparison in a form that a resource's struct can hold, and where its unknowns were.
    pub(crate) fn without_unknowns(mut self, shape: &Shape) -> (Self, Unknowns) {
        let [_, unknowns] = [&mut self.target, &mut self.declared].map(|value| {
            let (known, unknowns) = Unknowns::extract(shape, value);
            if let Cow::Owned(known) = known {
                *value = known;
            }
            unknowns
        });
        (self, unknowns)
    }
}

impl<R: Properties> Comparison<R> {
    /// Compares `program` with an object that `last_program` made, as an update's preview would. A resource
    /// uses it to look ahead at the first update of an object that does not exist yet, and so do tests.
    pub fn of(shape: &Shape, program: &Value, last_program: &Value, object: &R) -> Result<(Self, Unknowns)> {
        let open = |inputs: &Value| Program::owning_all(shape, tidy(shape, inputs.clone(), Side::Inputs));
        let (program, other) = (open(program), (last_program != program).then(|| open(last_program)));
        let last = other.as_ref().unwrap_or(&program);
        let object = tidy(shape, untyped(object)?, Side::Outputs);
        let live = complete_alone(shape, object, &last.declared, Source::Server);
        let merged = merge(shape, &program.declared, Baseline::of(last), &live, &[]);
        let declared = for_resource(shape, &program.inputs);
        let comparison = Comparison { live, target: merged.target, declared, changes: merged.changes };
        let (comparison, unknowns) = comparison.without_unknowns(shape);
        Ok((comparison.typed()?, unknowns))
    }
}

/// An update to carry out. It dereferences to its [`Comparison`], which cannot be changed.
pub struct Update<R> {
    /// The resource's id.
    pub id: String,
    /// Exactly what `read` returned, with the fields that serde skips.
    pub as_read: R,
    /// The goal.
    pub comparison: ReadOnly<Comparison<R>>,
    /// What is known to be done. It starts as `live`, and reaches the next `read` as `known` however the update
    /// ends. After a success, the properties that it has left alone are taken from `target`.
    pub progress: R,
    pub(crate) wanted: Wanted,
    pub(crate) read_back: Option<ReadBack>,
    pub(crate) in_doubt: Vec<Path>,
}

/// The object as it was when the writes were done.
pub(crate) struct ReadBack {
    pub object: Value,
    /// The top-level properties in `object` that were still to be set then.
    pub anticipated: Vec<String>,
}

/// A field that can be borrowed beside mutable ones, and never changed.
pub struct ReadOnly<T>(pub(crate) T);

impl<T> Deref for ReadOnly<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<R> Deref for Update<R> {
    type Target = Comparison<R>;

    fn deref(&self) -> &Comparison<R> {
        &self.comparison
    }
}

impl<R: Resource> Update<R> {
    /// Reads the object as soon as the writes are done, for an update that goes on to start something which may
    /// change the object or fail. Only what differs from the program here counts as not having taken effect.
    /// `anticipate` fills in what the rest of the update is about to do.
    pub async fn read_back(
        &mut self,
        cx: &Context<R::Provider>,
        anticipate: impl FnOnce(&mut R),
    ) -> Result<()> {
        let known: R = typed(&self.after_success()?)?;
        let (id, declared, wanted) = (&self.id, Some(&self.declared), &self.wanted);
        let query = Query { id, known: Some(&known), declared, given: None, wanted };
        if let Some(mut object) = cx.until_interrupted(R::read(cx, query)).await? {
            let as_read = untyped(&object)?;
            anticipate(&mut object);
            let object = untyped(&object)?;
            let anticipated = members(Some(&object)).filter(|(name, value)| as_read.get(name) != Some(value));
            let anticipated = anticipated.map(|(name, _)| name.clone()).collect();
            // It is kept through the waits that follow, and its nulls would be much of it.
            let object = tidy(Shape::shared::<R>(), object, Side::Outputs);
            self.read_back = Some(ReadBack { object, anticipated });
        }
        Ok(())
    }

    /// Says that a string which no reading shows may have been written. If the update then fails, the next one sends
    /// it whatever the program says. The rule `resent_in_doubt` does the same.
    pub fn may_have_written(&mut self, path: Path) {
        self.in_doubt.push(path);
    }

    /// Says that a step after the read-back has failed to set a top-level property. It is then still to be done, and
    /// does not count as a value that the server will not take.
    pub fn still_owes(&mut self, property: &str) {
        if let Some(read_back) = &mut self.read_back {
            read_back.anticipated.push(property.to_owned());
        }
    }

    /// The target, with what the resource has noted in `progress`.
    pub(crate) fn after_success(&self) -> Result<Value> {
        Ok(with_notes(untyped(&self.target)?, untyped(&self.live)?, untyped(&self.progress)?))
    }
}

/// `target` with the properties in which `progress` differs from `live`.
fn with_notes(mut target: Value, live: Value, progress: Value) -> Value {
    for (name, noted) in members(Some(&progress)).filter(|(name, noted)| live[name] != **noted) {
        put(&mut target, name, Some(noted.clone()).filter(|noted| !noted.is_null()));
    }
    for (name, _) in members(Some(&live)).filter(|(name, was)| !was.is_null() && progress.get(name).is_none())
    {
        put(&mut target, name, None);
    }
    target
}
