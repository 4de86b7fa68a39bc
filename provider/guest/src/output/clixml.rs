//! Under `-EncodedCommand`, PowerShell writes its own messages to stderr as XML, between the plain
//! bytes of the programs that it runs. This turns the mixture back into text.

const HEADER: &[u8] = b"#< CLIXML";
/// Longer than any tag; something that long is plain text.
const LONGEST_TAG: usize = 256;
const LONGEST_MESSAGE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Clixml {
    pending: Vec<u8>,
    /// Whether the `Objs` root is open.
    in_document: bool,
    /// The number of open `Obj` elements. These hold progress, and copies of what went to stdout.
    object_depth: usize,
    /// The text so far of the open message.
    message: Option<Vec<u8>>,
}

impl Clixml {
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut input = std::mem::take(&mut self.pending);
        input.extend_from_slice(bytes);
        let mut text = Vec::new();
        let mut rest = input.as_slice();
        while let Some(used) = self.step(rest, &mut text) {
            rest = &rest[used..];
        }
        self.pending = rest.to_vec();
        text
    }

    pub fn finish(self) -> Vec<u8> {
        [unescape(&self.message.unwrap_or_default()), self.pending].concat()
    }

    /// Consumes one piece of markup or text, unless `input` ends before that can be told.
    fn step(&mut self, input: &[u8], text: &mut Vec<u8>) -> Option<usize> {
        let window = &input[..input.len().min(LONGEST_TAG)];
        let end_of = |end: &[u8]| window.iter().position(|byte| end.contains(byte));
        match input.first()? {
            b'#' if HEADER.starts_with(input) => return None,
            b'#' if input.starts_with(HEADER) => match end_of(b"\n") {
                Some(end) => return Some(end + 1),
                None if input.len() < LONGEST_TAG => return None,
                None => {}
            },
            b'<' => match end_of(b">\n") {
                Some(end) if self.tag(&input[..=end], text) => return Some(end + 1),
                None if input.len() < LONGEST_TAG => return None,
                _ => {}
            },
            _ => {}
        }
        let length = input[1..].iter().position(|byte| b"#<".contains(byte)).map_or(input.len(), |at| at + 1);
        match &mut self.message {
            Some(message) if message.len() < LONGEST_MESSAGE => message.extend_from_slice(&input[..length]),
            None if self.object_depth == 0 => text.extend_from_slice(&input[..length]),
            _ => {}
        }
        Some(length)
    }

    /// Acts on a tag, or returns false if it is not PowerShell's.
    fn tag(&mut self, tag: &[u8], text: &mut Vec<u8>) -> bool {
        if tag.starts_with(b"<Objs Version=") {
            self.in_document = true;
        } else if !self.in_document {
            return false;
        } else if tag.starts_with(b"<Obj ") || tag == b"<Obj>" {
            self.object_depth += usize::from(!tag.ends_with(b"/>"));
        } else if self.object_depth > 0 {
            self.object_depth -= usize::from(tag == b"</Obj>");
        } else if tag == b"</Objs>" {
            self.in_document = false;
        } else if tag.starts_with(b"<S S=") {
            self.message = (!tag.ends_with(b"/>")).then(Vec::new);
        } else if let Some(message) = self.message.take_if(|_| tag == b"</S>") {
            text.extend(unescape(&message));
            if !text.ends_with(b"\n") {
                text.push(b'\n');
            }
        } else {
            return false;
        }
        true
    }
}

/// Undoes XML's escapes and PowerShell's `_xHHHH_`, which are UTF-16 units.
fn unescape(message: &[u8]) -> Vec<u8> {
    let raw = String::from_utf8_lossy(message);
    let text = quick_xml::escape::unescape(&raw).unwrap_or_else(|_| raw.clone());
    let mut units = Vec::new();
    let mut rest = text.as_ref();
    while let Some((before, after)) = rest.split_once("_x") {
        units.extend(before.encode_utf16());
        let unit = after.get(..5).and_then(|code| u16::from_str_radix(code.strip_suffix('_')?, 16).ok());
        match unit {
            Some(unit) => units.push(unit),
            None => units.extend("_x".encode_utf16()),
        }
        rest = if unit.is_some() { &after[5..] } else { after };
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_and_plain_text_come_out_at_any_split() {
        let input = concat!(
            "#< CLIXML\r\nplain <b> # a < b\n",
            r#"<Objs Version="1.1.0.1" xmlns="http://schemas.microsoft.com/powershell/2004/04">"#,
            r#"<Obj S="progress" RefId="0"><MS><Obj N="x" RefId="1"><S>hidden</S></Obj><Nil /></MS></Obj>"#,
            r#"<S S="Error">a &lt; b_x005F_x _xD83D__xDE00__x000D__x000A_</S>between"#,
            "\n",
            r#"<S S="warning">é_xyz</S></Objs>after <"#,
        );
        for size in 1..=input.len() {
            let mut decoder = Clixml::default();
            let mut text: Vec<u8> =
                input.as_bytes().chunks(size).flat_map(|chunk| decoder.decode(chunk)).collect();
            text.extend(decoder.finish());
            let expected = "plain <b> # a < b\na < b_x 😀\r\nbetween\né_xyz\nafter <";
            assert_eq!(String::from_utf8(text).unwrap(), expected, "in pieces of {size}");
        }
    }
}
