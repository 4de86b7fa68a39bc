//! Reading an image blocks, on disks and on downloads. It happens on threads of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Meter;
use crate::error::{Error, Result, bail};

/// Connects blocking work with the future that waits for it.
#[derive(Clone, Default)]
pub(super) struct Job {
    cancelled: Arc<AtomicBool>,
    /// Follows the download that the work is waiting for.
    pub meter: Meter,
}

/// Stops the work when dropped.
pub(super) struct CancelGuard(Arc<AtomicBool>);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Job {
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            bail!("the transfer was cancelled");
        }
        Ok(())
    }

    /// Starts the work on a plain thread, which unlike tokio's blocking pool does not delay the process's
    /// exit.
    pub fn spawn(meter: &Meter, work: impl FnOnce(&Job) + Send + 'static) -> Result<CancelGuard> {
        let job = Self { cancelled: Arc::default(), meter: meter.clone() };
        let guard = CancelGuard(job.cancelled.clone());
        std::thread::Builder::new()
            .spawn(move || work(&job))
            .map_err(|error| Error::new(format!("cannot start a thread to read the image: {error}")))?;
        Ok(guard)
    }

    pub async fn run<T: Send + 'static>(
        meter: &Meter,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let _guard = Self::spawn(meter, |job| drop(sender.send(work(job))))?;
        receiver.await.map_err(|_| Error::new("reading the image stopped unexpectedly"))?
    }
}
