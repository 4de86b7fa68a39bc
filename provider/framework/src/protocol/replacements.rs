//! What one call learns of a replacement, for the calls about it that follow.
//!
//! No call says that it is part of a replacement. After a Diff that asks for one, the engine checks the successor
//! with no old inputs. For `--replace` there is no Diff, and a Delete between that Check and its Create shows it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use prost::Message;
use prost_types::Struct;

use crate::context::locked;

#[derive(Default)]
pub(crate) struct Replacements {
    /// By URN.
    stages: Mutex<HashMap<String, Stage>>,
    has_previewed: AtomicBool,
}

pub(super) enum Stage {
    /// Diff has asked to replace the object with this id. It may not log, so its warnings wait here.
    Asked { id: String, warnings: Vec<String> },
    /// The inputs of a new object, which may turn out to be a successor.
    Checked(Inputs),
    /// The same once it is made, for a predecessor that is deleted afterwards.
    Created(Inputs),
}

/// Those of every new resource are kept for the whole run, so they stay encoded, which is a tenth of the size.
pub(super) struct Inputs(Option<Vec<u8>>);

impl Inputs {
    pub fn of(inputs: Option<&Struct>) -> Self {
        Inputs(inputs.map(Struct::encode_to_vec))
    }

    pub fn decode(&self) -> Option<Struct> {
        Struct::decode(self.0.as_deref()?).ok()
    }
}

impl Replacements {
    pub(super) fn note(&self, urn: &str, stage: Stage) {
        locked(&self.stages).insert(urn.to_owned(), stage);
    }

    pub(super) fn take(&self, urn: &str) -> Option<Stage> {
        locked(&self.stages).remove(urn)
    }

    pub(super) fn note_preview(&self, is_preview: bool) {
        self.has_previewed.store(is_preview, Ordering::Relaxed);
    }

    /// Whether this run has only previewed something that a successor may need.
    pub(super) fn has_previewed(&self) -> bool {
        self.has_previewed.load(Ordering::Relaxed)
    }
}
