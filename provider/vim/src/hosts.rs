//! The hosts behind a vCenter, which take files directly, and the certificates of all these servers.

use crate::connection::{Certificate, Expected};
use crate::types::{CreateContainerView, DestroyView, HostSystem, ServiceContent};
use crate::{Error, Result, Thumbprint, Vim, lock};
use reqwest::{Client, Url};
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// Where vCenter says that one of its hosts is.
#[derive(Clone, Debug)]
pub struct HostAddress {
    /// The name or address by which it was added, and which transfer URLs have.
    pub name: String,
    /// Whether vCenter is in touch with it.
    pub is_connected: bool,
    port: u16,
    thumbprint: Option<Thumbprint>,
}

impl HostAddress {
    fn of(host: &HostSystem) -> Option<Self> {
        let config = host.summary()?.config()?;
        // From vSphere 9 on, the certificate may stand in for its thumbprint.
        let certificate =
            config.ssl_certificate().and_then(|pem| CertificateDer::from_pem_slice(pem.as_bytes()).ok());
        let thumbprint = config.ssl_thumbprint().and_then(Thumbprint::parse);
        Some(Self {
            name: config.name()?.to_owned(),
            is_connected: host.runtime().and_then(|runtime| runtime.connection_state()) == Some("connected"),
            port: config
                .port()
                .and_then(|port| u16::try_from(port).ok())
                .filter(|port| *port > 0)
                .unwrap_or(443),
            thumbprint: thumbprint.or_else(|| Some(Thumbprint::of(&certificate?))),
        })
    }

    fn url(&self) -> Option<Url> {
        let mut url = Url::parse("https://host/").ok()?;
        match self.name.parse() {
            Ok(address) => url.set_ip_host(address).ok()?,
            Err(_) => url.set_host(Some(&self.name)).ok()?,
        }
        url.set_port(Some(self.port)).ok()?;
        Some(url)
    }

    fn expected(&self) -> Expected {
        self.thumbprint.clone().map_or(Expected::Unknown, Expected::Recorded)
    }
}

impl Vim {
    /// The hosts that the user may read, by name.
    pub async fn hosts(&self) -> Result<Vec<HostAddress>> {
        let create = CreateContainerView::new(self.manager(ServiceContent::view_manager).await?)
            .with_container(self.root_folder().await?)
            .with_type(["HostSystem"])
            .with_recursive(true);
        let view = self.call(create).await?;
        let hosts = self
            .read_related::<HostSystem>(&view, "view", &["summary.config", "runtime.connectionState"])
            .await;
        // It ends with the session in any case.
        let _ = self.call(DestroyView::new(&view)).await;
        let mut hosts: Vec<_> = hosts?.iter().filter_map(HostAddress::of).collect();
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(hosts)
    }

    /// The server's certificate, or `None` without TLS. It sends no credentials.
    pub async fn certificate(&self) -> Result<Option<Certificate>> {
        let http = self.transport()?;
        http.probe(&http.base, &http.trust).await
    }

    /// Whether this machine reaches a host, and the certificate that it shows. It sends no credentials.
    pub async fn host_certificate(&self, host: &HostAddress) -> Result<Option<Certificate>> {
        let url = host.url().ok_or_else(|| Error::BadReply("a host's name is no address".to_owned()))?;
        let http = self.transport()?;
        http.probe(&url, &http.trust.expecting(&url, host.expected())).await
    }

    /// Like [`Vim::http`], for a URL that the server handed out. A host's certificate is trusted on vCenter's word:
    /// the `thumbprint` that came with the URL, or else the one that it has on record.
    pub async fn http_for(&self, url: &Url, thumbprint: Option<&str>) -> Result<Client> {
        let (usual, http) = (self.http()?, self.transport()?);
        let (named, is_own_server) =
            (thumbprint.and_then(Thumbprint::parse), url.origin() == http.base.origin());
        let is_pinned = !self.settings().thumbprint.trim().is_empty();
        if is_own_server && (is_pinned || named.is_none()) {
            return Ok(usual.clone());
        }
        if self.settings().allow_unverified_ssl && !is_pinned {
            return Ok(usual.clone());
        }
        let key = format!("{} {}", url.authority(), thumbprint.unwrap_or_default());
        if let Some(client) = lock(&http.host_clients).get(&key) {
            return Ok(client.clone());
        }
        let expected = match named {
            Some(named) => Expected::Named(named),
            None => self.recorded_for(url).await?,
        };
        let client = http.client_with(http.trust.expecting(url, expected))?;
        lock(&http.host_clients).insert(key, client.clone());
        Ok(client)
    }

    async fn recorded_for(&self, url: &Url) -> Result<Expected> {
        let hosts = match self.hosts().await {
            // Not every user may read hosts.
            Err(Error::Fault(_)) => Vec::new(),
            hosts => hosts?,
        };
        let host = hosts.iter().find(|host| host.url().is_some_and(|own| own.host() == url.host()));
        Ok(host.map_or(Expected::Unknown, HostAddress::expected))
    }
}
