//! The files that a descriptor refers to.

use std::ops::Range;

use super::xml::{Element, escape, local};
use crate::error::{Error, Result, bail};
use crate::location::{normalize_name, percent_decoded};

/// A file in the descriptor's `References`.
#[derive(Clone, Debug)]
pub struct File {
    /// The name as the descriptor spells it.
    pub href: String,
    /// Stored bytes: after compression, all chunks together.
    pub(crate) size: Option<u64>,
    pub(crate) gzip: bool,
    pub(crate) chunk_size: Option<u64>,
    /// The start tag without `size`, `chunkSize` and `compression`.
    plain_tag: String,
    size_attribute: String,
    /// Where the original start tag is in the document.
    span: Range<usize>,
}

impl File {
    pub(super) fn parse(element: &Element) -> Result<Self> {
        let href = element.required("href")?;
        if [href, &percent_decoded(href)]
            .into_iter()
            .any(|name| normalize_name(name).is_none_or(|n| n.is_empty()))
        {
            let shown = href.split('?').next().unwrap_or_default().rsplit('@').next().unwrap_or_default();
            bail!(
                "the descriptor refers to {shown:?}, which is outside the image; its files must lie beside or below it"
            );
        }
        let gzip = match element.attribute("compression").map(str::to_ascii_lowercase).as_deref() {
            None | Some("" | "identity") => false,
            Some("gzip") => true,
            Some(other) => bail!("{href:?} is compressed with {other:?}; OVF allows only gzip"),
        };
        let (mut plain_tag, mut size_attribute) = (format!("<{}", element.tag), String::new());
        for (key, value) in &element.attributes {
            if let Some(prefix) = key.strip_suffix("href") {
                size_attribute = format!("{prefix}size");
            }
            if !matches!(local(key), "size" | "chunkSize" | "compression") {
                plain_tag += &format!(" {key}=\"{}\"", escape(value));
            }
        }
        Ok(Self {
            href: href.into(),
            size: bytes(element, "size")?,
            gzip,
            chunk_size: bytes(element, "chunkSize")?,
            plain_tag,
            size_attribute,
            span: element.span.clone(),
        })
    }

    /// The names that the file may be stored under. An href is a URL reference, but many exporters leave it
    /// unescaped, so it is tried both as written and decoded.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = [normalize_name(&self.href), normalize_name(&percent_decoded(&self.href))]
            .into_iter()
            .flatten()
            .collect();
        names.dedup();
        names
    }
}

/// Exporters write 0 or -1 for a size that they do not know yet.
fn bytes(element: &Element, name: &str) -> Result<Option<u64>> {
    let Some(text) = element.attribute(name).map(str::trim).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let number: i64 = text.parse().map_err(|_| {
        Error::new(format!("the {name} of a file in the descriptor is {text:?}, not a number"))
    })?;
    Ok(u64::try_from(number).ok().filter(|&number| number > 0))
}

/// Rewrites the files' tags to describe each as one uncompressed piece of the given size.
pub(super) fn rewrite_as_uncompressed(
    text: &str,
    files: &[File],
    size: impl Fn(&File) -> Option<u64>,
) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for file in files {
        result += &text[copied..file.span.start];
        result += &file.plain_tag;
        if let Some(size) = size(file) {
            result += &format!(" {}=\"{size}\"", file.size_attribute);
        }
        result += if text[file.span.clone()].ends_with("/>") { "/>" } else { ">" };
        copied = file.span.end;
    }
    result + &text[copied..]
}
