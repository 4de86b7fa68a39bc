//! The authorities that certificates are checked against: the system's, and those of `caCert`.

use crate::{Error, Result};
use rustls::RootCertStore;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub(super) struct Authorities {
    extra: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// Loading the system's store takes a while, and a pinned certificate never needs it.
    verifier: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
}

impl Authorities {
    pub fn new(ca_cert: &str, provider: Arc<CryptoProvider>) -> Result<Self> {
        let mut extra = from_setting(ca_cert.trim())?;
        extra.extend(from_ssl_cert_file()?);
        Ok(Self { extra, provider, verifier: OnceLock::new() })
    }

    /// The error is the reason, in a user's words.
    pub fn verify(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), String> {
        // A host's own certificate has no authority that anyone could give instead. In a bundle it would let that host
        // pose as any other.
        if matches!(&self.extra[..], [only] if only == certificate) {
            return Ok(());
        }
        let verifier = self.verifier.get_or_init(|| {
            rustls_platform_verifier::Verifier::new_with_extra_roots(
                self.extra.clone(),
                self.provider.clone(),
            )
        });
        let verifier = verifier.as_ref().map_err(|_| "the system has no trust store")?;
        match verifier.verify_server_cert(certificate, intermediates, name, &[], now) {
            Ok(_) => Ok(()),
            Err(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                Err("its authority is unknown".to_owned())
            }
            Err(rustls::Error::InvalidCertificate(reason)) => Err(reason.to_string()),
            Err(other) => Err(other.to_string()),
        }
    }
}

/// The errors never quote the setting, into which a private key may have been pasted.
fn from_setting(setting: &str) -> Result<Vec<CertificateDer<'static>>> {
    if setting.is_empty() {
        return Ok(Vec::new());
    }
    let invalid = |why: String| {
        Error::Settings(format!("{why}: set it to certificates in PEM, or to the path of a file of them"))
    };
    let content = match setting.contains("-----BEGIN") {
        true => setting.as_bytes().to_vec(),
        false => std::fs::read(setting)
            .map_err(|error| invalid(format!("`caCert` names no readable file ({error})")))?,
    };
    parse(content).ok_or_else(|| invalid("`caCert` holds no certificate, or a damaged one".to_owned()))
}

/// On other systems than macOS and Windows, the platform's verifier reads this file by itself.
fn from_ssl_cert_file() -> Result<Vec<CertificateDer<'static>>> {
    let path = std::env::var_os("SSL_CERT_FILE").unwrap_or_default();
    if path.is_empty() || !cfg!(any(target_os = "macos", windows)) {
        return Ok(Vec::new());
    }
    let unreadable =
        || Error::Settings("set SSL_CERT_FILE to a readable file of PEM certificates".to_owned());
    std::fs::read(path).ok().and_then(parse).ok_or_else(unreadable)
}

/// Takes DER, or PEM however a shell or an editor has indented it, joined its lines or escaped their ends.
fn parse(content: Vec<u8>) -> Option<Vec<CertificateDer<'static>>> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let text = String::from_utf8_lossy(&content).replace("\\r", "").replace("\\n", "");
    let decode = |block: &str| {
        let body: String = block.split_once(END)?.0.split_whitespace().collect();
        CertificateDer::from_pem_slice(format!("{BEGIN}\n{body}\n{END}\n").as_bytes()).ok()
    };
    let mut certificates = text.split(BEGIN).skip(1).map(decode).collect::<Option<Vec<_>>>()?;
    if certificates.is_empty() {
        certificates.push(content.into());
    }
    let mut store = RootCertStore::empty();
    certificates.iter().all(|certificate| store.add(certificate.clone()).is_ok()).then_some(certificates)
}
