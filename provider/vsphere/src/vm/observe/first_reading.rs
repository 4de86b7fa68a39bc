//! Creation reads a new VM to learn its id, and the first update follows at once. One reading serves both.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Found, UNREADABLE, fetch};
use crate::prelude::*;
use crate::vm::schema::*;

#[derive(Default)]
pub struct FirstReadings(Mutex<HashMap<MoRef, Found>>);

impl FirstReadings {
    /// The UUID of a VM that has just been made.
    pub async fn identify(&self, cx: &Cx, vm: MoRef) -> Result<String> {
        let found = fetch(cx, vm.clone()).await?.context("it was deleted as soon as it was made")?;
        let uuid = owned(found.1.object.config().and_then(|config| config.uuid()));
        let uuid = uuid.context(UNREADABLE)?;
        self.readings().insert(vm, found);
        Ok(uuid)
    }

    /// Only once: every later reading is a fresh one.
    pub fn take(&self, vm: &MoRef) -> Option<Found> {
        self.readings().remove(vm)
    }

    fn readings(&self) -> MutexGuard<'_, HashMap<MoRef, Found>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
