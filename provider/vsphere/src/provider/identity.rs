//! Ids that take another request to learn once their object exists.

use std::time::Duration;

use crate::prelude::*;
use framework::Backoff;

const ATTEMPTS: u32 = 3;

/// The id of a new object. State keeps an id for good, so `ask` is repeated after any error. Only if it keeps
/// failing does state get `stand_in`, by which the resource must be able to find the object.
pub async fn identify<Asking: Future<Output = Result<String>>>(
    cx: &Cx,
    stand_in: &str,
    ask: impl Fn() -> Asking,
) -> Result<String> {
    cx.created(stand_in);
    let _deferral = cx.defer_cancellation();
    let (mut attempts, mut backoff) = (1, Backoff::up_to(Duration::from_secs(1)));
    loop {
        match ask().await {
            Err(_) if attempts < ATTEMPTS => attempts += 1,
            id => return id.context("it was created, but its id could not be read"),
        }
        backoff.wait().await;
    }
}

/// Whatever refers to the resource's id gets the stand-in, so each reading says how to put that right.
pub async fn warn_of_stand_in(cx: &Cx, stand_in: &str, id: &str) {
    cx.warn(format!(
        "its id is the stand-in {stand_in}, which other resources cannot use; remove it from the stack with \
         `pulumi state delete`, and import it as '{id}'"
    ))
    .await;
}
