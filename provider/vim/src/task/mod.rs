//! Starting tasks and following them to their end.

mod recover;

pub(crate) use recover::StartedTasks;

use crate::client::{Delivery, effect_of, typed};
use crate::connection::{Effect, Lookup, Outcome, RequestLabel, outcome};
use crate::model::{MoRef, Object, TaskMethod, Timestamp, Value};
use crate::types::{CancelTask, MethodFault, Task, TaskInProgress, TaskInfo};
use crate::{Error, Fault, Result, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::time::Instant;

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskProgress {
    /// The server has not begun it, as when a host has too many clones or moves at once.
    Queued,
    /// With the percentage, if the server gives one.
    Running(Option<i32>),
}

/// A call that starts a task, without its type, so that the code which follows tasks is compiled once.
pub struct TaskCall(Object);

impl TaskCall {
    /// The call of this method.
    pub fn of<M: TaskMethod>(method: M) -> Self {
        Self(method.into_object())
    }
}

/// What the task of a [`TaskCall`] returned.
pub struct TaskOutcome(Option<Value>);

impl TaskOutcome {
    /// As the result of the method that was called.
    pub fn of<M: TaskMethod>(self) -> Result<M::Outcome> {
        typed(M::TYPE.name(), self.0)
    }
}

impl Vim {
    /// Starts a task and follows it to its end, however long that takes. While the server answers that
    /// another task is in progress, starts it again.
    pub async fn run<M: TaskMethod>(&self, method: M) -> Result<M::Outcome> {
        self.run_until(TaskCall::of(method), std::future::pending().boxed(), &mut |_| ()).await?.of::<M>()
    }

    /// Like [`Vim::run`], reporting its progress. When `stop` completes, cancels the task and still
    /// returns its result: success if it was too late, otherwise usually the fault `RequestCanceled`.
    pub fn run_until<'a>(
        &'a self,
        TaskCall(call): TaskCall,
        mut stop: BoxFuture<'a, ()>,
        progress: &'a mut (dyn FnMut(TaskProgress) + Send),
    ) -> BoxFuture<'a, Result<TaskOutcome>> {
        async move {
            let label = RequestLabel::of(&call);
            let RequestLabel { method, object } = &label;
            let mut retry = self.retry(label.clone(), effect_of(&call));
            loop {
                // `stop` does not interrupt the start, because that would leave a task that nobody follows.
                let task = self.start_task(&call).await?;
                let started = Instant::now();
                tracing::debug!(method, object, task = task.id, "task started");
                let mut ended = self.follow(&task, progress);
                let (result, stopped) = tokio::select! {
                    biased;
                    result = &mut ended => (result, false),
                    () = &mut stop => {
                        // Cancelling twice does no harm. It fails if the task has ended or cannot be
                        // cancelled, and either way the task's own result says what happened.
                        let _ = self.invoke(&CancelTask::new(&task), Effect::Idempotent).await;
                        (ended.await, true)
                    }
                };
                let duration = started.elapsed();
                tracing::debug!(
                    method,
                    object,
                    task = task.id,
                    outcome = outcome(&result),
                    ?duration,
                    "task ended"
                );
                let busy = match result {
                    Err(error) if error.is_fault::<TaskInProgress>() && !stopped => error,
                    result => return result.map(TaskOutcome),
                };
                tokio::select! {
                    waited = retry.after(busy.clone()) => waited?,
                    () = &mut stop => return Err(busy),
                }
            }
        }
        .boxed()
    }

    /// A past moment by the server's clock, by which every task that this client followed had ended.
    /// Once one has, it costs no request.
    pub async fn time_after_tasks(&self) -> Result<Timestamp> {
        match self.0.tasks.last_end() {
            Some(time) => Ok(time),
            None => self.current_time().await,
        }
    }

    /// Starts a task. If the reply is lost, looks for the task among the server's recent ones.
    fn start_task<'a>(&'a self, call: &'a Object) -> BoxFuture<'a, Result<MoRef>> {
        async move {
            let mut retry = self.retry(RequestLabel::of(call), effect_of(call));
            loop {
                let session = self.session().await?;
                let attempt = self.0.tasks.begin(call);
                let delivery =
                    Delivery { operation_id: Some(&attempt.operation_id), ..Delivery::within(&session) };
                let error =
                    match self.send(call, delivery).await.and_then(|reply| typed(call.ty.name(), reply)) {
                        Ok(task) => return Ok(attempt.started(task)),
                        Err(error) => error,
                    };
                let lookup = async { self.find_task(&attempt).await.unwrap_or(Lookup::Inconclusive) };
                match retry.outcome(error, lookup).await? {
                    Outcome::TookEffect(task) => return Ok(attempt.started(task)),
                    Outcome::SafeToResend(error) => {
                        attempt.never_started();
                        retry.wait(error).await?;
                    }
                }
            }
        }
        .boxed()
    }

    fn follow<'a>(
        &'a self,
        task: &'a MoRef,
        progress: &'a mut (dyn FnMut(TaskProgress) + Send),
    ) -> BoxFuture<'a, Result<Option<Value>>> {
        async move {
            let mut watch = self.watch::<Task>(task, &["info"]);
            let mut reported = None;
            loop {
                // A failed watch says nothing about the task's work. In particular, a task that is not
                // found must not pass for proof that the object it works on is gone.
                let latest =
                    watch.next().await.map_err(|error| error.into_unknown_outcome(task.to_string()))?;
                let Some(info) = latest.info() else { continue };
                self.0.tasks.observe(info);
                let now = match info.state() {
                    Some("success") => return Ok(info.result().cloned()),
                    Some("error") => return Err(failure(info)),
                    Some("queued") => TaskProgress::Queued,
                    _ => TaskProgress::Running(info.progress()),
                };
                if reported.replace(now) != Some(now) {
                    progress(now);
                }
            }
        }
        .boxed()
    }
}

fn failure(info: &TaskInfo) -> Error {
    info.error().map_or_else(|| Fault::new(MethodFault::new(), "the task failed").into(), Error::from)
}
