//! The one rule for sending a request again. SOAP, REST, single sign-on and tasks all follow it.
//!
//! After a transient failure, a read is always sent again. A write is sent again only with proof that it
//! had no effect, and there are three kinds of proof:
//!
//! - No connection was made.
//! - The request was refused: by vSphere's own error, or by a status that only refuses, such as 429.
//! - The write starts a task, its exchange with the server is over, and the server lists no such task.
//!
//! Any other failure of a write ends in [`Error::OutcomeUnknown`]. That includes every 5xx and 404 without
//! an error of vSphere's in it, which a proxy can send whether or not vCenter took the request.

use super::RequestLabel;
use crate::{Error, Result};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How long requests are retried during an outage, unless the API timeout is shorter.
const LONGEST_OUTAGE: Duration = Duration::from_mins(1);
/// Every transient failure is retried this often, however short the API timeout is.
const MIN_RETRIES: u32 = 3;

/// Whether a request may be carried out twice.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// A read, or a request such as a login that does no harm when it is repeated.
    Idempotent,
    Write,
}

/// What a search of the server's tasks says about a write that got no usable reply.
pub(crate) enum Lookup<T> {
    Found(T),
    Absent,
    Inconclusive,
}

/// What is known to have become of a request that failed.
pub(crate) enum Outcome<T> {
    TookEffect(T),
    /// The request had no effect, or may be repeated anyway.
    SafeToResend(Error),
}

/// The attempts at one request.
pub(crate) struct Retry {
    label: RequestLabel,
    effect: Effect,
    api_timeout: Duration,
    first_failure: Option<Instant>,
    backoff: Backoff,
}

impl Retry {
    pub fn new(label: RequestLabel, effect: Effect, api_timeout: Duration) -> Self {
        Self { label, effect, api_timeout, first_failure: None, backoff: Backoff::default() }
    }

    /// Waits until it is time to send the request again, or returns the error that ends it.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        let no_lookup = async { Lookup::<Infallible>::Inconclusive };
        let Outcome::SafeToResend(error) = self.outcome(error, no_lookup).await?;
        self.wait(error).await
    }

    /// Applies the rule. `lookup` runs only if the failure itself does not say what became of a write.
    pub async fn outcome<T>(
        &self,
        error: Error,
        lookup: impl Future<Output = Lookup<T>>,
    ) -> Result<Outcome<T>> {
        if self.effect == Effect::Idempotent || !may_have_taken_effect(&error) {
            return Ok(Outcome::SafeToResend(error));
        }
        match lookup.await {
            Lookup::Found(result) => Ok(Outcome::TookEffect(result)),
            Lookup::Absent if is_exchange_over(&error) => Ok(Outcome::SafeToResend(error)),
            Lookup::Absent | Lookup::Inconclusive => {
                let RequestLabel { method, object } = &self.label;
                tracing::debug!(method, object, cause = error.summary(), "outcome unknown, not resending");
                Err(error.into_unknown_outcome(self.label.to_string()))
            }
        }
    }

    /// Waits out the failure in an [`Outcome::SafeToResend`]. Returns it instead if it is permanent, or has
    /// lasted too long.
    pub async fn wait(&mut self, error: Error) -> Result<()> {
        let limit = if error.is_session_expired() {
            Duration::ZERO
        } else if is_busy(&error) {
            self.api_timeout
        } else {
            self.api_timeout.min(LONGEST_OUTAGE)
        };
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if !is_transient(&error) || (self.has_made_min_retries() && failing_for >= limit) {
            return Err(error);
        }
        let RequestLabel { method, object } = &self.label;
        let (retry, delay) = (self.backoff.retries + 1, self.backoff.delay());
        tracing::debug!(method, object, cause = error.summary(), retry, ?delay, "retrying");
        self.backoff.wait().await;
        Ok(())
    }

    /// Lets a caller give up early on a request that is not worth a long wait.
    pub fn has_made_min_retries(&self) -> bool {
        self.backoff.retries >= MIN_RETRIES
    }
}

/// Whether the same request may succeed later.
pub(crate) fn is_transient(error: &Error) -> bool {
    let is_outage = matches!(
        error,
        Error::Unreachable { .. }
            | Error::Interrupted { .. }
            | Error::Timeout { .. }
            | Error::Http { status: 429 | 502..=504, .. }
    );
    is_outage || error.is_session_expired() || is_busy(error)
}

/// Whether other work on the same object is in the way.
fn is_busy(error: &Error) -> bool {
    error.is_fault::<crate::types::TaskInProgress>()
        || matches!(error, Error::Rest { kind, .. } if kind == "resource_busy")
}

fn may_have_taken_effect(error: &Error) -> bool {
    matches!(
        error,
        Error::Interrupted { .. }
            | Error::Timeout { .. }
            | Error::BadReply(_)
            | Error::Http { status: 200..300 | 404 | 500.., .. }
    )
}

/// Whether the connection to vCenter has ended. After a timeout, ours or a proxy's, vCenter may still be
/// holding the request, so a task may yet appear.
fn is_exchange_over(error: &Error) -> bool {
    matches!(error, Error::Interrupted { .. } | Error::Http { status: 502 | 503, .. })
}

/// Delays that double, up to a limit.
#[derive(Default)]
pub(crate) struct Backoff {
    retries: u32,
}

impl Backoff {
    fn delay(&self) -> Duration {
        LONGEST_DELAY.min(FIRST_DELAY * (1 << self.retries.min(10)))
    }

    pub async fn wait(&mut self) {
        sleep(self.delay()).await;
        self.retries += 1;
    }
}
