//! vSphere Lifecycle Manager: the software and the configuration that a cluster's hosts should have.
//! It has only a REST API, with tasks of its own.

pub mod depot;
pub mod image;
pub mod profile;

use std::time::Duration;

use serde_json::Value;
use vim::RestPath;

use crate::polling::Pauses;
use crate::prelude::*;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What the checks among these tasks answer when they find fault. The task itself then still succeeds.
const BAD_VERDICTS: [&str; 4] = ["ERROR", "INVALID", "NOT_ELIGIBLE", "TIMEOUT"];

fn cluster_path(cluster_id: &str, below: &str) -> RestPath {
    below.split('/').fold(RestPath::new("/api/esx/settings/clusters").segment(cluster_id), RestPath::segment)
}

fn as_task(path: RestPath) -> RestPath {
    path.query("vmw-task", "true")
}

/// Starts a task and waits for it. Ctrl-C ends only the wait: a half-remediated host is worse than none.
async fn run(cx: &Cx, doing: &str, start: impl Future<Output = vim::Result<String>> + Send) -> Result<()> {
    cx.proceed()?;
    let task = start.await.with_context(|| format!("{doing} failed"))?;
    wait(cx, doing, &task).await
}

async fn wait(cx: &Cx, doing: &str, task: &str) -> Result<()> {
    let ended = async {
        let mut pauses = Pauses::up_to(LONGEST_PAUSE);
        loop {
            let info: Value = cx.vim().rest().get(RestPath::new("/api/cis/tasks").segment(task)).await?;
            if matches!(info["status"].as_str(), Some("SUCCEEDED" | "FAILED")) {
                return Ok(info);
            }
            pauses.wait().await;
        }
    };
    let info = cx.showing(doing, cx.until_interrupted(ended)).await;
    let info = info.with_context(|| format!("stopped waiting while {doing}, which may go on in vCenter"))?;
    ensure!(info["status"] == "SUCCEEDED", "{doing} failed: {}", reasons(&info["error"]));
    accept(doing, &info["result"])
}

fn accept(doing: &str, result: &Value) -> Result<()> {
    let verdict = result["status"].as_str().or(result["status"]["status"].as_str());
    ensure!(!verdict.is_some_and(|it| BAD_VERDICTS.contains(&it)), "{doing} failed: {}", reasons(result));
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

/// Opens a draft, which `work` is to fill in and commit. It is discarded if that fails, as it would block the
/// next attempt. Someone else's draft is never discarded.
async fn with_draft<F: Future<Output = Result<()>>>(
    cx: &Cx,
    drafts: RestPath,
    body: Value,
    work: impl FnOnce(RestPath) -> F,
) -> Result<()> {
    cx.proceed()?;
    let id: String =
        cx.vim().rest().post(drafts.clone(), &body).await.context(
            "cannot open a draft; if the cluster has one already, commit or discard it in vCenter",
        )?;
    let draft = drafts.segment(id);
    let outcome = work(draft.clone()).await;
    if outcome.is_err() && cx.proceed().is_ok() {
        // It is gone already if the failure came after the commit.
        let _ = cx.vim().rest().delete(draft).await;
    }
    outcome
}
