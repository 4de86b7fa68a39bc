//! A small, bounded XML tree. Names are compared without their prefixes, which writers choose freely.

use std::ops::Range;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::{Error, Result, bail};

const MAX_DEPTH: usize = 64;
const MAX_ELEMENTS: usize = 100_000;
const MAX_ATTRIBUTES: usize = 256;

pub(super) struct Element {
    /// The name as written, prefix included.
    pub tag: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// The element's text as written, references unresolved.
    raw_text: String,
    /// Where the start tag is in the document.
    pub span: Range<usize>,
}

pub(super) fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl Element {
    /// OVF 0.9 wrote `<Section xsi:type="ovf:DiskSection_Type">` for `<DiskSection>`.
    pub fn name(&self) -> &str {
        match (local(&self.tag), self.attribute("type")) {
            ("Section" | "Content", Some(kind)) => local(kind).trim_end_matches("_Type"),
            (name, _) => name,
        }
    }

    pub fn attributes<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let matches = move |key: &str| local(key) == name && !key.starts_with("xmlns");
        self.attributes.iter().filter(move |(key, _)| matches(key)).map(|(_, value)| value.as_str())
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes(name).next()
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        let missing = || Error::new(format!("a <{}> in the descriptor has no {name} attribute", self.name()));
        self.attribute(name).ok_or_else(missing)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.attribute(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true") || value == "1")
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name() == name)
    }

    /// The children called `name` of every child called `section`.
    pub fn within<'a>(&'a self, section: &'a str, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.all(section).flat_map(move |section| section.all(name))
    }

    pub fn text_of(&self, child: &str) -> Option<String> {
        let raw = self.all(child).next()?.raw_text.trim();
        Some(quick_xml::escape::unescape(raw).map_or_else(|_| raw.into(), Into::into))
    }
}

pub(super) fn parse(text: &str) -> Result<Element> {
    let mut reader = Reader::from_str(text);
    let malformed = |at: u64, why: &dyn std::fmt::Display| {
        let line = 1 + text.bytes().take(at as usize).filter(|&byte| byte == b'\n').count();
        Error::new(format!("the descriptor is not well-formed XML at line {line}: {why}"))
    };
    let (mut open, mut count) = (Vec::<Element>::new(), 0);
    loop {
        let start = reader.buffer_position();
        let event = reader.read_event().map_err(|error| malformed(reader.error_position(), &error))?;
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            count += 1;
            if open.len() >= MAX_DEPTH {
                bail!("the descriptor nests elements more than {MAX_DEPTH} deep");
            }
            if count > MAX_ELEMENTS {
                bail!("the descriptor has more than {MAX_ELEMENTS} elements");
            }
            let span = start as usize..reader.buffer_position() as usize;
            open.push(element(tag, span).map_err(|why| malformed(start, &why))?);
        }
        match event {
            Event::End(_) | Event::Empty(_) => match (open.pop(), open.last_mut()) {
                (Some(child), Some(parent)) => parent.children.push(child),
                (Some(root), None) => return Ok(root),
                (None, _) => return Err(malformed(start, &"an end tag without a start")),
            },
            Event::Text(raw) => append(&mut open, &raw),
            Event::CData(literal) => append(&mut open, &escape(&literal)),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                quick_xml::escape::unescape(&reference).map_err(|error| malformed(start, &error))?;
                append(&mut open, &reference);
            }
            Event::DocType(_) => {
                bail!(
                    "the descriptor has a DOCTYPE, which can declare entities and is not allowed; remove it"
                )
            }
            Event::Eof => return Err(malformed(start, &"the document ends early")),
            _ => {}
        }
    }
}

fn append(open: &mut [Element], raw: &str) {
    if let Some(element) = open.last_mut() {
        element.raw_text += raw;
    }
}

fn element(tag: &BytesStart, span: Range<usize>) -> std::result::Result<Element, String> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        if attributes.len() == MAX_ATTRIBUTES {
            return Err(format!("an element has more than {MAX_ATTRIBUTES} attributes"));
        }
        let attribute = attribute.map_err(|error| error.to_string())?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?;
        attributes.push((attribute.key.0.into(), value.into_owned()));
    }
    Ok(Element { tag: tag.name().0.into(), attributes, children: Vec::new(), raw_text: String::new(), span })
}

/// Escapes white space too, which a parser would turn into plain spaces in an attribute.
pub(super) fn escape(text: &str) -> String {
    quick_xml::escape::escape(text).replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;")
}
