//! SOAP messages, written and read by the table.

mod decode;
mod encode;
mod xml;

pub(crate) use decode::decode_reply;
pub(crate) use encode::{Header, encode_request, is_xml_char, write_element};
pub(crate) use xml::parse_document;

use crate::model::{ApiVersion, Kind, Service};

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

/// vSAN names its API versions apart: the one that each vSphere release brought, newest first.
const VSAN_VERSIONS: [(ApiVersion, &str); 10] = [
    (ApiVersion::new(9, 1, 0, 0), "9.1.0.0"),
    (ApiVersion::new(9, 0, 0, 0), "9.0.0.0"),
    (ApiVersion::new(8, 0, 3, 0), "8.0.0.4"),
    (ApiVersion::new(8, 0, 2, 0), "8.0.0.3"),
    (ApiVersion::new(8, 0, 1, 0), "8.0.0.2"),
    (ApiVersion::new(8, 0, 0, 1), "8.0.0.1"),
    (ApiVersion::new(7, 0, 3, 0), "vSAN 7.0U3"),
    (ApiVersion::new(7, 0, 2, 0), "vSAN 7.0U2"),
    (ApiVersion::new(7, 0, 1, 0), "vSAN 7.0U1"),
    (ApiVersion::OLDEST, "7.0"),
];

impl Service {
    /// The `SOAPAction` for a server whose vim version is `version`, spelt `version_id`.
    pub fn action(self, version: ApiVersion, version_id: &str) -> String {
        let own = VSAN_VERSIONS.iter().find(|(since, _)| self == Self::Vsan && *since <= version);
        format!("\"{}/{}\"", self.namespace(), own.map_or(version_id, |(_, id)| id))
    }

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
