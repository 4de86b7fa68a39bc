//! One HTTP connection with its NTLM context. Authentication and the cipher's state belong to the TCP
//! connection, so there is no pool, and a connection is dropped after any failure.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderName, WWW_AUTHENTICATE};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::ntlm::{self, SEAL_LENGTH, Sealer};
use super::{Endpoint, tls};
use crate::transport::{connect_tcp, with_connect_timeout, without_brackets};
use crate::{Error, Result};

const SOAP: &str = "application/soap+xml;charset=UTF-8";
const PROTOCOL: &str = "application/HTTP-SPNEGO-session-encrypted";
const BOUNDARY: &str = "Encrypted Boundary";
const PAYLOAD_HEADER: &str = "Content-Type: application/octet-stream\r\n";
/// Well above the envelope size that we ask for.
const LARGEST_REPLY: usize = 1 << 20;

pub(super) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
    authority: String,
    /// Encrypts messages over HTTP. It is `None` under TLS.
    sealer: Option<Sealer>,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        let (mut connection, certificate_hash) =
            with_connect_timeout("the connection", Self::connect(endpoint)).await?;
        let offer =
            with_connect_timeout("the WinRM request", connection.authorize(&ntlm::negotiate())).await?;
        let challenge = challenge_in(&offer)?;
        let (answer, sealer) = endpoint.identity.authenticate(
            &challenge,
            without_brackets(&endpoint.host),
            certificate_hash.as_deref(),
        )?;
        let login = with_connect_timeout("the WinRM login", async {
            match connection.authorize(&answer).await?.status() {
                StatusCode::UNAUTHORIZED => Ok(false),
                status if status.is_success() => Ok(true),
                status => Err(unexpected(status)),
            }
        });
        endpoint.account.attempt(login).await?;
        connection.sealer = endpoint.tls.is_none().then_some(sealer);
        Ok(connection)
    }

    async fn connect(endpoint: &Endpoint) -> Result<(Self, Option<Vec<u8>>)> {
        let stream = connect_tcp(&endpoint.host, endpoint.port).await?;
        let Some(connector) = &endpoint.tls else { return Ok((Self::over(stream, endpoint).await?, None)) };
        let (stream, certificate_hash) =
            tls::connect(connector, without_brackets(&endpoint.host), stream).await?;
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
        if reply.body().is_empty() || !matches!(reply.status().as_u16(), 200 | 400 | 500) {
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

    async fn authorize(&mut self, token: &[u8]) -> Result<Response<Bytes>> {
        let authorization = format!("Negotiate {}", STANDARD.encode(token));
        self.exchange(&[(AUTHORIZATION, &authorization), (CONTENT_TYPE, SOAP)], Vec::new()).await
    }

    async fn exchange(&mut self, headers: &[(HeaderName, &str)], body: Vec<u8>) -> Result<Response<Bytes>> {
        // Windows wants a length even for an empty body.
        let request =
            Request::post("/wsman").header(HOST, &self.authority).header(CONTENT_LENGTH, body.len());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
        let request = request
            .body(Full::from(body))
            .map_err(|error| Error::failed(format!("connection.host: {error}")))?;
        self.sender.ready().await.map_err(broken)?;
        let (head, body) = self.sender.send_request(request).await.map_err(broken)?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(broken)?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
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
