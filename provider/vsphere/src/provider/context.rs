//! The configured provider.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use super::config::Config;
use crate::prelude::*;

pub struct Vsphere {
    pub(super) vim: Vim,
    pub allow_restart: bool,
    caches: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

pub type Cx = framework::Context<Vsphere>;

impl Vsphere {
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

    fn configure(config: Config) -> Result<Self> {
        let allow_restart = config.allow_restart != Some(false);
        Ok(Vsphere { vim: Vim::new(config.into_settings()), allow_restart, caches: Mutex::default() })
    }

    fn is_conflict(error: &anyhow::Error) -> bool {
        is_fault::<api::ConcurrentAccess>(error)
    }

    async fn close(&self) {
        self.vim.logout().await;
    }
}

/// Whether vSphere's fault `T`, or a subtype of it, lies behind an error.
pub fn is_fault<T: vim::View>(error: &anyhow::Error) -> bool {
    error.downcast_ref::<vim::Error>().is_some_and(vim::Error::is_fault::<T>)
}
