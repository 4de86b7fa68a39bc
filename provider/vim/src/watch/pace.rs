//! How long shared requests rest, so that each carries more. Nothing rests unless something is being
//! waited for.

use super::Registry;
use crate::Vim;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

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

impl Vim {
    /// Rests until the whole crowd is watching or waiting to read, since nobody else can then join in.
    pub(crate) async fn rest_if_crowded(&self) {
        let registry = &self.0.watches;
        let crowd = registry.watchers().crowd.size();
        let companions = u32::try_from(crowd.saturating_sub(1)).unwrap_or(u32::MAX);
        let limit = Instant::now() + REST_PER_COMPANION.saturating_mul(companions).min(LONGEST_REST);
        loop {
            let arrival = registry.arrival.notified();
            let watching = registry.watchers().by_id.len();
            if watching + self.0.reads.len() >= crowd || timeout_at(limit, arrival).await.is_err() {
                return;
            }
        }
    }
}

impl Registry {
    /// When to ask again about the same objects. Their passing states then share a report, and at worst a
    /// short wait is doubled.
    pub(super) fn next_poll(&self) -> Instant {
        let youngest = self.watchers().by_id.values().map(|watcher| watcher.since.elapsed()).min();
        Instant::now() + youngest.unwrap_or_default().min(LONGEST_REST)
    }
}
