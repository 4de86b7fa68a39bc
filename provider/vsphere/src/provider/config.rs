//! The provider's settings.

use std::time::Duration;

use crate::prelude::*;

/// Connects to a vCenter Server or to a standalone ESXi host. Changing a setting never replaces a resource.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// The server's host name or address, with a port if it is not 443.
    #[schemars(transform = environment("VSPHERE_SERVER"))]
    vsphere_server: Option<String>,
    /// The former name of `vsphereServer`.
    #[schemars(transform = environment("VSPHERE_VCENTER").deprecated("Use vsphereServer."))]
    vcenter_server: Option<String>,
    /// The account to log in as, such as `administrator@vsphere.local`.
    #[schemars(transform = environment("VSPHERE_USER"))]
    user: Option<String>,
    /// The account's password.
    #[schemars(transform = environment("VSPHERE_PASSWORD"))]
    password: Option<Secret>,
    /// Authorities to trust for vCenter and its hosts, besides the system's: certificates in PEM, or the path of a
    /// file of them. A server's own certificate will do too.
    #[schemars(transform = environment("VSPHERE_CA_CERT").local())]
    ca_cert: Option<String>,
    /// The SHA-256 or SHA-1 thumbprint of the server's certificate, which is then the only one accepted from it, even
    /// with `allowUnverifiedSsl`. vCenter vouches for the certificates of its hosts.
    #[schemars(transform = environment("VSPHERE_THUMBPRINT").local().valid(thumbprint))]
    thumbprint: Option<String>,
    /// Accept any certificate from vCenter and its hosts, unless `caCert` is set. The server of an image or a file has its own setting,
    /// `allowUnverifiedSslCert`.
    #[schemars(transform = environment("VSPHERE_ALLOW_UNVERIFIED_SSL").default(false))]
    allow_unverified_ssl: Option<bool>,
    /// Minutes that one request may take. Tasks are followed for as long as they run.
    #[schemars(transform = environment("VSPHERE_API_TIMEOUT").default(5).min(1))]
    api_timeout: Option<u32>,
    /// Minutes between the pings that keep the session alive; 0 sends none.
    #[schemars(transform = environment("VSPHERE_VIM_KEEP_ALIVE").default(10))]
    vim_keep_alive: Option<u32>,
    /// Keep sessions in files for the next run, instead of logging out.
    #[schemars(transform = environment("VSPHERE_PERSIST_SESSION").default(false))]
    persist_session: Option<bool>,
    /// The directory for persisted SOAP sessions; `~/.govmomi/sessions` if unset.
    #[schemars(transform = environment("VSPHERE_VIM_SESSION_PATH"))]
    vim_session_path: Option<String>,
    /// The directory for persisted REST sessions; `~/.govmomi/rest_sessions` if unset.
    #[schemars(transform = environment("VSPHERE_REST_SESSION_PATH"))]
    rest_session_path: Option<String>,
    /// Write every request and reply to files, with secrets removed.
    #[schemars(transform = environment("VSPHERE_CLIENT_DEBUG").default(false))]
    client_debug: Option<bool>,
    /// The directory whose `debug` folder gets those files; `~/.govmomi` if unset.
    #[schemars(transform = environment("VSPHERE_CLIENT_DEBUG_PATH"))]
    client_debug_path: Option<String>,
    /// The name of this run's folder in there; the starting time if unset.
    #[schemars(transform = environment("VSPHERE_CLIENT_DEBUG_PATH_RUN"))]
    client_debug_path_run: Option<String>,
    /// When false, a change that would restart a VM fails at preview. A VM's own `allowRestart` wins.
    #[schemars(transform = local().default(true))]
    pub allow_restart: Option<bool>,
    /// When true, a change may replace a resource and so erase its data. A resource's own `allowReplace` wins.
    #[schemars(transform = local().default(false))]
    pub allow_replace: Option<bool>,
    /// When true, a refresh takes the stack's objects to be on this server, though state names another. Set it for
    /// one refresh after a move to another vCenter.
    #[schemars(transform = environment("VSPHERE_ALLOW_SERVER_CHANGE").default(false))]
    pub allow_server_change: Option<bool>,
}

fn thumbprint(text: &str) -> Result<(), String> {
    match text.trim().is_empty() || vim::Thumbprint::parse(text).is_some() {
        true => Ok(()),
        false => {
            Err("must be a SHA-256 or SHA-1 thumbprint: 64 or 40 hex digits, such as 52:6C:…:AF".to_owned())
        }
    }
}

/// The provider cannot tell which command runs, nor see the stack's current settings when it is given older ones.
const STALE_SETTINGS: &str = "; refresh and destroy use the settings of the last update, so after changing one run \
                              a plain `pulumi up` first";

impl Config {
    /// Missing credentials are reported on first use, since guest resources need none.
    pub fn into_settings(self) -> vim::Settings {
        let minutes = |count: Option<u32>| Duration::from_secs(60 * u64::from(count.unwrap_or_default()));
        // A variable that is left over must not undo an authority that someone has given.
        let allow_unverified_ssl = self.allow_unverified_ssl == Some(true) && given(&self.ca_cert).is_none();
        vim::Settings {
            server: self.vsphere_server.or(self.vcenter_server).unwrap_or_default(),
            user: self.user.unwrap_or_default(),
            password: self.password.unwrap_or_default().expose().into(),
            allow_unverified_ssl,
            ca_cert: self.ca_cert.unwrap_or_default(),
            thumbprint: self.thumbprint.unwrap_or_default(),
            read_only: false,
            advice: STALE_SETTINGS,
            api_timeout: minutes(self.api_timeout),
            keep_alive: minutes(self.vim_keep_alive),
            persist_session: self.persist_session == Some(true),
            vim_session_path: self.vim_session_path.map(Into::into),
            rest_session_path: self.rest_session_path.map(Into::into),
            client_debug: self.client_debug == Some(true),
            client_debug_path: self.client_debug_path.map(Into::into),
            client_debug_path_run: self.client_debug_path_run,
        }
    }
}
