//! What file transfers need: datastore files, NFC leases and guest files.

use crate::client::SESSION_COOKIE;
use crate::{Error, Result, Vim};
use reqwest::header::HeaderValue;
use reqwest::{Client, Url};

impl Vim {
    /// The HTTP client, with the TLS and proxy settings. It has no timeout and follows no redirect.
    pub fn http(&self) -> Result<&Client> {
        self.require_writable("a file transfer")?;
        Ok(&self.transport()?.client)
    }

    /// What a failure of a request made with [`Vim::http`] means.
    pub fn http_error(&self, error: &reqwest::Error) -> Error {
        self.transport().map_or_else(|settings| settings, |http| http.error(error))
    }

    /// The `Cookie` header of a session that was alive a moment ago. Send it to this server only.
    pub async fn session_cookie(&self) -> Result<HeaderValue> {
        self.require_writable("a file transfer")?;
        // A streamed body cannot be sent twice, so an expired session must be renewed beforehand.
        self.current_time().await?;
        let cookie = format!("{SESSION_COOKIE}={}", self.session().await?.token());
        let mut header = HeaderValue::try_from(cookie).map_err(|error| Error::BadReply(error.to_string()))?;
        header.set_sensitive(true);
        Ok(header)
    }

    /// The URL of a datastore file. `datacenter_path` is an inventory path, and is not needed on ESXi.
    pub fn datastore_url(&self, datacenter_path: Option<&str>, datastore: &str, path: &str) -> Result<Url> {
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if names.contains(&"..") {
            return Err(Error::BadRequest(format!("the datastore path `{path}` may not contain `..`")));
        }
        let mut url = self.transport()?.url("/folder");
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(names);
        }
        let datacenter = datacenter_path.map(|path| ("dcPath", path.trim_start_matches('/')));
        url.query_pairs_mut().extend_pairs(datacenter).append_pair("dsName", datastore);
        Ok(url)
    }

    /// A URL that the server handed out, in which the host `*` stands for the server itself.
    pub fn transfer_url(&self, url: &str) -> Result<Url> {
        let invalid = || Error::BadReply("it has a malformed transfer URL".to_owned());
        let (mut url, base) = (Url::parse(url).map_err(|_| invalid())?, &self.transport()?.base);
        if url.host_str() == Some("*") {
            url.set_host(base.host_str()).map_err(|_| invalid())?;
            url.set_port(url.port().or(base.port())).map_err(|()| invalid())?;
        }
        Ok(url)
    }
}
