//! The path or URL that a file or a library item is uploaded from.

use std::path::Path;

use framework::Operation;
use ovf::Location;
use serde_json::Value;

use super::transfer;
use crate::prelude::*;

pub const SOURCE_HASH: &str = "sourceHash";

/// Gives `sourceHash` the digest of the local file `path`, unless the program has a value for it. Where there is
/// no file to read the last value stays, since what has been uploaded does not need its source any more.
pub async fn derive_hash(
    operation: &Operation,
    inputs: &mut Value,
    old_inputs: &Value,
    path: Option<String>,
    is_image: bool,
) {
    let Some(inputs) = inputs.as_object_mut() else { return };
    if inputs.get(SOURCE_HASH).is_some_and(|given| !given.is_null() && given != "") {
        return;
    }
    let mut hash = old_inputs.get(SOURCE_HASH).cloned();
    if let Some(path) = path.as_deref().map(Path::new).filter(|path| path.is_file()) {
        let digest = async {
            Ok(if is_image { ovf::image_digest(path).await? } else { ovf::file_digest(path).await? })
        };
        match operation.until_interrupted(digest).await {
            Ok(digest) => hash = Some(digest.into()),
            Err(error) if hash.is_some() => {
                operation.warn(format!("cannot tell whether the source has changed: {error:#}")).await;
            }
            // Its upload gives the same error.
            Err(_) => {}
        }
    }
    inputs.extend(hash.map(|hash| (SOURCE_HASH.to_owned(), hash)));
}

/// Proves that a source can be read, and downloads no more of it than that takes.
pub async fn probe(cx: &Cx, source: &str, is_image: bool, insecure: bool) -> Result<()> {
    let location = Location::parse(source)?;
    if !is_image {
        return Ok(ovf::probe(&location, &transfer::options(insecure)?).await?);
    }
    let image = transfer::open(cx, &location, insecure).await?;
    if !source.contains("://") {
        let hrefs: Vec<&str> = image.descriptor().files().iter().map(|file| file.href.as_str()).collect();
        transfer::fetch(cx, &image, &hrefs).await?;
    }
    Ok(())
}
