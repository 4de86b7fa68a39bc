//! TLS for WinRM over HTTPS: which certificates are trusted, and the channel binding for NTLM.

use std::io;
use std::sync::Arc;

use ring::digest::{self, Algorithm};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912 as oid;
use x509_cert::ext::pkix::SubjectAltName;

use super::Security;
use crate::{Error, Result};

const OLD_WINDOWS: &str = "Windows Server 2012 R2 and older lack the cipher suites that HTTPS needs. For such a \
     guest, unset connection.https, since NTLM also encrypts every message over HTTP, or use SSH";

/// Returns the connector for these settings, or `None` for plain HTTP.
pub(super) fn connector(security: &Security) -> Result<Option<TlsConnector>> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which WinRM does not require")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let setup_failed = |error| Error::failed(format!("cannot set up TLS: {error}"));
    let verifier: Arc<dyn ServerCertVerifier> = match security {
        Security::Sealed => return Ok(None),
        Security::Tls => {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|error| {
                Error::failed(format!("cannot use the system's trust store ({error}); set connection.caCert"))
            })?)
        }
        Security::TlsWithCa(pem) => {
            Arc::new(Verifier { trust: Trust::CaCert(CaCert::parse(pem)?), algorithms })
        }
        Security::PinnedTls(pin) => Arc::new(Verifier { trust: Trust::Only(pin.clone()), algorithms }),
        Security::InsecureTls => Arc::new(Verifier { trust: Trust::Any, algorithms }),
    };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(setup_failed)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    Ok(Some(Arc::new(config).into()))
}

/// Makes the handshake. Returns the stream, and the certificate's hash for the channel binding.
pub(super) async fn connect(
    connector: &TlsConnector,
    host: &str,
    stream: TcpStream,
) -> Result<(TlsStream<TcpStream>, Option<Vec<u8>>)> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| Error::failed(format!("connection.host: {host:?} is not a host name or an address")))?;
    let stream = connector.connect(name, stream).await.map_err(|error| handshake_error(&error))?;
    let hash = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).and_then(end_point_hash);
    Ok((stream, hash))
}

fn handshake_error(error: &io::Error) -> Error {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use rustls::Error::{AlertReceived, InvalidCertificate, PeerIncompatible};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        // These are retried, because a guest that is being set up may still show its template's certificate.
        Some(InvalidCertificate(CertificateError::ApplicationVerificationFailure)) => Error::unreachable(
            "TLS handshake: the certificate is not the one that connection.thumbprint names",
        ),
        Some(InvalidCertificate(_)) => Error::unreachable(format!(
            "TLS handshake: {error}. If the certificate is not trusted, set connection.caCert or connection.thumbprint; \
             if it names another host, connection.serverName"
        )),
        Some(
            AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) | PeerIncompatible(_),
        ) => Error::failed(format!("TLS handshake: {error}. {OLD_WINDOWS}")),
        Some(_) => {
            Error::unreachable(format!("TLS handshake: {error}. Check that connection.port serves HTTPS"))
        }
        // Windows may close the connection without an alert when it shares no cipher suite with the client.
        // A guest that is restarting looks the same, so this is retried.
        None => Error::unreachable(format!(
            "TLS handshake: {error}. Check that the listener has a certificate. {OLD_WINDOWS}"
        )),
    }
}

/// The `tls-server-end-point` binding of RFC 5929: the certificate, hashed as its own signature was but
/// with SHA-256 at least. Returns `None` for a signature algorithm that names no single hash.
fn end_point_hash(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let algorithm: &Algorithm = match Certificate::from_der(certificate).ok()?.signature_algorithm().oid {
        oid::MD_5_WITH_RSA_ENCRYPTION
        | oid::SHA_1_WITH_RSA_ENCRYPTION
        | oid::SHA_256_WITH_RSA_ENCRYPTION
        | oid::ECDSA_WITH_SHA_256 => &digest::SHA256,
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => &digest::SHA384,
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(algorithm, certificate).as_ref().to_vec())
}

/// The certificates in `connection.caCert`.
#[derive(Debug)]
struct CaCert {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl CaCert {
    fn parse(pem: &str) -> Result<Self> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return Err(Error::failed(
                "connection.caCert holds no certificate; give the PEM text, not a path",
            ));
        }
        Ok(Self { certificates, roots })
    }
}

/// A certificate's SHA-1, which is what Windows shows, or its SHA-256.
#[derive(Clone, Debug)]
pub struct Thumbprint(String);

impl Thumbprint {
    /// Takes hexadecimal digits in either case, with or without colons or spaces.
    pub fn parse(text: &str) -> Option<Self> {
        // Windows' certificate dialog starts the text with an invisible direction mark.
        let digits = text.trim().replace([':', ' ', '\u{200E}'], "").to_ascii_lowercase();
        let is_valid =
            matches!(digits.len(), 40 | 64) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_valid.then_some(Self(digits))
    }

    fn matches(&self, certificate: &[u8]) -> bool {
        let algorithm = if self.0.len() == 40 { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 };
        hex::encode(digest::digest(algorithm, certificate)) == self.0
    }
}

#[derive(Debug)]
enum Trust {
    CaCert(CaCert),
    Only(Thumbprint),
    Any,
}

/// The verifier of rustls follows the rules of the web, which the certificates of WinRM listeners often
/// break: they are self-signed and marked as an authority, or name the host only in their subject.
#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        let CaCert { certificates, roots } = match &self.trust {
            Trust::CaCert(ca_cert) => ca_cert,
            Trust::Only(pin) if !pin.matches(leaf) => {
                return Err(CertificateError::ApplicationVerificationFailure.into());
            }
            Trust::Only(_) | Trust::Any => return Ok(ServerCertVerified::assertion()),
        };
        let parsed = ParsedCertificate::try_from(leaf)?;
        if certificates.contains(leaf) {
            verify_dates(leaf, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if !is_named_by_subject(leaf, name) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    // Even with `insecure`, the server must hold the certificate's key, or the binding would prove nothing.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn verify_dates(certificate: &CertificateDer<'_>, now: UnixTime) -> Verified<()> {
    let certificate = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = certificate.tbs_certificate().validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// Whether the certificate has no alternative names, and its common name is the host.
fn is_named_by_subject(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> bool {
    let Ok(certificate) = Certificate::from_der(certificate) else { return false };
    let fields = certificate.tbs_certificate();
    let Ok(Some(common_name)) = fields.subject().common_name() else { return false };
    matches!(fields.get_extension::<SubjectAltName>(), Ok(None))
        && common_name.value().eq_ignore_ascii_case(&host.to_str())
}
