//! Starting tasks and following them to their end.

mod recover;

pub(crate) use recover::Ledger;

use crate::client::{Delivery, describe, typed};
use crate::model::{MoRef, Object, Reply, TaskMethod, Timestamp, Value};
use crate::types::{self, CancelTask, InvalidState, MethodFault, NotSupported, TaskInProgress, TaskInfo};
use crate::{Error, Fault, Result, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::marker::PhantomData;

/// A task on the server, whose result is a `T`. Dropping the handle leaves the task running.
pub struct Task<T> {
    vim: Vim,
    moref: MoRef,
    result: PhantomData<fn() -> T>,
}

impl Vim {
    /// Starts a task and follows it to its end, however long that takes. While the server answers that
    /// another task is in progress, starts it again.
    pub async fn run<M: TaskMethod>(&self, method: M) -> Result<M::Outcome> {
        self.run_until(method, std::future::pending(), |_| ()).await
    }

    /// Like [`Vim::run`], reporting progress in percent. When `stop` completes, cancels the task and still
    /// returns its result: success if it was too late, otherwise usually the fault `RequestCanceled`.
    pub async fn run_until<M: TaskMethod>(
        &self,
        method: M,
        stop: impl Future<Output = ()> + Send,
        mut progress: impl FnMut(i32) + Send,
    ) -> Result<M::Outcome> {
        typed(M::TYPE.name(), self.run_object(M::peel(method), stop.boxed(), &mut progress).await?)
    }

    /// Starts a task. If the reply is lost, finds the task among the server's recent ones.
    pub async fn start<M: TaskMethod>(&self, method: M) -> Result<Task<M::Outcome>> {
        Ok(self.task(self.start_object(M::peel_ref(&method)).await?))
    }

    /// The handle of a task that is already running.
    pub fn task<T: Reply>(&self, moref: MoRef) -> Task<T> {
        Task { vim: self.clone(), moref, result: PhantomData }
    }

    /// A past moment by the server's clock, by which every task that this client followed had ended.
    /// Once one has, it costs no request.
    pub async fn time_after_tasks(&self) -> Result<Timestamp> {
        match self.0.tasks.last_end() {
            Some(time) => Ok(time),
            None => self.current_time().await,
        }
    }

    fn run_object<'a>(
        &'a self,
        call: Object,
        mut stop: BoxFuture<'a, ()>,
        progress: &'a mut (dyn FnMut(i32) + Send),
    ) -> BoxFuture<'a, Result<Option<Value>>> {
        async move {
            let mut backoff = self.backoff();
            loop {
                // Starting is not interrupted: that would leave a task that nobody follows.
                let task = self.start_object(&call).await?;
                let mut ended = self.follow(&task, progress);
                let busy = tokio::select! {
                    biased;
                    result = &mut ended => match result {
                        Err(error) if error.is_fault::<TaskInProgress>() => error,
                        result => return result,
                    },
                    () = &mut stop => {
                        // Whether or not cancelling works, the task's own result says what happened.
                        let _ = self.cancel_task(&task).await;
                        return ended.await;
                    }
                };
                tokio::select! {
                    waited = backoff.after(busy.clone()) => waited?,
                    () = &mut stop => return Err(busy),
                }
            }
        }
        .boxed()
    }

    fn start_object<'a>(&'a self, call: &'a Object) -> BoxFuture<'a, Result<MoRef>> {
        async move {
            let writes = call.ty.signature().is_none_or(|signature| signature.writes);
            let mut backoff = self.backoff();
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
                if writes && error.hides_outcome() {
                    match self.recover(&attempt, &error).await {
                        Ok(recover::Finding::Started(task)) => return Ok(task),
                        Ok(recover::Finding::NeverStarted) => {}
                        _ => return Err(error.into_unknown_outcome(describe(call))),
                    }
                }
                attempt.never_started();
                backoff.after(error).await?;
            }
        }
        .boxed()
    }

    fn follow<'a>(
        &'a self,
        task: &'a MoRef,
        progress: &'a mut (dyn FnMut(i32) + Send),
    ) -> BoxFuture<'a, Result<Option<Value>>> {
        async move {
            let mut watch = self.watch::<types::Task>(task, &["info"]);
            let mut reported = None;
            loop {
                // Losing sight of a task says nothing of its work, least of all that its subject is gone.
                let latest =
                    watch.next().await.map_err(|error| error.into_unknown_outcome(task.to_string()))?;
                let Some(info) = latest.info() else { continue };
                self.0.tasks.observe(info);
                match info.state() {
                    Some("success") => return Ok(info.result().cloned()),
                    Some("error") => return Err(failure(info)),
                    _ => {}
                }
                if let Some(percent) =
                    info.progress().filter(|percent| reported.replace(*percent) != Some(*percent))
                {
                    progress(percent);
                }
            }
        }
        .boxed()
    }

    async fn cancel_task(&self, task: &MoRef) -> Result<()> {
        let mut backoff = self.backoff();
        loop {
            match self.call(CancelTask::new(task)).await {
                // Cancelling twice does no harm.
                Err(error) if error.is_outcome_unknown() && !backoff.is_spent() => backoff.pause().await,
                Err(error) if error.is_fault::<InvalidState>() || error.is_fault::<NotSupported>() => {
                    return Ok(());
                }
                done => return done,
            }
        }
    }
}

fn failure(info: &TaskInfo) -> Error {
    info.error().map_or_else(|| Fault::new(MethodFault::new(), "the task failed").into(), Error::from)
}

impl<T: Reply> Task<T> {
    pub fn moref(&self) -> &MoRef {
        &self.moref
    }

    /// Waits for the end, with no deadline. It may be dropped and called again.
    pub async fn wait(&self) -> Result<T> {
        self.wait_with_progress(|_| ()).await
    }

    /// Like [`Task::wait`], reporting progress in percent.
    pub async fn wait_with_progress(&self, mut progress: impl FnMut(i32) + Send) -> Result<T> {
        typed("the task", self.vim.follow(&self.moref, &mut progress).await?)
    }

    /// Asks the server to cancel, which is no error if the task has ended or cannot be cancelled.
    /// [`Task::wait`] then tells what happened.
    pub async fn cancel(&self) -> Result<()> {
        self.vim.cancel_task(&self.moref).await
    }

    /// The task's state and times, read afresh.
    pub async fn info(&self) -> Result<TaskInfo> {
        let task: types::Task = self.vim.read(&self.moref, &["info"]).await?;
        task.info().cloned().ok_or_else(|| Error::BadReply(format!("it lacks the state of {}", self.moref)))
    }
}
