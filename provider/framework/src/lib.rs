//! The Pulumi provider protocol.
