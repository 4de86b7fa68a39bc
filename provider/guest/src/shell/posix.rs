//! Scripts for `sh`.

use std::collections::BTreeMap;

/// Runs the first line of input and leaves the rest unread. A line that was cut short does not run.
pub(super) const LAUNCHER: &str = r#"IFS= read -r pulumi_line && eval "$pulumi_line""#;

/// Quotes a string as one word of `sh`.
pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

/// `script` as the single line that the launcher reads.
pub(crate) fn script_line(script: &str) -> String {
    let one_line = quote(script).replace('\n', r#"'"$pulumi_nl"'"#);
    format!("pulumi_nl=$(printf '\\nx'); pulumi_nl=${{pulumi_nl%x}}; eval {one_line}\n")
}

pub(super) fn wrap(script: &str, environment: &BTreeMap<String, String>) -> String {
    let exports: String =
        environment.iter().map(|(name, value)| format!("export {name}={}; ", quote(value))).collect();
    // A checkout on Windows gives scripts CRLF line ends, which sh takes for part of the command.
    // The inner eval makes the shell's line numbers those of the user's script.
    format!("set -e; {exports}eval {}", quote(&script.replace("\r\n", "\n")))
}
