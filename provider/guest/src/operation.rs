//! One piece of work in a guest, under one deadline.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::output::{Capture, Captured, Tail};
use crate::{Error, ErrorKind, Input, Platform, Result, Session, Stream, Transport};

/// How long an ending operation may spend on tidying up in the guest.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(1500);

/// Hears how an operation is going. No method may block.
pub trait Observer: Send + Sync {
    /// What is happening now. It replaces the last status.
    fn status(&self, text: &str);
    /// Whole lines of a script's output, without the final line break.
    fn output(&self, stream: Stream, lines: &str);
    fn warning(&self, text: &str);
}

/// Commands, copies and checks in one guest that share a deadline, which nothing extends.
pub struct Operation {
    link: Link,
    limit: Duration,
    deadline: Instant,
    cancel: CancellationToken,
}

impl Operation {
    pub fn new(
        transport: Arc<dyn Transport>,
        observer: Arc<dyn Observer>,
        limit: Duration,
        cancel: CancellationToken,
    ) -> Self {
        let link = Link {
            transport,
            observer,
            session: None,
            stage: Stage::default(),
            last_attempt: None,
            tail: Tail::default(),
            boot_is_current: false,
        };
        let limit = limit.min(Duration::from_secs(u32::MAX.into()));
        Self { link, limit, deadline: Instant::now() + limit, cancel }
    }

    /// Runs `work` until it ends, the deadline passes or the operation is cancelled, then leaves the guest.
    pub(crate) async fn bounded<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Result<T>) -> Result<T> {
        self.link.last_attempt = None;
        let ended = tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(ErrorKind::Cancelled),
            () = sleep_until(self.deadline) => Err(ErrorKind::TimedOut),
            result = work(&mut self.link) => Ok(result),
        };
        self.link.disconnect().await;
        ended.unwrap_or_else(|kind| Err(self.interruption(kind)))
    }

    fn interruption(&self, kind: ErrorKind) -> Error {
        let how = match kind {
            ErrorKind::Cancelled => "cancelled".to_owned(),
            _ => format!("timed out after {} s (`timeout`)", self.limit.as_secs()),
        };
        let link = &self.link;
        let output = link.tail.report();
        let seen = match &link.last_attempt {
            Some(attempt) if attempt.ends_with(&output) => format!("\nLast attempt: {attempt}"),
            Some(attempt) => format!("\nLast attempt: {attempt}{output}"),
            None => output,
        };
        Error::new(kind, format!("{}: {how} while {}{seen}", link.transport.address(), link.stage.get()))
    }
}

/// What an operation is doing, as the end of the sentence "timed out while ...".
#[derive(Clone, Default)]
pub(crate) struct Stage(Arc<Mutex<String>>);

impl Stage {
    pub fn get(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, text: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = text;
    }
}

/// The part of an operation that outlives interrupted work: what to close, and what was last seen.
pub(crate) struct Link {
    transport: Arc<dyn Transport>,
    session: Option<Box<dyn Session>>,
    last_attempt: Option<String>,
    pub observer: Arc<dyn Observer>,
    pub stage: Stage,
    pub tail: Tail,
    /// Whether the boot in which the last script ran goes on, whatever the guest now calls it.
    pub boot_is_current: bool,
}

impl Link {
    pub fn enter(&mut self, stage: &str) {
        self.tail = Tail::default();
        self.stage.set(stage.to_owned());
        self.observer.status(stage);
    }

    /// Records why the current stage is not over yet.
    pub fn note_attempt(&mut self, result: String) {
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
        Ok(self.session.insert(session).platform())
    }

    /// Waits until the guest lets us in.
    pub async fn login(&mut self) -> Result<Platform> {
        if self.session.is_none() {
            self.enter("waiting to log in");
        }
        // Why the work is being tried again matters afterwards; why logging in took a while does not.
        let earlier = self.last_attempt.clone();
        let mut pause = Backoff::default();
        loop {
            match self.try_login().await {
                Ok(platform) => {
                    self.last_attempt = earlier;
                    return Ok(platform);
                }
                Err(error) => self.tolerate(error)?,
            }
            pause.wait().await;
        }
    }

    /// Notes a failure that waiting may cure, and returns any other.
    pub fn tolerate(&mut self, error: Error) -> Result<()> {
        if !error.is_transient() {
            return Err(self.error(error.kind, &error.message));
        }
        self.note_attempt(error.message);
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
        let mut pause = Backoff::default();
        loop {
            let platform = self.login().await?;
            self.enter(stage);
            match self.run(script(platform), Capture::Report).await {
                Ok(captured) => return Ok(captured),
                Err(error) => self.tolerate(error)?,
            }
            pause.wait().await;
        }
    }

    pub async fn disconnect(&mut self) {
        if let Some(session) = &mut self.session {
            // A guest that does not answer cannot be tidied up.
            let _ = timeout(CLOSE_TIMEOUT, session.close()).await;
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
