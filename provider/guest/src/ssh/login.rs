//! Logs in with a key, an agent or a password, in that order.

use std::sync::Arc;
use std::time::Duration;

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg};

use super::{HandshakeHandler, Server};
use crate::transport::authority;
use crate::{Account, Error, Result};

/// This is long, because an agent may wait for a security key to be touched, and a server may wait for DNS.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Credentials {
    user: String,
    key: Option<Arc<PrivateKey>>,
    agent: Option<String>,
    password: Option<(String, Account)>,
    property: &'static str,
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::unreachable(format!("SSH login: {error}"))
}

impl Credentials {
    pub fn new(server: &Server, property: &'static str) -> Result<Self> {
        let decode = |pem: &String| {
            russh::keys::decode_secret_key(pem.trim(), server.private_key_password.as_deref())
                .map(Arc::new)
                .map_err(|error| {
                    Error::failed(format!(
                        "{property}.privateKey cannot be read ({error}); give the key's text, and \
                     {property}.privateKeyPassword if it is encrypted"
                    ))
                })
        };
        let key = server.private_key.as_ref().map(decode).transpose()?;
        let mut agent = server.agent_socket_path.clone();
        if agent.is_none() && key.is_none() && server.password.is_none() {
            agent = Some(default_agent().ok_or_else(|| {
                Error::failed(format!("{property} needs a password, a privateKey or an agentSocketPath"))
            })?);
        }
        let realm = authority(&server.host, server.port);
        let password = server
            .password
            .as_ref()
            .map(|password| (password.clone(), Account::new(&realm, &server.user, password)));
        Ok(Self { user: server.user.clone(), key, agent, password, property })
    }

    pub async fn log_in(&self, handle: &mut Handle<HandshakeHandler>) -> Result<()> {
        tokio::time::timeout(LOGIN_TIMEOUT, self.try_each(handle))
            .await
            .unwrap_or_else(|_| Err(broken("no answer")))
    }

    async fn try_each(&self, handle: &mut Handle<HandshakeHandler>) -> Result<()> {
        if let Some(key) = &self.key {
            let hash = rsa_hash(handle, key.algorithm().is_rsa()).await?;
            let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
            if handle.authenticate_publickey(&self.user, key).await.map_err(broken)?.success() {
                return Ok(());
            }
        }
        if let Some(path) = &self.agent
            && self.try_agent(handle, path).await?
        {
            return Ok(());
        }
        let Some((password, account)) = &self.password else {
            return Err(Error::unreachable(format!(
                "the server accepts none of our keys for {:?}",
                self.user
            )));
        };
        let AuthResult::Failure { remaining_methods: methods, .. } =
            handle.authenticate_none(&self.user).await.map_err(broken)?
        else {
            return Ok(());
        };
        // Only one of the two methods is tried, because each failure counts toward the account's lockout.
        if methods.contains(&MethodKind::Password) {
            let login = async {
                Ok(handle.authenticate_password(&self.user, password).await.map_err(broken)?.success())
            };
            account.attempt(login).await
        } else if methods.contains(&MethodKind::KeyboardInteractive) {
            account.attempt(self.type_password(handle, password)).await
        } else {
            let offered: Vec<_> = methods.iter().map(String::from).collect();
            Err(Error::unreachable(format!(
                "the server takes no password; it offers: {}",
                offered.join(", ")
            )))
        }
    }

    async fn try_agent(&self, handle: &mut Handle<HandshakeHandler>, path: &str) -> Result<bool> {
        let unusable = |error| {
            Error::failed(format!(
                "cannot use the SSH agent at {path} ({error}); check {}.agentSocketPath",
                self.property
            ))
        };
        #[cfg(unix)]
        let mut agent = AgentClient::connect_uds(path).await.map_err(unusable)?;
        #[cfg(windows)]
        let mut agent = AgentClient::connect_named_pipe(path).await.map_err(unusable)?;
        for identity in agent.request_identities().await.map_err(unusable)? {
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    let hash = rsa_hash(handle, key.algorithm().is_rsa()).await?;
                    handle.authenticate_publickey_with(&self.user, key, hash, &mut agent).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    let hash = rsa_hash(handle, certificate.algorithm().is_rsa()).await?;
                    handle.authenticate_certificate_with(&self.user, certificate, hash, &mut agent).await
                }
            };
            if result.map_err(broken)?.success() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Answers one hidden prompt with the password. A second one wants something that we do not have.
    async fn type_password(&self, handle: &mut Handle<HandshakeHandler>, password: &str) -> Result<bool> {
        let mut reply =
            handle.authenticate_keyboard_interactive_start(&self.user, None).await.map_err(broken)?;
        let mut unused = Some(password.to_owned());
        loop {
            let answers = match reply {
                KeyboardInteractiveAuthResponse::Success => return Ok(true),
                KeyboardInteractiveAuthResponse::Failure { .. } => return Ok(false),
                KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } => {
                    prompts.into_iter().map(|asked| {
                        let unanswerable = || {
                            Error::failed(format!(
                                "the server asks for more than a password: {:?}",
                                asked.prompt
                            ))
                        };
                        if asked.echo { Err(unanswerable()) } else { unused.take().ok_or_else(unanswerable) }
                    })
                }
            };
            let answers = answers.collect::<Result<_>>()?;
            reply = handle.authenticate_keyboard_interactive_respond(answers).await.map_err(broken)?;
        }
    }
}

async fn rsa_hash(handle: &Handle<HandshakeHandler>, is_rsa: bool) -> Result<Option<HashAlg>> {
    if is_rsa { Ok(handle.best_supported_rsa_hash().await.map_err(broken)?.flatten()) } else { Ok(None) }
}

fn default_agent() -> Option<String> {
    let from_environment = std::env::var("SSH_AUTH_SOCK").ok().filter(|path| !path.is_empty());
    from_environment.or_else(|| cfg!(windows).then(|| r"\\.\pipe\openssh-ssh-agent".to_owned()))
}
