//! The dynamic object tree, the table that describes it, and the traits of the typed views over it.

mod convert;
mod object;
mod path;
mod table;
mod value;

pub use convert::{Arg, Args, Is, Item, Items, Managed, Method, Reply, TaskMethod, View};
pub use object::Object;
pub(crate) use object::Unknown;
pub(crate) use path::{PropertyPath, overlaps};
pub use table::{ApiVersion, TypeId};
pub(crate) use table::{Field, Kind, Service, Signature};
pub use value::{Element, MoRef, Timestamp, Value};
