//! A VM can stop to ask a question, and its tasks then wait for the answer.

use std::time::Duration;

use crate::prelude::*;

/// Most tasks have ended by then, and so cost no watch.
const DELAY: Duration = Duration::from_secs(2);

/// Whether to take a disc away although the guest has locked the drive.
const LOCKED_DISC: &str = "msg.cdromdisconnect.locked";

/// Awaits a task on `vm`. If the task changes a disc, the program has asked for that, and so the question about its
/// lock is answered. Any other is shown, and left to the user.
pub async fn attend<T>(cx: &Cx, vm: &MoRef, changes_disc: bool, task: impl Future<Output = T>) -> T {
    let questions = async {
        tokio::time::sleep(DELAY).await;
        // The task's own result says how it went, whatever becomes of the watch.
        if let Err(error) = answer_or_show(cx, vm, changes_disc).await {
            cx.debug(&format!("stopped watching for questions: {error:#}")).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = task => outcome,
        never = questions => never,
    }
}

async fn answer_or_show(cx: &Cx, vm: &MoRef, changes_disc: bool) -> Result<()> {
    let mut watch = cx.vim().watch::<api::VirtualMachine>(vm, &["runtime.question"]);
    loop {
        let now = watch.next().await?;
        let Some(question) = now.runtime().and_then(|runtime| runtime.question()) else { continue };
        let is_about_disc = question.message().any(|message| message.id() == Some(LOCKED_DISC));
        let mut choices = question.choice().into_iter().flat_map(|choice| choice.choice_info());
        match choices.find(|choice| choice.label() == Some("button.yes")) {
            Some(yes) if changes_disc && is_about_disc => {
                let answer =
                    api::AnswerVm::new(vm).with_question_id(question.id()).with_answer_choice(yes.key());
                cx.vim().call(answer).await?;
            }
            _ => {
                let words = question.text().unwrap_or_default();
                cx.warn(format!("the VM waits for an answer in the vSphere Client: {words}")).await;
            }
        }
    }
}
