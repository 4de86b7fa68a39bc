//! The WinRM transport: a remote shell over HTTP with NTLM sealing, or over HTTPS.

mod http;
#[cfg(test)]
mod mutants;
mod ntlm;
mod session;
mod soap;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_native_tls::TlsConnector;

use self::ntlm::Identity;
use self::session::WinRmSession;
use crate::transport::authority;
use crate::{Account, Error, Result, Session, Transport};

pub struct Server {
    pub host: String,
    pub port: u16,
    /// `user`, `DOMAIN\user` or `user@domain`.
    pub user: String,
    pub password: String,
    pub security: Security,
}

pub enum Security {
    /// HTTP, with each message sealed by NTLM.
    Sealed,
    /// HTTPS, trusting the system's authorities.
    Tls,
    /// HTTPS, trusting only these PEM certificates.
    TlsWithCa(String),
    /// HTTPS with any certificate.
    InsecureTls,
}

pub struct WinRm(Arc<Endpoint>);

struct Endpoint {
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
    identity: Identity,
    account: Account,
}

impl Endpoint {
    fn authority(&self) -> String {
        authority(&self.host, self.port)
    }

    fn url(&self) -> String {
        format!("{}://{}/wsman", if self.tls.is_some() { "https" } else { "http" }, self.authority())
    }
}

impl WinRm {
    /// Reads the certificates, without any connection.
    pub fn new(server: Server) -> Result<Self> {
        let Server { host, port, user, password, security } = server;
        let identity = Identity::new(&user, &password);
        // A domain counts the failures on all of its machines together.
        let is_local = identity.domain.is_empty() && !user.contains('@');
        let realm = if is_local { authority(&host, port) } else { String::new() };
        let account = Account::new(&realm, &user, &password);
        Ok(Self(Arc::new(Endpoint { host, port, tls: connector(&security)?, identity, account })))
    }
}

/// The system's TLS library, unlike rustls, has the CBC suites to which Windows Server 2012 R2 is limited.
fn connector(security: &Security) -> Result<Option<TlsConnector>> {
    let mut builder = native_tls::TlsConnector::builder();
    match security {
        Security::Sealed => return Ok(None),
        Security::Tls => {}
        Security::InsecureTls => {
            builder.danger_accept_invalid_certs(true).danger_accept_invalid_hostnames(true);
        }
        Security::TlsWithCa(pem) => {
            let authorities = native_tls::Certificate::stack_from_pem(pem.as_bytes()).unwrap_or_default();
            if authorities.is_empty() {
                return Err(Error::failed(
                    "connection.caCert holds no certificate; give the PEM text, not a path",
                ));
            }
            builder.disable_built_in_roots(true);
            for authority in authorities {
                builder.add_root_certificate(authority);
            }
        }
    }
    Ok(Some(builder.build().map_err(|error| Error::failed(format!("cannot set up TLS: {error}")))?.into()))
}

impl Transport for WinRm {
    fn address(&self) -> String {
        self.0.url()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Session>>> {
        Box::pin(async { Ok(Box::new(WinRmSession::open(self.0.clone()).await?) as Box<dyn Session>) })
    }
}
