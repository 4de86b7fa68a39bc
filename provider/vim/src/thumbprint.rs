//! The digest by which people and vCenter name a certificate.

use crate::{Error, Result};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};
use std::fmt;

/// A certificate's SHA-1, SHA-256 or SHA-512 digest. It is displayed as vSphere writes it: `52:6C:…:AF`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thumbprint(Vec<u8>);

impl Thumbprint {
    /// The SHA-256 thumbprint of a certificate in DER.
    pub fn of(certificate: &[u8]) -> Self {
        Self(digest(&SHA256, certificate).as_ref().to_vec())
    }

    /// Reads one as browsers, Windows, OpenSSL and govc show it: in either case, with or without separators, and
    /// after any label such as `sha256 Fingerprint=` or a host's name.
    pub fn parse(text: &str) -> Option<Self> {
        // Windows puts an invisible mark before a copied thumbprint.
        let text: String = text.chars().filter(|c| c.is_ascii() || c.is_alphanumeric()).collect();
        let is_digit = |c: char| c.is_ascii_hexdigit();
        let is_separator = |c: char| c.is_ascii_whitespace() || matches!(c, ':' | '-' | '"' | '\'');
        // The label ends with the last word that cannot be part of a thumbprint, or within it at `=` or `sha256:`.
        let mut rest = text.rsplit('=').next()?.trim();
        while let Some(at) = rest.find(|c| !is_digit(c) && !is_separator(c)) {
            let is_algorithm = rest.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("sha"));
            let ends_label = |c: char| c.is_ascii_whitespace() || (is_algorithm && c == ':');
            rest = rest[at..].split_once(ends_label)?.1.trim();
        }
        let digits: String = rest.chars().filter(|c| is_digit(*c)).collect();
        let bytes =
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        bytes.collect::<Option<Vec<u8>>>().filter(|bytes| matches!(bytes.len(), 20 | 32 | 64)).map(Self)
    }

    /// The provider's setting, which may be empty.
    pub(crate) fn from_setting(text: &str) -> Result<Option<Self>> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        let malformed = "set `thumbprint` to a SHA-256 or SHA-1 thumbprint, such as 52:6C:…:AF";
        Self::parse(text).map(Some).ok_or_else(|| Error::Settings(malformed.to_owned()))
    }

    /// Whether it is that of a certificate in DER.
    pub fn matches(&self, certificate: &[u8]) -> bool {
        [&SHA256, &SHA1_FOR_LEGACY_USE_ONLY, &SHA512]
            .into_iter()
            .any(|algorithm| digest(algorithm, certificate).as_ref() == self.0)
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":"))
    }
}
