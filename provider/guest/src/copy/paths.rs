//! Paths in the guest. Here they are always separated by `/`, which Windows accepts too.

use std::collections::HashMap;

use super::source::{Listing, Member};
use crate::{Error, Platform, Result};

/// The folder that receives the archive, and the name in it of a single file.
pub(super) struct Destination {
    pub folder: String,
    pub file_name: String,
}

impl Destination {
    pub fn new(platform: Platform, remote_path: &str, listing: &Listing) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::failed(format!("remotePath: {remote_path:?} {problem}")));
        let path = match platform {
            Platform::Posix => remote_path.to_owned(),
            Platform::Windows => remote_path.replace('\\', "/"),
        };
        if path.is_empty() || path.contains('\0') || path.split('/').any(|part| part == "..") {
            return refuse("must be a path without \"..\"");
        }
        if platform == Platform::Windows {
            let has_drive = path.get(1..3) == Some(":/");
            let parts = path.split('/').skip(has_drive.into()).filter(|part| !matches!(*part, "" | "."));
            if let Some(problem) = parts.filter_map(windows_problem).next() {
                return refuse(problem);
            }
            check_windows_names(listing)?;
        }
        // Relative paths start at the home folder anyway.
        let path = if path == "~" { "." } else { path.strip_prefix("~/").unwrap_or(&path) };
        if matches!(listing.get(""), Some(Member::Folder)) {
            return Ok(Self { folder: path.to_owned(), file_name: String::new() });
        }
        let (folder, file_name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        if matches!(file_name, "" | ".") {
            return refuse("names a folder, but it must name the file itself");
        }
        Ok(Self { folder: folder.to_owned(), file_name: file_name.to_owned() })
    }
}

fn windows_problem(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_device = match stem.as_bytes() {
        b"CON" | b"PRN" | b"AUX" | b"NUL" => true,
        [b'C', b'O', b'M', digit] | [b'L', b'P', b'T', digit] => (b'1'..=b'9').contains(digit),
        _ => false,
    };
    if is_device {
        Some("has a name that Windows reserves for a device")
    } else if name.contains(|c: char| c < ' ' || r#"<>:"\|?*"#.contains(c)) {
        Some(r#"has a character that Windows forbids in names: < > : " \ | ? * or a control character"#)
    } else if name.ends_with(['.', ' ']) {
        Some("has a name that ends in a dot or a space, which Windows drops")
    } else {
        None
    }
}

fn check_windows_names(listing: &Listing) -> Result<()> {
    let mut seen = HashMap::new();
    for name in listing.keys() {
        if let Some(problem) = name.rsplit('/').next().and_then(windows_problem) {
            return Err(Error::failed(format!("source: {name:?} {problem}; rename it")));
        }
        if let Some(other) = seen.insert(name.to_lowercase(), name) {
            return Err(Error::failed(format!(
                "source: {other:?} and {name:?} are one name on Windows; rename one"
            )));
        }
    }
    Ok(())
}

/// `path` and the folders above it.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(parent, _)| parent))
}

#[cfg(test)]
mod tests {
    use super::super::source::{Source, list};
    use super::*;

    fn tree(names: &[&str]) -> Result<Listing> {
        list(&Source::Members(names.iter().map(|name| (name.to_string(), Source::Text("".into()))).collect()))
    }

    #[test]
    fn a_file_is_split_from_its_folder() {
        let file = list(&Source::Text("".into())).unwrap();
        for (platform, path, folder, name) in [
            (Platform::Windows, r"C:\a/b\c $d.txt", "C:/a/b/", "c $d.txt"),
            (Platform::Windows, r"C:\x", "C:/", "x"),
            (Platform::Posix, r"/a\b", "/", r"a\b"),
            (Platform::Posix, "~/x", "", "x"),
        ] {
            let destination = Destination::new(platform, path, &file).unwrap();
            assert_eq!((destination.folder.as_str(), destination.file_name.as_str()), (folder, name));
        }
        for path in ["", "/etc/", "~", "/a/../b"] {
            assert!(Destination::new(Platform::Posix, path, &file).is_err(), "{path}");
        }
    }

    #[test]
    fn names_that_windows_would_mangle_are_refused() {
        for names in [&["nul.txt"][..], &["a/COM1"], &["a:b"], &["dot."], &["a/x", "A/y"]] {
            let listing = tree(names).unwrap();
            assert!(Destination::new(Platform::Windows, "C:/app", &listing).is_err(), "{names:?}");
            assert!(Destination::new(Platform::Posix, "/app", &listing).is_ok(), "{names:?}");
        }
        assert!(Destination::new(Platform::Windows, "C:app", &tree(&["a"]).unwrap()).is_err());
    }

    #[test]
    fn members_stay_inside_and_apart() {
        assert!(tree(&["../x"]).is_err() && tree(&["a", "a/b"]).is_err() && tree(&["a", "./a"]).is_err());
    }
}
