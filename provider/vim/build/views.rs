//! Writes a typed view for each bound type. Every function here costs compile time thousands of times
//! over, so each is one call into `Object`, and types that are only ever read get fewer of them.

use crate::names;
use crate::table::{Field, Result, Table, Type};
use std::fmt::Write;

pub fn to_rust(table: &Table) -> Result<String> {
    let mut out = String::new();
    for (id, ty) in table.types.iter().enumerate().filter(|(_, ty)| ty.usage != "name") {
        declare(&mut out, table, id, ty)?;
        accessors(&mut out, table, id, ty)?;
    }
    for (name, values) in &table.enums {
        writeln!(out, "/// The known values of an enumeration. Servers may send others.")?;
        writeln!(out, "pub enum {name} {{}}\nimpl {name} {{")?;
        writeln!(out, "pub const VALUES: &[&str] = &{values:?};")?;
        for value in values {
            writeln!(out, "pub const {}: &str = {value:?};", names::snake(value).to_uppercase())?;
        }
        writeln!(out, "}}")?;
    }
    Ok(out)
}

fn rust_name(ty: &Type) -> String {
    if ty.method.is_some() { names::camel(ty.name) } else { ty.name.to_owned() }
}

fn declare(out: &mut String, table: &Table, id: usize, ty: &Type) -> Result<()> {
    let name = rust_name(ty);
    writeln!(out, "#[repr(transparent)] pub struct {name}(Object);")?;
    writeln!(out, "unsafe impl TransparentWrapper<Object> for {name} {{}}")?;
    writeln!(out, "impl crate::View for {name} {{ const TYPE: TypeId = TypeId({id});")?;
    writeln!(out, "#[inline] fn from_object(object: Object) -> Self {{ Self(object) }}")?;
    writeln!(out, "#[inline] fn into_object(self) -> Object {{ self.0 }} }}")?;
    let mut implement =
        |name_of_trait: &str, body: &str| writeln!(out, "impl {name_of_trait} for {name} {{ {body} }}");
    implement("Clone", "#[inline] fn clone(&self) -> Self { Self(self.0.clone()) }")?;
    implement(
        "Debug",
        "#[inline] fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result { self.0.describe(f) }",
    )?;
    let base = ty.base.unwrap_or("Object");
    let (shared, unique) = if ty.base.is_some() { (".view()", ".view_mut()") } else { ("", "") };
    let (by_ref, by_mut) = if ty.base.is_some() { ("", "") } else { ("&", "&mut ") };
    implement(
        "Deref",
        &format!("type Target = {base}; #[inline] fn deref(&self) -> &{base} {{ {by_ref}self.0{shared} }}"),
    )?;
    if let Some(method) = &ty.method {
        implement("Method", &format!("type Output = {};", result_type(&method.result)))?;
        if let Some(outcome) = &method.outcome {
            implement("TaskMethod", &format!("type Outcome = {};", result_type(outcome)))?;
        }
        return Ok(());
    }
    implement("PartialEq", "#[inline] fn eq(&self, other: &Self) -> bool { self.0.eq(&other.0) }")?;
    if ty.usage == "write" {
        implement("Default", "#[inline] fn default() -> Self { Self::new() }")?;
        if ty.base.is_some() {
            let body =
                format!("#[inline] fn deref_mut(&mut self) -> &mut {base} {{ {by_mut}self.0{unique} }}");
            implement("DerefMut", &body)?;
        }
    }
    if ty.managed {
        implement("Managed", "")?;
    }
    for base in table.ancestors(ty).iter().map(|base| base.name) {
        writeln!(out, "impl Is<{base}> for {name} {{}}")?;
        writeln!(
            out,
            "impl From<{name}> for {base} {{ #[inline] fn from(sub: {name}) -> Self {{ Self(sub.0) }} }}"
        )?;
    }
    Ok(())
}

fn accessors(out: &mut String, table: &Table, id: usize, ty: &Type) -> Result<()> {
    writeln!(out, "impl {} {{", rust_name(ty))?;
    if ty.method.is_some() {
        writeln!(
            out,
            "#[inline] pub fn new(this: &MoRef) -> Self {{ Self(Object::method(TypeId({id}), this)) }}"
        )?;
    } else {
        writeln!(out, "#[inline] pub fn new() -> Self {{ Self(Object::new(TypeId({id}))) }}")?;
    }
    for (at, field) in bound_fields(table, ty) {
        builder(out, at, field)?;
        if ty.method.is_none() {
            getter(out, at, field)?;
        }
        if ty.method.is_none() && ty.usage == "write" {
            setters(out, at, field)?;
        }
    }
    // Deref reaches a base's other accessors, but a builder must return the subtype.
    if ty.usage == "write" || ty.managed {
        for (at, field) in table.ancestors(ty).into_iter().flat_map(|base| bound_fields(table, base)) {
            builder(out, at, field)?;
        }
    }
    Ok(writeln!(out, "}}")?)
}

fn bound_fields<'t, 'a>(table: &Table<'a>, ty: &'t Type<'a>) -> impl Iterator<Item = (usize, &'t Field<'a>)> {
    (table.first_field(ty)..)
        .zip(&ty.fields)
        .filter(|(_, field)| field.kind != "raw" && field.name != "_this")
}

fn item_type<'a>(field: &Field<'a>) -> &'a str {
    match field.kind {
        "boolean" => "bool",
        "byte" => "i8",
        "short" => "i16",
        "int" => "i32",
        "long" => "i64",
        "float" => "f32",
        "double" => "f64",
        "string" => "String",
        "dateTime" => "Timestamp",
        "binary" => "Vec<u8>",
        "ref" => "MoRef",
        "any" => "Value",
        "void" => "()",
        name => name,
    }
}

fn result_type(field: &Field) -> String {
    match item_type(field) {
        item if field.list => format!("Vec<{item}>"),
        item if field.required => item.to_owned(),
        item => format!("Option<{item}>"),
    }
}

/// The type of a setter's argument, and the method of `Object` that stores it.
fn argument(field: &Field) -> (String, String) {
    match item_type(field) {
        item if field.list => (format!("impl Args<{item}>"), format!("set_all::<{item}, _>")),
        item => (format!("impl Arg<{item}>"), format!("set::<{item}, _>")),
    }
}

fn builder(out: &mut String, at: usize, field: &Field) -> Result<()> {
    let (name, (argument, store)) = (names::snake(field.name), argument(field));
    let body = format!("Self(self.0.{}({at}, value))", store.replacen("set", "with", 1));
    Ok(writeln!(out, "#[inline] pub fn with_{name}(self, value: {argument}) -> Self {{ {body} }}")?)
}

fn getter(out: &mut String, at: usize, field: &Field) -> Result<()> {
    let (name, item) = (names::getter(field.name), item_type(field));
    let (result, get) = match item {
        _ if field.list => (format!("Items<'_, {item}>"), "items"),
        "String" => ("Option<&str>".to_owned(), "get"),
        "Vec<u8>" => ("Option<&[u8]>".to_owned(), "get"),
        "bool" | "i8" | "i16" | "i32" | "i64" | "f32" | "f64" | "Timestamp" => {
            (format!("Option<{item}>"), "get")
        }
        _ => (format!("Option<&{item}>"), "get"),
    };
    Ok(writeln!(out, "#[inline] pub fn {name}(&self) -> {result} {{ self.0.{get}::<{item}>({at}) }}")?)
}

fn setters(out: &mut String, at: usize, field: &Field) -> Result<()> {
    let (name, item, (argument, store)) = (names::snake(field.name), item_type(field), argument(field));
    writeln!(
        out,
        "#[inline] pub fn set_{name}(&mut self, value: {argument}) {{ self.0.{store}({at}, value) }}"
    )?;
    if field.list {
        let body = format!("self.0.push::<{item}, _>({at}, value)");
        writeln!(out, "#[inline] pub fn push_{name}(&mut self, value: impl Arg<{item}>) {{ {body} }}")?;
    } else if item == field.kind {
        writeln!(out, "#[inline] pub fn {name}_mut(&mut self) -> &mut {item} {{ self.0.child_mut({at}) }}")?;
    }
    Ok(())
}
