//! Validating a program, and comparing it with an object. Nothing here uses the network.

pub(crate) mod change;
pub(crate) mod check;
pub(crate) mod limits;
pub(crate) mod merge;
pub(crate) mod pairing;
pub(crate) mod unknowns;
