use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ovf::{Image, Location, Meter, Options};

use crate::support::*;

type Log = Arc<Mutex<Vec<String>>>;

/// Answers each request's head, and its number, with raw bytes. No bytes means silence.
fn serve(answer: impl Fn(&str, usize) -> Vec<u8> + Send + 'static) -> (String, Log) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), Log::default());
    let (address, seen) = (listener.local_addr().unwrap().to_string(), log.clone());
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let bytes = answer(&head, number);
            seen.lock().unwrap().push(head);
            if bytes.is_empty() {
                std::mem::forget(stream);
            } else {
                let _ = stream.write_all(&bytes);
            }
        }
    });
    (address, log)
}

fn reply(status: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}

fn image(disk: &[u8]) -> Vec<u8> {
    ova(&[("a.ovf", &with_file("ovf:href=\"d\"")), ("d", disk)])
}

async fn get(url: String) -> Result<Vec<u8>, String> {
    first_file_with(&url, &Options::default()).await
}

#[tokio::test]
async fn many_readers_share_one_download() {
    let (disk, archive) = (noise(1 << 20), image(&noise(1 << 20)));
    let (address, log) = serve(move |_, _| reply("200 OK", &archive));
    let readers: Vec<_> = (0..20).map(|_| tokio::spawn(get(format!("http://{address}/image")))).collect();
    for reader in readers {
        assert!(reader.await.unwrap().unwrap() == disk);
    }
    assert!(get(format!("http://{address}/image")).await.unwrap() == disk);
    assert_eq!(log.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn the_descriptor_needs_only_the_start() {
    let (address, log) = serve(|_, _| reply("200 OK", &image(&noise(50_000)))[..10_000].to_vec());
    let location = Location::url(&format!("http://{address}/a.ova")).unwrap();
    let image = Image::open(&location, &Options::default(), &Meter::default()).await.unwrap();
    assert_eq!(log.lock().unwrap().len(), 1);
    assert_refused(image.fetch(&["d"], &Meter::default()).await, "cannot download");
}

#[tokio::test]
async fn loose_files_follow_redirects_and_keep_the_token() {
    let (address, log) = serve(|head, _| match head.split(' ').nth(1).unwrap() {
        "/latest/a.ovf?sig=1" => reply("302 Found\r\nLocation: /v2/a.ovf?sig=2", b""),
        "/v2/a.ovf?sig=2" => reply("200 OK", &with_file("ovf:href=\"a b#1.vmdk\"")),
        "/v2/a%20b%231.vmdk?sig=2" => reply("200 OK", b"disk"),
        _ => reply("403 Forbidden", b""),
    });
    assert_eq!(get(format!("http://me:p%40ss@{address}/latest/a.ovf?sig=1")).await.unwrap(), b"disk");
    let log = log.lock().unwrap();
    assert!(log[0].contains("Basic bWU6cEBzcw=="));
    assert!(!log.concat().contains("referer"));
}

#[tokio::test]
async fn a_broken_download_resumes_with_or_without_ranges() {
    for validator in ["\r\nETag: \"1\"", ""] {
        let archive = image(&noise(50_000));
        let (address, log) = serve(move |head, number| {
            let whole = reply(&format!("200 OK{validator}"), &archive);
            match head.lines().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')) {
                Some(from) => {
                    let status = format!(
                        "206 Partial{validator}\r\nContent-Range: bytes {from}-{}/*",
                        archive.len() - 1
                    );
                    reply(&status, &archive[from.parse().unwrap()..])
                }
                None if number == 0 => whole[..20_000].to_vec(),
                None => whole,
            }
        });
        assert!(get(format!("http://{address}/a.ova")).await.unwrap() == noise(50_000));
        assert_eq!(log.lock().unwrap()[1].contains("range: "), !validator.is_empty());
    }
}

#[tokio::test]
async fn two_versions_are_never_spliced() {
    let (address, _) = serve(|_, number| match number {
        0 => reply("200 OK", &image(&[1; 50_000]))[..20_000].to_vec(),
        _ => reply("200 OK", &image(&[2; 50_000])),
    });
    assert_refused(get(format!("http://{address}/a.ova")).await, "changed on the server");
    assert!(get(format!("http://{address}/a.ova")).await.unwrap() == [2; 50_000]);
}

#[tokio::test]
async fn failures_show_no_credentials_or_signatures() {
    let (address, _) = serve(|head, _| match head.split([' ', '?']).nth(1).unwrap() {
        "/absent" => reply("404 Not Found", b""),
        "/loop" => reply("302 Found\r\nLocation: /loop?sig=hunter2", b""),
        "/garbage" => b"nonsense\r\n\r\n".to_vec(),
        _ => Vec::new(),
    });
    let options = Options { stall: Duration::from_secs(2), ..Options::default() };
    for (path, reason) in
        [("absent", "404"), ("loop", "redirect"), ("garbage", "/garbage"), ("silent", "no progress")]
    {
        let url = format!("http://me:hunter2@{address}/{path}?sig=hunter2");
        let error = first_file_with(&url, &options).await.unwrap_err();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
    for url in [
        "http://me:hunter2/x@image.invalid/a",
        "http://me:12/hunter2@image.invalid/a",
        "ftp://me:hunter2@image.invalid",
    ] {
        assert!(!format!("{:?} {:?}", Location::parse(url), Location::path(url)).contains("hunter2"));
    }
}
