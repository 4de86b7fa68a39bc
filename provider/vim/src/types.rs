//! The API's data types, managed objects and methods, generated from `bindings/api.txt`.
//!
//! Types keep their vSphere names. Methods are in upper camel case (`CloneVM_Task` is [`CloneVmTask`])
//! and fields in snake case (`numCPUs` is `num_cpus`).

// Each view is a `repr(transparent)` wrapper of `Object`, which is all that `TransparentWrapper` asks.
#![allow(unsafe_code, non_camel_case_types, missing_docs, clippy::all)]

use crate::model::{
    Arg, Args, Is, Items, Managed, Method, MoRef, Object, TaskMethod, Timestamp, TypeId, Value,
};
use bytemuck::TransparentWrapper;
use std::fmt::{self, Debug, Formatter};
use std::ops::{Deref, DerefMut};

include!(concat!(env!("OUT_DIR"), "/views.rs"));
