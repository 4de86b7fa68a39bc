//! The input `sha256`: what a source must hash to.

use framework::Operation;
use ovf::{Location, Meter};
use reqwest::header::COOKIE;
use ring::digest::{Context, SHA256};
use serde_json::Value;

use super::transfer;
use crate::common::datastore_file::DatastoreFile;
use crate::prelude::*;

/// The hash in a line as `sha256sum`, `shasum --tag`, `openssl dgst` or a container registry writes it.
fn parse(text: &str) -> Option<String> {
    let text = text.trim();
    let words: Vec<&str> = text.split([' ', '\t', ':', '=', '\\']).filter(|word| !word.is_empty()).collect();
    let is_hash = |word: &&&str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let hash = [words.first(), words.last()].into_iter().flatten().find(is_hash)?;
    (!text.contains('\n')).then(|| hash.to_ascii_lowercase())
}

pub fn valid_hash(text: &str) -> Result<(), String> {
    if text.is_empty() || parse(text).is_some() {
        return Ok(());
    }
    Err("must be 64 hexadecimal digits, or the one line that sha256sum prints for the file".to_owned())
}

pub fn bare_hash(text: &str) -> String {
    parse(text).unwrap_or_else(|| text.to_owned())
}

fn compare(expected: &str, actual: &str, source: &dyn std::fmt::Display) -> Result<()> {
    let expected = bare_hash(expected);
    ensure!(
        expected == actual,
        "does not match {source}: expected {expected}, but the file hashes to {actual}; get an intact copy, or \
         correct the value if the file was meant to change"
    );
    Ok(())
}

/// A file here or on a web server, and the hash that the program gives for it.
pub struct Pinned<'a> {
    pub source: &'a str,
    pub sha256: &'a Option<String>,
    pub is_insecure: bool,
}

impl Pinned<'_> {
    /// The mismatch, if there is one. A download is kept for the run, so what is uploaded is what was hashed.
    async fn mismatch(&self, cx: &Cx) -> Result<Option<anyhow::Error>> {
        let Some(expected) = given(self.sha256) else { return Ok(None) };
        let (location, meter) = (Location::parse(self.source)?, Meter::default());
        let options = transfer::options(self.is_insecure)?;
        let digest = async { Ok(ovf::source_digest(&location, &options, &meter).await?) };
        let actual = transfer::metered(cx, "downloading", &meter, digest).await?;
        Ok(compare(expected, &actual, &location).err())
    }

    /// Call it before anything is made from the source.
    pub async fn verify(&self, cx: &Cx) -> Result<()> {
        self.mismatch(cx).await?.map_or(Ok(()), |mismatch| Err(anyhow!("sha256 {mismatch}")))
    }

    /// A preview downloads nothing for this, unless something is about to be deleted for the source's sake.
    pub async fn preflight<R>(&self, cx: &Cx, preflight: &Preflight<'_, R>, path: &str) -> Result<()> {
        let is_at_hand = preflight.is_preview() && std::path::Path::new(self.source).is_file();
        if (is_at_hand || cx.is_replacing())
            && preflight.is_known(path)
            && let Some(mismatch) = self.mismatch(cx).await?
        {
            preflight.refuse(path, mismatch);
        }
        Ok(())
    }
}

/// vSphere cannot hash a file, so it is read through this machine.
pub async fn verify_on_datastore(cx: &Cx, file: &DatastoreFile, expected: &str) -> Result<()> {
    let (vim, stall) = (cx.vim(), transfer::options(false)?.stall);
    let stalled = || format!("reading {file} made no progress for {stall:?}");
    let digest = async {
        let request = vim.http()?.get(file.url(cx)?).header(COOKIE, vim.session_cookie().await?);
        let reply = tokio::time::timeout(stall, request.send()).await.with_context(stalled)?;
        let mut reply = reply.map_err(|error| vim.http_error(&error))?;
        ensure!(reply.status().is_success(), "sha256: the server answered {} for {file}", reply.status());
        let mut digest = Context::new(&SHA256);
        loop {
            let piece = tokio::time::timeout(stall, reply.chunk()).await.with_context(stalled)?;
            let Some(piece) = piece.map_err(|error| vim.http_error(&error))? else { return Ok(digest) };
            digest.update(&piece);
        }
    };
    let digest = cx.until_interrupted(cx.showing("reading the source", digest)).await?.finish();
    let actual = hex::encode(digest);
    compare(expected, &actual, file).map_err(|mismatch| anyhow!("sha256 {mismatch}"))
}

/// For Check. `inputs` and `old` are the blocks that hold `sha256` and the `sources`.
pub async fn warn_if_added(operation: &Operation, inputs: &Value, old: &Value, sources: &[&str]) {
    let has_hash = |block: &Value| block["sha256"].as_str().is_some_and(|hash| !hash.is_empty());
    let is_same_source = sources.iter().any(|name| old[name].is_string())
        && sources.iter().all(|name| inputs[name] == old[name]);
    if has_hash(inputs) && !has_hash(old) && is_same_source {
        let warning =
            "sha256 is checked from the next upload on; what vSphere holds already is left as it is";
        operation.warn(warning).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_may_be_spelt_as_the_usual_tools_print_it() {
        let hash = "ab".repeat(32);
        for text in [
            hash.to_uppercase(),
            format!(" {hash}\r\n"),
            format!("{hash}  my image.ova\n"),
            format!("{hash} *{}", "cd".repeat(32)),
            format!(r"\{hash}  a\\b"),
            format!("sha256:{hash}"),
            format!("SHA256 (a.ova) = {hash}"),
            format!("SHA2-256(a.ova)= {hash}"),
        ] {
            assert_eq!(parse(&text).as_ref(), Some(&hash), "{text}");
        }
        for text in ["ab".repeat(20), "zz".repeat(32), format!("{hash}  a\n{hash}  b")] {
            assert!(valid_hash(&text).is_err(), "{text}");
        }
    }
}
