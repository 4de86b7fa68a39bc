use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How far a transfer is. It prints as bytes, rate and time left; clones share their count.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Count>>);

#[derive(Clone, Copy, Default)]
struct Count {
    done: u64,
    total: Option<u64>,
    started: Option<Instant>,
}

impl Meter {
    /// A meter for a transfer of `total` bytes.
    pub fn new(total: u64) -> Self {
        Self(Arc::new(Mutex::new(Count { total: Some(total), ..Count::default() })))
    }

    /// The number of bytes transferred so far.
    pub fn done(&self) -> u64 {
        self.count().done
    }

    /// The progress from 0 to 100. It is 0 while the total is unknown.
    pub fn percent(&self) -> u8 {
        let Count { done, total, .. } = *self.count();
        let share = (u128::from(done) * 100).checked_div(total.unwrap_or(0).into());
        share.unwrap_or(0).min(100) as u8
    }

    pub(crate) fn add(&self, bytes: u64) {
        let mut count = self.count();
        count.started.get_or_insert_with(Instant::now);
        count.done += bytes;
    }

    /// Follows a download, which others may be driving too.
    pub(crate) fn set(&self, done: u64, total: Option<u64>) {
        let mut count = self.count();
        // A count that goes down belongs to another download, whose rate is measured afresh.
        let started = match count.started {
            Some(started) if done >= count.done => started,
            _ => Instant::now(),
        };
        *count = Count { done, total, started: Some(started) };
    }

    fn count(&self) -> MutexGuard<'_, Count> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Count { done, total, started } = *self.count();
        out.write_str(&describe(done, total, started.map_or(Duration::ZERO, |at| at.elapsed())))
    }
}

fn describe(done: u64, total: Option<u64>, elapsed: Duration) -> String {
    let mut text = size(done);
    if let Some(total) = total {
        text += &format!(" of {}", size(total));
    }
    if done == 0 || elapsed.is_zero() {
        return text;
    }
    let rate = done as f64 / elapsed.as_secs_f64();
    text += &format!(", {}/s", size(rate as u64));
    match total.map(|total| (total.saturating_sub(done) as f64 / rate).ceil() as u64) {
        Some(seconds @ ..120) => format!("{text}, {seconds} s left"),
        Some(seconds) => format!("{text}, {} min left", seconds / 60),
        None => text,
    }
}

fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_bytes_rate_and_time_left() {
        let after = Duration::from_secs(10);
        assert_eq!(describe(1 << 30, Some(4 << 30), after), "1.0 GiB of 4.0 GiB, 102.4 MiB/s, 30 s left");
        assert_eq!(describe(10 << 10, Some(1 << 20), after), "10.0 KiB of 1.0 MiB, 1.0 KiB/s, 16 min left");
        assert_eq!(describe(500, None, after), "500 B, 50 B/s");
        assert_eq!(describe(0, Some(0), after), "0 B of 0 B");
    }
}
