//! The OVF environment: the document from which a guest learns its properties.

use std::collections::BTreeMap;

use super::xml::escape;

const NAMESPACE: &str = "http://schemas.dmtf.org/ovf/environment/1";

/// The hypervisor, as the guest is told of it.
pub struct Platform<'a> {
    /// The product, such as `VMware ESXi`.
    pub kind: &'a str,
    /// The product's version.
    pub version: &'a str,
    /// The product's vendor.
    pub vendor: &'a str,
}

/// Lays the document out as vCenter does, a property to a line with the `oe` prefix, because many
/// appliances read it with `sed`.
pub fn document(platform: &Platform, values: &BTreeMap<String, String>) -> String {
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(),
        format!(r#"<Environment xmlns="{NAMESPACE}" xmlns:oe="{NAMESPACE}" oe:id="">"#),
        "   <PlatformSection>".into(),
        format!("      <Kind>{}</Kind>", escape(platform.kind)),
        format!("      <Version>{}</Version>", escape(platform.version)),
        format!("      <Vendor>{}</Vendor>", escape(platform.vendor)),
        "      <Locale>en</Locale>".into(),
        "   </PlatformSection>".into(),
        "   <PropertySection>".into(),
    ];
    for (key, value) in values {
        lines.push(format!(r#"         <Property oe:key="{}" oe:value="{}"/>"#, escape(key), escape(value)));
    }
    lines.push("   </PropertySection>\n</Environment>\n".into());
    lines.join("\n")
}
