//! How an operation uses its connection: running tasks, and showing their status.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use vim::{TaskCall, TaskMethod, TaskOutcome, TaskProgress};

use crate::prelude::*;

/// How long something may take, and the property that says so.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub after: Duration,
    pub setting: &'static str,
}

pub trait Connected {
    fn vim(&self) -> &Vim;

    /// Runs a task to its end under a status line such as "cloning". On Ctrl-C or timeout it cancels the
    /// task and still waits, so that a task which succeeded anyway gives its result.
    fn run<M: TaskMethod>(&self, doing: &str, method: M) -> impl Future<Output = Result<M::Outcome>> + Send;

    /// Like `run`, and also cancels the task at a deadline. Time in vSphere's queue does not count.
    fn run_within<M: TaskMethod>(
        &self,
        doing: &str,
        method: M,
        deadline: Option<Deadline>,
    ) -> impl Future<Output = Result<M::Outcome>> + Send;

    /// Like `run`, but starts and ends even after Ctrl-C, for a task that puts back what a change disturbed.
    fn run_regardless<M: TaskMethod>(
        &self,
        doing: &str,
        method: M,
    ) -> impl Future<Output = vim::Result<M::Outcome>> + Send;

    /// Awaits `work` under a status line that shows the time spent, once that is worth showing.
    fn showing<T: Send>(
        &self,
        doing: &str,
        work: impl Future<Output = T> + Send,
    ) -> impl Future<Output = T> + Send;

    /// Fails on a standalone ESXi host, saying that `feature` needs vCenter.
    fn require_vcenter(&self, feature: &str) -> impl Future<Output = Result<()>> + Send;

    /// Fails on a host with a free licence. Its first write would too, but only after the work before it.
    fn require_write_licence(&self) -> impl Future<Output = Result<()>> + Send;
}

/// Nobody could read the line of a shorter step.
const FIRST_STATUS: Duration = Duration::from_secs(1);
const STATUS_INTERVAL: Duration = Duration::from_secs(5);

impl Connected for Cx {
    fn vim(&self) -> &Vim {
        &self.provider().vim
    }

    async fn run<M: TaskMethod>(&self, doing: &str, method: M) -> Result<M::Outcome> {
        self.run_within(doing, method, None).await
    }

    async fn run_within<M: TaskMethod>(
        &self,
        doing: &str,
        method: M,
        deadline: Option<Deadline>,
    ) -> Result<M::Outcome> {
        Ok(follow(self, doing, TaskCall::of(method), deadline).await?.of::<M>()?)
    }

    async fn run_regardless<M: TaskMethod>(&self, doing: &str, method: M) -> vim::Result<M::Outcome> {
        let _deferral = self.defer_cancellation();
        self.showing(doing, self.vim().run(method)).await
    }

    async fn showing<T: Send>(&self, doing: &str, work: impl Future<Output = T> + Send) -> T {
        with_status(self, &|| doing.to_owned(), work.boxed()).await
    }

    async fn require_write_licence(&self) -> Result<()> {
        if self.vim().is_vcenter().await? {
            return Ok(());
        }
        let manager = self.vim().manager(api::ServiceContent::license_manager).await?;
        // Not every user may read licences.
        let Ok(manager) = self.vim().read::<api::LicenseManager>(manager, &["licenses"]).await else {
            return Ok(());
        };
        let is_free = |edition: &str| edition == "esxBasic" || edition.starts_with("esx.hypervisor");
        let editions: Vec<&str> = manager.licenses().filter_map(|licence| licence.edition_key()).collect();
        if !editions.is_empty() && editions.into_iter().all(is_free) {
            return Err(vim::Error::from(vim::Fault::new(api::RestrictedVersion::new(), "")).into());
        }
        Ok(())
    }

    async fn require_vcenter(&self, feature: &str) -> Result<()> {
        let advice = "connect to the vCenter that manages this host, or leave it out";
        ensure!(
            self.vim().is_vcenter().await?,
            "{feature} needs vCenter, and this is a standalone ESXi host; {advice}"
        );
        Ok(())
    }
}

async fn follow(cx: &Cx, doing: &str, call: TaskCall, deadline: Option<Deadline>) -> Result<TaskOutcome> {
    cx.check_cancelled()?;
    let (_deferral, is_late) = (cx.defer_cancellation(), AtomicBool::new(false));
    let (progress, latest) = watch::channel(TaskProgress::Running(None));
    let limit = deadline.map_or(Duration::MAX, |deadline| deadline.after);
    let stop = async {
        tokio::select! {
            _ = cx.interrupted() => {}
            () = has_run_for(limit, latest.clone()) => is_late.store(true, Ordering::Relaxed),
        }
    };
    let mut note = move |now| {
        progress.send_replace(now);
    };
    let task = cx.vim().run_until(call, stop.boxed(), &mut note);
    let describe = || match *latest.borrow() {
        TaskProgress::Queued => format!("{doing}, queued"),
        TaskProgress::Running(Some(percent)) => format!("{doing}, {percent}%"),
        TaskProgress::Running(None) => doing.to_owned(),
    };
    match with_status(cx, &describe, task).await {
        Err(error) if error.is_fault::<api::RequestCanceled>() => {
            cx.check_cancelled().with_context(|| format!("stopped {doing}"))?;
            if let Some(Deadline { setting, .. }) = deadline
                && is_late.load(Ordering::Relaxed)
            {
                bail!("{doing} took longer than {setting} allows and was cancelled; raise it");
            }
            Err(error).with_context(|| format!("{doing} was cancelled in vSphere"))
        }
        outcome => outcome.with_context(|| format!("{doing} failed")),
    }
}

/// Ends when a task has run for `limit` since it last left the queue.
async fn has_run_for(limit: Duration, mut progress: watch::Receiver<TaskProgress>) {
    loop {
        let is_queued = async { progress.wait_for(|now| *now == TaskProgress::Queued).await.is_ok() };
        match tokio::time::timeout(limit, is_queued).await {
            Err(_) => return,
            Ok(true) if progress.wait_for(|now| *now != TaskProgress::Queued).await.is_ok() => {}
            // The task has ended.
            Ok(_) => std::future::pending().await,
        }
    }
}

async fn with_status<T>(cx: &Cx, describe: &(dyn Fn() -> String + Sync), work: BoxFuture<'_, T>) -> T {
    let (start, ended) = (Instant::now(), CancellationToken::new());
    let lines = async {
        let mut due = start + FIRST_STATUS;
        // A line is never dropped on its way, or it could land after the next one.
        while ended.run_until_cancelled(tokio::time::sleep_until(due)).await.is_some() {
            let seconds = start.elapsed().as_secs();
            cx.status(format!("{} ({}m{:02}s)", describe(), seconds / 60, seconds % 60)).await;
            due = Instant::now() + STATUS_INTERVAL;
        }
    };
    tokio::join!(work.inspect(|_| ended.cancel()), lines).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_in_the_queue_does_not_count_toward_a_deadline() {
        let (start, minute) = (Instant::now(), Duration::from_secs(60));
        let (progress, latest) = watch::channel(TaskProgress::Running(None));
        let task = async {
            progress.send_replace(TaskProgress::Queued);
            tokio::time::sleep(90 * minute).await;
            for percent in 0..20 {
                progress.send_replace(TaskProgress::Running(Some(percent)));
                tokio::time::sleep(minute).await;
            }
        };
        tokio::join!(has_run_for(30 * minute, latest), task);
        assert_eq!(start.elapsed(), 120 * minute);
    }
}
