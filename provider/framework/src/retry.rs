//! Waiting between attempts.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::Instant;

use crate::context::Context;
use crate::resource::Provider;

const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// Conflicts come in bursts, such as around a power change, and a burst can last tens of seconds.
const CONFLICT_TIMEOUT: Duration = Duration::from_secs(40);
const LONGEST_CONFLICT_PAUSE: Duration = Duration::from_secs(4);

/// Pauses that double, so that a short wait stays short and a long one is cheap.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    /// Pauses that grow no longer than `longest`.
    pub fn up_to(longest: Duration) -> Self {
        Backoff { next: FIRST_PAUSE, longest }
    }

    /// Waits for the next pause.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = self.longest.min(self.next * 2);
    }
}

/// The one retry for a write that lost a race with someone else's. Each attempt reads the object again.
pub struct ConflictRetry {
    backoff: Backoff,
    first_conflict: Option<Instant>,
}

impl Default for ConflictRetry {
    fn default() -> Self {
        ConflictRetry { backoff: Backoff::up_to(LONGEST_CONFLICT_PAUSE), first_conflict: None }
    }
}

impl ConflictRetry {
    /// Returns when the next attempt is due, or fails with `error` if there is to be none.
    pub async fn wait_or_fail<P: Provider>(&mut self, cx: &Context<P>, error: anyhow::Error) -> Result<()> {
        if !P::is_conflict(&error) {
            return Err(error);
        }
        if self.first_conflict.get_or_insert_with(Instant::now).elapsed() >= CONFLICT_TIMEOUT {
            // The new error is no conflict, so that a retry further out does not start all over.
            bail!("{error:#}; try again when others have finished with it");
        }
        cx.until_interrupted(async {
            self.backoff.wait().await;
            Ok(())
        })
        .await
    }
}
