//! The connection pool, and what a failed request means.

use super::DebugLog;
use super::trust::{Certificate, Refusal, Trust, cannot_set_up};
use crate::{Error, Result, Settings};
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Url, redirect};
use rustls::CertificateError;
use std::collections::HashMap;
use std::error::Error as StdError;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::sync::Semaphore;

/// Requests in flight at once, besides the update stream's and file transfers.
const MAX_CONNECTIONS: usize = 16;
/// The largest reply accepted. A whole host's configuration is about 1 MiB.
const MAX_REPLY_BYTES: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// This is below the idle limits of common proxies, because a write that is sent on a connection just as
/// the proxy closes it has an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Http {
    pub client: Client,
    pub base: Url,
    /// The host and port, for messages.
    pub server: String,
    pub trust: Trust,
    /// The clients that expect one host's certificate, kept for their open connections.
    pub host_clients: Mutex<HashMap<String, Client>>,
    advice: &'static str,
    timeout: Duration,
    permits: Semaphore,
    log: Option<DebugLog>,
}

pub(crate) struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Http {
    pub fn new(settings: &Settings) -> Result<Self> {
        let base = settings.base_url()?;
        let trust = Trust::new(settings, &base)?;
        Ok(Self {
            client: new_client(trust.clone(), settings.api_timeout)?,
            server: base.authority().to_owned(),
            base,
            trust,
            host_clients: Mutex::default(),
            advice: settings.advice,
            timeout: settings.api_timeout,
            permits: Semaphore::new(MAX_CONNECTIONS),
            log: settings.client_debug.then(|| DebugLog::open(settings)).transpose()?,
        })
    }

    pub fn client_with(&self, trust: Trust) -> Result<Client> {
        new_client(trust, self.timeout)
    }

    /// Connects as a request would, through any proxy, and asks only for the head of the start page.
    pub async fn probe(&self, url: &Url, trust: &Trust) -> Result<Option<Certificate>> {
        let witness = Arc::new(OnceLock::new());
        let request = self.client_with(trust.witnessed_by(witness.clone()))?.head(url.clone());
        match request.timeout(2 * CONNECT_TIMEOUT).send().await {
            // Whatever becomes of the page, the server was reached.
            Err(error) if error.is_connect() || witness.get().is_none() => Err(self.error(&error)),
            _ => Ok(witness.get().cloned()),
        }
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(path);
        url
    }

    /// Sends a request once. `label` names it in the debug log.
    pub async fn send(&self, label: &str, request: RequestBuilder) -> Result<Response> {
        let _permit = self.permits.acquire().await;
        self.send_long_poll(label, request, Duration::ZERO).await
    }

    /// Sends a request that the server may hold for some time before it answers.
    pub async fn send_long_poll(
        &self,
        label: &str,
        request: RequestBuilder,
        extra_time: Duration,
    ) -> Result<Response> {
        let request = request
            .timeout(self.timeout.saturating_add(extra_time))
            .build()
            .map_err(|error| self.error(&error))?;
        let exchange_log = self.log.as_ref().map(|log| log.request(label, &request));
        let result = self.receive(request).await;
        if let Some(exchange_log) = exchange_log {
            exchange_log.reply(&result);
        }
        result
    }

    async fn receive(&self, request: reqwest::Request) -> Result<Response> {
        let too_large = || Error::BadReply(format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20));
        let mut response = self.client.execute(request).await.map_err(|error| self.error(&error))?;
        if response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.error(&error))? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        // Some values in a reply come from guests. Invalid UTF-8 in one of them must not fail the reply.
        let body = String::from_utf8(bytes)
            .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
        Ok(Response {
            status: response.status().as_u16(),
            headers: std::mem::take(response.headers_mut()),
            body,
        })
    }

    pub fn status_error(&self, status: u16) -> Error {
        Error::Http { server: self.server.clone(), status }
    }

    pub fn error(&self, error: &reqwest::Error) -> Error {
        let server = error.url().map_or(self.server.as_str(), Url::authority).to_owned();
        let cause = root_cause(error);
        match causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::InvalidCertificate(problem)) => self.untrusted(server, problem),
            _ if error.is_builder() => Error::BadRequest(cause),
            _ if error.is_connect() => {
                let source_of_name = match server == self.server {
                    true => "the provider's `vsphereServer`",
                    false => "that this machine can reach the host by the name that vSphere has for it",
                };
                Error::Unreachable { server, cause, source_of_name }
            }
            _ if error.is_timeout() => Error::Timeout { server, seconds: self.timeout.as_secs() },
            _ => Error::Interrupted { server, cause },
        }
    }

    fn untrusted(&self, server: String, problem: &CertificateError) -> Error {
        const LAST_RESORT: &str = "to check no certificate, set the provider's `allowUnverifiedSsl`";
        let refusal = match problem {
            CertificateError::Other(other) => other.0.downcast_ref::<Refusal>(),
            _ => None,
        };
        let Some(Refusal { reason, thumbprint }) = refusal else {
            return Error::Untrusted {
                server,
                cause: problem.to_string(),
                remedy: format!("renew it; {LAST_RESORT}"),
            };
        };
        let remedy = match server == self.server {
            true => format!(
                "set the provider's `caCert` to its authority, or `thumbprint` to {thumbprint} if the server's \
                 console shows the same; {LAST_RESORT}{}",
                self.advice
            ),
            false => format!(
                "if {thumbprint} is the host's thumbprint, reconnect the host so that vCenter learns it, or set the \
                 provider's `caCert` to its authority; {LAST_RESORT}"
            ),
        };
        Error::Untrusted { server, cause: reason.clone(), remedy }
    }
}

fn new_client(trust: Trust, api_timeout: Duration) -> Result<Client> {
    Client::builder()
        .user_agent(concat!("pulumi-vsphere/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(trust.into_config()?)
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT.min(api_timeout / 2))
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_CONNECTIONS + 1)
        .build()
        .map_err(|error| cannot_set_up(root_cause(&error)))
}

/// Installs the cryptography provider of rustls. Call it before any use of TLS.
pub fn install_cryptography() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which vSphere does not require")]
    let mut provider = rustls::crypto::ring::default_provider();
    // P-256 goes first: servers in FIPS mode accept it too, and it costs a tenth of P-384.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::secp256r1);
    // This fails only if a provider is installed already.
    let _ = provider.install_default();
}

fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // An `io::Error` leaves the error that it wraps out of its chain of sources.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

fn root_cause(error: &reqwest::Error) -> String {
    // reqwest's own message has the URL, which can hold a ticket.
    causes(error).skip(1).last().map_or_else(|| "no reason given".to_owned(), ToString::to_string)
}
