//! One session, shared by all callers.

use crate::{Error, Result, Secret};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use std::sync::{Arc, Mutex};

/// A login's token. Two sessions are the same only if they come from the same login.
#[derive(Clone)]
pub(crate) struct Session(Arc<Secret>);

impl Session {
    pub fn token(&self) -> &str {
        self.0.expose()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

type Login = Shared<BoxFuture<'static, Result<Session>>>;

/// Holds the latest login, finished or not, so that concurrent callers share its outcome.
#[derive(Default)]
pub(crate) struct SessionSlot(Mutex<Option<Login>>);

impl SessionSlot {
    /// The current session. `log_in` runs only if there is none.
    pub async fn get(&self, log_in: impl FnOnce() -> BoxFuture<'static, Result<Secret>>) -> Result<Session> {
        let login = {
            let mut slot = crate::lock(&self.0);
            // A rejected password stays in the slot: trying it again would lock the account.
            slot.take_if(
                |login| matches!(login.peek(), Some(Err(error)) if !matches!(error, Error::Login { .. })),
            );
            slot.get_or_insert_with(|| start(log_in())).clone()
        };
        login.await
    }

    /// Forgets a session that the server no longer knows, unless a newer one has replaced it.
    pub fn expire(&self, session: &Session) {
        crate::lock(&self.0)
            .take_if(|login| matches!(login.peek(), Some(Ok(current)) if current.is(session)));
    }

    /// The session if there is one, after any login under way. Never logs in.
    pub async fn current(&self) -> Option<Session> {
        let login = crate::lock(&self.0).clone();
        login?.await.ok()
    }
}

/// The login runs on even if its callers give up, so that no session is left open unknown to us.
fn start(login: BoxFuture<'static, Result<Secret>>) -> Login {
    let task = tokio::spawn(login);
    async { Ok(Session(Arc::new(task.await.map_err(|_| Error::Closed)??))) }.boxed().shared()
}
