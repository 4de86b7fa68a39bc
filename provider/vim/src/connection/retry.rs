//! How long to keep trying.

use crate::{Error, Result};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How long an outage is ridden out, unless the API timeout is shorter.
const LONGEST_OUTAGE: Duration = Duration::from_mins(1);
const FEWEST_RETRIES: u32 = 3;

pub(crate) struct Backoff {
    api_timeout: Duration,
    first_failure: Option<Instant>,
    retries: u32,
}

impl Backoff {
    pub fn new(api_timeout: Duration) -> Self {
        Self { api_timeout, first_failure: None, retries: 0 }
    }

    /// Waits until it is time to try again, or returns the error if it is lasting or has lasted too long.
    /// The caller has made sure that trying again is safe.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        let patience = match &error {
            error if error.is_session_expired() => Duration::ZERO,
            error if error.is_busy() => self.api_timeout,
            _ => self.api_timeout.min(LONGEST_OUTAGE),
        };
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if !error.is_transient() || (self.is_spent() && failing_for >= patience) {
            return Err(error);
        }
        self.pause().await;
        Ok(())
    }

    /// Whether the retries that every passing error gets have been made.
    pub fn is_spent(&self) -> bool {
        self.retries >= FEWEST_RETRIES
    }

    pub async fn pause(&mut self) {
        sleep(LONGEST_DELAY.min(FIRST_DELAY * (1 << self.retries.min(10)))).await;
        self.retries += 1;
    }
}
