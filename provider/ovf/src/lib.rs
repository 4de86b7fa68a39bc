//! OVF descriptors and OVA archives.
