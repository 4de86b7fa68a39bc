//! The WinRM transport: a remote shell over HTTP with NTLM sealing, or over HTTPS.

mod http;
#[cfg(test)]
mod mutants;
mod ntlm;
mod session;
mod soap;
mod tls;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_rustls::TlsConnector;

use self::ntlm::Identity;
use self::session::WinRmSession;
pub use self::tls::Thumbprint;
use crate::transport::{authority, without_brackets};
use crate::{Account, Result, Session, Transport};

/// One WinRM listener and how to log in to it.
pub struct Server {
    /// A host name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// `user`, `DOMAIN\user` or `user@domain`.
    pub user: String,
    /// The user's password.
    pub password: String,
    /// Whether to use HTTPS, and what to trust.
    pub security: Security,
    /// The name that the certificate must have, if not `host`.
    pub server_name: Option<String>,
}

/// How the messages are protected.
pub enum Security {
    /// HTTP, with each message sealed by NTLM.
    Sealed,
    /// HTTPS, trusting the system's authorities.
    Tls,
    /// HTTPS, trusting only these PEM certificates.
    TlsWithCa(String),
    /// HTTPS with this certificate only, whatever it names.
    PinnedTls(Thumbprint),
    /// HTTPS with any certificate.
    InsecureTls,
}

/// Reaches a Windows guest over WinRM.
pub struct WinRm(Arc<Endpoint>);

struct Endpoint {
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
    server_name: Option<String>,
    identity: Identity,
    account: Account,
}

impl Endpoint {
    fn authority(&self) -> String {
        authority(&self.host, self.port)
    }

    fn certificate_name(&self) -> &str {
        without_brackets(self.server_name.as_deref().unwrap_or(&self.host))
    }

    fn url(&self) -> String {
        format!("{}://{}/wsman", if self.tls.is_some() { "https" } else { "http" }, self.authority())
    }
}

impl WinRm {
    /// Reads the certificates, without any connection.
    pub fn new(server: Server) -> Result<Self> {
        let Server { host, port, user, password, security, server_name } = server;
        let identity = Identity::new(&user, &password);
        // A domain counts the failures on all of its machines together.
        let is_local = identity.domain.is_empty() && !user.contains('@');
        let realm = if is_local { authority(&host, port) } else { String::new() };
        let account = Account::new(&realm, &user, &password);
        let tls = tls::connector(&security)?;
        Ok(Self(Arc::new(Endpoint { host, port, tls, server_name, identity, account })))
    }
}

impl Transport for WinRm {
    fn address(&self) -> String {
        self.0.url()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Session>>> {
        Box::pin(async { Ok(Box::new(WinRmSession::open(self.0.clone()).await?) as Box<dyn Session>) })
    }
}
