use std::fmt::Write;
use std::io;

/// The result of reading an image.
pub type Result<T> = std::result::Result<T, Error>;

/// A message for the user. It is cloned for everyone who waited for the same download.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    missing: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), missing: false }
    }

    /// The file is not there, as opposed to being unreadable.
    pub(crate) fn missing(message: impl Into<String>) -> Self {
        Self { message: message.into(), missing: true }
    }

    /// Whether the file does not exist, as opposed to being unreadable.
    pub fn is_missing(&self) -> bool {
        self.missing
    }

    /// Recovers an error of ours that passed through `io::Read`, or describes a foreign one.
    pub(crate) fn from_io(error: io::Error, context: impl FnOnce() -> String) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(other) => Self {
                missing: other.kind() == io::ErrorKind::NotFound,
                message: format!("{}: {other}", context()),
            },
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}
pub(crate) use bail;

/// Quotes the names that a user may choose from.
pub(crate) fn quoted_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for name in names {
        let _ = write!(text, "{}{:?}", if text.is_empty() { "" } else { ", " }, name.as_ref());
    }
    if text.is_empty() { "none".into() } else { text }
}
