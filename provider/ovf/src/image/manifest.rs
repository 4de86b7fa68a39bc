//! The checksums in an image's `.mf` file.

use std::collections::HashMap;

use ring::digest::{self, Algorithm, Context};

use crate::encoding;
use crate::error::{Error, Result, bail};
use crate::location::{normalize_name, percent_decoded};

pub(super) const MAX_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Manifest(HashMap<String, Checksum>);

#[derive(Clone)]
pub(super) struct Checksum {
    name: String,
    algorithm: &'static Algorithm,
    hex: String,
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            bail!("the image's manifest is larger than {} MiB", MAX_BYTES >> 20);
        }
        let (text, mut checksums) = (encoding::decode(bytes, "the image's manifest")?, HashMap::new());
        // Some web servers answer with a page instead of "not found".
        if text.trim_start().starts_with('<') {
            return Ok(Self::default());
        }
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let checksum = Checksum::parse(line.trim()).ok_or_else(|| {
                Error::new(format!(
                    "line {} of the image's manifest is not a SHA-1, SHA-256, SHA-384 or SHA-512 checksum of one of its files, such as SHA256(disk.vmdk)= 9f86…",
                    index + 1
                ))
            })?;
            checksums.entry(percent_decoded(&checksum.name)).or_insert_with(|| checksum.clone());
            checksums.insert(checksum.name.clone(), checksum);
        }
        Ok(Self(checksums))
    }

    pub fn get(&self, name: &str) -> Option<Checksum> {
        let ignoring_case =
            || self.0.iter().find(|(listed, _)| listed.eq_ignore_ascii_case(name)).map(|entry| entry.1);
        self.0.get(name).or_else(ignoring_case).cloned()
    }
}

impl Checksum {
    /// Reads the forms of `openssl dgst` and of `sha256sum`. The digest's length tells its kind.
    fn parse(line: &str) -> Option<Self> {
        let (name, hex) = if line.get(..3)?.eq_ignore_ascii_case("SHA") {
            let (subject, hex) = line.rsplit_once('=')?;
            (subject.split_once('(')?.1.trim_end().strip_suffix(')')?, hex.trim())
        } else {
            let (hex, name) = line.split_once(' ')?;
            (name.trim_start_matches([' ', '*']), hex)
        };
        let known = [&digest::SHA1_FOR_LEGACY_USE_ONLY, &digest::SHA256, &digest::SHA384, &digest::SHA512];
        let algorithm = known.into_iter().find(|algorithm| algorithm.output_len() * 2 == hex.len())?;
        if !hex.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        Some(Self { name: normalize_name(name)?, algorithm, hex: hex.to_ascii_lowercase() })
    }

    pub fn start(&self) -> Context {
        Context::new(self.algorithm)
    }

    pub fn verify(&self, context: Context) -> Result<()> {
        let actual = hex::encode(context.finish());
        if actual != self.hex {
            bail!(
                "{:?} is corrupt, or was edited after the manifest was written: its checksum is {actual}, and the manifest says {}",
                self.name,
                self.hex
            );
        }
        Ok(())
    }
}
