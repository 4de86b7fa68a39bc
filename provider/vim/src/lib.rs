//! A vSphere client.
