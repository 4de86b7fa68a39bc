//! Commands, file copies and readiness checks in a guest.
//!
//! A [`Transport`] does one thing: it starts a fixed launcher in the guest, feeds it standard input and
//! relays its output. Scripts, paths, secrets and files all travel on that input, so nothing that a user
//! wrote is ever part of a command line. An [`Operation`] builds everything else on top, under one deadline.

#![warn(missing_docs)]

mod command;
mod copy;
mod error;
mod lockout;
mod operation;
mod output;
mod ready;
mod reboot;
mod shell;
pub mod ssh;
mod sudo;
mod transport;
pub mod winrm;

pub use command::{Command, Finished, Reboot};
pub use copy::{Copy, Inherited, Record, Source, sha256};
pub use error::{Error, ErrorKind, Result};
pub use lockout::Account;
pub use operation::{Observer, Operation};
pub use output::Shown;
pub use ready::Ready;
pub use reboot::BootId;
pub use shell::is_variable_name;
pub use shell::posix::{AS_ROOT, quote as sh_quote};
pub use transport::{Input, Output, Patience, Platform, Session, Stream, Transport};
