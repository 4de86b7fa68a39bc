//! Commands and file copies in a guest.
