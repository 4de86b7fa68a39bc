//! How long shared requests rest, so that each carries more. Nothing rests unless something is being
//! waited for, so reads alone, as in a refresh, go at full speed.

use super::Registry;
use super::registry::Watchers;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

const LONGEST_REST: Duration = Duration::from_millis(100);
const REST_PER_COMPANION: Duration = Duration::from_millis(25);
/// Operations that run together go on being a crowd between their waits.
const CROWD_MEMORY: Duration = Duration::from_secs(1);

/// The most watchers that there have lately been at once.
#[derive(Default)]
pub(super) struct Crowd(Option<(usize, Instant)>);

impl Crowd {
    fn size(&self) -> usize {
        self.0.filter(|(_, seen)| seen.elapsed() < CROWD_MEMORY).map_or(0, |(size, _)| size)
    }

    pub fn note(&mut self, size: usize) {
        if size >= self.size() {
            self.0 = Some((size, Instant::now()));
        }
    }
}

impl Watchers {
    fn rest_for_crowd(&self) -> Duration {
        let companions = self.crowd.size().max(self.by_id.len()).saturating_sub(1);
        LONGEST_REST.min(REST_PER_COMPANION.saturating_mul(companions.try_into().unwrap_or(u32::MAX)))
    }

    /// Lets a guest's or a task's passing states share a report, and at worst doubles a short wait.
    fn rest_for_age(&self, at: Instant) -> Duration {
        let youngest = self.by_id.values().map(|watcher| watcher.since).max();
        youngest.map_or(Duration::ZERO, |since| LONGEST_REST.min(at.saturating_duration_since(since)))
    }
}

impl Registry {
    pub async fn rest_between_reads(&self) {
        let rest = self.watchers().rest_for_crowd();
        if !rest.is_zero() {
            tokio::time::sleep(rest).await;
        }
    }

    /// Consumes the stream's wake-up, so the views must be updated next.
    pub(super) async fn rest_between_polls(&self) {
        let start = Instant::now();
        loop {
            let rest = {
                let watchers = self.watchers();
                watchers.rest_for_crowd().max(watchers.rest_for_age(start))
            };
            if start.elapsed() >= rest {
                return;
            }
            tokio::select! {
                () = sleep_until(start + rest) => return,
                () = self.wake_stream.notified() => {}
            }
        }
    }
}
