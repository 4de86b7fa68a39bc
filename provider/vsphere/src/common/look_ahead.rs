//! What a preview does with the things that a new object needs and that are not there.

use crate::prelude::*;

/// Refuses the successor of an object that is about to be deleted for it. Any other creation only gets a
/// warning, because the same run may yet make what is missing.
pub async fn look_ahead(cx: &Cx, check: impl Future<Output = Result<()>>) -> Result<()> {
    match check.await {
        Err(error) if !cx.is_replacing() => {
            cx.warn(format!("{error:#}; this fails unless that has changed by then")).await;
            Ok(())
        }
        outcome => outcome,
    }
}
