//! Files that only their owner may read.

use crate::{Error, Result, Secret};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use tempfile::NamedTempFile;

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(super) fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// Escapes a string for use as a file name. Different strings give different names.
pub(super) fn file_name(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-@".contains(&byte);
    name.bytes()
        .map(|byte| if plain(byte) { char::from(byte).into() } else { format!("_{byte:02x}") })
        .collect()
}

/// Keeps a session's token between processes.
pub(crate) struct SessionFile {
    folder: PathBuf,
    name: String,
    loaded: AtomicBool,
}

impl SessionFile {
    pub fn new(folder: PathBuf, user: &str, server: &str, protocol: &str) -> Self {
        Self {
            folder,
            name: file_name(&format!("{user}@{server}.{protocol}")),
            loaded: AtomicBool::new(false),
        }
    }

    /// The saved token, on the first call only: a later call means that it has expired.
    pub fn load(&self) -> Option<Secret> {
        if self.loaded.swap(true, Ordering::Relaxed) {
            return None;
        }
        let token = fs::read_to_string(self.folder.join(&self.name)).ok()?;
        (!token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())).then(|| token.into())
    }

    /// Opens the file first, so that a folder that cannot be written leaves no session behind.
    pub async fn save(&self, login: impl Future<Output = Result<Secret>>) -> Result<Secret> {
        let failed = |error: io::Error| {
            let folder = self.folder.display();
            Error::Settings(format!(
                "cannot save the session in {folder} ({error}): fix the folder, or unset `persistSession`"
            ))
        };
        create_private_folder(&self.folder).map_err(failed)?;
        // Only its owner can read a temporary file. Renaming it keeps others from reading half a token.
        let mut file = NamedTempFile::new_in(&self.folder).map_err(failed)?;
        let token = login.await?;
        file.write_all(token.expose().as_bytes()).map_err(failed)?;
        file.persist(self.folder.join(&self.name)).map_err(|error| failed(error.error))?;
        Ok(token)
    }
}
