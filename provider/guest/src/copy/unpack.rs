//! Reads a tar or zip file as a tree. Members go to temporary files under names of ours, so nothing that
//! an archive says can reach another local path.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::source::{Content, DEFAULT_MODE, Member, invalid, unreadable};
use crate::Result;

/// The members by name. Like Pulumi, it tells the format from the file's name.
pub(super) fn unpack(path: &Path) -> Result<Vec<(String, Member)>> {
    let file = BufReader::new(File::open(path).map_err(|error| unreadable(path, error))?);
    let name = path.to_string_lossy().to_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let members = if ends_in(&[".tar"]) {
        tar_members(file)
    } else if ends_in(&[".tgz", ".tar.gz"]) {
        tar_members(MultiGzDecoder::new(file))
    } else if ends_in(&[".zip", ".jar"]) {
        zip_members(file)
    } else {
        return Err(invalid(
            path,
            "is not a folder, or a tar, tar.gz or zip file; use a FileAsset to copy it as it is",
        ));
    };
    members.map_err(|error| unreadable(path, error))
}

fn tar_members(reader: impl Read) -> io::Result<Vec<(String, Member)>> {
    let mut members = Vec::new();
    for member in tar::Archive::new(reader).entries()? {
        let mut member = member?;
        let name = String::from_utf8(member.path_bytes().into_owned()).map_err(io::Error::other)?;
        let (size, mode) = (member.size(), member.header().mode().ok());
        let entry = match member.header().entry_type() {
            tar::EntryType::XGlobalHeader => continue,
            tar::EntryType::Directory => Member::Folder,
            tar::EntryType::Regular => spool(&mut member, size, mode)?,
            _ => return Err(unsupported(&name)),
        };
        members.push((name, entry));
    }
    Ok(members)
}

fn zip_members(file: BufReader<File>) -> io::Result<Vec<(String, Member)>> {
    let mut archive = zip::ZipArchive::new(file)?;
    let count = archive.len();
    let read = |index| {
        let mut member = archive.by_index(index)?;
        let (name, size, mode) = (member.name()?.to_string(), member.size(), member.unix_mode());
        match (member.is_dir(), member.is_symlink()) {
            (true, _) => Ok((name, Member::Folder)),
            (_, true) => Err(unsupported(&name)),
            _ => Ok((name, spool(&mut member, size, mode)?)),
        }
    };
    (0..count).map(read).collect()
}

fn spool(content: &mut impl Read, size: u64, mode: Option<u32>) -> io::Result<Member> {
    let mut file = tempfile::NamedTempFile::new()?;
    if io::copy(content, &mut file)? != size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mode = mode.map(|mode| mode & 0o777).filter(|mode| *mode != 0).unwrap_or(DEFAULT_MODE);
    Ok(Member::File { content: Content::File(Box::new(file.into_temp_path())), size, mode })
}

fn unsupported(name: &str) -> io::Error {
    io::Error::other(format!(
        "{name} is a link or a special file. Copy the archive as a FileAsset, and unpack it with a Command"
    ))
}
