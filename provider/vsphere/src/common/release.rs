//! What only some releases of vCenter have. REST has no negotiated version, so this goes by the product's.

use std::fmt;

use crate::prelude::*;

/// Major, minor and update.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Release(pub u8, pub u8, pub u8);

pub const VSPHERE_8: Release = Release(8, 0, 0);
pub const VSPHERE_9: Release = Release(9, 0, 0);

impl Release {
    pub async fn of(cx: &Cx) -> Result<Release> {
        let version = cx.vim().about().await?.version().unwrap_or_default();
        Release::parse(version).with_context(|| format!("the server gives its version as {version:?}"))
    }

    fn parse(version: &str) -> Option<Release> {
        let mut numbers = version.split('.').map(str::parse);
        let (major, mut next) = (numbers.next()?.ok()?, || numbers.next().unwrap_or(Ok(0)).ok());
        Some(Release(major, next()?, next()?))
    }

    /// Fails unless the server is a vCenter of this release or a later one.
    pub async fn require(self, cx: &Cx, feature: &str) -> Result<()> {
        cx.require_vcenter(feature).await?;
        let actual = Release::of(cx).await?;
        ensure!(
            actual >= self,
            "{feature} needs vCenter {self} or later, and this is {actual}; upgrade it, or leave that out"
        );
        Ok(())
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Release(major, minor, 0) => write!(f, "{major}.{minor}"),
            Release(major, minor, update) => write!(f, "{major}.{minor} U{update}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_any_length_are_ordered_as_numbers() {
        assert_eq!(Release::parse("9.0.0.0100"), Some(VSPHERE_9));
        assert_eq!(Release::parse("8"), Some(VSPHERE_8));
        assert!(Release::parse("10.0.0") > Release::parse("9.1.1"));
        assert_eq!(Release::parse("8.x"), None);
        assert_eq!(Release::parse(""), None);
        assert_eq!(Release(8, 0, 2).to_string(), "8.0 U2");
    }
}
