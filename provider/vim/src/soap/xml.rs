//! A pull parser for the little of XML that SOAP uses, with namespaces resolved and depth bounded.

use super::{ENVELOPE, XSD, XSI};
use crate::model::Element;
use crate::{Error, Result};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{QName, ResolveResult};
use quick_xml::{NsReader, XmlVersion};

/// The deepest nesting accepted. Snapshot trees, the deepest data, add one level for each snapshot.
const MAX_DEPTH: usize = 200;

pub(super) struct Parser<'a> {
    reader: NsReader<&'a [u8]>,
    depth: usize,
}

/// An opening tag, whose content is next in the parser.
pub(super) struct Start<'a> {
    tag: BytesStart<'a>,
    /// See [`Element::ty`].
    pub ty: Option<String>,
    pub ref_kind: Option<String>,
    pub nil: bool,
}

impl Start<'_> {
    pub fn name(&self) -> &str {
        self.tag.local_name().into_inner()
    }
}

pub(super) fn malformed(what: impl std::fmt::Display) -> Error {
    Error::BadReply(what.to_string())
}

/// Discards the parser's own message, because it quotes the input, which may hold secrets.
fn not_xml<E>(_: E) -> Error {
    malformed("it is not well-formed XML")
}

fn is_bound(resolved: ResolveResult<'_>, namespace: &str) -> bool {
    matches!(resolved, ResolveResult::Bound(bound) if bound.0 == namespace)
}

impl<'a> Parser<'a> {
    pub fn new(xml: &'a str) -> Self {
        let mut reader = NsReader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        Self { reader, depth: 0 }
    }

    /// The next child of the current element, or `None` at its end. Text on the way goes to `text`.
    fn advance(&mut self, mut text: Option<&mut String>) -> Result<Option<Start<'a>>> {
        loop {
            match (self.reader.read_event().map_err(not_xml)?, &mut text) {
                (Event::Start(tag), _) => return self.open(tag).map(Some),
                (Event::End(_), _) => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(None);
                }
                (Event::Text(part), Some(text)) => text.push_str(&part.xml10_content()),
                (Event::CData(part), Some(text)) => text.push_str(&part.xml10_content()),
                (Event::GeneralRef(entity), Some(text)) => {
                    match entity.resolve_char_ref().map_err(not_xml)? {
                        Some(character) => text.push(character),
                        None => text.push_str(resolve_predefined_entity(&entity).ok_or_else(|| not_xml(()))?),
                    }
                }
                (Event::DocType(_), _) => return Err(malformed("it is not a SOAP message")),
                (Event::Eof, _) => return Err(malformed("it ends early")),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: BytesStart<'a>) -> Result<Start<'a>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(malformed(format!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        let resolver = self.reader.resolver();
        let (mut ty, mut ref_kind, mut nil) = (None, None, false);
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(not_xml)?;
            let value = || attribute.normalized_value(XmlVersion::Implicit1_0).map_err(not_xml);
            let (namespace, name) = resolver.resolve_attribute(attribute.key);
            match (is_bound(namespace, XSI), name.into_inner()) {
                (true, "type") => {
                    let value = value()?;
                    let (namespace, name) = resolver.resolve_element(QName(&value));
                    // Go's encoder uses the prefix `xsd` without always declaring it.
                    let undeclared =
                        matches!(&namespace, ResolveResult::Unknown(_)) && value.starts_with("xsd:");
                    let prefix = if undeclared || is_bound(namespace, XSD) { "xsd:" } else { "" };
                    ty = Some([prefix, name.into_inner()].concat());
                }
                (true, "nil") => nil = matches!(&*value()?, "true" | "1"),
                (false, "type") if attribute.key.prefix().is_none() => ref_kind = Some(value()?.into_owned()),
                _ => {}
            }
        }
        Ok(Start { tag, ty, ref_kind, nil })
    }

    pub fn child(&mut self) -> Result<Option<Start<'a>>> {
        self.advance(None)
    }

    /// Whether the tag that was just opened is SOAP's own element of that name.
    pub fn is_soap(&self, start: &Start<'_>, name: &str) -> bool {
        start.name() == name && is_bound(self.reader.resolver().resolve_element(start.tag.name()).0, ENVELOPE)
    }

    /// The text in the rest of the current element.
    pub fn text(&mut self) -> Result<String> {
        let mut text = String::new();
        while self.advance(Some(&mut text))?.is_some() {
            self.skip()?;
        }
        Ok(text)
    }

    pub fn skip(&mut self) -> Result<()> {
        while self.child()?.is_some() {
            self.skip()?;
        }
        Ok(())
    }

    pub fn element(&mut self, start: Start<'_>) -> Result<Element> {
        let name = start.name().to_owned();
        let mut element = Element { name, ty: start.ty, ref_kind: start.ref_kind, ..Element::default() };
        while let Some(child) = self.advance(Some(&mut element.text))? {
            element.children.push(self.element(child)?);
        }
        if !element.children.is_empty() {
            element.text = String::new();
        }
        Ok(element)
    }
}

pub(crate) fn parse_document(xml: &str) -> Result<Element> {
    let mut parser = Parser::new(xml);
    let root = parser.child()?.ok_or_else(|| malformed("it is empty"))?;
    parser.element(root)
}
