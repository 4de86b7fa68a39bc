//! Which server an object belongs to. Ids repeat between servers, so an id alone proves nothing.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Lifecycle;
use crate::context::Context;
use crate::resource::Provider;
use crate::state::Stored;

/// The properties that give an object its name.
const NAMES: [&str; 4] = ["name", "path", "hostname", "portgroup"];

impl<P: Provider> Lifecycle<'_, P> {
    /// The identity of the configured server, if this resource lives on one.
    pub(super) async fn server(&self, cx: &Context<P>) -> Result<Option<String>> {
        match self.resource.describe().is_on_server {
            true => cx.until_interrupted(cx.provider().server_id()).await,
            false => Ok(None),
        }
    }

    /// The same, unless the stack holds the object as another server's.
    pub(super) async fn own_server(&self, cx: &Context<P>, stored: &Stored) -> Result<Option<String>> {
        let configured = self.server(cx).await?;
        if let (Some(recorded), Some(configured)) = (&stored.notes.server, &configured)
            && recorded != configured
        {
            bail!(
                "it belongs to the server with the UUID {recorded}, and the provider is connected to {configured}; \
                 nothing was changed. Correct the server's address. If the objects have really moved, run `pulumi \
                 refresh` once with VSPHERE_ALLOW_SERVER_CHANGE=true"
            );
        }
        Ok(configured.or_else(|| stored.notes.server.clone()))
    }

    /// Where state names no server, the name is the only other evidence that an id means the same object.
    pub(super) fn require_same_name(&self, id: &str, stored: &Stored, live: &Value) -> Result<()> {
        if stored.notes.server.is_none()
            && !stored.notes.is_half_made
            && let Some(property) = self.other_name(id, &stored.outputs, live)
        {
            bail!(
                "its {property} is {} on the server and {} in the stack, so this may be another server's object with \
                 the same id; nothing was changed. Check the server's address, and if the object was only renamed, \
                 run `VSPHERE_ALLOW_SERVER_CHANGE=true pulumi refresh` first",
                live[property],
                stored.outputs[property]
            );
        }
        Ok(())
    }

    /// The property by which `live` has another name than `last`, if its id could mean something else on another server.
    pub(super) fn other_name(&self, id: &str, last: &Value, live: &Value) -> Option<&'static str> {
        if !self.resource.describe().is_on_server || P::is_globally_unique(id) {
            return None;
        }
        NAMES.into_iter().find(|name| match (self.shape.member(name), last.get(name), live.get(name)) {
            // A path also changes when a folder above it is renamed.
            (Some(_), Some(Value::String(last)), Some(Value::String(now))) if *name == "path" => {
                last.trim_end_matches('/').rsplit('/').next() != now.rsplit('/').next()
            }
            (Some(member), Some(last), Some(now)) => !member.is_met(last, Some(now)),
            _ => false,
        })
    }
}
