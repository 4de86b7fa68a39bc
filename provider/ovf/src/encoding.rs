//! Decodes the bytes of a descriptor or a manifest.

use quick_xml::encoding::DecodingReader;

use crate::error::{Error, Result};

/// Decodes UTF-8 or UTF-16, the two encodings that every XML reader must accept.
pub(crate) fn decode(bytes: &[u8], what: &str) -> Result<String> {
    std::io::read_to_string(DecodingReader::new(bytes))
        .map_err(|_| Error::new(format!("{what} is not valid UTF-8 or UTF-16; save it again as UTF-8")))
}
