//! Which certificates are accepted, from the server and from its hosts.

use super::authorities::Authorities;
use crate::{Error, Result, Settings, Thumbprint};
use reqwest::Url;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use std::sync::{Arc, OnceLock};

/// What is known beforehand of the certificate at one address.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// The provider's `thumbprint`. It holds even with `allowUnverifiedSsl`, which a variable may have set.
    Pinned(Thumbprint),
    /// vCenter has named it for this transfer.
    Named(Thumbprint),
    /// vCenter has it on record for the host. A record can be stale, so the authorities count too.
    Recorded(Thumbprint),
    Unknown,
}

/// The certificate that a server showed.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// Its SHA-256 thumbprint.
    pub thumbprint: Thumbprint,
    /// Why it cannot be verified, if it cannot.
    pub doubt: Option<String>,
    /// Whether the settings accept it, verified or not.
    pub is_accepted: bool,
}

/// Carries the reason for a refusal through rustls and the HTTP client.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct Refusal {
    pub reason: String,
    pub thumbprint: Thumbprint,
}

#[derive(Clone, Debug)]
pub(crate) struct Trust {
    authorities: Arc<Authorities>,
    allows_unverified: bool,
    provider: Arc<CryptoProvider>,
    /// The one name that `expected` is about. Other hosts and proxies have certificates of their own.
    subject: Option<ServerName<'static>>,
    expected: Expected,
    /// When set, the subject's certificate is noted here instead of being refused.
    witness: Option<Arc<OnceLock<Certificate>>>,
}

impl Trust {
    pub fn new(settings: &Settings, base: &Url) -> Result<Self> {
        super::install_cryptography();
        let provider =
            CryptoProvider::get_default().cloned().ok_or_else(|| cannot_set_up("no cryptography"))?;
        let pin = Thumbprint::from_setting(&settings.thumbprint)?;
        if pin.is_some() && base.scheme() != "https" {
            return Err(Error::Settings("`thumbprint` needs https:// in `vsphereServer`".to_owned()));
        }
        Ok(Self {
            authorities: Arc::new(Authorities::new(&settings.ca_cert, provider.clone())?),
            allows_unverified: settings.allow_unverified_ssl,
            provider,
            subject: name_in(base),
            expected: pin.map_or(Expected::Unknown, Expected::Pinned),
            witness: None,
        })
    }

    pub fn expecting(&self, url: &Url, expected: Expected) -> Self {
        Self { subject: name_in(url), expected, ..self.clone() }
    }

    /// Accepts any certificate of its subject, so nothing of value may be sent with it.
    pub fn witnessed_by(&self, witness: Arc<OnceLock<Certificate>>) -> Self {
        Self { witness: Some(witness), ..self.clone() }
    }

    pub fn into_config(self) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(cannot_set_up)?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(self)).with_no_client_auth())
    }
}

pub(super) fn cannot_set_up(cause: impl std::fmt::Display) -> Error {
    Error::Settings(format!("cannot set up TLS ({cause})"))
}

fn name_in(url: &Url) -> Option<ServerName<'static>> {
    ServerName::try_from(url.host_str()?.trim_matches(['[', ']']).to_owned()).ok()
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_subject = self.subject.as_ref() == Some(name);
        let expected = if is_subject { &self.expected } else { &Expected::Unknown };
        let witness = self.witness.as_ref().filter(|_| is_subject);
        let is_excused = self.allows_unverified && !matches!(expected, Expected::Pinned(_));
        if is_excused && witness.is_none() {
            return Ok(ServerCertVerified::assertion());
        }
        let doubt = match expected {
            Expected::Pinned(it) | Expected::Named(it) | Expected::Recorded(it)
                if it.matches(certificate) =>
            {
                None
            }
            Expected::Pinned(_) => Some("it is not the one that `thumbprint` names".to_owned()),
            Expected::Named(_) => Some("it is not the one that vCenter names".to_owned()),
            Expected::Recorded(_) | Expected::Unknown => {
                self.authorities.verify(certificate, intermediates, name, now).err()
            }
        };
        let thumbprint = Thumbprint::of(certificate);
        if let Some(witness) = witness {
            witness.get_or_init(|| Certificate {
                thumbprint,
                is_accepted: is_excused || doubt.is_none(),
                doubt,
            });
        } else if let Some(reason) = doubt {
            return Err(CertificateError::Other(OtherError(Arc::new(Refusal { reason, thumbprint }))).into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signature(|| {
            verify_tls12_signature(
                message,
                certificate,
                signed,
                &self.provider.signature_verification_algorithms,
            )
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signature(|| {
            verify_tls13_signature(
                message,
                certificate,
                signed,
                &self.provider.signature_verification_algorithms,
            )
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

impl Trust {
    /// Where any certificate will do, so will one that is too old or odd for its signature to be checked.
    fn signature(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.allows_unverified && !matches!(self.expected, Expected::Pinned(_)) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify()
    }
}
