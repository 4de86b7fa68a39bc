//! Scripts for Windows PowerShell.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA256};

use super::utf16le;

/// Bytes per line of input: a multiple of three, and short of .NET's large object heap once encoded.
const LINE_BYTES: usize = 30_000;

/// The launcher's exit code when it has run nothing, because its input was damaged.
pub(crate) const DAMAGED_INPUT: i64 = 13;

pub(super) fn launcher() -> String {
    let lines = include_str!("launcher.ps1").lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let encoded = STANDARD.encode(utf16le(&lines.collect::<Vec<_>>().join("\n")));
    format!("powershell.exe -NoProfile -NonInteractive -ExecutionPolicy Bypass -EncodedCommand {encoded}")
}

/// A script that finds `values`, which hold no NUL, in `$_values`. PowerShell may write the text of a script to
/// the event log, so nothing of the user's belongs in there.
pub(crate) fn with_values<'a>(script: &'a str, values: impl IntoIterator<Item = &'a str>) -> String {
    [script].into_iter().chain(values).collect::<Vec<_>>().join("\0")
}

pub(super) fn wrap(script: &str, environment: &BTreeMap<String, String>, success: &[i64]) -> String {
    let codes = success.iter().map(|code| (*code as i32).to_string()).collect::<Vec<_>>().join(",");
    let variables = environment.iter().flat_map(|(name, value)| [name.as_str(), value]);
    let values = [script.trim_start_matches('\u{FEFF}'), &codes].into_iter().chain(variables);
    with_values(include_str!("run.ps1"), values)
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
        framed.extend_from_slice(format!(".{}\r\n", hex::encode(self.0.finish())).as_bytes());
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
