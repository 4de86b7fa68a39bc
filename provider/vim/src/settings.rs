//! How to reach a server.

use crate::{Error, Result, Secret};
use reqwest::Url;
use std::{net::Ipv6Addr, path::PathBuf, time::Duration};

/// The provider's connection settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A host, `host:port`, an IPv6 address or a URL.
    pub server: String,
    /// The user to log in as.
    pub user: String,
    /// The user's password.
    pub password: Secret,
    /// Accept any certificate from the server and its hosts, unless `thumbprint` names one.
    pub allow_unverified_ssl: bool,
    /// Authorities to trust besides the system's: certificates in PEM, or a file's path. May be empty.
    pub ca_cert: String,
    /// The one certificate to accept from the server. May be empty.
    pub thumbprint: String,
    /// Refuse to send anything that could change the server.
    pub read_only: bool,
    /// Ends each error about the login or the server's certificate, to say where settings can be stale.
    pub advice: &'static str,
    /// How long one request may take. Tasks are followed for as long as they run.
    pub api_timeout: Duration,
    /// How often to send a request so that the SOAP session does not expire. Zero turns that off.
    pub keep_alive: Duration,
    /// Keep sessions in files for the next process, instead of logging out.
    pub persist_session: bool,
    /// The folder for SOAP sessions; `~/.govmomi/sessions` if unset.
    pub vim_session_path: Option<PathBuf>,
    /// The folder for REST sessions; `~/.govmomi/rest_sessions` if unset.
    pub rest_session_path: Option<PathBuf>,
    /// Write each request and reply, without secrets, under `<client_debug_path>/debug/<run>`.
    pub client_debug: bool,
    /// The folder for the debug log; `~/.govmomi` if unset.
    pub client_debug_path: Option<PathBuf>,
    /// The name of this run's folder in the debug log; the starting time if unset.
    pub client_debug_path_run: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            server: String::new(),
            user: String::new(),
            password: Secret::default(),
            allow_unverified_ssl: false,
            ca_cert: String::new(),
            thumbprint: String::new(),
            read_only: false,
            advice: "",
            api_timeout: Duration::from_mins(5),
            keep_alive: Duration::from_mins(10),
            persist_session: false,
            vim_session_path: None,
            rest_session_path: None,
            client_debug: false,
            client_debug_path: None,
            client_debug_path_run: None,
        }
    }
}

impl Settings {
    /// The server's root URL, or what is wrong with `server`.
    pub fn base_url(&self) -> Result<Url> {
        let server = self.server.trim();
        let address = if server.contains("://") {
            server.to_owned()
        } else if server.parse::<Ipv6Addr>().is_ok() {
            format!("https://[{server}]")
        } else {
            format!("https://{server}")
        };
        // The error does not repeat the address, because a URL can hold a password.
        let invalid =
            || Error::Settings("set `vsphereServer` to a host, host:port or https:// URL".to_owned());
        let mut url = Url::parse(&address)
            .ok()
            .filter(|url| matches!(url.scheme(), "https" | "http"))
            .ok_or_else(invalid)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::Settings(
                "move the credentials in `vsphereServer` to `user` and `password`".to_owned(),
            ));
        }
        url.set_path("/");
        url.set_query(None);
        url.set_fragment(None);
        Ok(url)
    }

    /// Refuses a login that is bound to fail, since it would count against the account.
    pub(crate) fn require_credentials(&self, needs_password: bool) -> Result<()> {
        let (setting, variable) = match (self.user.is_empty(), self.password.expose().is_empty()) {
            (true, _) => ("user", "VSPHERE_USER"),
            (_, true) if needs_password => ("password", "VSPHERE_PASSWORD"),
            _ => return Ok(()),
        };
        Err(Error::Settings(format!("the provider has no `{setting}`: set it, or {variable}")))
    }
}

/// The folder that the settings name, or else one under `~/.govmomi`, where other vSphere tools keep theirs.
pub(crate) fn folder_or_default(chosen: Option<&PathBuf>, name: &str) -> PathBuf {
    let chosen = chosen.filter(|path| !path.as_os_str().is_empty()).cloned();
    chosen.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".govmomi").join(name))
}
