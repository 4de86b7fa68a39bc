//! Waiting for what no update stream reports.

use std::time::Duration;

use crate::prelude::*;

const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// The pauses between questions. They double, so that a short wait stays short and a long one is cheap.
pub struct Pauses {
    next: Duration,
    longest: Duration,
}

impl Pauses {
    pub fn up_to(longest: Duration) -> Self {
        Pauses { next: FIRST_PAUSE, longest }
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = self.longest.min(self.next * 2);
    }
}

/// Asks until there is an answer, often at first and then once a second.
pub async fn poll<T, F: Future<Output = Result<Option<T>>>>(ask: impl Fn() -> F) -> Result<T> {
    let mut pauses = Pauses::up_to(Duration::from_secs(1));
    loop {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        pauses.wait().await;
    }
}
