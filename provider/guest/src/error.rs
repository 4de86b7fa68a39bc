use std::fmt::Display;

/// The result of work in a guest.
pub type Result<T> = std::result::Result<T, Error>;

/// What a failure means for the work, which decides whether it may be tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Nothing was started, and the guest may yet come up.
    Unreachable,
    /// Contact ended after the work began, so its outcome is unknown.
    Lost,
    /// Trying again would not help.
    Failed,
    /// The operation's deadline passed.
    TimedOut,
    /// The operation was cancelled.
    Cancelled,
}

/// A failure of work in a guest.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whether the work may be tried again.
    pub kind: ErrorKind,
    /// The explanation for the user.
    pub message: String,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// An error of the kind [`ErrorKind::Unreachable`].
    pub fn unreachable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unreachable, message)
    }

    /// An error of the kind [`ErrorKind::Lost`].
    pub fn lost(message: impl Display) -> Self {
        Self::new(ErrorKind::Lost, message)
    }

    /// An error of the kind [`ErrorKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Whether the guest's absence explains the failure.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unreachable | ErrorKind::Lost)
    }

    /// The same failure at a point where nothing has been started.
    pub fn before_start(self) -> Self {
        if self.is_transient() { Self { kind: ErrorKind::Unreachable, ..self } } else { self }
    }

    /// The same failure at a point where the work may be running.
    pub fn after_start(self) -> Self {
        if self.is_transient() { Self { kind: ErrorKind::Lost, ..self } } else { self }
    }
}
