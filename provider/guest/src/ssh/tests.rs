//! Keyboard-interactive login, which OpenSSH offers only through PAM and so not to a test.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{self, Auth, Response};
use russh::{MethodKind, MethodSet};

use super::{Hop, Server};
use crate::Result;

const PASSWORD: &str = "right";

/// A prompt, and whether what is typed would be shown.
type Prompt = (&'static str, bool);

struct PromptingServer {
    rounds: std::vec::IntoIter<Vec<Prompt>>,
    answers: Arc<Mutex<Vec<String>>>,
}

impl server::Handler for PromptingServer {
    type Error = russh::Error;

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _user: &str,
        _submethods: &str,
        response: Option<Response<'a>>,
    ) -> std::result::Result<Auth, Self::Error> {
        let mut answers = self.answers.lock().unwrap();
        answers
            .extend(response.into_iter().flatten().map(|text| String::from_utf8_lossy(&text).into_owned()));
        Ok(match self.rounds.next() {
            Some(prompts) => {
                let prompts = prompts.into_iter().map(|(text, echo)| (Cow::from(text), echo)).collect();
                Auth::Partial { name: "".into(), instructions: "".into(), prompts }
            }
            None if *answers == [PASSWORD] => Auth::Accept,
            None => Auth::reject(),
        })
    }
}

/// Returns the outcome, and all that the server was told. Each `user` has a lockout count of its own.
async fn log_in(user: &str, password: &str, rounds: Vec<Vec<Prompt>>) -> (Result<()>, Vec<String>) {
    let config = server::Config {
        methods: MethodSet::from(&[MethodKind::KeyboardInteractive][..]),
        keys: vec![Ed25519Keypair::from_seed(&[7; 32]).into()],
        auth_rejection_time: Duration::ZERO,
        ..server::Config::default()
    };
    let answers = Arc::new(Mutex::new(Vec::new()));
    let handler = PromptingServer { rounds: rounds.into_iter(), answers: answers.clone() };
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async { server::run_stream(Arc::new(config), theirs, handler).await?.await });

    let server = Server { user: user.to_owned(), password: Some(password.to_owned()), ..Server::default() };
    let outcome = Hop::new(server, "connection").unwrap().log_in(ours).await.map(drop);
    (outcome, answers.lock().unwrap().clone())
}

#[tokio::test]
async fn a_password_prompt_is_answered() {
    // PAM ends with a round that asks nothing.
    let (outcome, answers) = log_in("plain", PASSWORD, vec![vec![("Password: ", false)], vec![]]).await;
    outcome.unwrap();
    assert_eq!(answers, [PASSWORD]);
}

#[tokio::test]
async fn a_wrong_password_is_typed_once() {
    let (outcome, answers) = log_in("mistaken", "wrong", vec![vec![("Password: ", false)]]).await;
    assert!(outcome.unwrap_err().to_string().contains("rejected the password"));
    assert_eq!(answers, ["wrong"]);
}

#[tokio::test]
async fn a_second_factor_is_named_and_does_not_get_the_password() {
    let rounds = vec![vec![("Password: ", false)], vec![("Code: ", false)]];
    let (outcome, answers) = log_in("two factors", PASSWORD, rounds).await;
    assert!(outcome.unwrap_err().to_string().contains(r#"more than a password: "Code: ""#));
    assert_eq!(answers, [PASSWORD]);
}

#[tokio::test]
async fn a_prompt_that_would_show_the_password_does_not_get_it() {
    let (outcome, answers) = log_in("shown", PASSWORD, vec![vec![("Name: ", true)]]).await;
    assert!(outcome.unwrap_err().to_string().contains("more than a password"));
    assert!(answers.is_empty());
}
