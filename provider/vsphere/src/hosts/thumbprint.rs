use std::time::Duration;

use reqwest::tls::TlsInfo;
use reqwest::{Client, Url, redirect};
use ring::digest::SHA1_FOR_LEGACY_USE_ONLY;

use crate::images::thumbprint::thumbprint;
use crate::prelude::*;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Fetches the thumbprint of a host's certificate, straight from the host and without logging in.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GetHostThumbprint {
    /// The host's name or IP address.
    address: String,
    /// Its HTTPS port.
    #[schemars(transform = default("443"))]
    port: Option<String>,
    /// Whether to accept a certificate that this machine does not trust, such as a new host's own.
    #[schemars(transform = default(false))]
    insecure: Option<bool>,
    /// The certificate's SHA-1 thumbprint, such as `52:6C:…:AF`.
    #[schemars(transform = output())]
    id: Option<String>,
}

impl GetHostThumbprint {
    fn url(&self) -> Result<Url> {
        let port = self.port.as_deref().and_then(|port| port.parse::<u16>().ok()).filter(|port| *port > 0);
        let port = port.context("port must be a number from 1 to 65535")?;
        let is_bare_ipv6 = self.address.parse::<std::net::Ipv6Addr>().is_ok();
        let host = if is_bare_ipv6 { format!("[{}]", self.address) } else { self.address.clone() };
        let is_plain = !host.contains(['/', '\\', '@', '?', '#']);
        let url = if is_plain { Url::parse(&format!("https://{host}:{port}/")).ok() } else { None };
        url.context("address must be only a host's name or IP address; give any port in port")
    }
}

impl Function for GetHostThumbprint {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getHostThumbprint:getHostThumbprint";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let (url, insecure) = (self.url()?, self.insecure == Some(true));
        vim::install_cryptography();
        // A proxy could show a certificate of its own.
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        let client = client.tls_info(true).tls_danger_accept_invalid_certs(insecure).build()?;
        let reply = cx.until_interrupted(async { Ok(client.head(url).send().await?) }).await;
        let reply = reply.with_context(|| {
            let advice =
                if insecure { "" } else { ", and set insecure if its certificate is not trusted yet" };
            format!("cannot fetch the certificate of {}; check address and port{advice}", self.address)
        })?;
        let certificate = reply.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
        let certificate = certificate.context("the host showed no certificate")?;
        Ok(Self { id: Some(thumbprint(&SHA1_FOR_LEGACY_USE_ONLY, certificate)), ..self })
    }
}
