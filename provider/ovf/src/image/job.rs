//! Reading an image blocks, on disks and on downloads. It happens on threads of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Meter;
use crate::error::{Error, Result, refuse};

/// Connects blocking work with the future that waits for it.
#[derive(Clone, Default)]
pub(super) struct Job {
    abandoned: Arc<AtomicBool>,
    /// Follows the download that the work is waiting for.
    pub meter: Meter,
}

/// Stops the work when dropped.
pub(super) struct Waiter(Arc<AtomicBool>);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Job {
    pub fn check(&self) -> Result<()> {
        if self.abandoned.load(Ordering::Relaxed) {
            refuse!("the transfer was cancelled");
        }
        Ok(())
    }

    /// Unlike tokio's blocking pool, a thread does not hold up the process's exit.
    pub fn spawn(meter: &Meter, work: impl FnOnce(&Job) + Send + 'static) -> Result<Waiter> {
        let job = Self { abandoned: Arc::default(), meter: meter.clone() };
        let waiter = Waiter(job.abandoned.clone());
        std::thread::Builder::new()
            .spawn(move || work(&job))
            .map_err(|error| Error::new(format!("cannot start a thread to read the image: {error}")))?;
        Ok(waiter)
    }

    pub async fn run<T: Send + 'static>(
        meter: &Meter,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let _waiter = Self::spawn(meter, |job| drop(sender.send(work(job))))?;
        receiver.await.map_err(|_| Error::new("reading the image stopped unexpectedly"))?
    }
}
