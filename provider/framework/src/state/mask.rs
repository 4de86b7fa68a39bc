//! Finds secrets in a message, however it spells them.

use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

pub(super) const MASK: &str = "[secret]";

/// A shorter text turns up inside other words by chance.
const SHORT: usize = 4;
/// A shorter line of a secret, such as `users:`, may be mere structure.
const SHORT_LINE: usize = 16;
/// A shorter text may be an ordinary word once it is encoded or in another case.
const SHORTEST_RECODED: usize = 6;
/// A longer secret is sought only as it is, and line by line.
const LONGEST_RESPELT: usize = 4096;
/// Where `openssl` and `base64` break their lines.
const BASE64_WIDTHS: [usize; 2] = [64, 76];

/// Where a text counts as the secret.
#[derive(Clone, Copy)]
enum Fit {
    Anywhere,
    WholeWord,
    WholeLine,
}

impl Fit {
    fn accepts(self, message: &str, found: &Range<usize>) -> bool {
        let (before, text, after) = (&message[..found.start], &message[found.clone()], &message[found.end..]);
        let is_word = char::is_alphanumeric;
        let is_blank = |rest: Option<&str>| rest.is_none_or(|rest| rest.trim().is_empty());
        match self {
            Fit::Anywhere => true,
            Fit::WholeWord => {
                !(before.ends_with(is_word) && text.starts_with(is_word)
                    || text.ends_with(is_word) && after.starts_with(is_word))
            }
            Fit::WholeLine => is_blank(before.rsplit('\n').next()) && is_blank(after.split('\n').next()),
        }
    }
}

/// The texts that no message may show.
#[derive(Clone, Default)]
pub(super) struct Mask {
    secrets: Vec<Arc<str>>,
}

impl Mask {
    pub fn add(&mut self, secret: &str) {
        if !secret.trim().is_empty() {
            self.secrets.push(secret.into());
        }
    }

    pub fn extend(&mut self, other: &Mask) {
        // Inputs, old inputs and outputs mostly repeat each other.
        for secret in &other.secrets {
            if !self.secrets.contains(secret) {
                self.secrets.push(secret.clone());
            }
        }
    }

    /// Secrets that overlap or touch go as one, so that nothing of either is left.
    pub fn apply(&self, message: &str) -> String {
        let mut search = Search { message, found: Vec::new() };
        self.secrets.iter().for_each(|secret| search.secret(secret));
        search.found.sort_by_key(|range| range.start);
        let (mut masked, mut done) = (String::new(), 0);
        for range in search.found {
            if range.start > done || masked.is_empty() {
                masked.extend([&message[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        masked + &message[done..]
    }
}

struct Search<'a> {
    message: &'a str,
    found: Vec<Range<usize>>,
}

impl Search<'_> {
    fn secret(&mut self, secret: &str) {
        // Shells and logs drop the line break at the end.
        let trimmed = secret.trim();
        self.escaped(trimmed, if trimmed.len() < SHORT { Fit::WholeWord } else { Fit::Anywhere });
        // A script's output reaches the log line by line.
        for line in trimmed.lines().map(str::trim).filter(|line| line.len() < trimmed.len()) {
            match line.len() {
                SHORT_LINE.. => self.escaped(line, Fit::Anywhere),
                SHORT.. => self.escaped(line, Fit::WholeWord),
                _ => self.literal(line, Fit::WholeLine),
            }
        }
        if secret.len() <= LONGEST_RESPELT {
            self.recoded(secret, trimmed);
        }
    }

    fn literal(&mut self, text: &str, fit: Fit) {
        if text.is_empty() || text.len() > self.message.len() {
            return;
        }
        let found = self.message.match_indices(text).map(|(start, _)| start..start + text.len());
        self.found.extend(found.filter(|range| fit.accepts(self.message, range)));
    }

    /// The text as it is, or with any of its characters escaped.
    fn escaped(&mut self, text: &str, fit: Fit) {
        self.literal(text, fit);
        let (message, is_special) = (self.message, |c: char| !c.is_ascii_alphanumeric());
        let may_be_there = text.len() <= message.len().min(LONGEST_RESPELT)
            && text.contains(is_special)
            && text.split(is_special).all(|word| message.contains(word));
        if !may_be_there {
            return;
        }
        let spellings: Vec<_> = text.chars().map(|c| (c, escapes(c))).collect();
        let found = message.char_indices().filter_map(|(at, _)| Some(at..end_of(&spellings, message, at)?));
        self.found.extend(found.filter(|range| fit.accepts(message, range)));
    }

    /// The secret in another case, in hexadecimal and in base64.
    fn recoded(&mut self, secret: &str, trimmed: &str) {
        let hex = hex::encode(trimmed);
        for text in [trimmed, &hex].into_iter().filter(|text| text.len() >= SHORTEST_RECODED) {
            self.literal(&text.to_lowercase(), Fit::Anywhere);
            self.literal(&text.to_uppercase(), Fit::Anywhere);
        }
        for text in [secret, trimmed, &format!("{secret}\n")] {
            let encoded = STANDARD_NO_PAD.encode(text);
            for line in BASE64_WIDTHS.into_iter().flat_map(|width| encoded.as_bytes().chunks(width)) {
                let fit = if line.len() < SHORT { Fit::WholeLine } else { Fit::WholeWord };
                self.literal(&String::from_utf8_lossy(line), fit);
            }
        }
        // Inside a longer text, as in `user:password`, the encoding depends on where the secret starts.
        for (shift, alphabet) in (0..3).flat_map(|shift| [(shift, STANDARD_NO_PAD), (shift, URL_SAFE_NO_PAD)])
        {
            let encoded = alphabet.encode(" ".repeat(shift) + trimmed);
            let own = encoded.get((shift * 8).div_ceil(6)..(shift + trimmed.len()) * 8 / 6);
            self.literal(own.filter(|own| own.len() >= SHORTEST_RECODED).unwrap_or_default(), Fit::Anywhere);
        }
    }
}

/// Where the characters end, if `message` has them at `start`. An escape may begin with the character that it
/// stands for, so there can be several readings.
fn end_of(characters: &[(char, Vec<String>)], message: &str, start: usize) -> Option<usize> {
    let mut ends = vec![start];
    for (character, escapes) in characters {
        let mut next = Vec::new();
        for end in ends {
            let rest = &message[end..];
            let is_there =
                |escape: &&String| rest.get(..escape.len()).is_some_and(|it| it.eq_ignore_ascii_case(escape));
            next.extend(rest.starts_with(*character).then(|| end + character.len_utf8()));
            next.extend(escapes.iter().filter(is_there).map(|escape| end + escape.len()));
        }
        next.sort_unstable();
        next.dedup();
        if next.is_empty() {
            return None;
        }
        ends = next;
    }
    ends.last().copied()
}

/// How Rust, JSON, XML, URLs, vSphere's names and the shells write a character.
fn escapes(character: char) -> Vec<String> {
    if character.is_ascii_alphanumeric() {
        return Vec::new();
    }
    let (code, text) = (u32::from(character), character.to_string());
    let mut escapes = vec![
        format!("\\{character}"),
        format!("\\u{{{code:x}}}"),
        format!("&#{code};"),
        format!("&#x{code:x};"),
        text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        text.bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
        text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
    ];
    let named: &[&str] = match character {
        '\n' => &["\\n", "\r\n", " "],
        '\r' => &["\\r"],
        '\t' => &["\\t", " "],
        ' ' => &["+"],
        '&' => &["&amp;"],
        '<' => &["&lt;"],
        '>' => &["&gt;"],
        '"' => &["&quot;", "\"\""],
        '\'' => &["&apos;", "''", r"'\''", r#"'"'"'"#],
        _ => &[],
    };
    escapes.extend(named.iter().map(|name| (*name).to_owned()));
    escapes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secrets: &[&str], message: &str) -> String {
        let mut mask = Mask::default();
        secrets.iter().for_each(|secret| mask.add(secret));
        mask.apply(message).replace(MASK, "#")
    }

    #[test]
    fn short_secrets_and_lines_go_where_they_stand_alone() {
        for (secret, message, expected) in [
            ("hunter2\n", "got hunter2", "got #"),
            (" hunter2\r\n", "xhunter2x", "x#x"),
            ("42\n", "pin=42, not 1425", "pin=#, not 1425"),
            ("alice\nhunter2\n", "hunter2 is not malice", "# is not malice"),
            ("if x\ndo\nfi", "Last output:\n  do\nwhat to do", "Last output:\n  #\nwhat to do"),
            ("\n", "one\ntwo", "one\ntwo"),
        ] {
            assert_eq!(masked(&[secret], message), expected, "{secret:?}");
        }
    }

    #[test]
    fn escapes_hide_nothing() {
        let secret = "p\"a's\\s & <é>/%\n😀w";
        for spelling in [
            format!("{secret:?}").trim_matches('"'),
            r#"p\"a\u0027s\\s \u0026 \u003c\u00e9\u003e\/%\n\ud83d\ude00w"#,
            "p&quot;a&apos;s\\s &amp; &lt;é&gt;/%&#xA;😀w",
            "p%22a%27s%5Cs+%26%20%3C%C3%A9%3E%2f%25%0A%F0%9F%98%80w",
            &secret.replace('\'', r"'\''"),
            &secret.replace('\'', "''").replace('\n', "\r\n"),
        ] {
            assert_eq!(masked(&[secret], &format!("({spelling})")), "(#)", "{spelling}");
        }
    }

    #[test]
    fn encodings_hide_nothing() {
        assert_eq!(masked(&["Hunter2!"], "HUNTER2! hunter2! 48756e7465723221"), "# # #");
        assert_eq!(masked(&["abc"], "YWJj YWJjCg=="), "# #==");
        for user in ["a:", "ab:", "abc:"] {
            let header = STANDARD_NO_PAD.encode(format!("{user}correct horse"));
            assert!(masked(&["correct horse"], &header).len() <= user.len() * 4 / 3 + 3, "{user}");
        }
        let key = "0123456789".repeat(10);
        let encoded = STANDARD_NO_PAD.encode(&key);
        assert_eq!(masked(&[&key], &format!("{}\n{}", &encoded[..76], &encoded[76..])), "#\n#");
    }

    #[test]
    fn nothing_is_left_of_secrets_that_overlap() {
        assert_eq!(masked(&["abcdef", "defghi", "secret"], "abcdefghi, abcdef"), "#, #");
    }
}
