//! Finds out whether a request whose reply was lost started a task. What follows from the answer is
//! decided in `connection/retry.rs`.

use crate::connection::Lookup;
use crate::model::{MoRef, Object, Timestamp};
use crate::types::{ManagedEntity, ServiceContent, Task, TaskInfo, TaskReasonUser, VirtualMachine};
use crate::{Result, Vim, lock};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const ID_PREFIX: &str = "pulumi-";
/// The delays before each lookup, which give a request that is still in the server time to become a task.
const LOOKUP_DELAYS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1500)];

/// The tasks that this client started, and the requests that may have started others.
#[derive(Default)]
pub(crate) struct StartedTasks(Mutex<State>);

#[derive(Default)]
struct State {
    claimed: HashSet<String>,
    /// The method and target of each request that may yet own a task, by operation id. One whose outcome
    /// stays unknown is never removed, so that its task is not taken for another's.
    pending: HashMap<String, (&'static str, Option<MoRef>)>,
    /// Whether the server was seen to put operation ids on tasks. If so, a task without ours is not ours.
    server_reports_operation_ids: bool,
    /// When the latest task that was followed ended, by the server's clock.
    last_end: Option<Timestamp>,
}

/// One request to start a task.
pub(super) struct Attempt<'a> {
    ledger: &'a StartedTasks,
    call: &'a Object,
    sent: Instant,
    pub operation_id: String,
}

impl StartedTasks {
    pub(super) fn observe(&self, info: &TaskInfo) {
        let mut state = lock(&self.0);
        state.server_reports_operation_ids |= has_id(info, ID_PREFIX);
        state.last_end = state.last_end.max(info.complete_time());
    }

    pub(super) fn last_end(&self) -> Option<Timestamp> {
        lock(&self.0).last_end
    }

    pub(super) fn begin<'a>(&'a self, call: &'a Object) -> Attempt<'a> {
        let operation_id = format!("{ID_PREFIX}{:016x}", RandomState::new().hash_one(Instant::now()));
        lock(&self.0).pending.insert(operation_id.clone(), (call.ty.name(), call.target().cloned()));
        Attempt { ledger: self, call, sent: Instant::now(), operation_id }
    }
}

impl Attempt<'_> {
    pub fn started(&self, task: MoRef) -> MoRef {
        let mut state = lock(&self.ledger.0);
        state.claimed.insert(task.id.clone());
        state.pending.remove(&self.operation_id);
        task
    }

    pub fn never_started(&self) {
        lock(&self.ledger.0).pending.remove(&self.operation_id);
    }

    /// Looks for this request's task among the target's tasks that were queued after it was sent.
    fn find_on_target(&self, tasks: &[&TaskInfo], user: &str) -> Lookup<MoRef> {
        let started = |info: &TaskInfo| info.task().cloned().map_or(Lookup::Inconclusive, Lookup::Found);
        if let Some(ours) = tasks.iter().find(|info| has_id(info, &self.operation_id)) {
            return started(ours);
        }
        // Not every server echoes the operation id. Then only a task that nothing else explains is ours.
        let state = lock(&self.ledger.0);
        let key = (self.call.ty.name(), self.call.target().cloned());
        let unexplained: Vec<_> = (tasks.iter())
            .filter(|info| info.entity() == self.call.target() && !has_id(info, ID_PREFIX))
            .filter(|info| info.task().is_some_and(|task| !state.claimed.contains(&task.id)))
            .collect();
        let alone = state.pending.values().filter(|pending| **pending == key).count() == 1;
        match unexplained[..] {
            [] => Lookup::Absent,
            [only]
                if alone
                    && !state.server_reports_operation_ids
                    && is_named(only, key.0)
                    && is_by(only, user) =>
            {
                started(only)
            }
            _ => Lookup::Inconclusive,
        }
    }

    /// Looks among the later tasks of all objects. The task is absent only if every one of them is known to
    /// belong to another request.
    fn find_on_any_object(&self, tasks: &[&TaskInfo], user: &str) -> Lookup<MoRef> {
        if let Some(ours) = tasks.iter().find(|info| has_id(info, &self.operation_id)) {
            return ours.task().map_or(Lookup::Inconclusive, |task| Lookup::Found(task.clone()));
        }
        let state = lock(&self.ledger.0);
        let is_explained = |info: &&TaskInfo| {
            has_id(info, ID_PREFIX)
                || info.task().is_some_and(|task| state.claimed.contains(&task.id))
                || (info.reason().is_some() && !is_by(info, user))
        };
        if tasks.iter().all(is_explained) { Lookup::Absent } else { Lookup::Inconclusive }
    }
}

fn has_id(info: &TaskInfo, id: &str) -> bool {
    info.activation_id().is_some_and(|activation| activation.contains(id))
}

/// A task is named after its method, at times without the ending: `PowerOn` for `PowerOnVM_Task`.
fn is_named(info: &TaskInfo, method: &str) -> bool {
    let name = info.name().unwrap_or_default().to_ascii_lowercase();
    !name.is_empty() && method.to_ascii_lowercase().starts_with(&name)
}

/// `admin@vsphere.local` is reported as `VSPHERE.LOCAL\admin`.
fn is_by(info: &TaskInfo, user: &str) -> bool {
    let account =
        |name: &str| name.rsplit('\\').next().and_then(|name| name.split('@').next()).map(str::to_lowercase);
    let reason = info.reason().and_then(|reason| reason.downcast::<TaskReasonUser>());
    reason.and_then(|reason| reason.user_name()).is_some_and(|name| account(name) == account(user))
}

impl Vim {
    pub(super) async fn find_task(&self, attempt: &Attempt<'_>) -> Result<Lookup<MoRef>> {
        let Some(target) = attempt.call.target() else { return Ok(Lookup::Inconclusive) };
        let sent = self.current_time().await? - attempt.sent.elapsed();
        let mut lookup = Lookup::Inconclusive;
        for delay in LOOKUP_DELAYS {
            sleep(delay).await;
            let tasks = self.recent_tasks(target).await?;
            let infos = tasks.iter().filter_map(|task| task.info());
            let later: Vec<_> =
                infos.filter(|info| info.queue_time().is_none_or(|queued| queued >= sent)).collect();
            lookup = attempt.find_on_target(&later, &self.0.settings.user);
            if matches!(lookup, Lookup::Found(_)) {
                break;
            }
        }
        if !matches!(lookup, Lookup::Absent) {
            return Ok(lookup);
        }
        // Only these tasks are sure to be listed under the object that was called.
        let method = attempt.call.ty.name();
        if target.is::<VirtualMachine>() || matches!(method, "Rename_Task" | "Destroy_Task") {
            return Ok(Lookup::Absent);
        }
        let tasks = self.all_recent_tasks().await?;
        let infos = tasks.iter().filter_map(|task| task.info());
        let later: Vec<_> = infos.filter(|info| info.queue_time().is_none_or(|at| at >= sent)).collect();
        Ok(attempt.find_on_any_object(&later, &self.0.settings.user))
    }

    /// The object's recent tasks, or everybody's if it keeps no list or was just destroyed.
    async fn recent_tasks(&self, target: &MoRef) -> Result<Vec<Task>> {
        if target.is::<ManagedEntity>() {
            match self.read_related(target, "recentTask", &["info"]).await {
                Err(error) if error.is_gone(target) => {}
                tasks => return tasks,
            }
        }
        self.all_recent_tasks().await
    }

    async fn all_recent_tasks(&self) -> Result<Vec<Task>> {
        self.read_related(self.manager(ServiceContent::task_manager).await?, "recentTask", &["info"]).await
    }
}
