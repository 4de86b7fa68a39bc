//! vCenter sends uploads to its hosts, and vouches for each host's certificate with a thumbprint.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use ring::digest::{self, Algorithm};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};

use crate::prelude::*;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn thumbprint(algorithm: &'static Algorithm, certificate: &[u8]) -> String {
    let bytes = digest::digest(algorithm, certificate);
    bytes.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

/// A client that accepts just that certificate. Without a thumbprint, the provider's settings decide.
pub fn client_trusting(vim: &Vim, expected: Option<&str>) -> Result<Client> {
    let usual = vim.http()?;
    let Some(expected) = expected.filter(|text| !text.is_empty() && !vim.settings().allow_unverified_ssl)
    else {
        return Ok(usual.clone());
    };
    let provider = CryptoProvider::get_default().context("TLS is not set up")?;
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let pin =
        Pin { expected: expected.to_uppercase(), signatures: provider.signature_verification_algorithms };
    let tls = builder.dangerous().with_custom_certificate_verifier(Arc::new(pin)).with_no_client_auth();
    let client = Client::builder().tls_backend_preconfigured(tls).redirect(redirect::Policy::none());
    Ok(client.connect_timeout(CONNECT_TIMEOUT).build()?)
}

/// The SHA-1 thumbprint of whichever certificate a server shows, if it can be reached from here.
pub async fn unverified_at(url: &Url) -> Option<String> {
    let client = Client::builder()
        .tls_danger_accept_invalid_certs(true)
        .tls_info(true)
        .redirect(redirect::Policy::none());
    let request = client.timeout(CONNECT_TIMEOUT).build().ok()?.head(url.origin().ascii_serialization());
    let response = request.send().await.ok()?;
    let certificate = response.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()?;
    Some(thumbprint(&digest::SHA1_FOR_LEGACY_USE_ONLY, certificate))
}

#[derive(Debug)]
struct Pin {
    expected: String,
    signatures: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let algorithms = [&digest::SHA1_FOR_LEGACY_USE_ONLY, &digest::SHA256];
        if algorithms.into_iter().any(|algorithm| thumbprint(algorithm, certificate) == self.expected) {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.signatures)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.signatures)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signatures.supported_schemes()
    }
}
