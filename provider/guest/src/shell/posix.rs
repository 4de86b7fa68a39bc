//! Scripts for `sh`.

use std::collections::BTreeMap;

/// Runs the first line of input and leaves the rest unread. A line that was cut short does not run.
pub(super) const LAUNCHER: &str = r#"IFS= read -r pulumi_line && eval "$pulumi_line""#;

/// Defines `as_root`, which runs its arguments. It is one line without single quotes, as a command for SSH must be.
pub const AS_ROOT: &str = concat!(
    r#"as_root() { if [ "$(id -u)" = 0 ]; then "$@"; "#,
    r#"elif command -v sudo >/dev/null; then sudo -n "$@"; "#,
    r#"elif command -v doas >/dev/null; then doas -n "$@"; "#,
    r#"else echo "The guest has neither sudo nor doas." >&2; false; fi; }"#,
);

const SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];

/// Quotes a string as one word of `sh`.
pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

/// `script` as the single line that the launcher reads.
pub(crate) fn script_line(script: &str) -> String {
    let one_line = quote(script).replace('\n', r#"'"$pulumi_nl"'"#);
    format!("pulumi_nl=$(printf '\\nx'); pulumi_nl=${{pulumi_nl%x}}; eval {one_line}\n")
}

/// The line that hands the rest of the input to a launcher of root's, so that `sudo` neither logs a script nor
/// drops its variables. The script finds the home and the ids of the login in `$pulumi_home` and `$pulumi_login`.
pub(crate) fn elevation_line() -> String {
    let launcher = quote(&format!("pulumi_home=$1 pulumi_login=$2; shift 2; {LAUNCHER}"));
    script_line(&format!(r#"{AS_ROOT}; as_root sh -c {launcher} sh "${{HOME:-$PWD}}" "$(id -u):$(id -g)""#))
}

pub(super) fn wrap(script: &str, environment: &BTreeMap<String, String>) -> String {
    let exports: String =
        environment.iter().map(|(name, value)| format!("export {name}={}; ", quote(value))).collect();
    // A checkout on Windows gives scripts CRLF line ends, which sh takes for part of the command.
    let script = script.replace("\r\n", "\n");
    let Some(interpreter) = interpreter(&script) else {
        // The inner eval makes the shell's line numbers those of the user's script.
        return format!("set -e; {exports}eval {}", quote(&script));
    };
    let mut end = String::from("PULUMI_END");
    while script.contains(&end) {
        end.push('_');
    }
    // A here-document keeps the script off the command line, and leaves it its standard input.
    format!("{exports}exec {interpreter} /dev/fd/9 9<<'{end}'\n{script}\n{end}\n")
}

/// The command that a `#!` line names, unless that is plain `sh`. Any shell stops at the first failure.
fn interpreter(script: &str) -> Option<String> {
    let mut words: Vec<&str> = script.lines().next()?.strip_prefix("#!")?.split_whitespace().collect();
    if matches!(words[..], [] | ["/bin/sh"]) {
        return None;
    }
    let is_shell = |word: &&str| word.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    if let Some(shell) = words.iter().position(is_shell) {
        // Bash wants its long options first.
        let long_options =
            words[shell + 1..].iter().take_while(|word| word.len() > 2 && word.starts_with("--"));
        words.insert(shell + 1 + long_options.count(), "-e");
    }
    Some(words.into_iter().map(quote).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::interpreter;

    #[test]
    fn the_first_line_may_name_an_interpreter() {
        for (script, command) in [
            ("echo\n#!/bin/bash", None),
            ("#!/bin/sh\necho", None),
            ("#! /usr/bin/env bash\necho", Some("'/usr/bin/env' 'bash' '-e'")),
            ("#!/bin/bash --login -x", Some("'/bin/bash' '--login' '-e' '-x'")),
            ("#!/usr/bin/python3 -u;x", Some("'/usr/bin/python3' '-u;x'")),
        ] {
            assert_eq!(interpreter(script).as_deref(), command);
        }
    }
}
