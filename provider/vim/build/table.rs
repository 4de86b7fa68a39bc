//! Reads the table that `bindings/derive.py` writes and describes.

use std::{collections::HashMap, error::Error, fmt::Write};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Table<'a> {
    /// Sorted by name, so that a type's position is its id.
    pub types: Vec<Type<'a>>,
    pub enums: Vec<(&'a str, Vec<&'a str>)>,
    ids: HashMap<&'a str, usize>,
}

pub struct Type<'a> {
    pub name: &'a str,
    pub base: Option<&'a str>,
    pub usage: &'a str,
    pub managed: bool,
    pub method: Option<Method<'a>>,
    pub fields: Vec<Field<'a>>,
}

pub struct Method<'a> {
    service: &'a str,
    effect: &'a str,
    since: &'a str,
    pub result: Field<'a>,
    pub outcome: Option<Field<'a>>,
}

pub struct Field<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub list: bool,
    pub required: bool,
    since: &'a str,
}

impl<'a> Field<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, text) = text.split_once(':').unwrap_or(("returnval", text));
        let (text, since) = text.split_once('@').unwrap_or((text, "-"));
        let kind = text.trim_end_matches(['*', '+', '?']);
        Self { name, kind, list: text.ends_with(['*', '+']), required: !text.ends_with(['*', '?']), since }
    }
}

impl<'a> Table<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (mut types, mut enums) = (Vec::new(), Vec::new());
        let fields = |texts: &[&'a str]| texts.iter().map(|text| Field::parse(text)).collect();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["enum", name, ref values @ ..] => enums.push((name, values.to_vec())),
                [kind @ ("data" | "managed"), name, base, usage, ref rest @ ..] => {
                    let (base, managed) = ((base != "-").then_some(base), kind == "managed");
                    types.push(Type { name, base, usage, managed, method: None, fields: fields(rest) });
                }
                ["method", name, service, effect, since, result, outcome, ref rest @ ..] => {
                    let outcome = (outcome != "-").then(|| Field::parse(outcome));
                    let method =
                        Some(Method { service, effect, since, result: Field::parse(result), outcome });
                    let fields = fields(rest);
                    types.push(Type { name, base: None, usage: "write", managed: false, method, fields });
                }
                _ => return Err(format!("malformed line in the table: {line}").into()),
            }
        }
        types.sort_by_key(|ty| ty.name);
        let ids = types.iter().enumerate().map(|(id, ty)| (ty.name, id)).collect();
        Ok(Self { types, enums, ids })
    }

    /// The type's bases, nearest first.
    pub fn ancestors(&self, ty: &Type<'a>) -> Vec<&Type<'a>> {
        let base = |ty: &Type<'a>| Some(&self.types[*self.ids.get(ty.base?)?]);
        std::iter::successors(base(ty), |ty| base(ty)).collect()
    }

    /// The index of the type's first own field, which follows all inherited ones.
    pub fn first_field(&self, ty: &Type<'a>) -> usize {
        self.ancestors(ty).iter().map(|base| base.fields.len()).sum()
    }

    pub fn to_rust(&self) -> Result<String> {
        let (mut types, mut fields, mut methods) = (String::new(), String::new(), String::new());
        let (mut field_count, mut method_count) = (0, 0);
        for (id, ty) in self.types.iter().enumerate() {
            let base = ty.base.and_then(|base| self.ids.get(base)).unwrap_or(&id);
            let (name, first, count) = (ty.name, self.first_field(ty), ty.fields.len());
            writeln!(types, "Type({name:?}, {base}, {first}, {field_count}, {count}),")?;
            for field in &ty.fields {
                writeln!(fields, "{},", self.field_to_rust(field))?;
            }
            field_count += count;
            if let Some(method) = &ty.method {
                writeln!(
                    methods,
                    "Signature {{ id: TypeId({id}), service: Service::{}, writes: {}, since: {}, result: {} }},",
                    crate::names::camel(method.service),
                    method.effect == "writes",
                    version(method.since),
                    self.field_to_rust(&method.result),
                )?;
                method_count += 1;
            }
        }
        Ok(format!(
            "static TYPES: [Type; {}] = [\n{types}];\n\
             static FIELDS: [Field; {field_count}] = [\n{fields}];\n\
             static METHODS: [Signature; {method_count}] = [\n{methods}];\n",
            self.types.len()
        ))
    }

    fn field_to_rust(&self, field: &Field<'a>) -> String {
        let Field { name, list, required, .. } = field;
        let kind = match self.ids.get(field.kind) {
            Some(id) => format!("Object(TypeId({id}))"),
            None if field.kind == "void" => "Raw".to_owned(),
            None => crate::names::camel(field.kind),
        };
        let since = version(field.since);
        format!(
            "Field {{ name: {name:?}, kind: Kind::{kind}, list: {list}, required: {required}, since: {since} }}"
        )
    }
}

/// A version packed as `ApiVersion` packs it, one byte for each part.
fn version(text: &str) -> u32 {
    let parts = text.split('.').map(|part| part.parse().unwrap_or(0)).chain(std::iter::repeat(0));
    parts.take(4).fold(0, |packed, part: u32| packed << 8 | part)
}
