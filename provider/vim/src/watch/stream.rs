//! The update stream: one property collector, and for each set of watched properties one filter on a list
//! view. Watching an object adds it to a view, which concurrent watchers do in one request.

use crate::client::Delivery;
use crate::connection::{Backoff, Session};
use crate::model::{Method, MoRef};
use crate::read::{Selection, is_same_object};
use crate::types::*;
use crate::{Error, Result, Vim};
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

/// How long the server may hold a poll. Proxies commonly cut a connection that is quiet for a minute.
const POLL_SECONDS: u8 = 45;
/// How long the stream gets to report a new object before it is read instead.
const FIRST_REPORT_TIMEOUT: Duration = Duration::from_millis(300);

/// Runs the stream until the client closes. It lives in a session and cannot repeat a lost reply, so
/// after any failure it is built anew, which reports every object afresh.
pub(super) async fn serve(vim: Vim) {
    let (registry, closed) = (&vim.0.watches, &vim.0.closed);
    // The session's own collector saves a request, unless other processes or an earlier stream used it.
    let mut private = vim.0.settings.persist_session;
    let mut backoff = Backoff::default();
    loop {
        let mut stream = None;
        let run = async {
            while registry.watchers().by_id.is_empty() {
                registry.wake_stream.notified().await;
            }
            stream.insert(Stream::open(&vim, private).await?).run().await
        };
        if closed.run_until_cancelled(run).await.is_none() {
            if vim.0.settings.persist_session
                && let Some(stream) = stream
            {
                stream.destroy().await;
            }
            return;
        }
        // If the stream keeps failing, these reads amount to polling.
        registry.read_soon(FIRST_REPORT_TIMEOUT, |_, _| true);
        private = true;
        if let Some(stream) = stream {
            if stream.polls > 1 {
                backoff = Backoff::default();
            }
            tokio::spawn(stream.destroy());
        }
        closed.run_until_cancelled(backoff.wait()).await;
    }
}

struct Stream {
    vim: Vim,
    session: Session,
    collector: MoRef,
    private: bool,
    views: Vec<WatchedView>,
    /// Watchers up to this id have their objects in a view.
    last_added_watcher: u64,
    polls: u64,
}

struct WatchedView {
    view: MoRef,
    /// The filters select unrelated types, such as tasks and VMs, so only one reports each member.
    filters: HashMap<Arc<Selection>, MoRef>,
    members: BTreeSet<MoRef>,
    /// Whether an object that nobody watches any more keeps changing. It is then removed at once, instead of
    /// with the next addition.
    has_unwanted_updates: bool,
}

impl Stream {
    async fn open(vim: &Vim, private: bool) -> Result<Self> {
        let session = vim.session().await?;
        let mut collector = vim.manager(ServiceContent::property_collector).await?.clone();
        if private {
            collector =
                vim.call_once(CreatePropertyCollector::new(&collector), Delivery::within(&session)).await?;
        }
        Ok(Self {
            vim: vim.clone(),
            session,
            collector,
            private,
            views: Vec::new(),
            last_added_watcher: 0,
            polls: 0,
        })
    }

    async fn call<M: Method>(&self, method: M) -> Result<M::Output> {
        self.vim.call_once(method, Delivery::within(&self.session)).await
    }

    async fn run(&mut self) -> Result<Infallible> {
        let vim = self.vim.clone();
        let registry = &vim.0.watches;
        let (mut version, mut due) = (None, Instant::now());
        loop {
            let has_newcomers = registry.watchers().count > self.last_added_watcher;
            if !has_newcomers && (self.views.is_empty() || registry.len() == 0) {
                registry.wake_stream.notified().await;
                continue;
            }
            if !has_newcomers && due > Instant::now() {
                let _ = timeout_at(due, registry.wake_stream.notified()).await;
                continue;
            }
            vim.pace().await;
            if !self.may_poll_early() {
                self.update_views().await?;
            }
            if self.views.is_empty() {
                continue;
            }
            let (asked, mut poll) = (Instant::now(), self.poll(&version));
            self.update_views().await?;
            let updates = loop {
                tokio::select! {
                    biased;
                    updates = &mut poll => break updates.map_err(|_| Error::Closed)??,
                    () = async { registry.wake_stream.notified().await; vim.pace().await } => self.update_views().await?,
                }
            };
            self.polls += 1;
            due = Instant::now() + registry.poll_interval();
            if let Some(updates) = updates {
                version = updates.version().map(str::to_owned);
                self.report(&updates, asked);
            }
            // A watcher that now has what it waited for leaves, which may save the next poll.
            tokio::task::yield_now().await;
            rest(registry.crowd_interval()).await;
        }
    }

    /// Whether the poll may travel beside the change of the views, which brings the first reports a round trip sooner.
    /// It can return without them, and in a crowd the next poll is far off. And nothing says that a new filter wakes it.
    fn may_poll_early(&self) -> bool {
        let registry = &self.vim.0.watches;
        registry.crowd_interval().is_zero()
            && registry.watchers().by_id.values().all(|watcher| self.view_of(&watcher.selection).is_some())
    }

    fn poll(&self, version: &Option<String>) -> AbortOnDropHandle<Result<Option<UpdateSet>>> {
        let (vim, session) = (self.vim.clone(), self.session.clone());
        let wait = WaitForUpdatesEx::new(&self.collector)
            .with_version(version)
            .with_options(WaitOptions::new().with_max_wait_seconds(i32::from(POLL_SECONDS)));
        let held = Some(Duration::from_secs(POLL_SECONDS.into()));
        AbortOnDropHandle::new(tokio::spawn(async move {
            vim.call_once(wait, Delivery { held, ..Delivery::within(&session) }).await
        }))
    }

    fn report(&mut self, updates: &UpdateSet, asked: Instant) {
        for changes in updates.filter_set() {
            let owner = self.views.iter_mut().find_map(|view| {
                let (selection, _) =
                    view.filters.iter().find(|(_, filter)| Some(*filter) == changes.filter())?;
                Some((selection.clone(), view))
            });
            let Some((selection, view)) = owner else { continue };
            for (object, update) in changes.object_set().filter_map(|update| Some((update.obj()?, update))) {
                let wanted = self.vim.0.watches.report(&selection, object, update, asked);
                match update.kind() {
                    // An early poll can report an older removal of an object that has just been added again.
                    Some("enter") if !view.members.iter().any(|member| is_same_object(member, object)) => {
                        view.members.insert(object.clone());
                    }
                    Some("leave") => view.members.retain(|member| !is_same_object(member, object)),
                    Some("modify") => view.has_unwanted_updates |= !wanted,
                    _ => {}
                }
            }
        }
    }

    async fn update_views(&mut self) -> Result<()> {
        let vim = self.vim.clone();
        let mut wanted = HashMap::<Arc<Selection>, BTreeSet<MoRef>>::new();
        // New watchers, by whether their object is in a view already, and their revisions.
        let (mut joining, mut entering) = (BTreeSet::new(), HashMap::new());
        {
            let mut watchers = vim.0.watches.watchers();
            for (&id, watcher) in &mut watchers.by_id {
                wanted.entry(watcher.selection.clone()).or_default().insert(watcher.object.clone());
                match self.view_of(&watcher.selection) {
                    _ if id <= self.last_added_watcher => {}
                    Some(view) if view.members.contains(&watcher.object) => drop(joining.insert(id)),
                    _ => {
                        watcher.is_entering = true;
                        entering.insert(id, watcher.revision);
                    }
                }
            }
            self.last_added_watcher = watchers.count;
        }
        vim.0.watches.read_soon(Duration::ZERO, |id, _| joining.contains(&id));
        for (selection, objects) in &wanted {
            if self.view_of(selection).is_none() {
                self.add_filter(selection, objects).await?;
            }
        }
        for at in 0..self.views.len() {
            let selections = self.views[at].filters.keys();
            let objects =
                selections.filter_map(|selection| wanted.get(selection)).flatten().cloned().collect();
            self.update_view(at, objects).await?;
        }
        vim.0
            .watches
            .read_soon(FIRST_REPORT_TIMEOUT, |id, watcher| entering.get(&id) == Some(&watcher.revision));
        Ok(())
    }

    fn view_of(&self, selection: &Selection) -> Option<&WatchedView> {
        self.views.iter().find(|view| view.filters.contains_key(selection))
    }

    async fn add_filter(&mut self, selection: &Arc<Selection>, objects: &BTreeSet<MoRef>) -> Result<()> {
        let has_room = |view: &WatchedView| !view.filters.keys().any(|other| other.shares_objects(selection));
        let at = self.views.iter().position(has_room).unwrap_or(self.views.len());
        if at == self.views.len() {
            let view = self.create_view(objects).await?;
            self.views.push(view);
        }
        let spec = selection.filter_through(&self.views[at].view, "view");
        let filter = CreateFilter::new(&self.collector).with_spec(spec).with_partial_updates(false);
        let filter = self.call(filter).await?;
        self.views[at].filters.insert(selection.clone(), filter);
        Ok(())
    }

    async fn create_view(&self, objects: &BTreeSet<MoRef>) -> Result<WatchedView> {
        let create = CreateListView::new(self.vim.manager(ServiceContent::view_manager).await?);
        let (view, members) = match self.call(create.clone().with_obj(objects)).await {
            // Unlike creating a view, adding to one tolerates objects that are gone.
            Err(error) if error.is_not_found() => (self.call(create).await?, BTreeSet::new()),
            view => (view?, objects.clone()),
        };
        Ok(WatchedView { view, filters: HashMap::new(), members, has_unwanted_updates: false })
    }

    async fn update_view(&mut self, at: usize, objects: BTreeSet<MoRef>) -> Result<()> {
        let Some(view) = self.views.get_mut(at) else { return Ok(()) };
        let has_noisy_members = std::mem::take(&mut view.has_unwanted_updates) && objects != view.members;
        if !has_noisy_members && objects.is_subset(&view.members) {
            return Ok(());
        }
        let modify = ModifyListView::new(&view.view)
            .with_add(objects.difference(&view.members))
            .with_remove(view.members.difference(&objects));
        view.members = objects;
        self.call(modify).await.map(drop)
    }

    /// Frees what the server holds for a session that lives on. Failing to is harmless.
    async fn destroy(self) {
        if !self.vim.0.soap.slot.current().await.is_some_and(|current| current.is(&self.session)) {
            return;
        }
        if self.private {
            let _ = self.call(DestroyPropertyCollector::new(&self.collector)).await;
        }
        for WatchedView { view, .. } in &self.views {
            let _ = self.call(DestroyView::new(view)).await;
        }
    }
}

/// Even a sleep of no time lasts until the timer's next tick.
async fn rest(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
