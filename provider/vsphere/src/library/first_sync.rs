//! A subscribed library is empty until vCenter has synchronized it, which it does in the background.

use std::time::Duration;

use serde_json::Value;

use super::{LIBRARIES, member};
use crate::prelude::*;
use crate::provider::polling::poll;

const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Returns at once for any other library. Running out of patience only warns, because a large one takes hours.
pub async fn wait(cx: &Cx, id: &str) -> Result<()> {
    let synchronized = poll(|| async {
        let library: Value = cx.vim().rest().try_get(member(LIBRARIES, id)).await?.unwrap_or_default();
        let has_synchronized = library["last_sync_time"].as_str().is_some_and(|time| !time.is_empty());
        Ok((library["type"] != "SUBSCRIBED" || has_synchronized).then_some(()))
    });
    let waiting = tokio::time::timeout(PATIENCE, cx.until_interrupted(synchronized));
    match cx.showing("waiting for the library's first synchronization", waiting).await {
        Ok(outcome) => outcome,
        Err(_) => {
            cx.warn("the library has not been synchronized yet, so items may be missing; see its tasks in vCenter").await;
            Ok(())
        }
    }
}
