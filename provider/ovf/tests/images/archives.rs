use std::io::{Seek, SeekFrom, Write};
use std::process::Command;
use std::time::Duration;

use futures_util::StreamExt;
use ovf::{Content, Error, Image, Location, Meter, Options};

use crate::support::*;

#[tokio::test]
async fn any_order_folder_and_spelling_of_entries() {
    let (disk, text) = (noise(700_000), with_file(r#"ovf:href="my%20disk.vmdk" ovf:size="700000""#));
    let plain = ova(&[("a.ovf", &text), ("my disk.vmdk", &disk)]);
    for archive in [
        ova(&[("./my disk.vmdk", &disk), ("./._a.ovf", b"attributes"), ("./a.OVF", &text)]),
        ova(&[("out/a.ovf", &text), ("out/my%20disk.vmdk", &disk)]),
        ova(&[("a.ovf", b"old"), ("My Disk.VMDK", &disk), ("a.ovf", &text)]),
        ova(&[("a.ovf", &text), ("my disk.vmdk -> parts/d", b""), ("parts/d", &disk)]),
        plain[..plain.len() - 1024 - (512 - 700_000 % 512)].to_vec(),
        gzip(&plain),
    ] {
        assert!(unpack(&archive).await.unwrap() == disk);
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tar")]
async fn every_format_of_gnu_tar() {
    let version = Command::new("tar").arg("--version").output().unwrap();
    assert!(version.stdout.starts_with(b"tar (GNU"), "this test needs GNU tar");
    let folder = tempfile::tempdir().unwrap();
    let long = format!("{}.vmdk", "é".repeat(70));
    for (flags, name) in [
        ("--format=v7", "d"),
        ("--format=ustar", "d"),
        ("--format=gnu", long.as_str()),
        ("--format=pax", &long),
        ("--format=gnu -S", &long),
        ("--format=pax -S --sparse-version=0.0", "d"),
        ("--format=pax -S --sparse-version=0.1", &long),
        ("--format=pax -S --sparse-version=1.0", &long),
    ] {
        let mut disk = std::fs::File::create(folder.path().join(name)).unwrap();
        for island in 0..30 {
            disk.seek(SeekFrom::Start(island * 16384 + 8192)).unwrap();
            disk.write_all(&noise(100 + island as usize)).unwrap();
        }
        disk.set_len(600_001).unwrap();
        std::fs::write(folder.path().join("a.ovf"), with_file(&format!("ovf:href=\"{name}\""))).unwrap();
        let mut tar = Command::new("tar");
        let archive =
            tar.current_dir(&folder).args(flags.split(' ')).args(["-cf-", name, "a.ovf"]).output().unwrap();
        assert!(
            unpack(&archive.stdout).await.unwrap() == std::fs::read(folder.path().join(name)).unwrap(),
            "{flags}"
        );
    }
}

#[tokio::test]
async fn compressed_and_chunked_files() {
    let disk = noise(2500);
    for (stored, compression) in [(disk.clone(), "identity"), (gzip(&disk), "gzip")] {
        for size in [format!("ovf:size=\"{}\"", stored.len()), String::new()] {
            let text = with_file(&format!(
                r#"ovf:href="d" {size} ovf:chunkSize="1000" ovf:compression="{compression}""#
            ));
            let names = ["d.000000000", "d.000000001", "d.000000002"];
            let mut entries: Vec<_> = names.into_iter().zip(stored.chunks(1000)).collect();
            let manifest: String =
                entries.iter().map(|(name, bytes)| format!("SHA256({name})= {}\n", sha256(bytes))).collect();
            entries.extend([("a.ovf", &text[..]), ("a.mf", manifest.as_bytes())]);
            assert!(unpack(&ova(&entries)).await.unwrap() == disk);
            entries.remove(1);
            assert_refused(unpack(&ova(&entries)).await, "lacks \"d.000000001\"");
        }
    }
}

#[tokio::test]
async fn manifests_in_every_style_are_enforced() {
    let (disk, text) = (noise(900), with_file(r#"ovf:href="a (1).vmdk""#));
    for style in ["SHA256(a (1).vmdk)= #\r\n", "\u{feff}SHA2-256 (./a (1).vmdk) = #\n\n", "# *a (1).vmdk"] {
        let manifest = style.replace('#', &sha256(&disk).to_uppercase());
        let pack =
            |disk: &[u8]| ova(&[("a.ovf", &text), ("a (1).vmdk", disk), ("b.mf", manifest.as_bytes())]);
        assert!(unpack(&pack(&disk)).await.unwrap() == disk);
        assert_refused(unpack(&pack(&disk[1..])).await, "the manifest says");
    }
    let stale = format!("SHA256(a.ovf)= {}", sha256(b"other"));
    assert_refused(
        unpack(&ova(&[("a.ovf", &text), ("a.mf", stale.as_bytes())])).await,
        "\"a.ovf\" is corrupt",
    );
    assert_refused(unpack(&ova(&[("a.ovf", &text), ("a.mf", b"MD5(a.ovf)= 00")])).await, "line 1");
}

#[tokio::test]
async fn a_corrupt_file_never_arrives_whole() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!("SHA256(d)= {}", sha256(b"other")).into_bytes();
    for (name, bytes) in [("a.ovf", with_file("ovf:href=\"d\"")), ("d", noise(600_000)), ("a.mf", manifest)] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let (location, meter) =
        (Location::path(folder.path().join("a.ovf").to_str().unwrap()).unwrap(), Meter::default());
    let image = Image::open(&location, &Options::default(), &meter).await.unwrap();
    let (content, mut taken) = (image.fetch(&["d"], &meter).await.unwrap().remove(0), None);
    let request = |body: ovf::Body| {
        taken = Some(tokio::spawn(body.map(|piece| piece.unwrap().to_vec()).concat()));
        std::future::pending::<Result<(), Error>>()
    };
    assert_refused(content.send(&meter, request).await, "the manifest says");
    assert!(taken.unwrap().await.unwrap().len() < 600_000);
}

#[tokio::test]
async fn an_upload_times_out_on_a_stall_and_not_on_its_length() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, vec![1; 1 << 20]).unwrap();
    let (options, meter) =
        (Options { stall: Duration::from_secs(1), ..Options::default() }, Meter::new(1 << 20));
    let content = Content::open(&Location::path(file.path().to_str().unwrap()).unwrap(), &options, &meter)
        .await
        .unwrap();
    let slowly = |body: ovf::Body| async {
        body.for_each(|_| tokio::time::sleep(Duration::from_millis(100))).await;
        Ok::<_, Error>(())
    };
    content.send(&meter, slowly).await.unwrap();
    assert_eq!(meter.percent(), 100);
    assert_refused(
        content.send(&meter, |_| std::future::pending::<Result<(), Error>>()).await,
        "no progress",
    );
}

#[tokio::test]
async fn every_truncation_is_refused() {
    let (disk, text) = (noise(3000), with_file(r#"ovf:href="d" ovf:size="3000""#));
    let archive = ova(&[("a.ovf", &text), ("d", &disk)]);
    let packed = gzip(&archive);
    for (whole, end) in [(&archive, archive.len() - 1024 - 72), (&packed, packed.len())] {
        for length in (0..end).step_by(97).chain([end - 1]) {
            assert!(unpack(&whole[..length]).await.is_err(), "{length}");
        }
    }
    assert_refused(unpack(&archive[..3000]).await, "truncated: it ends within \"d\"");
    assert_refused(unpack(&ova(&[("a.ovf", &text), ("d", &disk[..2000])])).await, "it has 2000 bytes");
    let closed = [&disk[..1024], b"KDMV", &[0; 1020]].concat();
    assert!(unpack(&ova(&[("a.ovf", &text), ("d", &closed)])).await.unwrap() == closed);
}

#[tokio::test]
async fn what_is_no_image_or_leads_outside_is_refused() {
    let text = with_file("ovf:href=\"d\"");
    for name in ["../d", "/d", "a/../../d", "d -> ../elsewhere", "d -> /elsewhere"] {
        assert_refused(unpack(&ova(&[("a.ovf", &text), (name, b"")])).await, "points outside");
    }
    assert_refused(unpack(&ova(&[("a.ovf", &text), ("d -> d", b"")])).await, "lacks \"d\"");
    assert_refused(unpack(&ova(&[("a.ovf", &text), ("b.ovf", &text)])).await, "several descriptors");
    assert_refused(unpack(&ova(&[("d", b"")])).await, "no .ovf descriptor");
    assert_refused(unpack(b"PK\x03\x04").await, "a zip archive");
    assert_refused(unpack(b"\n<!DOCTYPE html>").await, "a web page");
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_out_of_the_folder_is_refused() {
    let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(folder.path().join("a.ovf"), with_file("ovf:href=\"d\"")).unwrap();
    std::os::unix::fs::symlink(other.path(), folder.path().join("d")).unwrap();
    assert_refused(first_file(&folder.path().join("a.ovf")).await, "points outside");
}

#[tokio::test]
async fn a_damaged_archive_is_refused_or_gives_the_right_bytes() {
    let (disk, text) = (noise(600), with_file(r#"ovf:href="d" ovf:size="600""#));
    let manifest = format!("SHA256(d)= {}\n", sha256(&disk));
    let archive = ova(&[("a.ovf", &text), ("a.mf", manifest.as_bytes()), ("d", &disk)]);
    for whole in [gzip(&archive), archive] {
        let mut refused = 0;
        for &[high, low, byte] in noise(450).as_chunks().0 {
            let mut damaged = whole.clone();
            damaged[usize::from(u16::from_be_bytes([high, low])) % whole.len()] = byte;
            match unpack(&damaged).await {
                Ok(bytes) => assert!(bytes == disk, "{high} {low} {byte}"),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
