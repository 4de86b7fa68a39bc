use std::io::Write;
use std::path::Path;

use futures_util::StreamExt;
use ovf::{Content, Error, Image, Location, Meter, Options};

pub fn descriptor(files: &str, machine: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1">
  <References>{files}</References>
  <NetworkSection><Network ovf:name="Büro &amp; lab"/></NetworkSection>
  <DeploymentOptionSection><Configuration ovf:id="s"/><Configuration ovf:id="l" ovf:default="true"/></DeploymentOptionSection>
  <VirtualSystem ovf:id="vm">{machine}</VirtualSystem>
</Envelope>"#
    )
}

/// A descriptor with one file that has these attributes.
pub fn with_file(attributes: &str) -> Vec<u8> {
    descriptor(&format!("<File ovf:id=\"f\" {attributes}/>"), "").into_bytes()
}

/// Bytes that do not repeat or compress.
pub fn noise(length: usize) -> Vec<u8> {
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(7), step).map(|state| (state >> 24) as u8).take(length).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

/// Packs entries under exactly these names; `name -> target` is a symbolic link.
pub fn ova(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in entries {
        let mut header = tar::Header::new_ustar();
        let (name, target) = name.split_once(" -> ").unwrap_or((name, ""));
        if !target.is_empty() {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name_literal(target).unwrap();
        }
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        builder.append(&header, *bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

pub async fn read(content: &Content) -> Result<Vec<u8>, Error> {
    let collect =
        |body: ovf::Body| async { Ok::<_, Error>(body.map(|piece| piece.unwrap().to_vec()).concat().await) };
    let bytes = content.send(&Meter::default(), collect).await?;
    assert_eq!(bytes.len() as u64, content.size());
    Ok(bytes)
}

/// The image's first file, or the error's text.
pub async fn first_file_with(location: &str, options: &Options) -> Result<Vec<u8>, String> {
    let work = async {
        let image = Image::open(&Location::parse(location)?, options, &Meter::default()).await?;
        read(&image.fetch(&[&image.descriptor().files()[0].href], &Meter::default()).await?[0]).await
    };
    work.await.map_err(|error| error.to_string())
}

pub async fn first_file(path: &Path) -> Result<Vec<u8>, String> {
    first_file_with(path.to_str().unwrap(), &Options::default()).await
}

pub async fn unpack(archive: &[u8]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my image.OVA");
    std::fs::write(&path, archive).unwrap();
    first_file(&path).await
}

#[track_caller]
pub fn assert_refused<T, E: ToString>(outcome: Result<T, E>, reason: &str) {
    let Err(error) = outcome else { panic!("accepted, instead of: {reason}") };
    assert!(error.to_string().contains(reason), "{:?} lacks {reason:?}", error.to_string());
}
