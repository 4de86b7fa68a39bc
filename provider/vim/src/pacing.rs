//! The one rule for pacing shared requests, which are batched reads and polls of the update stream.
//!
//! A shared request waits for the callers that are on their way to it, so that it serves them too. Somebody is on the
//! way while another request is in flight, or while new operations keep beginning. The wait ends when as many callers
//! are waiting as at the recent peak. It lasts at most 25 ms for each other caller, and 100 ms in all.
//!
//! Real tasks and guests take minutes, and report all the while. Polls about them are further apart: see [`patience`].

use crate::lock;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub(crate) const MAX_DELAY: Duration = Duration::from_millis(100);
const DELAY_PER_CALLER: Duration = Duration::from_millis(25);
/// How long a peak counts. Concurrent operations send requests of their own between their waits.
const PEAK_LIFETIME: Duration = Duration::from_secs(1);
/// New operations have stopped coming when none has begun for this many of the usual gaps between them.
const GAPS_OF_A_LULL: u32 = 3;
/// A short run has more to lose by waiting for new operations than it has requests to save. So it waits at most this
/// fraction of the time that it has lasted.
const RUN_PER_DELAY: u32 = 12;

const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(2);
const CROWD: usize = 16;

/// How much later than it happens something may be noticed that has been awaited for so long.
pub(crate) fn patience(waited: Duration) -> Duration {
    (waited / 20).min(LONGEST_POLL_INTERVAL)
}

/// In a crowd somebody is always new, so the usual wait sets the pace, and not the shortest.
pub(crate) fn crowd_interval(mut waits: Vec<Duration>) -> Duration {
    waits.sort_unstable();
    let usual = waits.get(waits.len() / 2).filter(|_| waits.len() >= CROWD);
    usual.map(|waited| patience(*waited)).filter(|interval| *interval > MAX_DELAY).unwrap_or_default()
}

#[derive(Default)]
pub(crate) struct Pacer {
    traffic: Mutex<Traffic>,
    news: Notify,
}

#[derive(Default)]
struct Traffic {
    /// The most callers that recently waited at once, and when.
    peak: Option<(usize, Instant)>,
    in_flight: usize,
    /// When the first operation began, and when the latest did.
    operations: Option<(Instant, Instant)>,
    /// A moving average of the time between the beginnings of two operations.
    usual_gap: Duration,
}

/// Counts a request as in flight until it is dropped.
pub(crate) struct InFlight<'a>(&'a Pacer);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.traffic().in_flight -= 1;
        self.0.news.notify_waiters();
    }
}

impl Pacer {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        lock(&self.traffic)
    }

    /// Announces that a watcher has subscribed, or that a read has been queued.
    pub fn notify_arrival(&self) {
        self.news.notify_waiters();
    }

    pub fn note_request(&self) -> InFlight<'_> {
        self.traffic().in_flight += 1;
        InFlight(self)
    }

    pub fn note_operation(&self) {
        let (mut traffic, now) = (self.traffic(), Instant::now());
        let (first, last) = traffic.operations.unwrap_or((now, now));
        traffic.operations = Some((first, now));
        traffic.usual_gap = (traffic.usual_gap * 7 + (now - last).min(MAX_DELAY)) / 8;
    }

    /// Takes the current number of waiting callers into account, and returns the recent peak.
    pub fn update_peak(&self, waiting: usize) -> usize {
        let peak = &mut self.traffic().peak;
        match *peak {
            Some((callers, seen)) if callers > waiting && seen.elapsed() < PEAK_LIFETIME => callers,
            _ => peak.insert((waiting, Instant::now())).0,
        }
    }

    /// Until when somebody is on the way, as far as is known now.
    fn expected_until(&self, start: Instant, deadline: Instant) -> Option<Instant> {
        let traffic = self.traffic();
        if traffic.in_flight > 0 {
            return Some(deadline);
        }
        let (first, last) = traffic.operations?;
        let worth_waiting = start + (start - first) / RUN_PER_DELAY;
        Some(deadline.min(worth_waiting).min(last + traffic.usual_gap * GAPS_OF_A_LULL))
    }

    /// Waits until the next shared request is due.
    pub async fn pace(&self, waiting: impl Fn() -> usize) {
        let start = Instant::now();
        loop {
            // Those whom a reply has just woken take their next step first.
            tokio::task::yield_now().await;
            let news = self.news.notified();
            let peak = self.update_peak(waiting());
            let others = u32::try_from(peak.saturating_sub(1)).unwrap_or(u32::MAX);
            let deadline = start + DELAY_PER_CALLER.saturating_mul(others).min(MAX_DELAY);
            match self.expected_until(start, deadline) {
                Some(until) if waiting() < peak && until > Instant::now() => {
                    drop(timeout_at(until, news).await)
                }
                _ => return,
            }
        }
    }
}
