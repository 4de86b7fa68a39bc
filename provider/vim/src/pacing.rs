//! The one rule for pacing shared requests, which are batched reads and polls of the update stream.
//!
//! After each reply, the next request waits until as many callers are waiting as were at the recent peak,
//! so that one request serves them all. It waits at most 25 ms for each other caller, and 100 ms in all.
//! A caller that is alone never waits.

use crate::{Vim, lock};
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub(crate) const MAX_DELAY: Duration = Duration::from_millis(100);
const DELAY_PER_CALLER: Duration = Duration::from_millis(25);
/// How long a peak counts. Concurrent operations send requests of their own between their waits.
const PEAK_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Pacer {
    /// The most callers that recently waited at once, and when.
    peak: Mutex<Option<(usize, Instant)>>,
    arrival: Notify,
}

impl Pacer {
    /// Announces that a watcher has subscribed, or that a read has been queued.
    pub fn notify_arrival(&self) {
        self.arrival.notify_waiters();
    }

    /// Takes the current number of waiting callers into account, and returns the recent peak.
    pub fn update_peak(&self, waiting: usize) -> usize {
        let mut peak = lock(&self.peak);
        match *peak {
            Some((callers, seen)) if callers > waiting && seen.elapsed() < PEAK_LIFETIME => callers,
            _ => peak.insert((waiting, Instant::now())).0,
        }
    }
}

impl Vim {
    /// Waits until the next shared request is due.
    pub(crate) async fn pace(&self) {
        let pacer = &self.0.pacer;
        let waiting = || self.0.watches.len() + self.0.reads.len();
        let peak = pacer.update_peak(waiting());
        let others = u32::try_from(peak.saturating_sub(1)).unwrap_or(u32::MAX);
        let deadline = Instant::now() + DELAY_PER_CALLER.saturating_mul(others).min(MAX_DELAY);
        loop {
            let arrival = pacer.arrival.notified();
            if waiting() >= peak || timeout_at(deadline, arrival).await.is_err() {
                return;
            }
        }
    }
}
