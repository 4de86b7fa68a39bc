//! Scripts for Windows PowerShell.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA256};

use super::{hex, utf16le};

/// Bytes per line of input: a multiple of three, and short of .NET's large object heap once encoded.
const LINE_BYTES: usize = 30_000;

pub(super) fn launcher() -> String {
    let lines = include_str!("launcher.ps1").lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let encoded = STANDARD.encode(utf16le(&lines.collect::<Vec<_>>().join("\n")));
    format!("powershell.exe -NoProfile -NonInteractive -ExecutionPolicy Bypass -EncodedCommand {encoded}")
}

/// Quotes a string for PowerShell, which also treats four typographic quotes as the plain one.
pub(crate) fn quote(value: &str) -> String {
    let mut quoted = String::from("'");
    for c in value.chars() {
        if matches!(c, '\'' | '\u{2018}'..='\u{201B}') {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

pub(super) fn wrap(script: &str, environment: &BTreeMap<String, String>, success: &[i64]) -> String {
    let variables: String = environment
        .iter()
        .map(|(name, value)| {
            format!("[Environment]::SetEnvironmentVariable({}, {})\n", quote(name), quote(value))
        })
        .collect();
    let codes: Vec<_> = success.iter().map(|code| (*code as i32).to_string()).collect();
    let (runner, script) = (include_str!("run.ps1"), quote(script.trim_start_matches('\u{FEFF}')));
    format!("{variables}. {{\n{runner}}} {script} '{}' $args[0]", codes.join(","))
}

/// Writes the launcher's input: base64 lines, the first of them the script, and then their hash.
pub(crate) struct Framer(Context);

impl Framer {
    pub fn begin(script: &str, framed: &mut Vec<u8>) -> Self {
        let mut framer = Self(Context::new(&SHA256));
        framer.line(script.as_bytes(), framed);
        framer
    }

    pub fn data(&mut self, bytes: &[u8], framed: &mut Vec<u8>) {
        bytes.chunks(LINE_BYTES).for_each(|line| self.line(line, framed));
    }

    pub fn end(self, framed: &mut Vec<u8>) {
        framed.extend_from_slice(format!(".{}\r\n", hex(self.0.finish().as_ref())).as_bytes());
    }

    fn line(&mut self, bytes: &[u8], framed: &mut Vec<u8>) {
        self.0.update(bytes);
        framed.extend_from_slice(STANDARD.encode(bytes).as_bytes());
        framed.extend_from_slice(b"\r\n");
    }
}

pub(super) fn frame(script: &str, stdin: &[u8]) -> Vec<u8> {
    let mut framed = Vec::new();
    let mut framer = Framer::begin(script, &mut framed);
    framer.data(stdin, &mut framed);
    framer.end(&mut framed);
    framed
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_launcher_fits_cmd_with_room_for_redirections() {
        assert!(super::launcher().len() < 8191 - 1200);
    }
}
