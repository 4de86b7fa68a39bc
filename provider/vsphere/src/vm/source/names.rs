//! Keeping two VMs from taking one name. vCenter sees to that for a clone, but a standalone host allows twins,
//! and an image would be downloaded before the conflict showed.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OwnedMutexGuard;

use crate::prelude::*;
use crate::vm::site::Site;

/// Fails as vCenter would if the name is taken. Others who want it wait until the guard is dropped, and then find the VM.
pub async fn reserve(cx: &Cx, name: &str, site: &Site) -> Result<OwnedMutexGuard<()>> {
    type Turn = Arc<tokio::sync::Mutex<()>>;
    static NAMES: Mutex<BTreeMap<(String, String), Turn>> = Mutex::new(BTreeMap::new());
    let parent = site.parent();
    let key = (parent.id.clone(), vim::unescape_name(name).to_lowercase());
    let turn = NAMES.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
    let reserved = turn.lock_owned().await;
    match cx.vim().find_child(parent, name).await? {
        Some(_) => Err(vim::Error::from(vim::Fault::new(api::DuplicateName::new(), "")).into()),
        None => Ok(reserved),
    }
}
