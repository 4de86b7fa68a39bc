//! Work as root, for a login that is not.

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use crate::operation::Context;
use crate::shell::posix;
use crate::{ErrorKind, Input, Platform, Result};

/// The input that runs `input` as root, if `sudo` is set.
pub(crate) fn elevated(sudo: bool, input: Input<'static>) -> Input<'static> {
    let line = sudo.then(|| Ok(Bytes::from(posix::elevation_line())));
    stream::iter(line).chain(input).boxed()
}

impl Context {
    /// Tries `sudo` by itself, because its refusal would pass for an exit code of the work.
    pub(crate) async fn check_sudo(&mut self, sudo: bool) -> Result<()> {
        if !sudo {
            return Ok(());
        }
        if self.login().await? == Platform::Windows {
            return Err(self.error(ErrorKind::Failed, "`sudo` has no meaning in a Windows guest; remove it"));
        }
        let nothing = |platform: Platform| elevated(true, platform.frame(":", b""));
        if self.run_repeatable("trying sudo", nothing).await?.exit_code != 0 {
            let what = "`sudo` is set, but connection.user cannot become root without a password; give it the \
                        sudoers rule `ALL=(ALL) NOPASSWD:ALL`";
            return Err(self.error(ErrorKind::Failed, what));
        }
        self.uses_sudo = true;
        Ok(())
    }
}
