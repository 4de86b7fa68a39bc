use crate::server::*;
use vim::Error;
use vim::types::VirtualMachine;

async fn refusal(reply: Vec<u8>) -> String {
    let server = Server::start(move |request| match request.method.as_str() {
        "RetrievePropertiesEx" => Answer::Bytes(reply.clone()),
        _ => Answer::Default,
    })
    .await;
    match server.client().read::<VirtualMachine>(&vm("a"), &["name"]).await {
        Err(Error::BadReply(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn oversized_deep_and_self_expanding_replies_are_refused() {
    assert!(
        refusal(b"HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n".into()).await.contains("64 MiB")
    );
    assert!(
        refusal([b"HTTP/1.1 200 OK\r\n\r\n", &vec![b' '; 65 << 20][..]].concat()).await.contains("64 MiB")
    );
    for level in ["<unknown>", r#"<val xsi:type="DynamicProperty">"#] {
        let deep = envelope(&format!("<R><returnval><objects><propSet>{}", level.repeat(10_000)));
        assert!(refusal(http(200, "", deep.as_bytes())).await.contains("200 levels"));
    }
    let entities = format!(r#"<!DOCTYPE e [<!ENTITY a "b">]>{}"#, envelope("<R>&a;</R>"));
    assert!(refusal(http(200, "", entities.as_bytes())).await.contains("not a SOAP message"));
}

const SPLINTERS: [&[u8]; 16] = [
    b"<",
    b">",
    b"/",
    b"\"",
    b"&",
    b"&#0;",
    b"&#x110000;",
    b"\xff",
    b":",
    b"-",
    b"99999999999999999999",
    b"<![CDATA[",
    b" xmlns=\"\"",
    b" xsi:nil=\"true\"",
    b"ArrayOf",
    b"</val>",
];
const TYPES: [&str; 8] = [
    "ArrayOfAnyType",
    "xsd:anyType",
    "Login",
    "VirtualMachine",
    "xsd:dateTime",
    "xsd:base64Binary",
    "Event",
    "",
];

/// The seed's mutation of a sound reply.
fn mutated(seed: usize) -> Vec<u8> {
    let mut state = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let config = r#"<name>a&amp;b</name><createDate>2024-01-01T00:00:00Z</createDate><template>false</template>
        <hardware><numCPU>2</numCPU><device xsi:type="VirtualDisk"><key>1</key><novel>x</novel></device></hardware>
        <extraConfig><key>k</key><value xsi:type="xsd:int">1</value></extraConfig>"#;
    let content =
        property("config", "VirtualMachineConfigInfo", config) + &named("a") + &missing("guest", "NotFound");
    let mut text = envelope(&format!("<R><returnval>{}</returnval></R>", object(&vm("a"), &content)));
    if below(3) == 0 {
        let victim =
            ["VirtualDisk", "xsd:int", "VirtualMachineConfigInfo", "xsd:string", "NotFound"][below(5)];
        text = text.replace(victim, TYPES[below(TYPES.len())]);
    }
    let mut bytes = text.into_bytes();
    for _ in 0..below(3) {
        let start = below(bytes.len());
        let end = bytes.len().min(start + below(40));
        match below(3) {
            0 => drop(bytes.drain(start..end)),
            1 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            _ => drop(bytes.splice(start..start, SPLINTERS[below(SPLINTERS.len())].to_vec())),
        }
    }
    bytes
}

#[tokio::test]
async fn mangled_replies_never_panic_or_pass_for_absence() {
    let server = Server::start(|request| match request.method.as_str() {
        "RetrievePropertiesEx" => Answer::Bytes(http(200, "", &mutated(request.nth))),
        _ => Answer::Default,
    })
    .await;
    let (vim, mut accepted) = (server.client(), 0);
    for seed in 0..1500 {
        // A panic while decoding would surface as `Closed`.
        match vim.try_read::<VirtualMachine>(&vm("a"), &["config.hardware", "config.name", "name"]).await {
            Ok(Some(read)) => accepted += usize::from(format!("{read:?}").contains("VirtualMachine")),
            Err(Error::BadReply(_) | Error::Fault(_)) => {}
            other => panic!("seed {seed}: {other:?}"),
        }
    }
    assert!((300..1200).contains(&accepted), "{accepted} replies were accepted");
}
