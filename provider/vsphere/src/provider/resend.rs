//! Writes whose reply was lost. `vim` sends a write again only with proof that it had no effect, and otherwise
//! reports an unknown outcome. The resource can often supply that proof, by reading the object.

use crate::prelude::*;

pub fn is_outcome_unknown(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(vim::Error::is_outcome_unknown)
}

/// Resolves an unknown outcome, for which `confirm` gives the result if the write took effect. Nothing is sent
/// again, because the write may be a task that is still running.
pub async fn confirm_if_reply_lost<T>(
    outcome: Result<T>,
    confirm: impl Future<Output = Result<Option<T>>>,
) -> Result<T> {
    match outcome {
        // If the confirmation fails, the outcome is still unknown, and that is what the caller has to hear.
        Err(error) if is_outcome_unknown(&error) => confirm.await.ok().flatten().ok_or(error),
        outcome => outcome,
    }
}

/// Sends a write that is not a task. If its reply is lost, `confirm` gives its result if it took effect, or
/// with `None` the proof that it did not. Only then is it sent again.
pub fn send_confirmed<'a, T: Send + 'a, Sending: Future<Output = vim::Result<T>> + Send + 'a>(
    cx: &'a Cx,
    send: impl Fn() -> Sending + Send + Sync + 'a,
    confirm: impl Future<Output = Result<Option<T>>> + Send + 'a,
) -> impl Future<Output = Result<T>> + Send + 'a {
    send_boxed(cx, Box::new(move || Box::pin(send())), Box::pin(confirm))
}

async fn send_boxed<'a, T>(
    cx: &Cx,
    send: Box<dyn Fn() -> BoxFuture<'a, vim::Result<T>> + Send + Sync + 'a>,
    confirm: BoxFuture<'a, Result<Option<T>>>,
) -> Result<T> {
    cx.check_cancelled()?;
    let _deferral = cx.defer_cancellation();
    match send().await {
        Err(error) if error.is_outcome_unknown() => match confirm.await? {
            Some(result) => Ok(result),
            None => Ok(send().await?),
        },
        outcome => Ok(outcome?),
    }
}
