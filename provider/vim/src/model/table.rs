//! What the API's types look like on the wire.

use std::fmt;

include!(concat!(env!("OUT_DIR"), "/table.rs"));

/// Name, base (itself if none), count of inherited fields, and start and count of own fields in `FIELDS`.
struct Type(&'static str, u16, u16, u16, u16);

/// A data type, managed object type or method in the table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeId(pub(crate) u16);

pub(crate) struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub list: bool,
    pub required: bool,
    since: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    String,
    DateTime,
    Binary,
    Ref,
    Any,
    /// Has no bindings, and is carried as XML.
    Raw,
    Object(TypeId),
}

pub(crate) struct Signature {
    id: TypeId,
    pub service: Service,
    pub writes: bool,
    since: u32,
    pub result: Field,
}

/// A SOAP endpoint, each with a namespace of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    Vim,
    Pbm,
    Vsan,
}

impl Field {
    pub fn since(&self) -> ApiVersion {
        ApiVersion(self.since)
    }
}

impl Signature {
    pub fn since(&self) -> ApiVersion {
        ApiVersion(self.since)
    }
}

impl TypeId {
    pub(crate) fn named(name: &str) -> Option<Self> {
        TYPES.binary_search_by_key(&name, |ty| ty.0).ok().map(|id| Self(id as u16))
    }

    fn row(self) -> &'static Type {
        &TYPES[usize::from(self.0)]
    }

    /// The name on the wire.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// This type, then its bases.
    pub(crate) fn ancestry(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |id| Some(Self(id.row().1)).filter(|base| base != id))
    }

    pub(crate) fn is(self, base: Self) -> bool {
        self.ancestry().any(|id| id == base)
    }

    /// The index of the first field that the type itself declares, and those fields.
    fn own_fields(self) -> (u16, &'static [Field]) {
        let &Type(_, _, first, start, count) = self.row();
        (first, &FIELDS[usize::from(start)..usize::from(start + count)])
    }

    /// Every field with its index, inherited ones last.
    pub(crate) fn fields(self) -> impl Iterator<Item = (u16, &'static Field)> {
        self.ancestry().map(Self::own_fields).flat_map(|(first, fields)| (first..).zip(fields))
    }

    pub(crate) fn field_named(self, name: &str) -> Option<(u16, &'static Field)> {
        self.fields().find(|(_, field)| field.name == name)
    }

    /// Like `field_named`, and quick for a field at `from` or soon after it, since a reply has them in order.
    pub(crate) fn field_from(self, from: u16, name: &str) -> Option<(u16, &'static Field)> {
        let (first, fields) = self.ancestry().map(Self::own_fields).find(|(first, _)| *first <= from)?;
        let mut later = (from..).zip(fields.iter().skip(usize::from(from - first)));
        later.find(|(_, field)| field.name == name).or_else(|| self.field_named(name))
    }

    pub(crate) fn field(self, at: u16) -> Option<&'static Field> {
        let (first, fields) = self.ancestry().map(Self::own_fields).find(|(first, _)| *first <= at)?;
        fields.get(usize::from(at - first))
    }

    /// The index that follows the last field of the type in this ancestry that declares field `at`.
    pub(crate) fn end_of_level(self, at: u16) -> u16 {
        let level = self.ancestry().map(Self::own_fields).find(|(first, _)| *first <= at);
        level.map_or(at, |(first, fields)| first + fields.len() as u16)
    }

    pub(crate) fn signature(self) -> Option<&'static Signature> {
        METHODS.get(METHODS.binary_search_by_key(&self.0, |method| method.id.0).ok()?)
    }
}

/// A version of the vSphere API, such as 8.0.3.0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct ApiVersion(u32);

impl ApiVersion {
    /// The oldest supported version. The table records no first version below it.
    pub const OLDEST: Self = Self::new(7, 0, 0, 0);
    /// The version that the table was derived from.
    pub const NEWEST: Self = Self::new(9, 1, 1, 0);

    /// Makes a version from its four parts.
    pub const fn new(major: u8, minor: u8, update: u8, patch: u8) -> Self {
        Self(u32::from_be_bytes([major, minor, update, patch]))
    }

    /// Reads up to four numbers separated by dots. Missing parts are zero.
    pub fn parse(version: &str) -> Option<Self> {
        let mut parts = [0; 4];
        for (part, digits) in parts.iter_mut().zip(version.split('.')) {
            *part = digits.parse().ok()?;
        }
        Some(Self(u32::from_be_bytes(parts)))
    }
}

impl fmt::Display for ApiVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, update, patch] = self.0.to_be_bytes();
        write!(f, "{major}.{minor}.{update}.{patch}")
    }
}
