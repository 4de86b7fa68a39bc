//! Names for resources whose programs give none.

use std::hash::{BuildHasher, RandomState};

use crate::proto::check_request::AutonamingOptions;
use crate::proto::check_request::autonaming_options::Mode;

const SUFFIX_DIGITS: usize = 7;

pub(crate) struct Naming<'a> {
    pub logical_name: &'a str,
    pub seed: &'a [u8],
    pub options: Option<&'a AutonamingOptions>,
}

impl Naming<'_> {
    /// A new name of at most `longest` characters, or `None` if the stack has turned autonaming off.
    pub fn generate(&self, longest: usize) -> Option<String> {
        match self.options {
            Some(options) if options.mode() == Mode::Disable => None,
            Some(options) if !options.proposed_name.is_empty() => Some(options.proposed_name.clone()),
            _ => {
                // The seed is random already, and a saved plan fixes it so that the name repeats.
                let random = self
                    .seed
                    .first_chunk()
                    .map_or_else(|| RandomState::new().hash_one(()), |s| u64::from_be_bytes(*s));
                let stem: String =
                    self.logical_name.chars().take(longest.saturating_sub(SUFFIX_DIGITS + 1)).collect();
                Some(format!("{stem}-{:0SUFFIX_DIGITS$x}", random >> (64 - 4 * SUFFIX_DIGITS)))
            }
        }
    }
}
