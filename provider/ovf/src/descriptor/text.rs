//! From the bytes that some editor saved to text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::error::{Error, Result, refuse};

/// Decodes by byte order mark, by the pattern of zero bytes, or by the XML declaration.
pub(crate) fn decode(bytes: &[u8], what: &str) -> Result<String> {
    let (encoding, mark) = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => {
            refuse!("{what} is not text in UTF-8, UTF-16 or an encoding that it declares")
        }
        [_, 0, ..] => (UTF_16LE, 0),
        [0, ..] => (UTF_16BE, 0),
        _ => Encoding::for_bom(bytes).map_or_else(|| declared(bytes, what).map(|found| (found, 0)), Ok)?,
    };
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    let text = text.ok_or_else(|| {
        Error::new(format!("{what} is not valid {}; save it again as UTF-8", encoding.name()))
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn declared(bytes: &[u8], what: &str) -> Result<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let label = head
        .trim_start()
        .strip_prefix("<?xml")
        .and_then(|rest| rest.split("?>").next()?.split_once("encoding"))
        .and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
    let Some(label) = label else { return Ok(UTF_8) };
    match Encoding::for_label(label.as_bytes()) {
        // A file that says UTF-16 in single bytes was converted and kept its declaration.
        Some(encoding) => Ok(encoding.output_encoding()),
        None => refuse!("{what} is in the unknown encoding {label:?}; save it again as UTF-8"),
    }
}
