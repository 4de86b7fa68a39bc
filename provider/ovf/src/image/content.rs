//! One file of an image as a server needs it: in one piece, uncompressed and checked.

use std::io::{self, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures_util::Stream;
use tokio::sync::{mpsc, oneshot};

use super::job::Job;
use super::manifest::{Checksum, Manifest};
use super::slice::Slice;
use super::store::{Store, first_found, optional};
use super::{Options, blob};
use crate::error::{Error, Result, bail};
use crate::{File, Location, Meter};

/// The size of one read. This and the length of the queue bound an upload's memory.
const PIECE: usize = 256 << 10;
const QUEUE: usize = 4;
/// A slow link shows progress only when the connection asks for more, so it gets small portions.
const PORTION: usize = 64 << 10;
const MAX_CHUNKS: usize = 10_000;

/// A file that is ready to be uploaded.
#[derive(Clone)]
pub struct Content {
    name: String,
    parts: Vec<(Slice, Option<Checksum>)>,
    /// The checksum of a chunked file's parts together.
    checksum: Option<Checksum>,
    gzip: bool,
    size: u64,
    stall: Duration,
}

impl Content {
    /// Opens any file, to be sent as it is.
    pub async fn open(location: &Location, options: &Options, meter: &Meter) -> Result<Self> {
        let (location, options) = (location.clone(), options.clone());
        Job::run(meter, move |job| {
            let slice = Slice::whole(&blob(&location, &options)?, job)?;
            let (name, size) = (location.file_name(), slice.len());
            Ok(Self {
                name,
                parts: vec![(slice, None)],
                checksum: None,
                gzip: false,
                size,
                stall: options.stall,
            })
        })
        .await
    }

    pub(super) fn of(
        file: &File,
        store: &Store,
        manifest: &Manifest,
        stall: Duration,
        job: &Job,
    ) -> Result<Self> {
        let part = |name: &str| Ok((store.get(name, job)?, manifest.get(name)));
        let (parts, checksum) = first_found(&file.names(), |name| {
            let Some(chunk_size) = file.chunk_size else { return Ok((vec![part(name)?], None)) };
            let chunk = |index: usize| format!("{name}.{index:09}");
            // Exporters leave a file that fits into one chunk under its own name.
            let mut parts = vec![first_found(&[chunk(0), name.clone()], |name| part(name))?];
            while parts.last().is_some_and(|last| last.0.len() >= chunk_size)
                && Some(stored(&parts)) != file.size
            {
                if parts.len() == MAX_CHUNKS {
                    bail!("{name:?} has more than {MAX_CHUNKS} chunks");
                }
                let next = chunk(parts.len());
                let found =
                    if manifest.get(&next).is_some() { Some(part(&next)?) } else { optional(part(&next))? };
                let Some(found) = found else { break };
                parts.push(found);
            }
            Ok((parts, manifest.get(name)))
        })?;
        let size = stored(&parts);
        let mut content = Self { name: file.href.clone(), parts, checksum, gzip: file.gzip, size, stall };
        if let Some(declared) = file.size.filter(|&declared| size < declared)
            && !content.can_detect_truncation(job)?
        {
            bail!("{:?} is truncated: it has {size} bytes, and the descriptor says {declared}", file.href);
        }
        // Servers want the length first. Unpacking twice costs less than a copy of the disk.
        if content.gzip {
            let length = io::copy(&mut content.reader(job), &mut io::sink());
            content.size = length.map_err(|error| content.unreadable(error))?;
        }
        Ok(content)
    }

    /// Whether something better than the declared size, which repacking often leaves stale, will
    /// show a truncation: a checksum, gzip's trailer, or the footer of a stream-optimized disk.
    fn can_detect_truncation(&self, job: &Job) -> Result<bool> {
        let [(slice, checksum)] = &self.parts[..] else { return Ok(self.gzip || self.checksum.is_some()) };
        let tail = slice.clone().skip(self.size.saturating_sub(1024)).head(1024, job)?;
        let has_footer = self.size > 1024 && tail.starts_with(b"KDMV") && tail.ends_with(&[0; 512]);
        Ok(self.gzip || self.checksum.is_some() || checksum.is_some() || has_footer)
    }

    /// The file as it is stored: still compressed, and chunk by chunk.
    pub(super) fn stored_parts(&self) -> impl Iterator<Item = &Slice> {
        self.parts.iter().map(|(slice, _)| slice)
    }

    /// The descriptor's href, or a single file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of bytes that [`Self::send`] sends.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the uncompressed file begins with these bytes.
    pub async fn starts_with(&self, signature: &'static [u8]) -> Result<bool> {
        let content = self.clone();
        Job::run(&Meter::default(), move |job| {
            let mut head = Vec::new();
            let read = content.reader(job).take(signature.len() as u64).read_to_end(&mut head);
            read.map(|_| head == signature).map_err(|error| content.unreadable(error))
        })
        .await
    }

    /// Streams the file through `request`, which should send exactly [`Self::size`] bytes and finish
    /// with the server's answer. It is dropped if the file turns out corrupt, in which case the server
    /// never gets the last byte, or if the server stops taking bytes.
    pub async fn send<T, E: From<Error>, F: Future<Output = std::result::Result<T, E>>>(
        &self,
        meter: &Meter,
        request: impl FnOnce(Body) -> F,
    ) -> std::result::Result<T, E> {
        let ((pieces, queue), (report, failure)) = (mpsc::channel(QUEUE), oneshot::channel());
        let content = self.clone();
        let _guard = Job::spawn(&Meter::default(), move |job| {
            if let Err(error) = content.pump(&pieces, job) {
                let _ = report.send(content.unreadable(error));
            }
        })?;
        let moved = Arc::new(Mutex::new(Instant::now()));
        let body = Body { queue, piece: Bytes::new(), meter: meter.clone(), moved: moved.clone() };
        let stalled = async {
            let idle = || moved.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
            while let Some(left) = self.stall.checked_sub(idle()) {
                tokio::time::sleep(left).await;
            }
        };
        tokio::select! {
            biased;
            Ok(error) = failure => Err(error.into()),
            outcome = request(body) => outcome,
            () = stalled => {
                Err(Error::new(format!("the upload of {:?} made no progress for {:?}", self.name, self.stall)).into())
            }
        }
    }

    /// Stays one piece behind the reader, so that the last one leaves only after every check.
    fn pump(&self, pieces: &mpsc::Sender<Bytes>, job: &Job) -> io::Result<()> {
        let (mut reader, mut held) = (self.reader(job), None);
        loop {
            let mut piece = vec![0; PIECE];
            let count = reader.read(&mut piece)?;
            piece.truncate(count);
            let taken =
                held.replace(Bytes::from(piece)).is_none_or(|earlier| pieces.blocking_send(earlier).is_ok());
            if count == 0 || !taken {
                return Ok(());
            }
        }
    }

    fn reader(&self, job: &Job) -> Box<dyn Read> {
        let parts = self.parts.iter().map(|(slice, checksum)| checked(slice.reader(job), checksum));
        let stored = checked(Joined(parts.rev().collect()), &self.checksum);
        if self.gzip { Box::new(MultiGzDecoder::new(stored)) } else { stored }
    }

    fn unreadable(&self, error: io::Error) -> Error {
        Error::from_io(error, || format!("{:?} is truncated or corrupt", self.name))
    }
}

fn stored(parts: &[(Slice, Option<Checksum>)]) -> u64 {
    parts.iter().fold(0, |sum, part| sum.saturating_add(part.0.len()))
}

/// Chains readers, which are listed in reverse order.
struct Joined(Vec<Box<dyn Read>>);

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(part) = self.0.last_mut() {
            match part.read(buffer)? {
                0 if !buffer.is_empty() => drop(self.0.pop()),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

/// Fails at its end if the bytes were not the expected ones.
struct Checked<R>(R, Checksum, ring::digest::Context);

fn checked(reader: impl Read + 'static, checksum: &Option<Checksum>) -> Box<dyn Read> {
    match checksum {
        Some(checksum) => Box::new(Checked(reader, checksum.clone(), checksum.start())),
        None => Box::new(reader),
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(reader, checksum, digest) = self;
        let count = reader.read(buffer)?;
        digest.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            checksum.verify(digest.clone())?;
        }
        Ok(count)
    }
}

/// A request body; see [`Content::send`].
pub struct Body {
    queue: mpsc::Receiver<Bytes>,
    piece: Bytes,
    meter: Meter,
    moved: Arc<Mutex<Instant>>,
}

impl Stream for Body {
    type Item = io::Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.piece.is_empty() {
            let Some(piece) = ready!(self.queue.poll_recv(context)) else { return Poll::Ready(None) };
            self.piece = piece;
        }
        let count = self.piece.len().min(PORTION);
        self.meter.add(count as u64);
        *self.moved.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        Poll::Ready(Some(Ok(self.piece.split_to(count))))
    }
}
