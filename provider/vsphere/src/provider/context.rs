//! The configured provider.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use framework::Obstacle;
use tokio::sync::OnceCell;

use super::config::Config;
use super::privileges;
use crate::prelude::*;

pub struct Vsphere {
    pub(super) vim: Vim,
    /// As it is configured, which tells servers apart without a request.
    pub server_name: String,
    pub allow_restart: bool,
    allow_replace: bool,
    allow_server_change: bool,
    server_id: OnceCell<Option<String>>,
    caches: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

pub type Cx = framework::Context<Vsphere>;

impl Vsphere {
    fn new(config: Config, adjust: fn(vim::Settings) -> vim::Settings) -> Self {
        let allow_restart = config.allow_restart != Some(false);
        let (allow_replace, allow_server_change) =
            (config.allow_replace == Some(true), config.allow_server_change == Some(true));
        let settings = adjust(config.into_settings());
        let server_name = settings.server.clone();
        let (vim, server_id, caches) = (Vim::new(settings), OnceCell::new(), Mutex::default());
        Vsphere { vim, server_name, allow_restart, allow_replace, allow_server_change, server_id, caches }
    }

    /// For a command without a stack. Its client cannot write, and leaves no session behind.
    pub fn read_only(config: Config) -> Self {
        Vsphere::new(config, |settings| vim::Settings {
            read_only: true,
            persist_session: false,
            advice: "",
            ..settings
        })
    }

    /// Only vCenter has an instance UUID, so a standalone host is known by its hardware's.
    async fn read_server_id(&self) -> Result<Option<String>> {
        if self.vim.is_vcenter().await? {
            return Ok(self.vim.about().await?.instance_uuid().map(str::to_lowercase));
        }
        let host = MoRef::of::<api::HostSystem>("ha-host");
        let host: Option<api::HostSystem> = self.vim.try_read(&host, &["summary.hardware.uuid"]).await?;
        Ok(host.and_then(|host| Some(host.summary()?.hardware()?.uuid()?.to_lowercase())))
    }

    /// The one value of type `T` that this provider's operations share, so that each subject can have its own.
    pub fn cache<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        caches.iter().find_map(|cache| cache.clone().downcast().ok()).unwrap_or_else(|| {
            let cache = Arc::new(T::default());
            caches.push(cache.clone());
            cache
        })
    }
}

impl framework::Provider for Vsphere {
    type Config = Config;
    type Privileges = Privileges;

    fn configure(config: Config) -> Result<Self> {
        Ok(Vsphere::new(config, |settings| settings))
    }

    fn allows_replace(&self) -> bool {
        self.allow_replace
    }

    fn allows_server_change(&self) -> bool {
        self.allow_server_change
    }

    async fn server_id(&self) -> Result<Option<String>> {
        Ok(self.server_id.get_or_try_init(|| self.read_server_id()).await?.clone())
    }

    fn is_globally_unique(id: &str) -> bool {
        id.split(':').any(ids::is_uuid)
    }

    fn is_conflict(error: &anyhow::Error) -> bool {
        is_fault::<api::ConcurrentAccess>(error)
    }

    fn obstacle(error: &anyhow::Error) -> Obstacle {
        use vim::Error::*;
        match error.downcast_ref::<vim::Error>() {
            Some(fault) if fault.is_fault::<api::NoPermission>() => Obstacle::Forbidden,
            Some(Rest { status: 403, .. } | Http { status: 403, .. }) => Obstacle::Forbidden,
            Some(Login { .. } | Untrusted { .. }) => Obstacle::Rejected,
            Some(Settings(_) | Unreachable { .. } | Timeout { .. }) => Obstacle::Unreachable,
            Some(Interrupted { .. } | Http { status: 502..=504, .. }) => Obstacle::Unreachable,
            _ => Obstacle::Other,
        }
    }

    async fn check_privileges(
        cx: &Cx,
        declared: &Privileges,
        preflight: &Preflight<'_, serde_json::Value>,
    ) -> Result<()> {
        privileges::check(cx, declared, preflight).await
    }

    fn note_operation(&self) {
        self.vim.note_operation();
    }

    async fn close(&self) {
        self.vim.logout().await;
    }
}

/// Whether vSphere's fault `T`, or a subtype of it, lies behind an error.
pub fn is_fault<T: vim::View>(error: &anyhow::Error) -> bool {
    error.downcast_ref::<vim::Error>().is_some_and(vim::Error::is_fault::<T>)
}
