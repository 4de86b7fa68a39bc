//! The SSH transport.

mod login;
mod session;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use russh::client::{self, Handle};
use russh::keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Preferred, cipher};
use tokio::io::{AsyncRead, AsyncWrite};

use self::login::Credentials;
use self::session::SshSession;
use crate::transport::{authority, connect_tcp, with_connect_timeout, without_brackets};
use crate::{Error, Platform, Result, Session, Transport};

/// One SSH server and how to log in to it.
#[derive(Clone, Default)]
pub struct Server {
    /// A host name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// The user to log in as.
    pub user: String,
    /// The user's password.
    pub password: Option<String>,
    /// A private key, in PEM or OpenSSH form.
    pub private_key: Option<String>,
    /// The passphrase of an encrypted private key.
    pub private_key_password: Option<String>,
    /// The socket of an SSH agent. `SSH_AUTH_SOCK` is used if no credential is given.
    pub agent_socket_path: Option<String>,
    /// The key that the server must have, as in an `authorized_keys` or `known_hosts` line.
    pub host_key: Option<String>,
    /// The key that it had at first use. It counts only without `host_key`.
    pub pinned_host_key: Option<String>,
}

/// Reaches a guest over SSH, directly or through one jump host.
pub struct Ssh {
    guest: Hop,
    proxy: Option<Hop>,
}

impl Ssh {
    /// Reads the keys, without any connection.
    pub fn new(guest: Server, proxy: Option<Server>) -> Result<Self> {
        let proxy = proxy.map(|proxy| Hop::new(proxy, "connection.proxy")).transpose()?;
        Ok(Self { guest: Hop::new(guest, "connection")?, proxy })
    }

    /// The guest's host key: given, pinned, or seen at the first login.
    pub fn host_key(&self) -> Option<String> {
        self.guest.known_key()
    }

    /// The jump host's key: given, pinned, or seen at the first login.
    pub fn proxy_host_key(&self) -> Option<String> {
        self.proxy.as_ref()?.known_key()
    }

    async fn open(&self) -> Result<SshSession> {
        let Hop { host, port, .. } = &self.guest;
        let Some(proxy) = &self.proxy else {
            let stream = with_connect_timeout("the connection", connect_tcp(host, *port)).await?;
            let (handle, platform) = self.guest.log_in(stream).await?;
            return Ok(SshSession::new(handle, None, platform));
        };
        let tunnel = async {
            let stream = with_connect_timeout("the connection", connect_tcp(&proxy.host, proxy.port)).await?;
            let (jump, _) = proxy.log_in(stream).await?;
            let forward =
                jump.channel_open_direct_tcpip(without_brackets(host), u32::from(*port), "127.0.0.1", 0);
            let refused = |error| Error::unreachable(format!("it cannot connect to the guest: {error}"));
            let channel =
                with_connect_timeout("the forwarding request", async { forward.await.map_err(refused) })
                    .await?;
            Ok((jump, channel))
        };
        let (jump, channel) = tunnel.await.map_err(|error: Error| {
            Error::new(error.kind, format!("jump host {}: {error}", authority(&proxy.host, proxy.port)))
        })?;
        let (handle, platform) = self.guest.log_in(channel.into_stream()).await?;
        Ok(SshSession::new(handle, Some(jump), platform))
    }
}

impl Transport for Ssh {
    fn address(&self) -> String {
        format!("ssh://{}", authority(&self.guest.host, self.guest.port))
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Session>>> {
        Box::pin(async { Ok(Box::new(self.open().await?) as Box<dyn Session>) })
    }
}

/// Reads a public key from a line that may start with a host name and end with a comment.
pub fn parse_host_key(line: &str) -> Option<PublicKey> {
    line.split_whitespace().find_map(|word| russh::keys::parse_public_key_base64(word).ok())
}

struct Hop {
    host: String,
    port: u16,
    /// The input that describes this server.
    property: &'static str,
    credentials: Credentials,
    key: OnceLock<PublicKey>,
    key_is_declared: bool,
}

impl Hop {
    fn new(server: Server, property: &'static str) -> Result<Self> {
        let key = match server.host_key.as_ref().or(server.pinned_host_key.as_ref()) {
            None => OnceLock::new(),
            Some(line) => OnceLock::from(parse_host_key(line).ok_or_else(|| {
                Error::failed(format!(
                    "{property}.hostKey is not a public key such as \"ssh-ed25519 AAAA...\""
                ))
            })?),
        };
        let credentials = Credentials::new(&server, property)?;
        let key_is_declared = server.host_key.is_some();
        Ok(Self { host: server.host, port: server.port, property, credentials, key, key_is_declared })
    }

    fn known_key(&self) -> Option<String> {
        self.key.get()?.to_openssh().ok()
    }

    fn config(&self) -> client::Config {
        // A server has several keys, and shows the kind that we name first.
        let mut algorithms = Preferred::DEFAULT.key.to_vec();
        if let Some(known) = self.key.get().map(PublicKey::algorithm) {
            let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
            algorithms.sort_by_key(|algorithm| *algorithm != known && !(is_rsa(algorithm) && is_rsa(&known)));
        }
        // AES-GCM is by far the fastest where processors have instructions for it.
        let mut ciphers = vec![cipher::AES_128_GCM];
        ciphers.extend(Preferred::DEFAULT.cipher.iter());
        ciphers.sort_by_key(|name| *name == cipher::CHACHA20_POLY1305);
        let mut kex = Preferred::DEFAULT.kex.to_vec();
        // Guests in FIPS mode need the NIST curves.
        kex.splice(2..2, [russh::kex::ECDH_SHA2_NISTP256, russh::kex::ECDH_SHA2_NISTP384]);
        client::Config {
            preferred: Preferred {
                key: Cow::Owned(algorithms),
                cipher: Cow::Owned(ciphers),
                kex: Cow::Owned(kex),
                ..Preferred::DEFAULT
            },
            keepalive_interval: Some(Duration::from_secs(15)),
            keepalive_max: 8,
            channel_buffer_size: 32,
            ..client::Config::default()
        }
    }

    async fn log_in(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(Handle<HandshakeHandler>, Platform)> {
        let seen = Arc::new(Mutex::new(Handshake::default()));
        let handler = HandshakeHandler { expected: self.key.get().cloned(), seen: seen.clone() };
        let handshake = client::connect_stream(Arc::new(self.config()), stream, handler);
        let connected = with_connect_timeout("the SSH handshake", async { Ok(handshake.await) }).await?;
        let Handshake { key, is_windows } = seen.lock().map(|seen| seen.clone()).unwrap_or_default();
        let mut handle = connected.map_err(|error| match (error, &key) {
            (russh::Error::UnknownKey, Some(key)) => self.wrong_key(key),
            (error @ russh::Error::NoCommonAlgo { .. }, _) => {
                Error::failed(format!("SSH handshake: {error}"))
            }
            (error, _) => Error::unreachable(format!("SSH handshake: {error}")),
        })?;
        self.credentials.log_in(&mut handle).await?;
        // The key is pinned only after the login, because a guest that rejects it may still be in its first
        // boot, and about to generate new host keys.
        if let Some(key) = key {
            self.key.get_or_init(|| key);
        }
        Ok((handle, if is_windows { Platform::Windows } else { Platform::Posix }))
    }

    fn wrong_key(&self, found: &PublicKey) -> Error {
        let property = self.property;
        let expected = if self.key_is_declared { "declared" } else { "pinned at first use" };
        let fingerprint =
            self.key.get().map(|key| key.fingerprint(HashAlg::Sha256).to_string()).unwrap_or_default();
        Error::failed(format!(
            "the host key is not the one {expected} ({fingerprint}), so this may be another machine. If the change \
             is expected, set {property}.hostKey to {:?}",
            found.to_openssh().unwrap_or_default()
        ))
    }
}

/// What a server says of itself before login.
#[derive(Clone, Default)]
struct Handshake {
    key: Option<PublicKey>,
    is_windows: bool,
}

struct HandshakeHandler {
    expected: Option<PublicKey>,
    seen: Arc<Mutex<Handshake>>,
}

impl client::Handler for HandshakeHandler {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        offered: &PublicKeyOrCertificate,
    ) -> std::result::Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        if let Ok(mut seen) = self.seen.lock() {
            seen.key = Some(key.clone());
        }
        Ok(self.expected.as_ref().is_none_or(|expected| expected.key_data() == key.key_data()))
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        _: &russh::Names,
        session: &mut client::Session,
    ) -> std::result::Result<(), Self::Error> {
        if let Ok(mut seen) = self.seen.lock() {
            seen.is_windows = String::from_utf8_lossy(session.remote_sshid()).contains("OpenSSH_for_Windows");
        }
        Ok(())
    }
}
