//! vSphere Lifecycle Manager: the software and the configuration that a cluster's hosts should have.
//! It has only a REST API, with tasks of its own.

pub mod depot;
pub mod image;
pub mod profile;

use std::time::Duration;

use serde_json::Value;
use vim::RestPath;

use crate::prelude::*;
use crate::provider::send_confirmed;
use framework::Backoff;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A task succeeds even if its work fails, times out or is cancelled. Only these in its result mean that all is well.
const GOOD_VERDICTS: [&str; 6] = ["OK", "WARNING", "ELIGIBLE", "VALID", "SUCCESS", "SUCCESS_APPLY_INITIATED"];

fn cluster_path(cluster_id: &str, below: &str) -> RestPath {
    below.split('/').fold(RestPath::new("/api/esx/settings/clusters").segment(cluster_id), RestPath::segment)
}

fn as_task(path: RestPath) -> RestPath {
    path.query("vmw-task", "true")
}

/// Starts a task and waits for it. Ctrl-C ends only the wait: a half-remediated host is worse than none.
async fn run(cx: &Cx, doing: &str, start: impl Future<Output = vim::Result<String>> + Send) -> Result<()> {
    cx.check_cancelled()?;
    let task = start.await.with_context(|| format!("{doing} failed"))?;
    wait(cx, doing, &task).await.map(drop)
}

/// Gives the task's result.
async fn wait(cx: &Cx, doing: &str, task: &str) -> Result<Value> {
    let ended = async {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            let info: Value = cx.vim().rest().get(RestPath::new("/api/cis/tasks").segment(task)).await?;
            if matches!(info["status"].as_str(), Some("SUCCEEDED" | "FAILED")) {
                return Ok(info);
            }
            backoff.wait().await;
        }
    };
    let info = cx.showing(doing, cx.until_interrupted(ended)).await;
    let mut info =
        info.with_context(|| format!("stopped waiting while {doing}, which may go on in vCenter"))?;
    ensure!(info["status"] == "SUCCEEDED", "{doing} failed: {}", reasons(&info["error"]));
    accept(doing, &info["result"])?;
    Ok(info["result"].take())
}

fn accept(doing: &str, result: &Value) -> Result<()> {
    let verdict = result["status"].as_str().or(result["status"]["status"].as_str());
    if let Some(verdict) = verdict.filter(|verdict| !GOOD_VERDICTS.contains(verdict)) {
        bail!("{doing} failed: {} ({verdict})", reasons(result));
    }
    let failed: Vec<_> =
        result["failed_hosts"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    ensure!(failed.is_empty(), "{doing} failed on {}: {}", failed.join(", "), reasons(result));
    Ok(())
}

/// Every message in an error or a result, wherever its type keeps them.
fn reasons(value: &Value) -> String {
    let (mut pending, mut found) = (vec![value], Vec::new());
    while let Some(value) = pending.pop() {
        found.extend(value["default_message"].as_str().filter(|message| !found.contains(message)));
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values().rev()));
        pending.extend(value.as_array().into_iter().flatten().rev());
    }
    if found.is_empty() { "see the task in vCenter".to_owned() } else { found.join(" ") }
}

/// Work of ours that vCenter holds open until it is committed. Left behind, it would block the next attempt.
enum Pending {
    Draft(RestPath),
    /// A cluster's move to its first configuration profile.
    Transition(RestPath),
}

impl Pending {
    /// Runs `prepare`, and then sends `commit` and gives its reply. It is discarded unless vCenter accepts that.
    async fn submit<T>(
        &self,
        cx: &Cx,
        doing: &str,
        prepare: impl Future<Output = Result<()>>,
        commit: impl Future<Output = vim::Result<T>>,
    ) -> Result<T> {
        let prepared = cx.until_interrupted(prepare).await.and_then(|()| cx.check_cancelled());
        let _deferral = cx.defer_cancellation();
        let outcome = match prepared {
            Ok(()) => commit.await.with_context(|| format!("{doing} failed")),
            Err(error) => Err(error),
        };
        if outcome.is_err() {
            self.discard(cx).await;
        }
        outcome
    }

    /// Waits for the task that commits it. After Ctrl-C that task goes on, and still needs it.
    async fn follow(&self, cx: &Cx, doing: &str, task: &str) -> Result<Value> {
        let outcome = wait(cx, doing, task).await;
        if outcome.is_err() && cx.check_cancelled().is_ok() {
            self.discard(cx).await;
        }
        outcome
    }

    /// vCenter refuses this if the commit went through after all, so a failure is not worth telling.
    async fn discard(&self, cx: &Cx) {
        let (_deferral, rest) = (cx.defer_cancellation(), cx.vim().rest());
        let _ = match self {
            Pending::Draft(draft) => rest.delete(draft.clone()).await,
            Pending::Transition(path) => {
                rest.post::<Value>(path.clone().query("action", "cancel"), &()).await.map(drop)
            }
        };
    }
}

/// Opens a draft. After a lost reply only a new draft of this user's is taken for it, so that someone else's is
/// never filled in or discarded.
async fn open_draft(cx: &Cx, drafts: RestPath, body: Value) -> Result<RestPath> {
    let (rest, user) = (cx.vim().rest(), account_name(&cx.vim().settings().user));
    let list = || rest.try_get::<Value>(drafts.clone());
    let before = list().await.context("cannot list the cluster's drafts")?.unwrap_or_default();
    let confirm = async {
        let now = list().await?.unwrap_or_default();
        let is_ours = |draft| owner(draft).is_some_and(|owner| account_name(owner) == user);
        let mut all = now.as_object().into_iter().flatten();
        Ok(all.find(|(id, draft)| before.get(id).is_none() && is_ours(draft)).map(|(id, _)| id.clone()))
    };
    let id = send_confirmed(cx, || rest.post::<String>(drafts.clone(), &body), confirm)
        .await
        .context("cannot open a draft; if the cluster has one already, commit or discard it in vCenter")?;
    Ok(drafts.segment(id))
}

/// A draft of a configuration has it at the top, and one of an image in its metadata.
fn owner(draft: &Value) -> Option<&str> {
    draft["owner"].as_str().or(draft["metadata"]["owner"].as_str())
}

/// The name in `name@domain` or `DOMAIN\name`. One domain has several spellings.
fn account_name(user: &str) -> String {
    let name = user.split_once('\\').map_or(user, |(_, name)| name);
    name.split_once('@').map_or(name, |(name, _)| name).to_lowercase()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_known_good_verdict_passes() {
        for verdict in ["TIMED_OUT", "CANCELED", "SKIPPED", "RETRY_PENDING", "RUNNING", "NEW_IN_10"] {
            assert!(accept("it", &json!({"status": verdict})).is_err());
            assert!(accept("it", &json!({"status": {"status": verdict}})).is_err());
        }
        assert!(accept("it", &json!({"failed_hosts": ["host-1"]})).is_err());
        for result in
            [json!(null), json!("commit-1"), json!({"status": {"status": "OK"}, "failed_hosts": []})]
        {
            assert!(accept("it", &result).is_ok());
        }
    }
}
