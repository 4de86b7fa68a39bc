//! Waiting for what no update stream reports.

use std::time::Duration;

use framework::Backoff;

use crate::prelude::*;

/// Asks until there is an answer, often at first and then once a second.
pub async fn poll<T, F: Future<Output = Result<Option<T>>>>(ask: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        backoff.wait().await;
    }
}
