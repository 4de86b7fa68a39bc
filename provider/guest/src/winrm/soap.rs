//! The messages of a remote shell, as in [MS-WSMV].

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::shell::random;
use crate::{Error, Result, Stream};

/// The smallest limit that a default Windows has. It covers the whole XML.
pub(super) const ENVELOPE_LIMIT: usize = 153_600;
/// Input per Send, which leaves 3,600 bytes for the XML around its base64.
pub(super) const SEND_BYTES: usize = 112_500;
/// How long the server may hold a request before it answers that nothing happened.
pub(super) const OPERATION_SECONDS: u64 = 20;

const SHELL: &str = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell";
const TRANSFER: &str = "http://schemas.xmlsoap.org/ws/2004/09/transfer";

pub(super) enum Request<'a> {
    Create,
    Command { shell: &'a str, line: &'a str },
    Send { shell: &'a str, command: &'a str, bytes: &'a [u8], end: bool },
    Receive { shell: &'a str, command: &'a str },
    Terminate { shell: &'a str, command: &'a str },
    Delete { shell: &'a str },
}

impl Request<'_> {
    pub fn envelope(&self, url: &str) -> Result<String> {
        let (action, shell, options, body): (_, _, &[_], _) = match *self {
            Self::Create => (
                format!("{TRANSFER}/Create"),
                None,
                &[("WINRS_CODEPAGE", "65001")],
                "<rsp:Shell><rsp:InputStreams>stdin</rsp:InputStreams>\
                 <rsp:OutputStreams>stdout stderr</rsp:OutputStreams></rsp:Shell>"
                    .to_owned(),
            ),
            Self::Command { shell, line } => {
                let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
                let body = format!(
                    "<rsp:CommandLine><rsp:Command>{}</rsp:Command><rsp:Arguments>{}</rsp:Arguments></rsp:CommandLine>",
                    escape(program),
                    escape(arguments)
                );
                let options = &[("WINRS_CONSOLEMODE_STDIN", "FALSE"), ("WINRS_SKIP_CMD_SHELL", "FALSE")];
                (format!("{SHELL}/Command"), Some(shell), options, body)
            }
            Self::Send { shell, command, bytes, end } => {
                let body = format!(
                    r#"<rsp:Send><rsp:Stream Name="stdin" CommandId="{}" End="{end}">{}</rsp:Stream></rsp:Send>"#,
                    escape(command),
                    STANDARD.encode(bytes)
                );
                (format!("{SHELL}/Send"), Some(shell), &[], body)
            }
            Self::Receive { shell, command } => {
                let body = format!(
                    r#"<rsp:Receive><rsp:DesiredStream CommandId="{}">stdout stderr</rsp:DesiredStream></rsp:Receive>"#,
                    escape(command)
                );
                (
                    format!("{SHELL}/Receive"),
                    Some(shell),
                    &[("WSMAN_CMDSHELL_OPTION_KEEPALIVE", "TRUE")],
                    body,
                )
            }
            Self::Terminate { shell, command } => {
                let body = format!(
                    r#"<rsp:Signal CommandId="{}"><rsp:Code>{SHELL}/signal/terminate</rsp:Code></rsp:Signal>"#,
                    escape(command)
                );
                (format!("{SHELL}/Signal"), Some(shell), &[], body)
            }
            Self::Delete { shell } => (format!("{TRANSFER}/Delete"), Some(shell), &[], String::new()),
        };
        let mut extra: String = options
            .iter()
            .map(|(name, value)| format!(r#"<w:Option Name="{name}">{value}</w:Option>"#))
            .collect();
        if !extra.is_empty() {
            extra = format!("<w:OptionSet>{extra}</w:OptionSet>");
        }
        if let Some(shell) = shell {
            extra += &format!(
                r#"<w:SelectorSet><w:Selector Name="ShellId">{}</w:Selector></w:SelectorSet>"#,
                escape(shell)
            );
        }
        Ok(format!(
            concat!(
                r#"<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" "#,
                r#"xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" "#,
                r#"xmlns:w="http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd" xmlns:rsp="{namespace}"><s:Header>"#,
                r#"<a:To>{url}</a:To><a:Action s:mustUnderstand="true">{action}</a:Action>"#,
                r#"<a:MessageID>uuid:{id}</a:MessageID><a:ReplyTo><a:Address s:mustUnderstand="true">"#,
                r#"http://schemas.xmlsoap.org/ws/2004/08/addressing/role/anonymous</a:Address></a:ReplyTo>"#,
                r#"<w:ResourceURI s:mustUnderstand="true">{namespace}/cmd</w:ResourceURI>"#,
                r#"<w:MaxEnvelopeSize s:mustUnderstand="true">{limit}</w:MaxEnvelopeSize>"#,
                r#"<w:Locale s:mustUnderstand="false" xml:lang="en-US"/>"#,
                r#"<w:OperationTimeout>PT{seconds}S</w:OperationTimeout>{extra}</s:Header>"#,
                r#"<s:Body>{body}</s:Body></s:Envelope>"#,
            ),
            namespace = SHELL,
            url = escape(url),
            action = action,
            id = message_id()?,
            limit = ENVELOPE_LIMIT,
            seconds = OPERATION_SECONDS,
            extra = extra,
            body = body,
        ))
    }
}

fn message_id() -> Result<String> {
    let id = hex::encode_upper(random::<16>()?);
    Ok([&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-"))
}

/// What any reply may hold.
#[derive(Debug, Default)]
pub(super) struct Reply {
    pub shell: Option<String>,
    pub command: Option<String>,
    pub output: Vec<(Stream, Vec<u8>)>,
    /// Present once the command is done.
    pub exit_code: Option<i64>,
    pub fault: Option<Fault>,
}

/// A fault's text is in the guest's language, so only its codes are matched.
#[derive(Debug, Default)]
pub(super) struct Fault {
    pub subcode: String,
    pub code: Option<u32>,
    pub text: String,
}

impl Fault {
    pub fn is_timeout(&self) -> bool {
        self.subcode == "TimedOut" || self.code == Some(2_150_858_793)
    }

    /// Whether a Send was turned away because an earlier one is still being applied.
    pub fn is_busy(&self) -> bool {
        self.code == Some(170)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let code = self.code.map(|code| format!(" {code}")).unwrap_or_default();
        write!(f, "WinRM fault {}{code}: {}", self.subcode, self.text)
    }
}

impl Reply {
    pub fn parse(xml: &str) -> Result<Self> {
        Self::read(xml).ok_or_else(|| Error::lost("the server's reply is not a WinRM message"))
    }

    fn read(xml: &str) -> Option<Self> {
        let mut reader = quick_xml::Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut reply = Self::default();
        let (mut is_done, mut exit_code) = (false, None);
        loop {
            let element = match reader.read_event().ok()? {
                Event::Start(element) => element,
                Event::End(element) if element.local_name().as_ref() == "Envelope" => break,
                Event::Eof => return None,
                _ => continue,
            };
            let mut text = || Some(unescape(&reader.read_text(element.name()).ok()?).ok()?.trim().to_owned());
            match (element.local_name().as_ref(), &mut reply.fault) {
                ("Fault", fault) => *fault = Some(Fault::default()),
                // The subcode follows the code.
                ("Value", Some(fault)) => fault.subcode = text()?.rsplit(':').next()?.to_owned(),
                ("Text", Some(fault)) => fault.text = text()?,
                ("WSManFault", Some(fault)) => {
                    fault.code = attribute(&element, "Code").and_then(|code| code.parse().ok())
                }
                ("Selector", None) if attribute(&element, "Name").as_deref() == Some("ShellId") => {
                    reply.shell = Some(text()?)
                }
                ("CommandId", None) => reply.command = Some(text()?),
                ("Stream", None) => {
                    let is_stderr = attribute(&element, "Name")? == "stderr";
                    let stream = if is_stderr { Stream::Stderr } else { Stream::Stdout };
                    reply.output.push((stream, STANDARD.decode(text()?).ok()?));
                }
                ("CommandState", None) => is_done = attribute(&element, "State")?.ends_with("/Done"),
                // Signed or unsigned, depending on the version of Windows.
                ("ExitCode", None) => exit_code = Some(i64::from(text()?.parse::<i64>().ok()? as i32)),
                _ => {}
            }
        }
        if is_done {
            reply.exit_code = Some(exit_code?);
        }
        Some(reply)
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    Some(element.try_get_attribute(name).ok()??.value.into_owned())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::winrm::mutants::{MUTANTS, mutants};

    #[test]
    fn a_full_send_fits_the_envelope() {
        let id = message_id().unwrap();
        let send = Request::Send { shell: &id, command: &id, bytes: &[0; SEND_BYTES], end: false };
        assert!(
            send.envelope(&format!("https://{}:5986/wsman", "h".repeat(253))).unwrap().len()
                < ENVELOPE_LIMIT - 1024
        );
    }

    #[test]
    fn an_exit_code_counts_only_when_done() {
        let exit_code = |state: &str, code: &str| {
            let xml = format!(
                r#"<Envelope><CommandState State="x/{state}"><ExitCode>{code}</ExitCode></CommandState></Envelope>"#
            );
            Reply::parse(&xml).unwrap().exit_code
        };
        assert_eq!(exit_code("Running", "0"), None);
        assert_eq!([exit_code("Done", "4294967295"), exit_code("Done", "-1")], [Some(-1); 2]);
        assert!(Reply::parse("<html>proxy error</html>").is_err());
    }

    #[test]
    #[ignore = "needs ../shared/real/winrm"]
    fn every_reply_of_real_windows_is_understood() {
        let files =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/real/winrm").read_dir().unwrap();
        let (mut stdout, mut stderr, mut exit_codes, mut faults) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for file in files {
            for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
                let exchange: serde_json::Value = serde_json::from_str(line).unwrap();
                let (request, xml) =
                    (exchange["request"].as_str().unwrap(), exchange["response"].as_str().unwrap());
                let reply = Reply::parse(xml).unwrap();
                assert_eq!(reply.fault.is_some(), exchange.get("transport_error").is_some());
                if let Some(fault) = reply.fault {
                    assert!(!fault.text.is_empty());
                    faults.push((fault.subcode.clone(), fault.code.unwrap(), fault.is_timeout()));
                    continue;
                }
                assert_eq!(reply.shell.is_some(), request.contains("transfer/Create"));
                assert_eq!(reply.command.is_some(), request.contains("shell/Command<"));
                assert_eq!(reply.exit_code.is_some(), xml.contains("CommandState/Done"));
                exit_codes.extend(reply.exit_code);
                for (stream, bytes) in reply.output {
                    (if stream == Stream::Stdout { &mut stdout } else { &mut stderr }).extend(bytes);
                }
            }
        }
        let stdout = String::from_utf8_lossy(&stdout);
        assert!(stdout.contains("こんにちは") && stdout.contains("hi again") && !stderr.is_empty());
        assert!(exit_codes.contains(&0) && exit_codes.iter().any(|code| *code != 0));
        assert!(faults.contains(&("TimedOut".into(), 2_150_858_793, true)));
        assert!(faults.contains(&("InvalidSelectors".into(), 2_150_858_843, false)));
    }

    #[test]
    fn damaged_replies_never_panic() {
        for xml in [
            r#"<s:Envelope><r:Stream Name="stdout">aGk=</r:Stream><r:CommandState State="é/Done"><r:ExitCode>3</r:ExitCode></r:CommandState></s:Envelope>"#,
            r#"<Envelope><Fault><Value>w:TimedOut</Value><Text>é &amp; &#65;</Text><WSManFault Code="5"/></Fault></Envelope>"#,
        ] {
            let parses = |mutant: &Vec<u8>| Reply::parse(&String::from_utf8_lossy(mutant)).is_ok();
            assert!((1..MUTANTS).contains(&mutants(xml.as_bytes()).filter(parses).count()));
        }
    }
}
