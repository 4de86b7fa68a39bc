//! How errors and `tracing` events name a request. They never hold its arguments or its reply.

use crate::Result;
use crate::model::Object;
use crate::secrets::hide_session_key;
use std::fmt;
use std::time::Instant;

#[derive(Clone)]
pub(crate) struct RequestLabel {
    /// The SOAP method, or the verb and path of a REST request.
    pub method: String,
    /// The managed object that a SOAP method is called on.
    pub object: Option<String>,
}

impl RequestLabel {
    pub fn new(method: impl Into<String>) -> Self {
        Self { method: method.into(), object: None }
    }

    pub fn of(call: &Object) -> Self {
        let mut object = call.target().map(ToString::to_string);
        object.iter_mut().for_each(hide_session_key);
        Self { method: call.ty.name().to_owned(), object }
    }

    /// Emits the event for one attempt at the request.
    pub fn trace<T>(&self, started: Instant, result: &Result<T>) {
        let Self { method, object } = self;
        tracing::debug!(method, object, outcome = outcome(result), duration = ?started.elapsed(), "request");
    }
}

/// The `outcome` field of an event.
pub(crate) fn outcome<T>(result: &Result<T>) -> String {
    result.as_ref().map_or_else(crate::Error::summary, |_| "ok".to_owned())
}

impl fmt::Display for RequestLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{} on {object}", self.method),
            None => f.write_str(&self.method),
        }
    }
}
