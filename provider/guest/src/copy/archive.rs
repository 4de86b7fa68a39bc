//! Streams a listing as the launcher's input: tar for `sh`, and for PowerShell a deflated run of
//! length-prefixed members, which .NET reads without an archive library.

use std::fs::File;
use std::io::{Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use ring::digest::{Context, Digest, SHA256};
use tokio::sync::mpsc;

use super::ledger::{self, UNKNOWN_HASH};
use super::source::{Content, Listing, Member, invalid, unreadable};
use crate::shell::{posix, powershell};
use crate::{Error, Result};

const CHUNK: usize = 128 << 10;
const BLOCK: u64 = 512;
const FOLDER_MODE: u32 = 0o755;

/// How much of a listing has been sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub files: usize,
    pub bytes: u64,
}

pub(super) struct Archive<'a> {
    pub listing: &'a Listing,
    /// The name of the listing's root, if that is a file.
    pub file_name: &'a str,
    pub permissions: Permissions,
}

/// Decides the mode of new files.
#[derive(Clone, Copy)]
pub(super) struct Permissions {
    pub mode: Option<u32>,
    pub is_secret: bool,
}

impl Permissions {
    fn for_file(self, source_mode: u32) -> u32 {
        self.mode.unwrap_or(if self.is_secret { source_mode & 0o700 } else { source_mode })
    }
}

/// Gathers bytes into chunks for the transport, and blocks while the transport is behind.
pub(super) struct Pipe {
    sender: mpsc::Sender<Result<(Bytes, Progress)>>,
    buffer: Vec<u8>,
    progress: Progress,
}

impl Pipe {
    pub fn new(sender: mpsc::Sender<Result<(Bytes, Progress)>>) -> Self {
        Self { sender, buffer: Vec::new(), progress: Progress::default() }
    }

    fn send_if_full(&mut self) -> Result<()> {
        if self.buffer.len() >= CHUNK || self.sender.is_closed() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        let chunk = std::mem::replace(&mut self.buffer, Vec::with_capacity(CHUNK));
        self.sender
            .blocking_send(Ok((chunk.into(), self.progress)))
            .map_err(|_| Error::failed("the copy has ended"))
    }

    pub fn finish(mut self, written: Result<()>) {
        if let Err(error) = written.and_then(|()| self.send()) {
            // If nobody listens, the copy has already ended for a reason of its own.
            let _ = self.sender.blocking_send(Err(error));
        }
    }

    /// Passes a file's content to `encode`, which writes to the buffer, and returns its hash.
    fn file(
        &mut self,
        content: &Content,
        size: u64,
        mut encode: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<Digest> {
        let mut hash = Context::new(&SHA256);
        let mut pass = |pipe: &mut Self, piece: &[u8]| {
            hash.update(piece);
            encode(piece, &mut pipe.buffer)?;
            pipe.progress.bytes += piece.len() as u64;
            pipe.send_if_full()
        };
        match content {
            Content::Text(text) => text.chunks(CHUNK).try_for_each(|piece| pass(self, piece))?,
            Content::File(path) => {
                let path = (**path).as_ref();
                let mut file = File::open(path).map_err(|error| unreadable(path, error))?;
                let mut piece = vec![0; size.saturating_add(1).min(CHUNK as u64) as usize];
                let mut left = size;
                loop {
                    let count = file.read(&mut piece).map_err(|error| unreadable(path, error))?;
                    match left.checked_sub(count as u64) {
                        Some(0) if count == 0 => break,
                        Some(rest) if count > 0 => left = rest,
                        _ => return Err(invalid(path, "changed while it was being copied")),
                    }
                    pass(self, &piece[..count])?;
                }
            }
        }
        self.progress.files += 1;
        self.send_if_full()?;
        Ok(hash.finish())
    }
}

impl Archive<'_> {
    fn entries(&self) -> impl Iterator<Item = (&str, &Member)> {
        let named = self.listing.iter().map(|(name, entry)| match name.as_str() {
            "" => (self.file_name, entry),
            name => (name, entry),
        });
        named.filter(|(name, _)| !name.is_empty())
    }

    fn tar_header_of(&self, name: &str, entry: &Member) -> Result<Vec<u8>> {
        let name = format!("tree/{name}");
        match entry {
            Member::Folder => tar_header(&name, tar::EntryType::Directory, 0, FOLDER_MODE),
            Member::File { size, mode, .. } => {
                tar_header(&name, tar::EntryType::Regular, *size, self.permissions.for_file(*mode))
            }
        }
    }

    /// The entries of the copy's record, with paths that start at the destination folder.
    fn manifest(&self, mut hashes: impl Iterator<Item = String>) -> Result<Vec<u8>> {
        let is_tree = matches!(self.listing.get(""), Some(Member::Folder));
        let mut manifest = if is_tree { ledger::entry("folder", "-", "") } else { String::new() };
        for (name, entry) in self.entries() {
            let path = format!("/{name}");
            manifest += &match entry {
                Member::Folder => ledger::entry("folder", "-", &path),
                Member::File { mode, .. } => {
                    let mode = format!("{:o}", self.permissions.for_file(*mode));
                    ledger::entry(&hashes.next().unwrap_or_default(), &mode, &path)
                }
            };
        }
        let mut member = tar_header("manifest", tar::EntryType::Regular, manifest.len() as u64, 0o600)?;
        member.extend(manifest.into_bytes());
        member.resize(member.len().next_multiple_of(BLOCK as usize), 0);
        Ok(member)
    }

    /// The length of the part of the tar stream that its last member gives the hash of.
    pub fn hashed_tar_length(&self) -> Result<u64> {
        let manifest = self.manifest(std::iter::repeat(UNKNOWN_HASH.to_owned()))?;
        self.entries().try_fold(manifest.len() as u64, |length, (name, entry)| {
            let size = if let Member::File { size, .. } = entry { size.next_multiple_of(BLOCK) } else { 0 };
            Ok(length + self.tar_header_of(name, entry)?.len() as u64 + size)
        })
    }

    pub fn write_tar(&self, script: &str, pipe: &mut Pipe) -> Result<()> {
        pipe.buffer.extend_from_slice(posix::script_line(script).as_bytes());
        let mut hash = Context::new(&SHA256);
        let mut put = |bytes: &[u8], buffer: &mut Vec<u8>| {
            hash.update(bytes);
            buffer.extend_from_slice(bytes);
            Ok(())
        };
        let mut hashes = Vec::new();
        for (name, entry) in self.entries() {
            put(&self.tar_header_of(name, entry)?, &mut pipe.buffer)?;
            if let Member::File { content, size, .. } = entry {
                hashes.push(hex::encode(pipe.file(content, *size, &mut put)?));
                put(&vec![0; (size.next_multiple_of(BLOCK) - size) as usize], &mut pipe.buffer)?;
            }
        }
        put(&self.manifest(hashes.into_iter())?, &mut pipe.buffer)?;
        let mut sum = hex::encode(hash.finish()).into_bytes();
        pipe.buffer.extend(tar_header("expected", tar::EntryType::Regular, sum.len() as u64, 0o600)?);
        // The rest of its block, and the two empty blocks that end an archive.
        sum.resize(3 * BLOCK as usize, 0);
        pipe.buffer.extend(sum);
        Ok(())
    }

    /// Writes the format for PowerShell. Each member is its name's length, the name, and the content's length
    /// (-1 for a folder), bytes and hash.
    pub fn write_deflated(&self, script: &str, pipe: &mut Pipe) -> Result<()> {
        let mut framer = powershell::Framer::begin(script, &mut pipe.buffer);
        let mut deflater = DeflateEncoder::new(Vec::new(), Compression::default());
        let mut put = |bytes: &[u8], buffer: &mut Vec<u8>| {
            deflater.write_all(bytes).map_err(Error::failed)?;
            framer.data(&std::mem::take(deflater.get_mut()), buffer);
            Ok(())
        };
        for (name, entry) in self.entries() {
            let size = if let Member::File { size, .. } = entry { *size as i64 } else { -1 };
            put(
                &[&(name.len() as u32).to_le_bytes(), name.as_bytes(), &size.to_le_bytes()].concat(),
                &mut pipe.buffer,
            )?;
            if let Member::File { content, size, .. } = entry {
                let hash = pipe.file(content, *size, &mut put)?;
                put(hash.as_ref(), &mut pipe.buffer)?;
            }
        }
        put(&0u32.to_le_bytes(), &mut pipe.buffer)?;
        framer.data(&deflater.finish().map_err(Error::failed)?, &mut pipe.buffer);
        framer.end(&mut pipe.buffer);
        Ok(())
    }
}

/// The blocks that precede a member's content: more than one if its name is long.
fn tar_header(name: &str, kind: tar::EntryType, size: u64, mode: u32) -> Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    let mut builder = tar::Builder::new(Vec::new());
    builder
        .append_data(&mut header, name, std::io::empty())
        .map_err(|error| Error::failed(format!("source: cannot pack {name:?}: {error}")))?;
    Ok(std::mem::take(builder.get_mut()))
}
