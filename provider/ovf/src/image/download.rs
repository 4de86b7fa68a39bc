//! One URL as a blocking reader that picks up where a broken connection left off.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use flate2::Crc;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE};
use reqwest::{Client, Response, StatusCode, Url};
use tokio::runtime::{Builder, Runtime};

use super::Options;
use crate::error::Error;
use crate::location::redacted_url;

/// Failures in a row, with no new byte between them, that end a download.
const ATTEMPTS: u32 = 3;
/// A connection that nobody has read for this long may have been dropped silently.
const IDLE: Duration = Duration::from_secs(30);

/// Downloads outlive the requests that start them, so they do not run on the caller's runtime.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build());

/// What the server's first answer said.
pub(super) struct Reply {
    pub length: Option<u64>,
    /// The address after redirects.
    pub url: Url,
    version: Option<HeaderValue>,
}

pub(super) struct Download {
    url: Url,
    options: Options,
    reply: Arc<OnceLock<Reply>>,
    response: Option<Response>,
    last_read: Instant,
    unread: Bytes,
    received: u64,
    checksum: Crc,
}

enum Failure {
    Transient(String),
    Permanent(String),
    Absent(StatusCode),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let text = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        if text.contains("certificate") {
            Self::Permanent(format!(
                "{text}; trust the server's certificate authority, or set allowUnverifiedSslCert"
            ))
        } else if error.is_redirect() || error.is_builder() {
            Self::Permanent(text)
        } else {
            Self::Transient(text)
        }
    }
}

impl Download {
    pub fn new(url: Url, options: Options, reply: Arc<OnceLock<Reply>>) -> Self {
        let (unread, checksum) = (Bytes::new(), Crc::new());
        Self { url, options, reply, response: None, last_read: Instant::now(), unread, received: 0, checksum }
    }

    /// The next bytes; none at the end.
    async fn next(&mut self) -> Result<Bytes, Error> {
        if self.last_read.elapsed() > IDLE {
            self.response = None;
        }
        let (name, mut failures) = (redacted_url(&self.url), 0);
        loop {
            match self.attempt().await {
                Ok(bytes) => {
                    self.received += bytes.len() as u64;
                    self.checksum.update(&bytes);
                    self.last_read = Instant::now();
                    return Ok(bytes);
                }
                Err(Failure::Transient(_)) if failures + 1 < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(500) * failures).await;
                    failures += 1;
                }
                Err(Failure::Absent(status)) if self.received == 0 => {
                    return Err(Error::missing(format!(
                        "cannot download {name}: the server answered {status}"
                    )));
                }
                Err(failure) => {
                    let why = match failure {
                        Failure::Transient(why) | Failure::Permanent(why) => why,
                        Failure::Absent(status) => format!("the server answered {status}"),
                    };
                    return Err(Error::new(format!(
                        "cannot download {name}, after {} bytes: {why}",
                        self.received
                    )));
                }
            }
        }
    }

    async fn attempt(&mut self) -> Result<Bytes, Failure> {
        if self.reply.get().is_some_and(|reply| reply.length == Some(self.received)) {
            return Ok(Bytes::new());
        }
        let (mut response, mut bytes) = match self.response.take() {
            Some(response) => (response, Bytes::new()),
            None => self.connect().await?,
        };
        while bytes.is_empty() {
            match self.with_stall_timeout(response.chunk()).await? {
                Some(chunk) => bytes = chunk,
                None if self.reply.get().is_some_and(|reply| reply.length.is_some()) => {
                    return Err(Failure::Transient("the server sent less than it announced".into()));
                }
                None => break,
            }
        }
        self.response = Some(response);
        Ok(bytes)
    }

    /// A response that continues after the bytes received, and any new bytes already read from it.
    async fn connect(&self) -> Result<(Response, Bytes), Failure> {
        #[allow(deprecated, reason = "ring lacks post-quantum algorithms, but builds on every platform")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("pulumi-vsphere/", env!("CARGO_PKG_VERSION")))
            // A referrer would hand a signed URL to the server that it redirects to.
            .referer(false)
            .connect_timeout(Duration::from_secs(30))
            .tls_danger_accept_invalid_certs(self.options.insecure)
            .build()?;
        let mut request = client.get(self.url.clone());
        if let Some(version) = self.reply.get().and_then(|reply| reply.version.as_ref()) {
            request = request.header(RANGE, format!("bytes={}-", self.received)).header(IF_RANGE, version);
        }
        let response = self.with_stall_timeout(request.send()).await?;
        let header = |name| response.headers().get(name).cloned();
        let version = header(ETAG).filter(|tag| !tag.as_bytes().starts_with(b"W/")).or(header(LAST_MODIFIED));
        let continues = header(CONTENT_RANGE).is_some_and(|range| {
            range.as_bytes().starts_with(format!("bytes {}-", self.received).as_bytes())
        });
        let status = response.status();
        match status.as_u16() {
            200 => {
                let (length, url) = (response.content_length(), response.url().clone());
                let first = self.reply.get_or_init(|| Reply { length, url, version: version.clone() });
                if first.length != length {
                    return Err(changed());
                }
                self.skip_received(response).await
            }
            206 if continues && self.reply.get().is_some_and(|first| first.version == version) => {
                Ok((response, Bytes::new()))
            }
            206 => Err(changed()),
            408 | 429 | 500.. => Err(Failure::Transient(format!("the server answered {status}"))),
            // Object stores answer 400 or 403 for a file that a signature does not cover.
            400.. => Err(Failure::Absent(status)),
            _ => Err(Failure::Permanent(format!("the server answered {status}"))),
        }
    }

    /// For a server that starts again from the beginning: it must repeat what it sent before.
    async fn skip_received(&self, mut response: Response) -> Result<(Response, Bytes), Failure> {
        let (mut left, mut checksum, mut chunk) = (self.received, Crc::new(), Bytes::new());
        while left > 0 {
            chunk = self.with_stall_timeout(response.chunk()).await?.ok_or_else(changed)?;
            let old = chunk.split_to(left.min(chunk.len() as u64) as usize);
            checksum.update(&old);
            left -= old.len() as u64;
        }
        if checksum.sum() != self.checksum.sum() {
            return Err(changed());
        }
        Ok((response, chunk))
    }

    async fn with_stall_timeout<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Failure> {
        match tokio::time::timeout(self.options.stall, step).await {
            Ok(outcome) => Ok(outcome?),
            Err(_) => Err(Failure::Permanent(format!("no progress for {:?}", self.options.stall))),
        }
    }
}

fn changed() -> Failure {
    Failure::Permanent("the file changed on the server during the download".into())
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let runtime =
                RUNTIME.as_ref().map_err(|error| Error::new(format!("cannot download: {error}")))?;
            self.unread = runtime.block_on(self.next())?;
        }
        let count = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
