//! How long shared requests rest, so that each carries more. Nothing rests unless something is being
//! waited for.

use super::Registry;
use std::time::Duration;
use tokio::time::Instant;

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

impl Registry {
    pub async fn rest_if_crowded(&self) {
        let companions = {
            let watchers = self.watchers();
            watchers.crowd.size().max(watchers.by_id.len()).saturating_sub(1)
        };
        if companions > 0 {
            let rest = REST_PER_COMPANION.saturating_mul(companions.try_into().unwrap_or(u32::MAX));
            tokio::time::sleep(rest.min(LONGEST_REST)).await;
        }
    }

    /// When to ask again about the same objects. Their passing states then share a report, and at worst a
    /// short wait is doubled.
    pub(super) fn next_poll(&self) -> Instant {
        let youngest = self.watchers().by_id.values().map(|watcher| watcher.since.elapsed()).min();
        Instant::now() + youngest.unwrap_or_default().min(LONGEST_REST)
    }
}
