//! The pacer on a paused clock. The library has no build for unit tests, so its file is compiled here.

#[expect(dead_code, reason = "only the pacer is tested")]
#[path = "../src/pacing.rs"]
mod pacing;

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pacing::Pacer;
use tokio::time::{Instant, sleep};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn after_a_crowd() -> Pacer {
    let pacer = Pacer::default();
    pacer.update_peak(32);
    pacer
}

async fn delay(pacer: &Pacer, waiting: impl Fn() -> usize) -> Duration {
    let start = Instant::now();
    pacer.pace(waiting).await;
    start.elapsed()
}

async fn begin_operations(pacer: &Pacer, count: u32, gap: Duration) {
    for _ in 0..count {
        sleep(gap).await;
        pacer.note_operation();
        pacer.update_peak(32);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_is_alone_never_waits() {
    let pacer = Pacer::default();
    pacer.note_operation();
    let _elsewhere = pacer.note_request();
    assert_eq!(delay(&pacer, || 1).await, ms(0));
}

#[tokio::test(start_paused = true)]
async fn the_last_of_a_crowd_do_not_wait_for_those_that_have_left() {
    assert_eq!(delay(&after_a_crowd(), || 3).await, ms(0));
}

#[tokio::test(start_paused = true)]
async fn a_request_in_flight_is_waited_for_but_not_for_long() {
    let pacer = after_a_crowd();
    for (lasts, expected) in [(20, 20), (500, 100)] {
        let request = pacer.note_request();
        let reply = async {
            sleep(ms(lasts)).await;
            drop(request);
        };
        assert_eq!(tokio::join!(delay(&pacer, || 3), reply).0, ms(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_ends_when_everybody_is_there() {
    let (pacer, waiting) = (after_a_crowd(), Cell::new(3));
    let _elsewhere = pacer.note_request();
    let arrive = async {
        sleep(ms(7)).await;
        waiting.set(32);
        pacer.notify_arrival();
    };
    assert_eq!(tokio::join!(delay(&pacer, || waiting.get()), arrive).0, ms(7));
}

#[tokio::test(start_paused = true)]
async fn new_operations_are_waited_for_until_they_stop_coming() {
    let pacer = after_a_crowd();
    begin_operations(&pacer, 200, ms(10)).await;
    assert_eq!(tokio::join!(delay(&pacer, || 3), begin_operations(&pacer, 20, ms(10))).0, ms(100));
    assert_eq!(delay(&pacer, || 3).await, ms(30));
    assert_eq!(delay(&pacer, || 3).await, ms(0));
}

#[tokio::test(start_paused = true)]
async fn a_short_run_waits_less_for_new_operations() {
    let pacer = after_a_crowd();
    begin_operations(&pacer, 13, ms(10)).await;
    assert_eq!(tokio::join!(delay(&pacer, || 3), begin_operations(&pacer, 20, ms(10))).0, ms(10));
}
