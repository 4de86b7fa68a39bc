//! The index of a tar archive: V7, ustar, GNU and pax, with long names, links and sparse files.
//!
//! `tar::Archive` would read long names without a limit and cannot place pax sparse files, so only
//! its header types are used.

use std::sync::Arc;

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::blob::Blob;
use super::job::Job;
use super::slice::{Extent, Slice};
use crate::error::{Error, Result, bail};
use crate::location::normalize_name;

pub(super) const BLOCK: u64 = 512;
const MAX_HEADERS: usize = 20_000;
const MAX_METADATA: u64 = 1 << 20;
const MAX_NAME: usize = 4096;

pub(super) enum Member {
    File(Slice),
    /// A link, with the name of its target.
    Link(String),
}

pub(super) struct Scanner<'a> {
    blob: &'a Arc<Blob>,
    job: &'a Job,
    offset: u64,
    headers: usize,
    /// The last file seen, to say where an archive breaks off.
    last: String,
}

/// The attributes in a member's pax headers, in order. A GNU long name counts as one.
#[derive(Default)]
struct PaxAttributes(Vec<(String, String)>);

impl PaxAttributes {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|attribute| attribute.0 == key).map(|attribute| attribute.1.as_str())
    }

    /// Each attribute is `<length> <key>=<value>\n`, and a value may hold any byte.
    fn add_pax(&mut self, mut bytes: &[u8]) -> Option<()> {
        while bytes.first().is_some_and(|&byte| byte != 0) {
            let space = bytes.iter().position(|&byte| byte == b' ')?;
            let length: usize = std::str::from_utf8(&bytes[..space]).ok()?.parse().ok()?;
            let attribute = lossy_string(bytes.get(space + 1..length.checked_sub(1)?)?);
            let (key, value) = attribute.split_once('=')?;
            self.0.push((key.into(), value.into()));
            bytes = bytes.get(length..)?;
        }
        Some(())
    }
}

fn lossy_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

pub(super) fn is_header(block: &[u8]) -> bool {
    if block.len() as u64 != BLOCK {
        return false;
    }
    let counted =
        || block.iter().enumerate().map(|(at, &byte)| if (148..156).contains(&at) { b' ' } else { byte });
    // Some old writers summed signed bytes.
    let sums = [counted().map(i64::from).sum::<i64>(), counted().map(|byte| i64::from(byte as i8)).sum()];
    Header::from_byte_slice(block).cksum().is_ok_and(|sum| sums.contains(&sum.into()))
}

impl<'a> Scanner<'a> {
    pub fn new(blob: &'a Arc<Blob>, job: &'a Job) -> Self {
        Self { blob, job, offset: 0, headers: 0, last: String::new() }
    }

    /// The next file or link. Its data is not waited for until the call after.
    pub fn next(&mut self) -> Result<Option<(String, Member)>> {
        let mut attributes = PaxAttributes::default();
        while let Some(header) = self.header()? {
            let kind = header.entry_type();
            let mut size = header.entry_size().map_err(|_| self.corrupt())?;
            if matches!(kind.as_byte(), b'L' | b'K' | b'x' | b'X' | b'g') {
                self.metadata(kind, size, &mut attributes)?;
                continue;
            }
            let attributes = std::mem::take(&mut attributes);
            if let Some(long) = attributes.get("size") {
                size = long.parse().map_err(|_| self.corrupt())?;
            }
            let written = attributes.get("GNU.sparse.name").or(attributes.get("path"));
            let written = written.map_or_else(|| lossy_string(&header.path_bytes()), Into::into);
            let name = self.checked_name(&written, &written)?;
            self.last.clone_from(&name);
            match kind {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    return Ok(Some((name, Member::File(self.data(&header, &attributes, size)?))));
                }
                EntryType::Link | EntryType::Symlink => {
                    let short = || lossy_string(&header.link_name_bytes().unwrap_or_default());
                    let mut target = attributes.get("linkpath").map_or_else(short, Into::into);
                    if kind == EntryType::Symlink && !target.starts_with(['/', '\\']) {
                        target = format!("{name}/../{target}");
                    }
                    let target = self.checked_name(&target, &name)?;
                    return Ok(Some((name, Member::Link(target))));
                }
                EntryType::Directory => {}
                _ => drop(self.take(size)?),
            }
        }
        Ok(None)
    }

    fn checked_name(&self, path: &str, entry: &str) -> Result<String> {
        if path.len() > MAX_NAME {
            bail!("{} has an entry whose name is longer than {MAX_NAME} bytes", self.blob.name);
        }
        normalize_name(path).ok_or_else(|| {
            Error::new(format!("{} has an entry that points outside it: {entry:?}", self.blob.name))
        })
    }

    fn header(&mut self) -> Result<Option<Header>> {
        // The last file's padding and the closing blocks of zeros are often left off.
        if self.blob.fill(self.offset, self.job)? < self.offset {
            bail!("{} is truncated: it ends within {:?}", self.blob.name, self.last);
        }
        let block = Slice::rest(self.blob, self.offset.next_multiple_of(BLOCK)).head(BLOCK, self.job)?;
        if block.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        if !is_header(&block) {
            return Err(self.corrupt());
        }
        self.headers += 1;
        if self.headers > MAX_HEADERS {
            bail!("{} has more than {MAX_HEADERS} entries", self.blob.name);
        }
        self.take(BLOCK)?;
        Ok(Some(Header::from_byte_slice(&block).clone()))
    }

    /// Steps over `size` bytes that start at the next block, and returns their offset.
    fn take(&mut self, size: u64) -> Result<u64> {
        let start = self.offset.next_multiple_of(BLOCK);
        self.offset = start.checked_add(size).filter(|&end| end < 1 << 62).ok_or_else(|| self.corrupt())?;
        Ok(start)
    }

    fn metadata(&mut self, kind: EntryType, size: u64, attributes: &mut PaxAttributes) -> Result<()> {
        let held: usize = attributes.0.iter().map(|(key, value)| key.len() + value.len() + 1).sum();
        if size.saturating_add(held as u64) > MAX_METADATA {
            bail!("{} has an entry with more than {} MiB of attributes", self.blob.name, MAX_METADATA >> 20);
        }
        let bytes = Slice::range(self.blob, self.take(size)?, size).head(size, self.job)?;
        match kind.as_byte() {
            b'L' => attributes.0.push(("path".into(), lossy_string(&bytes))),
            b'K' => attributes.0.push(("linkpath".into(), lossy_string(&bytes))),
            b'g' => {}
            _ => attributes.add_pax(&bytes).ok_or_else(|| self.corrupt())?,
        }
        Ok(())
    }

    fn data(&mut self, header: &Header, attributes: &PaxAttributes, size: u64) -> Result<Slice> {
        let pax_size = attributes.get("GNU.sparse.realsize").or(attributes.get("GNU.sparse.size"));
        let (map, start, full_size) = if header.entry_type() == EntryType::GNUSparse {
            let full_size = header.as_gnu().and_then(|gnu| gnu.real_size().ok());
            (self.gnu_map(header)?, self.take(size)?, full_size)
        } else if let Some(full_size) = pax_size {
            let start = self.take(size)?;
            let (map, skip) = self.pax_map(attributes, Slice::range(self.blob, start, size))?;
            (map, start + skip, full_size.parse().ok())
        } else {
            return Ok(Slice::range(self.blob, self.take(size)?, size));
        };
        let extents =
            map.zip(full_size).and_then(|(map, full_size)| extents(&map, start..self.offset, full_size));
        Ok(Slice::new(self.blob, extents.ok_or_else(|| self.corrupt())?))
    }

    /// Offsets and lengths in turn, from the header and the blocks that extend it.
    fn gnu_map(&mut self, header: &Header) -> Result<Option<Vec<u64>>> {
        let Some(gnu) = header.as_gnu() else { return Ok(None) };
        let numbers = |parts: &[GnuSparseHeader]| -> Vec<_> {
            let used = parts.iter().filter(|part| !part.is_empty());
            used.flat_map(|part| [part.offset().ok(), part.length().ok()]).collect()
        };
        let (mut map, mut extended) = (numbers(&gnu.sparse), gnu.is_extended());
        let limit = self.offset + MAX_METADATA;
        while extended && self.offset < limit {
            let mut more = GnuExtSparseHeader::new();
            let block = Slice::range(self.blob, self.take(BLOCK)?, BLOCK).head(BLOCK, self.job)?;
            more.as_mut_bytes().copy_from_slice(&block);
            map.extend(numbers(more.sparse()));
            extended = more.is_extended();
        }
        Ok(if extended { None } else { map.into_iter().collect() })
    }

    /// Offsets and lengths in turn, and how much of the data they take up: version 1.0 puts them
    /// there, a line each after their count, and earlier versions put them in attributes.
    fn pax_map(&self, attributes: &PaxAttributes, data: Slice) -> Result<(Option<Vec<u64>>, u64)> {
        if attributes.get("GNU.sparse.major") != Some("1") {
            let keys = ["GNU.sparse.map", "GNU.sparse.offset", "GNU.sparse.numbytes"];
            let lists = attributes.0.iter().filter(|attribute| keys.contains(&attribute.0.as_str()));
            return Ok((
                lists.flat_map(|attribute| attribute.1.split(',')).map(|n| n.parse().ok()).collect(),
                0,
            ));
        }
        let (head, mut used) = (data.head(MAX_METADATA, self.job)?, 0);
        let mut numbers = head.split(|&byte| byte == b'\n').map(|line| {
            used += line.len() as u64 + 1;
            std::str::from_utf8(line).ok()?.parse::<u64>().ok()
        });
        let count = numbers.next().flatten().and_then(|count| usize::try_from(count).ok()?.checked_mul(2));
        let map = count.and_then(|count| numbers.take(count).collect());
        Ok((map, used.next_multiple_of(BLOCK)))
    }

    fn corrupt(&self) -> Error {
        Error::new(format!(
            "{} is truncated or corrupt: no valid tar entry near byte {}",
            self.blob.name, self.offset
        ))
    }
}

/// Lays a sparse file's stored pieces out, with zeros between them.
fn extents(map: &[u64], mut stored: std::ops::Range<u64>, full_size: u64) -> Option<Vec<Extent>> {
    let (mut extents, mut position) = (Vec::new(), 0);
    for &[offset, length] in map.as_chunks().0 {
        extents.push(Extent { offset: None, length: offset.checked_sub(position)? });
        extents.push(Extent { offset: Some(stored.start), length });
        stored.start = stored.start.checked_add(length).filter(|&end| end <= stored.end)?;
        position = offset.checked_add(length)?;
    }
    extents.push(Extent { offset: None, length: full_size.checked_sub(position)? });
    Some(extents)
}
