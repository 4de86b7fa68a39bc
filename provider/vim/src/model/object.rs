//! The one run-time representation of every data object, managed object and method call.

use super::{Arg, Args, Element, Item, Items, MoRef, TypeId, Value, View};
use crate::secrets::is_secret;
use std::fmt;
use std::sync::Arc;

/// An instance of some type of the API. Every view in [`crate::types`] dereferences to one.
#[derive(Clone, PartialEq)]
pub struct Object {
    /// The most derived type that the table knows.
    pub(crate) ty: TypeId,
    /// The fields that are set, in wire order. An empty list field counts as unset. Copies share them
    /// until one changes, since a VM's configuration passes through many hands.
    pub(crate) fields: Arc<Vec<(u16, Value)>>,
    pub(crate) unknown: Option<Box<Unknown>>,
}

/// What a server sent beyond the table.
#[derive(Clone, PartialEq, Default)]
pub(crate) struct Unknown {
    pub type_name: Option<String>,
    /// Each with the index of the known field that it goes before.
    pub elements: Vec<(u16, Element)>,
}

impl Object {
    /// The name of the object's actual type, which may be a subtype without bindings.
    pub fn type_name(&self) -> &str {
        self.unknown.as_ref().and_then(|unknown| unknown.type_name.as_deref()).unwrap_or(self.ty.name())
    }

    /// Whether the object is a `T` or one of its subtypes.
    pub fn is<T: View>(&self) -> bool {
        self.ty.is(T::TYPE)
    }

    /// The object as a `T`, if it is one.
    pub fn downcast<T: View>(&self) -> Option<&T> {
        self.is::<T>().then(|| self.view())
    }

    /// Whether no field is set.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.unknown.as_ref().is_none_or(|unknown| unknown.elements.is_empty())
    }

    pub(crate) fn new(ty: TypeId) -> Self {
        Self { ty, fields: Arc::default(), unknown: None }
    }

    /// A method call or a managed object, whose first field is the reference to its target.
    pub(crate) fn method(ty: TypeId, this: &MoRef) -> Self {
        Self { ty, fields: Arc::new(vec![(0, Value::Ref(this.clone()))]), unknown: None }
    }

    pub(crate) fn target(&self) -> Option<&MoRef> {
        self.get::<MoRef>(0)
    }

    pub(crate) fn view<T: View>(&self) -> &T {
        T::wrap_ref(self)
    }

    pub(crate) fn view_mut<T: View>(&mut self) -> &mut T {
        T::wrap_mut(self)
    }

    pub(crate) fn fields_mut(&mut self) -> &mut Vec<(u16, Value)> {
        Arc::make_mut(&mut self.fields)
    }

    fn position(&self, at: u16) -> Result<usize, usize> {
        self.fields.binary_search_by_key(&at, |(index, _)| *index)
    }

    pub(crate) fn value(&self, at: u16) -> Option<&Value> {
        self.position(at).ok().map(|found| &self.fields[found].1)
    }

    pub(crate) fn store(&mut self, at: u16, value: Option<Value>) {
        let is_list = || self.ty.field(at).is_some_and(|field| field.list);
        match (self.position(at), value.filter(|value| !(value.as_slice().is_empty() && is_list()))) {
            (Ok(found), Some(value)) => self.fields_mut()[found].1 = value,
            (Ok(found), None) => drop(self.fields_mut().remove(found)),
            (Err(gap), Some(value)) => self.fields_mut().insert(gap, (at, value)),
            (Err(_), None) => {}
        }
    }

    pub(crate) fn append(&mut self, at: u16, item: Value) {
        match self.position(at).map(|found| &mut self.fields_mut()[found].1) {
            Ok(Value::List(items)) => items.push(item),
            _ => self.store(at, Some(Value::List(vec![item]))),
        }
    }

    /// The object in a field, which gets an empty `ty` first if it holds none.
    pub(crate) fn child(&mut self, at: u16, ty: TypeId) -> &mut Object {
        if !matches!(self.value(at), Some(Value::Object(_))) {
            self.store(at, Some(Value::Object(Self::new(ty))));
        }
        match self.position(at).map(|found| &mut self.fields_mut()[found].1) {
            Ok(Value::Object(child)) => child,
            _ => unreachable!("the field was filled above"),
        }
    }

    pub(crate) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct(self.type_name());
        for (at, value) in self.fields.iter() {
            let name = self.ty.field(*at).map_or("?", |field| field.name);
            out.field(name, if is_secret(name) { &"(removed)" } else { value });
        }
        out.finish()
    }
}

/// What the generated accessors call.
impl Object {
    pub(crate) fn get<T: Item>(&self, at: u16) -> Option<T::Ref<'_>> {
        T::peek(self.value(at)?)
    }

    pub(crate) fn items<T: Item>(&self, at: u16) -> Items<'_, T> {
        Items::new(self.value(at).map_or(&[], Value::as_slice))
    }

    pub(crate) fn set<T, A: Arg<T>>(&mut self, at: u16, value: A) {
        self.store(at, value.into_value());
    }

    pub(crate) fn set_all<T, A: Args<T>>(&mut self, at: u16, values: A) {
        self.store(at, Some(Value::List(values.into_values())));
    }

    pub(crate) fn with<T, A: Arg<T>>(mut self, at: u16, value: A) -> Self {
        self.set(at, value);
        self
    }

    pub(crate) fn with_all<T, A: Args<T>>(mut self, at: u16, values: A) -> Self {
        self.set_all(at, values);
        self
    }

    pub(crate) fn push<T, A: Arg<T>>(&mut self, at: u16, item: A) {
        if let Some(item) = item.into_value() {
            self.append(at, item);
        }
    }

    pub(crate) fn child_mut<T: View>(&mut self, at: u16) -> &mut T {
        self.child(at, T::TYPE).view_mut()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(f)
    }
}
