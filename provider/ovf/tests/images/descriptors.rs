use std::collections::BTreeMap;
use std::path::Path;

use ovf::{Descriptor, Properties, environment};

use crate::support::{assert_refused, descriptor, noise, with_file};

/// Everything that a deployment takes from a descriptor.
fn summary(bytes: &[u8]) -> String {
    let parsed = Descriptor::parse(bytes).unwrap();
    let option = parsed.deployment_option(None).unwrap();
    let files: Vec<_> = parsed.files().iter().map(|file| &file.href).collect();
    let machine = (parsed.properties(option), parsed.adapter_networks(option));
    format!("{:?}", (files, parsed.networks(), option, machine))
}

fn respellings(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let declared = text.replacen("UTF-8", "UTF-16", 1);
    // Without a byte order mark, only a declaration shows that a document is UTF-16.
    let declaration =
        if text.starts_with("<?xml") { "" } else { r#"<?xml version="1.0" encoding="UTF-16"?>"# };
    let prefixed = text.replace("xmlns:ovf=", "xmlns:o=").replace("<ovf:", "<o:").replace("</ovf:", "</o:");
    vec![
        format!("\u{feff}{text}").into(),
        format!("\n{}", text.replace('\n', "\r\n")).into(),
        utf16(&format!("\u{feff}{declared}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        utf16(&format!("{declaration}{declared}"), u16::to_le_bytes),
        prefixed.replace(" ovf:", " o:").replace("rasd:", "r:").replace("xmlns:rasd", "xmlns:r").into(),
        declared.into(),
    ]
}

#[test]
#[ignore = "needs ../shared/real/ovf"]
fn real_descriptors_read_alike_in_every_spelling() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/real/ovf");
    let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        let expected = summary(text.as_bytes());
        assert_eq!(expected.contains("is a vApp"), text.contains("<VirtualSystemCollection"), "{path:?}");
        let parsed = Descriptor::parse(text.as_bytes()).unwrap();
        for bytes in respellings(&text).into_iter().chain([parsed.xml().into()]) {
            assert_eq!(summary(&bytes), expected, "{path:?}");
        }
        let properties = parsed.properties(parsed.deployment_option(None).unwrap()).unwrap_or_default();
        for property in properties.0.iter().filter(|property| !property.default.is_empty()) {
            properties.check(&property.key, &property.default, true).unwrap();
        }
    }
}

#[test]
fn the_server_gets_utf8_whatever_the_encoding() {
    let text = descriptor("", "");
    for bytes in respellings(&text) {
        let parsed = Descriptor::parse(&bytes).unwrap();
        assert_eq!(parsed.networks(), ["Büro & lab"]);
        assert!(parsed.xml().starts_with("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Envelope"));
    }
}

#[test]
fn another_encoding_is_refused_rather_than_misread() {
    let declared = descriptor("", "").replace("UTF-8", "ISO-8859-1");
    let latin1: Vec<_> = declared.chars().map(|c| c as u8).collect();
    assert_refused(Descriptor::parse(&latin1), "save it again as UTF-8");
    let unmarked: Vec<_> = "<Envelope/>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(Descriptor::parse(&unmarked), "not well-formed");
    let ascii = Descriptor::parse(declared.replace('ü', "&#252;").as_bytes()).unwrap();
    assert_eq!(ascii.networks(), ["Büro & lab"]);
}

#[test]
fn the_server_is_not_told_of_packing() {
    let packed = with_file(r#"ovf:href="a&amp;b" ovf:size="9" ovf:chunkSize="4" ovf:compression="gzip""#);
    let parsed = Descriptor::parse(&packed).unwrap();
    assert!(parsed.xml().contains(r#"<File ovf:id="f" ovf:href="a&amp;b"/>"#));
    assert!(parsed.xml_with_sizes(|_| Some(20)).contains(r#"ovf:href="a&amp;b" ovf:size="20"/>"#));
}

#[test]
fn unsafe_descriptors_are_refused() {
    let parse = |text: &str| Descriptor::parse(text.as_bytes());
    assert_refused(parse(r#"<!DOCTYPE a [<!ENTITY b "c">]><Envelope>&b;</Envelope>"#), "entities");
    assert_refused(parse("<Envelope>\n&b;</Envelope>"), "line 2");
    assert_refused(parse(&descriptor("", &"<a>".repeat(100))), "more than 64 deep");
    assert_refused(parse(&descriptor("", &"<a/>".repeat(100_001))), "more than 100000 elements");
    assert_refused(parse(&" ".repeat(9 << 20)), "larger than 8 MiB");
    assert_refused(parse("<Envelope><References>"), "ends early");
    assert_refused(parse("<domain/>"), "not an OVF descriptor");
    for href in
        ["../d", "/d", "a/../../d", "%2e%2e/d", r"..\d", r"C:\d", "file:d", "http://image.invalid/d", ""]
    {
        assert_refused(Descriptor::parse(&with_file(&format!("ovf:href=\"{href}\""))), "outside the image");
    }
}

#[test]
fn damaged_descriptors_never_panic() {
    let text = with_file(r#"ovf:href="dü" ovf:size="9""#);
    let refused = noise(3000)
        .as_chunks()
        .0
        .iter()
        .filter(|&&[high, low, byte]| {
            let mut damaged = text.clone();
            damaged[usize::from(u16::from_be_bytes([high, low])) % text.len()] = byte;
            Descriptor::parse(&damaged).map(|parsed| parsed.xml()).is_err()
        })
        .count();
    assert!((1..1000).contains(&refused));
}

fn properties(option: &str) -> Properties {
    let machine = r#"
      <ProductSection>
        <Property ovf:key="host" ovf:userConfigurable="true" ovf:qualifiers="MinLen(2),MaxLen(4)"/>
        <Property ovf:key="ssh" ovf:type="Boolean" ovf:userConfigurable="true" ovf:value="false"/>
        <Property ovf:key="port" ovf:type="uint8" ovf:userConfigurable="true" ovf:qualifiers="MinValue(5)" ovf:value="6">
          <Value ovf:configuration="l" ovf:value="60"/>
        </Property>
        <Property ovf:key="fixed" ovf:value="x" ovf:configuration="s"/>
      </ProductSection>
      <ProductSection ovf:class="vami" ovf:instance="one">
        <Property ovf:key="role" ovf:userConfigurable="true" ovf:qualifiers='ValueMap{"a, b", "c"}'/>
      </ProductSection>"#;
    Descriptor::parse(descriptor("", machine).as_bytes()).unwrap().properties(Some(option)).unwrap()
}

#[test]
fn refusals_list_the_valid_names() {
    let parsed = Descriptor::parse(descriptor("", "").as_bytes()).unwrap();
    assert_eq!(parsed.deployment_option(None).unwrap(), Some("l"));
    assert_refused(parsed.deployment_option(Some("m")), r#"it has: "s", "l""#);
    assert_refused(parsed.check_network("lab"), r#"it has: "Büro & lab""#);
    assert_refused(
        properties("s").check("hots", "ab", false),
        r#"are: "host", "ssh", "port", "vami.role.one""#,
    );
    assert_refused(properties("s").check("fixed", "y", false), "does not let users set");
    properties("s").check("fixed", "y", true).unwrap();
    assert_refused(properties("l").check("fixed", "y", true), "has no property");
}

#[test]
fn values_follow_types_and_qualifiers() {
    let properties = properties("s");
    for (name, value) in
        [("host", "äöüß"), ("ssh", "TRUE"), ("port", "255"), ("role", "a, b"), ("vami.role.one", "")]
    {
        properties.check(name, value, false).unwrap();
    }
    for (name, value, rule) in [
        ("host", "", "at least 2"),
        ("host", "abcde", "at most 4"),
        ("host", "a\u{1}", "control character"),
        ("ssh", "yes", "\"true\" or"),
        ("port", "256", "0 to 255"),
        ("port", "4", "at least 5"),
        ("role", "a", r#"one of "a, b", "c""#),
    ] {
        assert_refused(properties.check(name, value, false), rule);
    }
}

#[test]
fn the_environment_holds_defaults_and_exact_values() {
    let given = BTreeMap::from([("role".into(), "<\"a\">\n&".into())]);
    assert_eq!(properties("l").missing(&given), ["host"]);
    let platform = environment::Platform { kind: "VMware ESXi", version: "8.0.3", vendor: "VMware, Inc." };
    let document = environment::document(&platform, &properties("l").effective(&given));
    let lines: Vec<_> = document.lines().filter_map(|line| line.trim().strip_prefix("<Property ")).collect();
    let expected = [
        r#"oe:key="host" oe:value=""/>"#,
        r#"oe:key="port" oe:value="60"/>"#,
        r#"oe:key="ssh" oe:value="False"/>"#,
        r#"oe:key="vami.role.one" oe:value="&lt;&quot;a&quot;&gt;&#10;&amp;"/>"#,
    ];
    assert_eq!(lines, expected);
}
