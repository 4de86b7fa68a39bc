//! What can go wrong, each said in one sentence that tells a user what to change.

use crate::model::{ApiVersion, MoRef, View};
use crate::types::*;
use std::{fmt, sync::Arc};

/// The result of a call to vSphere.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server refused a call, or a task failed.
    #[error("{0}")]
    Fault(Arc<Fault>),
    /// The provider's settings are wrong or incomplete.
    #[error("{0}")]
    Settings(String),
    /// More than one virtual machine has a BIOS UUID.
    #[error(
        "several VMs have the UUID {uuid} ({ids}): give each copy or replica a UUID of its own, or unregister it"
    )]
    AmbiguousUuid {
        /// The UUID.
        uuid: String,
        /// Their managed object ids.
        ids: String,
    },
    /// The server rejected the user name or password.
    #[error("{server} rejected the login of {user}: check the provider's `user` and `password`{advice}")]
    Login {
        /// The host and port.
        server: String,
        /// The user name that was sent.
        user: String,
        /// The settings' advice.
        advice: &'static str,
    },
    /// The server's certificate failed verification.
    #[error("the certificate of {server} is not trusted ({cause}): {remedy}")]
    Untrusted {
        /// The host and port.
        server: String,
        /// The underlying failure.
        cause: String,
        /// The settings that would accept it, with its thumbprint.
        remedy: String,
    },
    /// No connection was made, so nothing was sent.
    #[error("cannot connect to {server} ({cause}): check {source_of_name}, the network and any proxy")]
    Unreachable {
        /// The host and port.
        server: String,
        /// The underlying failure.
        cause: String,
        /// Where the server's name came from, as advice on what to check.
        source_of_name: &'static str,
    },
    /// The request went out, and the connection broke before the reply.
    #[error("the connection to {server} broke ({cause}): check the network and try again")]
    Interrupted {
        /// The host and port.
        server: String,
        /// The underlying failure.
        cause: String,
    },
    /// No reply came within the API timeout.
    #[error("{server} did not answer within {seconds} s: try again, or raise the provider's `apiTimeout`")]
    Timeout {
        /// The host and port.
        server: String,
        /// How long the request waited.
        seconds: u64,
    },
    /// A failure status came without an error of vSphere's, so it may be from a proxy.
    #[error(
        "{server} answered with HTTP status {status}: check that `vsphereServer` names a running vCenter or ESXi"
    )]
    Http {
        /// The host and port.
        server: String,
        /// The HTTP status.
        status: u16,
    },
    /// The REST API refused a call. `kind` is its error type in lower case, such as `already_exists`.
    #[error("{message} (HTTP status {status})")]
    Rest {
        /// The HTTP status.
        status: u16,
        /// The error's type.
        kind: String,
        /// The explanation for the user.
        message: String,
    },
    /// A single sign-on service refused a call.
    #[error("{message} ({kind})")]
    Sso {
        /// The error's type.
        kind: String,
        /// The explanation for the user.
        message: String,
    },
    /// A change was sent, and nothing shows whether it took effect. Look before sending it again.
    #[error("it is unknown whether {what} took effect, because {cause}; refresh to see before trying again")]
    OutcomeUnknown {
        /// The request or task.
        what: String,
        /// The underlying failure.
        cause: String,
    },
    /// The reply is malformed, or lacks something that it must have.
    #[error("the server's reply cannot be used: {0}")]
    BadReply(String),
    /// A mistake in the calling code, caught before anything was sent.
    #[error("cannot build the vSphere request: {0}")]
    BadRequest(String),
    /// The named field holds a character that XML cannot carry.
    #[error("the text for {0} has a control character, which vSphere cannot accept: remove it")]
    ControlCharacter(String),
    /// The request needs a later version of the API than the server has.
    #[error("{what} needs vSphere {since} or later, and the server has {server}: leave it out, or upgrade")]
    TooNew {
        /// The method or property.
        what: String,
        /// The first version that has it.
        since: ApiVersion,
        /// The server's version.
        server: ApiVersion,
    },
    /// This kind of server cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// A read-only client was asked for something else than a read.
    #[error("{0} could change something, and this connection only reads")]
    ReadOnly(String),
    /// The client has logged out.
    #[error("the connection to vSphere is closed")]
    Closed,
}

impl Error {
    /// The fault's details, if it is a `T` or one of its subtypes.
    pub fn fault<T: View>(&self) -> Option<&T> {
        if let Self::Fault(fault) = self { fault.detail.downcast() } else { None }
    }

    /// Whether this is the fault `T` or one of its subtypes.
    pub fn is_fault<T: View>(&self) -> bool {
        self.fault::<T>().is_some()
    }

    /// Whether the server said that something in the request does not exist: `ManagedObjectNotFound`,
    /// or a REST error `not_found`. Where a request names several objects, ask [`Error::is_gone`].
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::Rest { kind, .. } => kind == "not_found",
            _ => self.is_fault::<ManagedObjectNotFound>(),
        }
    }

    /// Whether the server said that this very object does not exist.
    pub fn is_gone(&self, object: &MoRef) -> bool {
        self.fault::<ManagedObjectNotFound>()
            .and_then(|fault| fault.obj())
            .is_some_and(|gone| gone.id == object.id)
    }

    /// Whether a write may have taken effect despite this error.
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::OutcomeUnknown { .. })
    }

    pub(crate) fn is_session_expired(&self) -> bool {
        self.is_fault::<NotAuthenticated>() || matches!(self, Self::Rest { status: 401, .. })
    }

    /// The kind of failure, for logs and reports. It omits the server's message, which can repeat a secret.
    pub fn summary(&self) -> String {
        match self {
            Self::Fault(fault) => fault.detail.type_name(),
            Self::Sso { kind, .. } => kind,
            Self::Http { status, .. } => return format!("HTTP {status}"),
            Self::Rest { status, kind, .. } => return format!("HTTP {status} {kind}"),
            Self::Login { .. } => "login rejected",
            Self::Untrusted { .. } => "certificate not trusted",
            Self::Unreachable { .. } => "unreachable",
            Self::Interrupted { .. } => "connection broke",
            Self::Timeout { .. } => "timed out",
            Self::OutcomeUnknown { .. } => "unknown",
            Self::AmbiguousUuid { .. } => "ambiguous UUID",
            Self::BadReply(_) => "unusable reply",
            Self::Closed => "client closed",
            Self::Settings(_)
            | Self::BadRequest(_)
            | Self::ControlCharacter(_)
            | Self::TooNew { .. }
            | Self::ReadOnly(_)
            | Self::Unsupported(_) => "not sent",
        }
        .to_owned()
    }

    pub(crate) fn into_unknown_outcome(self, what: String) -> Self {
        let cause = self.to_string();
        let cause = match &self {
            Self::BadReply(_) | Self::Fault(_) => &cause,
            // The cause's remedy, after its last colon, would contradict the advice to refresh first.
            _ => cause.rsplit_once(": ").map_or(cause.as_str(), |(cause, _)| cause),
        };
        Self::OutcomeUnknown { what, cause: cause.to_owned() }
    }
}

/// A fault that the server raised.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The typed fault.
    pub detail: MethodFault,
    /// The server's own words, which may be empty.
    pub message: String,
}

impl Fault {
    /// Makes a fault from its details and message.
    pub fn new(detail: impl Into<MethodFault>, message: impl Into<String>) -> Self {
        Self { detail: detail.into(), message: message.into() }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(Arc::new(fault))
    }
}

impl From<&LocalizedMethodFault> for Error {
    fn from(fault: &LocalizedMethodFault) -> Self {
        let detail = fault.fault().cloned().unwrap_or_else(MethodFault::new);
        Fault::new(detail, fault.localized_message().unwrap_or_default()).into()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = &self.detail;
        if detail.is::<NotAuthenticated>() {
            return f
                .write_str("the server keeps ending the session: check its session limits and try again");
        }
        if let Some(denied) = detail.downcast::<NoPermission>() {
            return describe_denial(denied, f);
        }
        if detail.is::<RestrictedVersion>() {
            return f.write_str(
                "the host has a free ESXi licence, which refuses API writes: assign a paid or evaluation licence",
            );
        }
        if let Some(gone) = detail.downcast::<ManagedObjectNotFound>().and_then(|fault| fault.obj()) {
            return write!(f, "{gone} does not exist");
        }
        let mut sentences = vec![self.message.as_str()];
        sentences.extend(detail.fault_message().filter_map(|message| message.message()));
        sentences.extend(detail.fault_cause().and_then(|cause| cause.localized_message()));
        let mut text = String::new();
        for sentence in sentences.iter().map(|sentence| sentence.trim().trim_end_matches('.')) {
            if !text.contains(sentence) {
                text.extend([if text.is_empty() { "" } else { "; " }, sentence]);
            }
        }
        let text = if text.is_empty() { "vSphere refused the request" } else { &text };
        match detail.downcast::<InvalidArgument>().and_then(|fault| fault.invalid_property()) {
            Some(property) if !text.contains(property) => {
                write!(f, "{text} ({}: {property})", detail.type_name())
            }
            _ => write!(f, "{text} ({})", detail.type_name()),
        }
    }
}

fn describe_denial(denied: &NoPermission, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let on = |object: Option<&MoRef>| object.map(|object| format!(" on {object}")).unwrap_or_default();
    let mut missing: Vec<_> = denied
        .missing_privileges()
        .map(|entry| entry.privilege_ids().collect::<Vec<_>>().join(", ") + &on(entry.entity()))
        .collect();
    if missing.is_empty() {
        missing.push(
            denied.privilege_id().unwrap_or("that the request needs").to_owned() + &on(denied.object()),
        );
    }
    write!(f, "the vSphere user lacks the privilege {}: grant it through a role", missing.join(" and "))
}
