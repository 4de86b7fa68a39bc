//! What this run has created in each guest. After a replacement or a new name the engine deletes the old resource
//! last, and that must not undo what the new one has just done.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::connection::Connection;
use crate::prelude::*;

/// The id of the last resource to have had an effect, by guest and hash of the effect.
fn creators() -> MutexGuard<'static, BTreeMap<(String, String), String>> {
    static CREATORS: Mutex<BTreeMap<(String, String), String>> = Mutex::new(BTreeMap::new());
    CREATORS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keys(connection: &Connection, effect: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let hash = guest::sha256(effect);
    connection.identities().into_iter().map(move |guest| (guest, hash.clone()))
}

/// Notes that the new resource `id` has had an effect, which any text may stand for.
pub fn note(connection: &Connection, effect: &str, id: &str) {
    creators().extend(keys(connection, effect).map(|key| (key, id.to_owned())));
}

/// Whether a resource other than `id` has had that effect in this run.
pub fn has_repeated(connection: &Connection, effect: &str, id: &str) -> bool {
    keys(connection, effect).any(|key| creators().get(&key).is_some_and(|creator| creator != id))
}
