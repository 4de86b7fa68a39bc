//! One HTTP connection with its NTLM context. Authentication and the cipher's state belong to the TCP
//! connection, so there is no pool, and a connection is dropped after any failure.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderName, USER_AGENT, WWW_AUTHENTICATE,
};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::ntlm::{self, SEAL_LENGTH, Sealer};
use super::soap::OPERATION_SECONDS;
use super::{Endpoint, tls};
use crate::transport::{connect_tcp, with_connect_timeout, without_brackets};
use crate::{Error, Result};

const SOAP: &str = "application/soap+xml;charset=UTF-8";
const PROTOCOL: &str = "application/HTTP-SPNEGO-session-encrypted";
const BOUNDARY: &str = "Encrypted Boundary";
const PAYLOAD_HEADER: &str = "Content-Type: application/octet-stream\r\n";
/// Well above the envelope size that we ask for.
const LARGEST_REPLY: usize = 1 << 20;
/// The server answers within its operation timeout, if it is there.
const REPLY_TIMEOUT: Duration = Duration::from_secs(OPERATION_SECONDS + 10);

pub(super) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
    authority: String,
    /// Encrypts messages over HTTP. It is `None` under TLS.
    sealer: Option<Sealer>,
}

impl Connection {
    /// Logs in and sends a first envelope, whose reply it returns too.
    ///
    /// Windows takes an empty login for the start of sealed messages. So under TLS, where nothing is sealed, each
    /// step of the login carries the envelope, and the last one is answered.
    pub async fn open(endpoint: &Endpoint, envelope: &str) -> Result<(Self, String)> {
        let (mut connection, certificate_hash) =
            with_connect_timeout("the connection", Self::connect(endpoint)).await?;
        let is_sealed = endpoint.tls.is_none();
        let body = if is_sealed { "" } else { envelope };
        let offer =
            with_connect_timeout("the WinRM request", connection.authorize(&ntlm::negotiate(), body)).await?;
        let challenge = challenge_in(&offer)?;
        let (answer, sealer) = endpoint.identity.authenticate(
            &challenge,
            without_brackets(&endpoint.host),
            certificate_hash.as_deref(),
        )?;
        let mut reply = Response::default();
        let login = async {
            reply = connection.authorize(&answer, body).await?;
            match reply.status() {
                StatusCode::UNAUTHORIZED => Ok(false),
                status if status.is_success() || holds_envelope(&reply) && !is_sealed => Ok(true),
                status => Err(unexpected(status)),
            }
        };
        endpoint.account.attempt(login).await?;
        connection.sealer = is_sealed.then_some(sealer);
        let reply =
            if is_sealed { connection.post(envelope).await? } else { connection.envelope_in(reply)? };
        Ok((connection, reply))
    }

    async fn connect(endpoint: &Endpoint) -> Result<(Self, Option<Vec<u8>>)> {
        let stream = connect_tcp(&endpoint.host, endpoint.port).await?;
        let Some(connector) = &endpoint.tls else { return Ok((Self::over(stream, endpoint).await?, None)) };
        let (stream, certificate_hash) = tls::connect(connector, endpoint.certificate_name(), stream).await?;
        Ok((Self::over(stream, endpoint).await?, certificate_hash))
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        endpoint: &Endpoint,
    ) -> Result<Self> {
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(broken)?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(driver));
        Ok(Self { sender, _driver, authority: endpoint.authority(), sealer: None })
    }

    /// Whether the server has hung up since the last reply.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Sends a SOAP envelope and returns the reply's, which may be a fault.
    pub async fn post(&mut self, envelope: &str) -> Result<String> {
        let (content_type, body) = match &mut self.sealer {
            None => (SOAP.to_owned(), envelope.as_bytes().to_vec()),
            Some(sealer) => (
                format!(r#"multipart/encrypted;protocol="{PROTOCOL}";boundary="{BOUNDARY}""#),
                seal(sealer, envelope.as_bytes()),
            ),
        };
        let reply = self.exchange(&[(CONTENT_TYPE, &content_type)], body).await?;
        self.envelope_in(reply)
    }

    fn envelope_in(&mut self, reply: Response<Bytes>) -> Result<String> {
        if !holds_envelope(&reply) {
            return Err(unexpected(reply.status()));
        }
        let body = match &mut self.sealer {
            None => reply.into_body().to_vec(),
            Some(sealer) => {
                payload_in(reply.body()).and_then(|sealed| sealer.open(sealed)).ok_or_else(|| {
                    Error::lost(format!(
                        "a reply (HTTP {}) is not sealed, or was altered on its way",
                        reply.status()
                    ))
                })?
            }
        };
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    async fn authorize(&mut self, token: &[u8], body: &str) -> Result<Response<Bytes>> {
        let authorization = format!("Negotiate {}", STANDARD.encode(token));
        self.exchange(&[(AUTHORIZATION, &authorization), (CONTENT_TYPE, SOAP)], body.into()).await
    }

    async fn exchange(&mut self, headers: &[(HeaderName, &str)], body: Vec<u8>) -> Result<Response<Bytes>> {
        // Windows wants a length even for an empty body.
        let request = Request::post("/wsman")
            .header(HOST, &self.authority)
            .header(CONTENT_LENGTH, body.len())
            .header(USER_AGENT, "pulumi-vsphere");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
        let request = request
            .body(Full::from(body))
            .map_err(|error| Error::failed(format!("connection.host: {error}")))?;
        let reply = async {
            self.sender.ready().await.map_err(broken)?;
            let (head, body) = self.sender.send_request(request).await.map_err(broken)?.into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(broken)?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        let silent = |_| Error::lost(format!("no answer in {} s", REPLY_TIMEOUT.as_secs()));
        tokio::time::timeout(REPLY_TIMEOUT, reply).await.map_err(silent)?
    }
}

fn holds_envelope(reply: &Response<Bytes>) -> bool {
    !reply.body().is_empty() && matches!(reply.status().as_u16(), 200 | 400 | 500)
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::lost(format!("HTTP: {error}"))
}

/// Windows answers 404 and 503 while its WinRM service starts or stops.
fn unexpected(status: StatusCode) -> Error {
    Error::lost(format!("the server answered HTTP {status}"))
}

fn challenge_in(reply: &Response<Bytes>) -> Result<Vec<u8>> {
    if reply.status() != StatusCode::UNAUTHORIZED {
        return Err(unexpected(reply.status()));
    }
    let headers =
        reply.headers().get_all(WWW_AUTHENTICATE).into_iter().filter_map(|value| value.to_str().ok());
    let offers: Vec<_> = headers.flat_map(|value| value.split(',')).map(str::trim).collect();
    offers.iter().find_map(|offer| STANDARD.decode(offer.strip_prefix("Negotiate ")?).ok()).ok_or_else(|| {
        let schemes: Vec<_> = offers.iter().filter_map(|offer| offer.split(' ').next()).collect();
        Error::failed(format!(
            "the server does not accept NTLM; it offers: {}. Allow Negotiate and NTLM for its WinRM service",
            if schemes.is_empty() { "nothing".to_owned() } else { schemes.join(", ") }
        ))
    })
}

/// The framing of [MS-WSMV] 2.2.9.1. Windows is strict about every tab and line end.
fn seal(sealer: &mut Sealer, plain: &[u8]) -> Vec<u8> {
    let head = format!(
        "--{BOUNDARY}\r\n\tContent-Type: {PROTOCOL}\r\n\tOriginalContent: type={SOAP};Length={}\r\n\
         --{BOUNDARY}\r\n\t{PAYLOAD_HEADER}",
        plain.len()
    );
    let end = format!("--{BOUNDARY}--\r\n");
    [head.as_bytes(), &(SEAL_LENGTH as u32).to_le_bytes(), &sealer.seal(plain), end.as_bytes()].concat()
}

/// The signature and ciphertext in a sealed body.
fn payload_in(body: &[u8]) -> Option<&[u8]> {
    let after = |mark: &str| {
        Some(body.windows(mark.len()).position(|window| window == mark.as_bytes())? + mark.len())
    };
    let digits = body[after("Length=")?..].split(|byte| !byte.is_ascii_digit()).next()?;
    let length: usize = std::str::from_utf8(digits).ok()?.parse().ok()?;
    let payload = body[after(PAYLOAD_HEADER)?..].strip_prefix(&(SEAL_LENGTH as u32).to_le_bytes())?;
    payload.get(..length.checked_add(SEAL_LENGTH)?)
}
