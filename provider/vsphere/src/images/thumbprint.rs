//! The thumbprints that vSphere wants to be told of other servers.

use std::time::Duration;

use reqwest::{Client, Url, redirect};
use ring::digest::{self, Algorithm};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn thumbprint(algorithm: &'static Algorithm, certificate: &[u8]) -> String {
    let bytes = digest::digest(algorithm, certificate);
    bytes.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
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
