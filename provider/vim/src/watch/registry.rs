//! Who watches what, and what each was last told.

use crate::model::{MoRef, Object};
use crate::read::{Selection, is_same_object};
use crate::types::ObjectUpdate;
use crate::{Result, Vim, lock, pacing};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

#[derive(Default)]
pub(crate) struct Registry {
    watchers: Mutex<Watchers>,
    started: OnceLock<()>,
    stream: TaskTracker,
    pub(super) wake_stream: Notify,
    pub(super) wake_recheck: Notify,
}

#[derive(Default)]
pub(super) struct Watchers {
    /// How many have ever subscribed, which is also the latest id.
    pub count: u64,
    pub by_id: HashMap<u64, Watcher>,
}

pub(super) struct Watcher {
    pub selection: Arc<Selection>,
    pub object: MoRef,
    pub since: Instant,
    latest: watch::Sender<Option<Result<Object>>>,
    /// Counts the stream's reports, so that a read that one of them overtook can be discarded.
    pub revision: u64,
    /// When to read the object, unless the stream reports all of it before then.
    pub read_at: Option<Instant>,
    /// Whether its object was added to a view for it, so that the first report cannot be older than the watcher.
    pub is_entering: bool,
}

impl Registry {
    pub(super) fn subscribe(
        &self,
        vim: &Vim,
        selection: Selection,
        object: MoRef,
    ) -> (u64, watch::Receiver<Option<Result<Object>>>) {
        self.started.get_or_init(|| {
            self.stream.spawn(super::stream::serve(vim.clone()));
            tokio::spawn(vim.0.closed.clone().run_until_cancelled_owned(super::recheck::serve(vim.clone())));
        });
        let (latest, receiver) = watch::channel(None);
        let mut watchers = self.watchers();
        watchers.count += 1;
        let id = watchers.count;
        let (selection, since) = (Arc::new(selection), Instant::now());
        watchers.by_id.insert(
            id,
            Watcher { selection, object, since, latest, revision: 0, read_at: None, is_entering: false },
        );
        vim.0.pacer.update_peak(watchers.by_id.len());
        vim.0.pacer.notify_arrival();
        self.wake_stream.notify_one();
        self.wake_recheck.notify_one();
        (id, receiver)
    }

    /// The number of watchers.
    pub fn len(&self) -> usize {
        self.watchers().by_id.len()
    }

    /// The time between two polls about the same objects, during which their passing states merge into one
    /// report. It is the age of the youngest watcher, so that at worst a short wait is doubled, and for long waits a
    /// small part of that.
    pub(super) fn poll_interval(&self) -> Duration {
        let youngest = self.watchers().by_id.values().map(|watcher| watcher.since.elapsed()).min();
        let youngest = youngest.unwrap_or_default();
        youngest.min(pacing::MAX_DELAY).max(pacing::patience(youngest))
    }

    /// How long even a new watcher waits for the next poll: not at all, unless a crowd has been waiting for long.
    pub(super) fn crowd_interval(&self) -> Duration {
        pacing::crowd_interval(
            self.watchers().by_id.values().map(|watcher| watcher.since.elapsed()).collect(),
        )
    }

    pub(super) fn unsubscribe(&self, id: u64) {
        self.watchers().by_id.remove(&id);
    }

    /// Waits until the stream has cleaned up, after the client was closed.
    pub async fn stopped(&self) {
        self.stream.close();
        self.stream.wait().await;
    }

    pub(super) fn watchers(&self) -> MutexGuard<'_, Watchers> {
        lock(&self.watchers)
    }

    /// Has the watchers' objects read after a delay, unless the stream reports them first.
    pub(super) fn read_soon(&self, delay: Duration, mut wanted: impl FnMut(u64, &Watcher) -> bool) {
        let at = Instant::now() + delay;
        for (_, watcher) in self.watchers().by_id.iter_mut().filter(|(id, watcher)| wanted(**id, watcher)) {
            watcher.read_at = Some(watcher.read_at.map_or(at, |earlier| earlier.min(at)));
        }
        self.wake_recheck.notify_one();
    }

    /// Passes on a report of the poll that began at `asked`, and says whether anybody wanted it.
    pub(super) fn report(
        &self,
        selection: &Selection,
        object: &MoRef,
        update: &ObjectUpdate,
        asked: Instant,
    ) -> bool {
        let mut wanted = false;
        for watcher in self.watchers().by_id.values_mut() {
            if is_same_object(&watcher.object, object) && *watcher.selection == *selection {
                wanted = true;
                watcher.revision += 1;
                match watcher.updated(object, update, asked) {
                    Some(object) => watcher.publish(Ok(object)),
                    None => {
                        watcher.read_at = Some(Instant::now());
                        self.wake_recheck.notify_one();
                    }
                }
            }
        }
        wanted
    }
}

impl Watcher {
    /// The object after an update, or `None` if only a read can tell: it left, part of it cannot be seen,
    /// the change is to something that this watcher does not have, or it may be older than the watcher.
    fn updated(&mut self, reported: &MoRef, update: &ObjectUpdate, asked: Instant) -> Option<Object> {
        if update.missing_set().next().is_some() {
            return None;
        }
        let mut object = match update.kind()? {
            "enter" if self.is_entering || asked >= self.since => {
                self.read_at = None;
                self.selection.blank(reported)
            }
            "modify" if asked >= self.since => self.latest.borrow().clone()?.ok()?,
            _ => return None,
        };
        for change in update.change_set() {
            let path = change.name().filter(|path| !path.contains('['))?;
            self.selection.assign(&mut object, path, change.val());
        }
        Some(object)
    }

    pub fn publish(&self, state: Result<Object>) {
        self.latest.send_if_modified(|latest| {
            let same = matches!((&*latest, &state), (Some(Ok(old)), Ok(new)) if old == new);
            *latest = Some(state);
            !same
        });
    }
}
