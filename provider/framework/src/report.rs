//! Refusals and warnings from the offline steps.

use std::fmt::Display;

use crate::path::Path;

#[derive(Default)]
pub struct Report {
    pub(crate) failures: Vec<(Path, String)>,
    pub(crate) warnings: Vec<String>,
    /// Warnings that something unknown at their path would void.
    pub(crate) remarks: Vec<(Path, String)>,
    pub(crate) unsettled: Vec<&'static str>,
}

impl Report {
    /// Refuses the input at `path`. The reason continues the sentence that the path begins, and gives the
    /// remedy: `refuse("size", "cannot shrink from 20 to 10 GiB; set it to 20 or more")`.
    pub fn refuse(&mut self, path: impl AsRef<str>, reason: impl Display) {
        self.refuse_at(&Path::parse(path.as_ref()), reason);
    }

    pub(crate) fn refuse_at(&mut self, path: &Path, reason: impl Display) {
        self.failures.push((path.clone(), format!("{path} {reason}")));
    }

    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }

    /// In `review_create`, warns unless what is at `path` is not known yet.
    pub fn warn_if_known(&mut self, path: impl AsRef<str>, message: impl Into<String>) {
        self.remarks.push((Path::parse(path.as_ref()), message.into()));
    }

    /// Says that this update will change an output in a way that its preview cannot know.
    pub fn unsettle(&mut self, output: &'static str) {
        self.unsettled.push(output);
    }

    /// The refusals as one error, if there are any.
    pub fn verdict(&self) -> anyhow::Result<()> {
        let reasons: Vec<&str> = self.failures.iter().map(|(_, reason)| reason.as_str()).collect();
        if reasons.is_empty() { Ok(()) } else { Err(anyhow::anyhow!(reasons.join("\n"))) }
    }
}
