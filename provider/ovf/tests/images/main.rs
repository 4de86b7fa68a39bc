#![allow(clippy::unwrap_used, clippy::panic)]

mod archives;
mod descriptors;
mod downloads;
mod support;
