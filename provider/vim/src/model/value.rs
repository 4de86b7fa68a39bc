//! The values that fields hold.

use super::{Item, Items, Managed, Object, TypeId, View};
use std::fmt;

/// An `xsd:dateTime`.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// Names a managed object on the server.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct MoRef {
    /// The type, such as `VirtualMachine`.
    pub kind: String,
    /// The managed object id, such as `vm-42`.
    pub id: String,
}

impl MoRef {
    /// A reference to the object of this type and id.
    pub fn new(kind: impl Into<String>, id: impl Into<String>) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    /// A reference to the `T` with this id.
    pub fn of<T: Managed>(id: impl Into<String>) -> Self {
        Self::new(T::TYPE.name(), id)
    }

    /// Whether this refers to a `T` or to one of its subtypes.
    pub fn is<T: Managed>(&self) -> bool {
        TypeId::named(&self.kind).is_some_and(|kind| kind.is(T::TYPE))
    }
}

impl fmt::Display for MoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

/// Any value of the API, as found in a field of type `anyType`.
#[derive(Clone, PartialEq, Debug)]
pub enum Value {
    /// An `xsd:boolean`.
    Boolean(bool),
    /// An `xsd:byte`.
    Byte(i8),
    /// An `xsd:short`.
    Short(i16),
    /// An `xsd:int`.
    Int(i32),
    /// An `xsd:long`.
    Long(i64),
    /// An `xsd:float`.
    Float(f32),
    /// An `xsd:double`.
    Double(f64),
    /// An `xsd:string`.
    String(String),
    /// An `xsd:dateTime`.
    DateTime(Timestamp),
    /// An `xsd:base64Binary`, decoded.
    Binary(Vec<u8>),
    /// A managed object reference.
    Ref(MoRef),
    /// A data object.
    Object(Object),
    /// An array.
    List(Vec<Value>),
    /// An enumeration's member, or something without bindings.
    Raw(Box<Element>),
}

impl Value {
    /// The value, if it is a `T`: `get::<i32>()`, `get::<MoRef>()`, `get::<VirtualDisk>()`.
    pub fn get<T: Item>(&self) -> Option<T::Ref<'_>> {
        T::peek(self)
    }

    /// The string, or the name of an enumeration's member.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(string) => Some(string),
            Self::Raw(element) if element.children.is_empty() => Some(&element.text),
            _ => None,
        }
    }

    /// The `T`s in a list.
    pub fn items<T: Item>(&self) -> Items<'_, T> {
        Items::new(self.as_slice())
    }

    pub(crate) fn as_slice(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }
}

impl From<&str> for Value {
    fn from(string: &str) -> Self {
        Self::String(string.to_owned())
    }
}

impl<T: View> From<T> for Value {
    fn from(view: T) -> Self {
        Self::Object(view.into_object())
    }
}

/// XML that the bindings do not describe, kept so that it can be sent back unchanged.
#[derive(Clone, PartialEq, Default)]
pub struct Element {
    pub(crate) name: String,
    /// The `xsi:type`, with the prefix `xsd:` if it is one of XML Schema's own.
    pub(crate) ty: Option<String>,
    /// The `type` attribute of a managed object reference.
    pub(crate) ref_kind: Option<String>,
    pub(crate) text: String,
    pub(crate) children: Vec<Element>,
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.ty.as_ref().unwrap_or(&self.name))
    }
}
