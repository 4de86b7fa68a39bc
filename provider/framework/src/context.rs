//! What one operation has at hand: the provider, the engine's log, and when to stop.

use std::collections::HashSet;
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::path::Path;
use crate::proto::LogSeverity;
use crate::protocol::engine::Engine;
use crate::run::RunNotes;
use crate::state::secrets::Secrets;

/// How long an interrupted operation may take to wind down before it is abandoned.
const GRACE: Duration = Duration::from_secs(5);

/// The provider, and through `Deref` the [`Operation`].
pub struct Context<P> {
    provider: Arc<P>,
    provider_id: Arc<str>,
    pub(crate) run: Arc<RunNotes>,
    operation: Operation,
}

impl<P> Context<P> {
    pub(crate) fn new(
        provider: Arc<P>,
        provider_id: Arc<str>,
        run: Arc<RunNotes>,
        operation: Operation,
    ) -> Self {
        Context { provider, provider_id, run, operation }
    }

    /// The id of the object that a creation replaces, though it may be deleted already. Under `--replace` the
    /// engine tells only by deleting it, so a preview of that has none.
    pub fn predecessor_id(&self) -> Option<String> {
        self.replaced_id()
            .map(str::to_owned)
            .or_else(|| locked(&self.run.predecessors).get(self.urn()).cloned())
    }

    /// What tells this resource from every other. Stacks in different backends or organizations can share a URN, but
    /// not the random id of their provider, which older engines do not send.
    pub fn identity(&self) -> String {
        format!("{} {}", self.provider_id, self.urn())
    }

    /// Tells all providers of the run that this preview would change who may do what.
    pub fn plan_grant(&self) {
        self.run.grants.raise();
    }

    /// Whether a privilege that an account lacks now may be there by the time that it is needed.
    pub fn is_grant_planned(&self) -> bool {
        self.run.grants.is_raised()
    }

    /// The configured provider.
    pub fn provider(&self) -> &P {
        &self.provider
    }
}

impl<P> Deref for Context<P> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        &self.operation
    }
}

/// One call of the engine about one resource.
pub struct Operation {
    urn: String,
    engine: Engine,
    cancelled: CancellationToken,
    timeout: Mutex<Option<(Instant, Duration)>>,
    deferrals: TaskTracker,
    secrets: Mutex<Secrets>,
    concealed: Mutex<Secrets>,
    shows_status: AtomicBool,
    warnings: Mutex<HashSet<String>>,
    created: Mutex<Option<String>>,
    replaced_id: OnceLock<String>,
    has_generated_name: AtomicBool,
    is_update: AtomicBool,
}

impl Operation {
    pub(crate) fn new(
        urn: String,
        engine: Engine,
        cancelled: CancellationToken,
        timeout_seconds: f64,
    ) -> Self {
        let limit = Duration::try_from_secs_f64(timeout_seconds).ok().filter(|limit| !limit.is_zero());
        let timeout = limit.and_then(|limit| Some((Instant::now().checked_add(limit)?, limit)));
        let deferrals = TaskTracker::new();
        deferrals.close();
        Operation {
            urn,
            engine,
            cancelled,
            timeout: Mutex::new(timeout),
            deferrals,
            secrets: Mutex::default(),
            concealed: Mutex::default(),
            shows_status: AtomicBool::default(),
            warnings: Mutex::default(),
            created: Mutex::default(),
            replaced_id: OnceLock::new(),
            has_generated_name: AtomicBool::default(),
            is_update: AtomicBool::default(),
        }
    }

    /// The resource's URN.
    pub fn urn(&self) -> &str {
        &self.urn
    }

    /// The resource's name in the program.
    pub fn logical_name(&self) -> &str {
        logical_name(&self.urn)
    }

    /// The resource's type.
    pub fn type_token(&self) -> &str {
        type_token(&self.urn)
    }

    /// Shows a transient status line.
    pub async fn status(&self, message: impl AsRef<str>) {
        self.shows_status.store(true, Ordering::Relaxed);
        self.log(LogSeverity::Info, message.as_ref(), true).await;
    }

    /// The engine would go on showing the last status beside a resource that is done.
    pub(crate) async fn clear_status(&self) {
        if self.shows_status.swap(false, Ordering::Relaxed) {
            self.log(LogSeverity::Info, "", true).await;
        }
    }

    /// Writes to the debug log, which `pulumi --debug` shows. So does `pulumi -v=9`, in the engine's log.
    pub async fn debug(&self, message: &str) {
        if !message.is_empty() {
            let masked = self.secrets().mask(message);
            tracing::debug!(resource = self.logical_name(), "{masked}");
            self.log(LogSeverity::Debug, message, false).await;
        }
    }

    /// Shows a message.
    pub async fn info(&self, message: impl AsRef<str>) {
        self.log(LogSeverity::Info, message.as_ref(), false).await;
    }

    /// Shows a warning, unless this operation has shown it already.
    pub async fn warn(&self, message: impl AsRef<str>) {
        let is_new = locked(&self.warnings).insert(message.as_ref().to_owned());
        // The creation that follows a look ahead gives the same warnings.
        if is_new && !self.is_replacing() {
            self.log(LogSeverity::Warning, message.as_ref(), false).await;
        }
    }

    async fn log(&self, severity: LogSeverity, message: &str, ephemeral: bool) {
        let message = self.secrets().mask(message);
        self.engine.log(severity, &self.urn, message, ephemeral).await;
    }

    /// Whether the engine is still there to record what this operation returns.
    pub async fn is_engine_listening(&self) -> bool {
        self.engine.log(LogSeverity::Debug, &self.urn, "returning its state".to_owned(), false).await
    }

    /// Whether a preflight is the last look before a replacement, so that nothing missing will yet be made.
    pub fn is_replacing(&self) -> bool {
        self.replaced_id().is_some()
    }

    /// The id of the object that is about to be replaced, and that still holds its name.
    pub fn replaced_id(&self) -> Option<&str> {
        self.replaced_id.get().map(String::as_str)
    }

    pub(crate) fn mark_replacing(&self, id: &str) {
        self.replaced_id.get_or_init(|| id.to_owned());
    }

    /// Whether the new object's name was generated, so that an earlier attempt had another.
    pub fn has_generated_name(&self) -> bool {
        self.has_generated_name.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_name_as_generated(&self) {
        self.has_generated_name.store(true, Ordering::Relaxed);
    }

    /// Whether this is the update of an object that the stack holds.
    pub fn is_update(&self) -> bool {
        self.is_update.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_as_update(&self) {
        self.is_update.store(true, Ordering::Relaxed);
    }

    /// Says that the object exists, so that a failure later in `create` still puts it in state.
    pub fn created(&self, id: impl Into<String>) {
        *locked(&self.created) = Some(id.into());
    }

    pub(crate) fn created_id(&self) -> Option<String> {
        locked(&self.created).clone()
    }

    /// Makes a property secret in the state that this operation writes, and masks its value in messages.
    pub fn conceal(&self, path: Path, value: &str) {
        self.secrets().add(path.clone(), &value.into());
        locked(&self.concealed).add(path, &value.into());
    }

    /// Whether a top-level property is secret, or has a secret in it.
    pub fn is_secret(&self, property: &str) -> bool {
        self.secrets().touches(&Path::parse(property))
    }

    /// Whether one of this operation's secrets appears in a string.
    pub fn reveals_secret(&self, text: &str) -> bool {
        self.secrets().mask(text) != text
    }

    pub(crate) fn concealed(&self) -> Secrets {
        locked(&self.concealed).clone()
    }

    pub(crate) fn secrets(&self) -> MutexGuard<'_, Secrets> {
        locked(&self.secrets)
    }

    /// Resolves, to the error to report, on Ctrl-C or when `customTimeouts` runs out.
    pub async fn interrupted(&self) -> anyhow::Error {
        let timed_out = async {
            let Some((deadline, limit)) = *locked(&self.timeout) else { return std::future::pending().await };
            tokio::time::sleep_until(deadline).await;
            anyhow!("timed out after {limit:?}; raise the resource's customTimeouts to wait longer")
        };
        tokio::select! {
            () = self.cancelled.cancelled() => anyhow!("cancelled"),
            error = timed_out => error,
        }
    }

    /// Fails if the operation should stop. Call it before starting something that cannot be taken back.
    pub fn check_cancelled(&self) -> Result<()> {
        let is_late = locked(&self.timeout).is_some_and(|(deadline, _)| deadline <= Instant::now());
        anyhow::ensure!(!is_late, "timed out; raise the resource's customTimeouts to wait longer");
        anyhow::ensure!(!self.cancelled.is_cancelled(), "cancelled");
        Ok(())
    }

    /// Runs work that is safe to drop at any point, such as a wait, until it ends or is interrupted.
    pub async fn until_interrupted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut interruption, mut work) = (self.interruption(), pin!(work));
        poll_fn(|task| match interruption.as_mut().poll(task) {
            Poll::Ready(error) => Poll::Ready(Err(error)),
            Poll::Pending => work.as_mut().poll(task),
        })
        .await
    }

    fn interruption(&self) -> BoxFuture<'_, anyhow::Error> {
        Box::pin(self.interrupted())
    }

    /// Waits for something that is not this operation's own work. Only Ctrl-C ends that, and it uses up no timeout.
    pub(crate) async fn off_the_clock(&self, wait: impl Future<Output = Result<()>>) -> Result<()> {
        let start = Instant::now();
        let outcome = tokio::select! {
            biased;
            () = self.cancelled.cancelled() => Err(anyhow!("cancelled while it waited for its turn; it was left as it is")),
            outcome = wait => outcome,
        };
        if let Some((deadline, _)) = &mut *locked(&self.timeout) {
            *deadline = deadline.checked_add(start.elapsed()).unwrap_or(*deadline);
        }
        outcome
    }

    /// While the returned guard lives, an interrupted operation is not abandoned. Hold it while following
    /// work on the server that has to be seen to its end.
    pub fn defer_cancellation(&self) -> TaskTrackerToken {
        self.deferrals.token()
    }

    /// Runs work that notices interruption itself, and abandons it if it then takes too long.
    pub(crate) async fn with_grace<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let abandoned = async {
            let error = self.interrupted().await;
            loop {
                self.deferrals.wait().await;
                tokio::time::sleep(GRACE).await;
                if self.deferrals.is_empty() {
                    return error;
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            error = abandoned => Err(error),
        }
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A URN is `urn:pulumi:stack::project::parent$type::name`, and only the name may hold `::`.
pub(crate) fn logical_name(urn: &str) -> &str {
    urn.splitn(4, "::").nth(3).unwrap_or_default()
}

pub(crate) fn type_token(urn: &str) -> &str {
    urn.split("::").nth(2).and_then(|types| types.rsplit('$').next()).unwrap_or_default()
}
