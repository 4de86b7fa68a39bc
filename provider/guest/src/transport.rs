//! What a way into a guest must offer.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::net::TcpStream;

use crate::{Error, Result};

/// Longest wait for a guest to accept a connection and introduce itself.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The kind of guest, which decides the language of its scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// Scripts run in `sh`.
    Posix,
    /// Scripts run in Windows PowerShell.
    Windows,
}

/// One of a script's output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// The launcher's standard input. After an error item, the input must not be ended as if complete.
pub type Input<'a> = BoxStream<'a, Result<Bytes>>;

/// Takes the launcher's output, in pieces that may end anywhere.
pub trait Output: Send {
    /// Takes the next piece of a stream.
    fn write(&mut self, stream: Stream, bytes: &[u8]);
    /// Says that the transport recovered from a fault which may have swallowed output.
    fn interrupted(&mut self, cause: &Error);
}

/// How long to wait for a guest that may never answer.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For tidying up at the end.
    pub close: Duration,
    /// For a login and two short scripts, in a guest that may be going down.
    pub probe: Duration,
}

/// A way to log in to one guest.
pub trait Transport: Send + Sync {
    /// Names the guest in messages.
    fn address(&self) -> String;

    /// The default suits a network connection.
    fn patience(&self) -> Patience {
        Patience { close: Duration::from_millis(1500), probe: Duration::from_secs(45) }
    }

    /// Makes one attempt to log in.
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Session>>>;
}

/// A login to a guest.
pub trait Session: Send {
    /// The kind of guest.
    fn platform(&self) -> Platform;

    /// Starts [`Platform::launcher`] once and returns its exit code. The error is
    /// [`Unreachable`](crate::ErrorKind::Unreachable) only if the launcher cannot have seen any input.
    ///
    /// The future may be dropped at any point; only `close` is called after that.
    fn run<'a>(&'a mut self, input: Input<'a>, output: &'a mut dyn Output) -> BoxFuture<'a, Result<i64>>;

    /// Stops whatever still runs and releases what the session holds in the guest. With `as_root`, only root
    /// can stop it.
    fn close(&mut self, as_root: bool) -> BoxFuture<'_, ()>;
}

/// `host:port`, with an IPv6 address in brackets.
pub(crate) fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{}]:{port}", without_brackets(host)) } else { format!("{host}:{port}") }
}

pub(crate) fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

pub(crate) async fn connect_tcp(host: &str, port: u16) -> Result<TcpStream> {
    let stream = TcpStream::connect((without_brackets(host), port)).await.map_err(|error| {
        Error::unreachable(format!("cannot connect to {}: {error}", authority(host, port)))
    })?;
    stream.set_nodelay(true).map_err(Error::unreachable)?;
    Ok(stream)
}

/// Bounds one step of connecting, so that a silent guest costs an attempt and not the whole deadline.
pub(crate) async fn with_connect_timeout<T>(step: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(CONNECT_TIMEOUT, work).await.unwrap_or_else(|_| {
        Err(Error::unreachable(format!("no answer to {step} in {} s", CONNECT_TIMEOUT.as_secs())))
    })
}
