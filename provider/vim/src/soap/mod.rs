//! SOAP messages, written and read by the table.

mod decode;
mod encode;
mod xml;

pub(crate) use decode::decode_reply;
pub(crate) use encode::{Header, encode_request, write_element};
pub(crate) use xml::parse_document;

use crate::model::{Kind, Service};

const XSD: &str = "http://www.w3.org/2001/XMLSchema";
const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";

/// The built-in types: the name in `xsi:type`, and the name after `ArrayOf`.
const PRIMITIVES: [(Kind, &str, &str); 12] = [
    (Kind::String, "xsd:string", "String"),
    (Kind::Boolean, "xsd:boolean", "Boolean"),
    (Kind::Byte, "xsd:byte", "Byte"),
    (Kind::Short, "xsd:short", "Short"),
    (Kind::Int, "xsd:int", "Int"),
    (Kind::Long, "xsd:long", "Long"),
    (Kind::Float, "xsd:float", "Float"),
    (Kind::Double, "xsd:double", "Double"),
    (Kind::DateTime, "xsd:dateTime", "DateTime"),
    (Kind::Binary, "xsd:base64Binary", "Base64Binary"),
    (Kind::Ref, "ManagedObjectReference", "ManagedObjectReference"),
    (Kind::Any, "xsd:anyType", "AnyType"),
];

impl Service {
    pub fn namespace(self) -> &'static str {
        match self {
            Self::Vim => "urn:vim25",
            Self::Pbm => "urn:pbm",
            Self::Vsan => "urn:vsan",
        }
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Vim => "/sdk",
            Self::Pbm => "/pbm/sdk",
            Self::Vsan => "/vsanHealth",
        }
    }
}
