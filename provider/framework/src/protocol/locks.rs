//! Mutual exclusion by name, for resources that edit one shared parent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::context::locked;

#[derive(Default)]
pub(super) struct Locks(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl Locks {
    pub async fn acquire(&self, key: Option<String>) -> Option<OwnedMutexGuard<()>> {
        let lock = locked(&self.0).entry(key?).or_default().clone();
        Some(lock.lock_owned().await)
    }
}
