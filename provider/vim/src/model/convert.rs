//! Conversions between Rust's types and the values in the tree.

use super::{MoRef, Object, Timestamp, TypeId, Value};
use bytemuck::TransparentWrapper;
use std::marker::PhantomData;

/// A typed view of an [`Object`], which costs nothing at run time.
pub trait View: TransparentWrapper<Object> + Sized + Send + Sync + 'static {
    /// The type that this is a view of.
    const TYPE: TypeId;

    /// Like bytemuck's `wrap`, which is costly to compile for each of so many types.
    #[doc(hidden)]
    fn from_object(object: Object) -> Self;

    /// The object that this is a view of.
    fn into_object(self) -> Object;

    /// [`Object::downcast`], for editing in place.
    fn downcast_mut<T: View>(&mut self) -> Option<&mut T> {
        let object = Self::peel_mut(self);
        object.is::<T>().then(|| object.view_mut())
    }
}

/// Says that `Self` is a `Base`, by identity or inheritance.
pub trait Is<Base> {}
impl<T: View> Is<T> for T {}

/// The view of a managed object's properties.
pub trait Managed: View {}

/// A method call, ready for [`crate::Vim::call`].
pub trait Method: View {
    /// What the call returns.
    type Output: Reply;
}

/// A method that starts a task, ready for [`crate::Vim::run`].
pub trait TaskMethod: Method {
    /// The result of the task.
    type Outcome: Reply + Send;
}

/// A type that a field can hold.
pub trait Item: Sized {
    /// What a getter hands out.
    type Ref<'a>;
    /// Borrows the value, if it is of this type.
    fn peek(value: &Value) -> Option<Self::Ref<'_>>;
    /// Takes the value, if it is of this type.
    fn take(value: Value) -> Option<Self>;
}

/// What a setter for a `T` accepts: a `T`, a subtype or a borrowed form, or an `Option` of those.
/// `None` unsets the field.
#[diagnostic::on_unimplemented(message = "this field holds a `{T}`, which a `{Self}` cannot become")]
pub trait Arg<T> {
    /// The value to store, or `None` to unset the field.
    fn into_value(self) -> Option<Value>;
}

/// What a setter for a list of `T` accepts: anything that yields [`Arg`]s.
pub trait Args<T> {
    /// The values to store.
    fn into_values(self) -> Vec<Value>;
}

/// What a method or task returns.
pub trait Reply: Sized {
    /// Converts what the server returned. Gives `None` if that is missing or of another type.
    fn from_reply(value: Option<Value>) -> Option<Self>;
}

impl<T, A: Arg<T>> Arg<T> for Option<A> {
    fn into_value(self) -> Option<Value> {
        self?.into_value()
    }
}

impl<T, I: IntoIterator<Item: Arg<T>>> Args<T> for I {
    fn into_values(self) -> Vec<Value> {
        self.into_iter().filter_map(Arg::into_value).collect()
    }
}

impl<Base: View, T: View + Is<Base>> Arg<Base> for T {
    fn into_value(self) -> Option<Value> {
        Some(self.into())
    }
}

impl<T: View> Item for T {
    type Ref<'a> = &'a T;

    fn peek(value: &Value) -> Option<&T> {
        if let Value::Object(object) = value { object.downcast() } else { None }
    }

    fn take(value: Value) -> Option<T> {
        match value {
            Value::Object(object) if object.is::<T>() => Some(T::from_object(object)),
            _ => None,
        }
    }
}

macro_rules! args {
    ($($field:ty: $argument:ty => |$value:ident| $convert:expr;)*) => {$(
        impl Arg<$field> for $argument {
            fn into_value(self) -> Option<Value> {
                let $value = self;
                Option::<Value>::from($convert)
            }
        }
    )*};
}

args! {
    String: &str => |string| Value::from(string);
    String: &&str => |string| Value::from(*string);
    String: &Option<String> => |string| string.as_deref().map(Value::from);
    MoRef: &Option<MoRef> => |moref| moref.clone().map(Value::Ref);
    Value: &str => |string| Value::from(string);
    Value: Value => |value| value;
    Value: &Value => |value| value.clone();
}

macro_rules! scalars {
    ($($variant:ident($ty:ty) as $peeked:ty = |$inner:ident| $peek:expr;)*) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self::$variant(value)
            }
        }

        args! {
            $ty: $ty => |value| Value::$variant(value);
            $ty: &$ty => |value| Value::$variant(value.to_owned());
            Value: $ty => |value| Value::$variant(value);
            Value: &$ty => |value| Value::$variant(value.to_owned());
        }

        impl Item for $ty {
            type Ref<'a> = $peeked;

            fn peek($inner: &Value) -> Option<Self::Ref<'_>> {
                $peek
            }

            fn take(value: Value) -> Option<Self> {
                match value {
                    Value::$variant(value) => Some(value),
                    other => Self::peek(&other).map(|peeked| peeked.to_owned()),
                }
            }
        }
    )*};
}

scalars! {
    Boolean(bool) as bool = |value| if let Value::Boolean(flag) = value { Some(*flag) } else { None };
    Byte(i8) as i8 = |value| integer(value);
    Short(i16) as i16 = |value| integer(value);
    Int(i32) as i32 = |value| integer(value);
    Long(i64) as i64 = |value| integer(value);
    Float(f32) as f32 = |value| if let Value::Float(number) = value { Some(*number) } else { None };
    Double(f64) as f64 = |value| if let Value::Double(number) = value { Some(*number) } else { None };
    DateTime(Timestamp) as Timestamp = |value| if let Value::DateTime(time) = value { Some(*time) } else { None };
    String(String) as &'a str = |value| value.as_str();
    Binary(Vec<u8>) as &'a [u8] = |value| if let Value::Binary(bytes) = value { Some(bytes) } else { None };
    Ref(MoRef) as &'a MoRef = |value| if let Value::Ref(moref) = value { Some(moref) } else { None };
}

fn integer<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    let wide = match *value {
        Value::Byte(number) => number.into(),
        Value::Short(number) => number.into(),
        Value::Int(number) => number.into(),
        Value::Long(number) => number,
        _ => return None,
    };
    wide.try_into().ok()
}

impl Item for Value {
    type Ref<'a> = &'a Value;

    fn peek(value: &Value) -> Option<&Value> {
        Some(value)
    }

    fn take(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl Reply for () {
    fn from_reply(_: Option<Value>) -> Option<()> {
        Some(())
    }
}

impl<T: Item> Reply for T {
    fn from_reply(value: Option<Value>) -> Option<T> {
        T::take(value?)
    }
}

impl<T: Item> Reply for Option<T> {
    fn from_reply(value: Option<Value>) -> Option<Self> {
        value.map_or(Some(None), |value| T::take(value).map(Some))
    }
}

impl<T: Item> Reply for Vec<T> {
    fn from_reply(value: Option<Value>) -> Option<Self> {
        match value {
            Some(Value::List(items)) => items.into_iter().map(T::take).collect(),
            single => single.into_iter().map(T::take).collect(),
        }
    }
}

/// The items of a list field.
pub struct Items<'a, T>(std::slice::Iter<'a, Value>, PhantomData<fn() -> T>);

impl<'a, T> Items<'a, T> {
    pub(super) fn new(values: &'a [Value]) -> Self {
        Self(values.iter(), PhantomData)
    }
}

impl<T> Clone for Items<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<'a, T: Item> Iterator for Items<'a, T> {
    type Item = T::Ref<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.find_map(T::peek)
    }
}

impl<T: Item> DoubleEndedIterator for Items<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.by_ref().rev().find_map(T::peek)
    }
}
