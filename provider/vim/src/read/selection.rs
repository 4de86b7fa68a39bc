//! Which properties of which type a reader or watcher wants.

use crate::model::{ApiVersion, MoRef, Object, PropertyPath, TypeId, Value};
use crate::types::{ObjectSpec, PropertyFilterSpec, PropertySpec, TraversalSpec};
use crate::{Error, Result};

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    ty: TypeId,
    /// Sorted, with no path inside another.
    pub paths: Vec<String>,
}

impl Selection {
    /// Leaves out what the server is too old to have, since asking for it would fail the whole read.
    pub fn new(ty: TypeId, paths: &[&str], version: ApiVersion) -> Result<Self> {
        let mut known = Vec::new();
        for &path in paths {
            if PropertyPath::resolve(ty, path)?.since <= version.max(ApiVersion::OLDEST) {
                known.push(path.to_owned());
            }
        }
        known.sort();
        known.dedup_by(|later, earlier| crate::model::overlaps(later, earlier));
        Ok(Self { ty, paths: known })
    }

    pub fn check(&self, object: &MoRef) -> Result<()> {
        match TypeId::named(&object.kind) {
            Some(kind) if !kind.is(self.ty) => {
                Err(Error::BadRequest(format!("{object} is not a {}", self.ty.name())))
            }
            _ => Ok(()),
        }
    }

    /// Whether one object can be of both selections' types.
    pub fn shares_objects(&self, other: &Self) -> bool {
        self.ty.is(other.ty) || other.ty.is(self.ty)
    }

    pub fn covers(&self, path: &str) -> bool {
        self.paths.iter().any(|wanted| crate::model::overlaps(wanted, path))
    }

    /// The object with no property set yet.
    pub fn blank(&self, object: &MoRef) -> Object {
        Object::method(TypeId::named(&object.kind).filter(|kind| kind.is(self.ty)).unwrap_or(self.ty), object)
    }

    /// Takes from a property that the server reported whatever part of it is wanted.
    pub fn assign(&self, object: &mut Object, path: &str, value: Option<&Value>) {
        if !self.covers(path) {
            return;
        }
        let Ok(reported) = PropertyPath::resolve(object.ty, path) else { return };
        if self.paths.iter().any(|wanted| wanted.len() <= path.len() && crate::model::overlaps(wanted, path))
        {
            return reported.set(object, value.cloned());
        }
        // Another reader of the same request asked for a parent property.
        let mut whole = Object::new(object.ty);
        reported.set(&mut whole, value.cloned());
        for wanted in self.paths.iter().filter(|wanted| crate::model::overlaps(wanted, path)) {
            if let Ok(wanted) = PropertyPath::resolve(object.ty, wanted) {
                wanted.set(object, wanted.get(&whole).cloned());
            }
        }
    }

    pub fn filter(&self) -> PropertyFilterSpec {
        let properties = PropertySpec::new().with_type(self.ty.name()).with_path_set(&self.paths);
        PropertyFilterSpec::new().with_prop_set([properties])
    }

    /// Selects the objects that a property of `from` refers to.
    pub fn filter_through(&self, from: &MoRef, property: &str) -> PropertyFilterSpec {
        let step = TraversalSpec::new().with_type(&from.kind).with_path(property).with_skip(false);
        self.filter()
            .with_object_set([ObjectSpec::new().with_obj(from).with_skip(true).with_select_set([step])])
    }
}
