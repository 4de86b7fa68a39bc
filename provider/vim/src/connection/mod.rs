//! HTTP, sessions and retries: what SOAP and REST have in common.

mod authorities;
mod debug_log;
mod files;
mod http;
mod label;
mod retry;
mod session;
mod trust;

pub(crate) use debug_log::DebugLog;
pub(crate) use files::SessionFile;
pub use http::install_cryptography;
pub(crate) use http::{Http, Response};
pub(crate) use label::{RequestLabel, outcome};
pub(crate) use retry::{Backoff, Effect, Lookup, Outcome, Retry, is_transient};
pub(crate) use session::{Session, SessionSlot};
pub use trust::Certificate;
pub(crate) use trust::Expected;
