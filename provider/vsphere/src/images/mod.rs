//! Getting images and files onto a server.

mod file;
pub mod import_spec;
pub mod lease;
pub mod signed_url;
mod template_lookup;
pub mod thumbprint;
pub mod transfer;

use crate::prelude::*;

pub fn register(package: &mut Package) {
    package.resource::<file::File>();
    package.function::<template_lookup::GetOvfVmTemplate>();
}

/// Makes the input at `path` secret if it is a URL with credentials or a query, which may be a signature.
pub fn conceal_signed_url(cx: &Cx, inputs: &serde_json::Value, path: &str) {
    let text = path.split('.').fold(inputs, |value, name| &value[name]).as_str().unwrap_or_default();
    if text.contains("://") && text.contains(['@', '?']) {
        cx.conceal(framework::Path::parse(path), text);
    }
}

/// For a preview, in which a replacement may be about to delete the old copy. The same run may yet make the file.
pub async fn warn_if_absent(cx: &Cx, property: &str, source: &str) {
    if !source.contains("://") && !std::path::Path::new(source).is_file() {
        cx.warn(format!("{property}: this fails unless {source:?} is a file by then")).await;
    }
}
