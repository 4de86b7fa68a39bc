//! Keeps wrong passwords from locking an account.
//!
//! A guest that is still being set up rejects a password that will soon be right, so a rejection must be
//! retried. Common policies lock at five failures, so the whole process gets four, however many
//! resources use the account.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use crate::{Error, Result};

/// The pauses after the first, second and third rejection.
const DELAYS: [Duration; 3] = [Duration::from_secs(5), Duration::from_secs(55), Duration::from_secs(240)];

static ACCOUNTS: Mutex<BTreeMap<Vec<u8>, Arc<LoginHistory>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct LoginHistory {
    accepted: AtomicBool,
    rejections: tokio::sync::Mutex<Vec<Instant>>,
}

/// The login history of one user and password.
#[derive(Clone)]
pub struct Account {
    user: String,
    history: Arc<LoginHistory>,
}

impl Account {
    /// `realm` is whoever counts the failures: the guest, or its domain.
    pub fn new(realm: &str, user: &str, password: &str) -> Self {
        let key = digest(&SHA256, [realm, user, password].join("\0").as_bytes()).as_ref().to_vec();
        let history = ACCOUNTS.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        Self { user: user.to_owned(), history }
    }

    /// Runs `login`, which presents the password and says whether it was accepted, unless it is too soon.
    pub async fn attempt(&self, login: impl Future<Output = Result<bool>>) -> Result<()> {
        let mut rejections = self.history.rejections.lock().await;
        if let Some(last) = rejections.last()
            && DELAYS.get(rejections.len() - 1).is_none_or(|delay| last.elapsed() < *delay)
        {
            return Err(self.rejected(rejections.len()));
        }
        // Logins queue only while the password is in doubt.
        let accepted = if self.history.accepted.load(Ordering::Relaxed) {
            drop(rejections);
            let accepted = login.await?;
            rejections = self.history.rejections.lock().await;
            accepted
        } else {
            login.await?
        };
        self.history.accepted.store(accepted, Ordering::Relaxed);
        if accepted {
            rejections.clear();
            return Ok(());
        }
        rejections.push(Instant::now());
        Err(self.rejected(rejections.len()))
    }

    fn rejected(&self, count: usize) -> Error {
        let what = format!("the guest rejected the password of {:?}", self.user);
        let remedy = "check connection.user and connection.password";
        if count > DELAYS.len() {
            Error::failed(format!("{what} {count} times, and more tries could lock the account; {remedy}"))
        } else {
            Error::unreachable(format!("{what} (try {count} of {}); {remedy}", DELAYS.len() + 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[tokio::test(start_paused = true)]
    async fn many_users_of_one_account_share_four_tries() {
        let start = Instant::now();
        let tries = Mutex::new(Vec::new());
        let keep_trying = async || loop {
            let login = async {
                tries.lock().unwrap().push(start.elapsed().as_secs());
                Ok(false)
            };
            if Account::new("shared", "u", "p").attempt(login).await.unwrap_err().kind == ErrorKind::Failed {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::join!(keep_trying(), keep_trying(), keep_trying());
        assert_eq!(*tries.lock().unwrap(), [0, 5, 60, 300]);
        Account::new("shared", "u", "other").attempt(async { Ok(true) }).await.unwrap();
    }
}
