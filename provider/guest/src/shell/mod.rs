//! The launchers, and how a script and its input are framed for them.

pub(crate) mod posix;
pub(crate) mod powershell;

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use crate::{Error, Input, Platform, Result};

impl Platform {
    /// What a transport starts: source for `sh -c`, free of single quotes, or a whole Windows command line.
    pub fn launcher(self) -> String {
        match self {
            Self::Posix => posix::LAUNCHER.to_owned(),
            Self::Windows => powershell::launcher(),
        }
    }

    /// The launcher's input that runs `script` with `stdin`.
    pub(crate) fn frame(self, script: &str, stdin: &[u8]) -> Input<'static> {
        let framed = match self {
            Self::Posix => [posix::script_line(script).as_bytes(), stdin].concat(),
            Self::Windows => powershell::frame(script, stdin),
        };
        stream::iter([Ok(Bytes::from(framed))]).boxed()
    }

    /// Whichever of two scripts of ours suits the platform, framed.
    pub(crate) fn script_for_platform(self, posix: &str, powershell: &str) -> Input<'static> {
        self.frame(if self == Self::Posix { posix } else { powershell }, b"")
    }

    /// A user's script, made to stop at its first failure.
    pub(crate) fn wrap(
        self,
        script: &str,
        environment: &BTreeMap<String, String>,
        success: &[i64],
    ) -> Result<String> {
        if let Some(name) = environment.keys().find(|name| !is_variable_name(self, name)) {
            return Err(Error::failed(format!("environment: {name:?} cannot name a variable in this guest")));
        }
        if script.contains('\0') || environment.values().any(|value| value.contains('\0')) {
            return Err(Error::failed(
                "a script or its environment holds a NUL character; pass such data in stdin",
            ));
        }
        Ok(match self {
            Self::Posix => posix::wrap(script, environment),
            Self::Windows => powershell::wrap(script, environment, success),
        })
    }
}

/// Whether the platform can have an environment variable of this name.
pub fn is_variable_name(platform: Platform, name: &str) -> bool {
    !name.is_empty()
        && match platform {
            Platform::Posix => {
                !name.starts_with(|c: char| c.is_ascii_digit())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            }
            Platform::Windows => !name.contains(['=', '\0']),
        }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes)
        .map_err(|_| Error::failed("the system gives no random numbers"))?;
    Ok(bytes)
}

pub(crate) fn utf16le(value: &str) -> Vec<u8> {
    value.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
