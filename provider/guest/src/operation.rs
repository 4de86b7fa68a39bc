//! One piece of work in a guest, under one deadline.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::output::{Capture, Captured, Tail};
use crate::{Error, ErrorKind, Input, Patience, Platform, Result, Session, Stream, Transport};

/// Receives an operation's progress. No method may block.
pub trait Observer: Send + Sync {
    /// What is happening now. It replaces the last status.
    fn status(&self, message: &str);
    /// Whole lines of a script's output, without the final line break.
    fn output(&self, stream: Stream, lines: &str);
    /// A problem that does not end the operation.
    fn warning(&self, message: &str);
}

/// Commands, copies and checks in one guest that share a deadline, which nothing extends.
pub struct Operation {
    context: Context,
    limit: Duration,
    deadline: Instant,
    cancel: CancellationToken,
}

impl Operation {
    /// Starts the clock, without connecting. All work must end within `limit`.
    pub fn new(
        transport: Arc<dyn Transport>,
        observer: Arc<dyn Observer>,
        limit: Duration,
        cancel: CancellationToken,
    ) -> Self {
        let context = Context {
            transport,
            observer,
            session: None,
            stage: Stage::default(),
            last_attempt: None,
            tail: Tail::default(),
            boot_is_current: false,
            uses_sudo: false,
            has_logged_in: false,
            first_login_limit: Duration::MAX,
        };
        let limit = limit.min(Duration::from_secs(u32::MAX.into()));
        Self { context, limit, deadline: Instant::now() + limit, cancel }
    }

    /// Gives up on a guest that has never let us in after this long, even if the deadline is later.
    pub fn limit_first_login(&mut self, limit: Duration) {
        self.context.first_login_limit = limit;
    }

    /// Whether the guest has let us in at any time.
    pub fn has_logged_in(&self) -> bool {
        self.context.has_logged_in
    }

    /// Runs `work` until it ends, the deadline passes or the operation is cancelled, then leaves the guest.
    pub(crate) async fn with_deadline<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        self.context.last_attempt = None;
        let ended = tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(ErrorKind::Cancelled),
            () = sleep_until(self.deadline) => Err(ErrorKind::TimedOut),
            result = work(&mut self.context) => Ok(result),
        };
        self.context.disconnect().await;
        ended.unwrap_or_else(|kind| Err(self.interruption(kind)))
    }

    fn interruption(&self, kind: ErrorKind) -> Error {
        let how = match kind {
            ErrorKind::Cancelled => "cancelled".to_owned(),
            _ => format!("timed out after {} s (`timeout`)", self.limit.as_secs()),
        };
        let context = &self.context;
        let output = context.tail.report();
        let seen = match &context.last_attempt {
            Some(attempt) if attempt.ends_with(&output) => format!("\nLast attempt: {attempt}"),
            Some(attempt) => format!("\nLast attempt: {attempt}{output}"),
            None => output,
        };
        Error::new(
            kind,
            format!("{}: {how} while {}{seen}", context.transport.address(), context.stage.get()),
        )
    }
}

/// What an operation is doing, as the end of the sentence "timed out while ...".
#[derive(Clone, Default)]
pub(crate) struct Stage(Arc<Mutex<String>>);

impl Stage {
    pub fn get(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, message: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = message;
    }
}

/// The part of an operation that outlives interrupted work: what to close, and what was last seen.
pub(crate) struct Context {
    transport: Arc<dyn Transport>,
    session: Option<Box<dyn Session>>,
    last_attempt: Option<String>,
    has_logged_in: bool,
    first_login_limit: Duration,
    pub observer: Arc<dyn Observer>,
    pub stage: Stage,
    pub tail: Tail,
    /// Whether the guest is known not to have restarted since the last script, even if its boot id differs.
    pub boot_is_current: bool,
    /// Whether scripts run as root, and so must be stopped as root.
    pub uses_sudo: bool,
}

impl Context {
    pub fn patience(&self) -> Patience {
        self.transport.patience()
    }

    pub fn set_stage(&mut self, stage: &str) {
        self.tail = Tail::default();
        self.stage.set(stage.to_owned());
        self.observer.status(stage);
    }

    /// Records why the current stage is not over yet.
    pub fn set_last_attempt(&mut self, result: String) {
        if self.last_attempt.as_ref() != Some(&result) {
            let summary = result.lines().next().unwrap_or_default();
            self.observer.status(&format!("{}: {summary}", self.stage.get()));
            self.last_attempt = Some(result);
        }
    }

    /// An error that names the guest and ends with the last lines of output.
    pub fn error(&self, kind: ErrorKind, what: &str) -> Error {
        Error::new(kind, format!("{}: {what}{}", self.transport.address(), self.tail.report()))
    }

    /// Makes one attempt to log in, unless logged in.
    pub async fn try_login(&mut self) -> Result<Platform> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.transport.connect().await.map_err(Error::before_start)?,
        };
        self.has_logged_in = true;
        Ok(self.session.insert(session).platform())
    }

    /// Waits until the guest lets us in.
    pub async fn login(&mut self) -> Result<Platform> {
        if self.session.is_none() {
            self.set_stage("waiting to log in");
        }
        // After a successful login, a timeout should report why the work is being retried, and not why
        // logging in took a while.
        let earlier = self.last_attempt.clone();
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.try_login().await {
                Ok(platform) => {
                    self.last_attempt = earlier;
                    return Ok(platform);
                }
                Err(error) if !self.has_logged_in && start.elapsed() >= self.first_login_limit => {
                    let what = format!("no login in {} s: {error}", self.first_login_limit.as_secs());
                    return Err(self.error(error.kind, &what));
                }
                Err(error) => self.retry_if_transient(error)?,
            }
            backoff.wait().await;
        }
    }

    /// Notes a failure that waiting may cure, and returns any other.
    pub fn retry_if_transient(&mut self, error: Error) -> Result<()> {
        if !error.is_transient() {
            return Err(self.error(error.kind, &error.message));
        }
        self.set_last_attempt(error.message);
        Ok(())
    }

    /// Runs the launcher once. A failure ends the session.
    pub async fn run(&mut self, input: Input<'_>, mode: Capture) -> Result<Captured> {
        let session = self.session.as_mut().ok_or_else(|| Error::unreachable("not logged in"))?;
        self.tail = Tail::default();
        let mut collector = mode.collector(session.platform(), &mut self.tail, self.observer.as_ref());
        let exit_code = session.run(input, &mut collector).await;
        let captured = collector.finish(exit_code);
        if captured.is_err() {
            self.disconnect().await;
        }
        captured
    }

    /// Runs a script of ours that is safe to repeat, until the guest has run it to its end.
    pub async fn run_repeatable(
        &mut self,
        stage: &str,
        script: impl Fn(Platform) -> Input<'static>,
    ) -> Result<Captured> {
        let mut backoff = Backoff::default();
        loop {
            let platform = self.login().await?;
            self.set_stage(stage);
            match self.run(script(platform), Capture::Report).await {
                Ok(captured) => return Ok(captured),
                Err(error) => self.retry_if_transient(error)?,
            }
            backoff.wait().await;
        }
    }

    pub async fn disconnect(&mut self) {
        if let Some(session) = &mut self.session {
            // A guest that does not answer cannot be tidied up.
            let _ = timeout(self.transport.patience().close, session.close(self.uses_sudo)).await;
        }
        self.session = None;
    }
}

/// Pauses between attempts: short at first, so that a guest that is nearly up costs little.
pub(crate) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(250))
    }
}

impl Backoff {
    pub async fn wait(&mut self) {
        sleep(self.0).await;
        self.0 = (self.0 * 3 / 2).min(Duration::from_secs(5));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::BoxFuture;

    use super::*;

    struct Absent;

    impl Transport for Absent {
        fn address(&self) -> String {
            "guest".to_owned()
        }

        fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Session>>> {
            Box::pin(async { Err(Error::unreachable("no route")) })
        }
    }

    impl Observer for Absent {
        fn status(&self, _: &str) {}
        fn output(&self, _: Stream, _: &str) {}
        fn warning(&self, _: &str) {}
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_login_may_have_a_limit_of_its_own() {
        let (start, hour) = (Instant::now(), Duration::from_secs(3600));
        let mut operation =
            Operation::new(Arc::new(Absent), Arc::new(Absent), hour, CancellationToken::new());
        operation.limit_first_login(Duration::from_secs(60));
        let error = operation.with_deadline(async |context| context.login().await).await.unwrap_err();
        assert_eq!(error.message, "guest: no login in 60 s: no route");
        assert!((60..=65).contains(&start.elapsed().as_secs()) && !operation.has_logged_in());
    }
}
