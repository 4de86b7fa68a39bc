//! Whole runs: values that the server does not take, failures, conflicts and deletion.

use serde_json::{Value, json};

use super::engine::Stack;
use super::widget::{drift, live, server};

fn writes() -> u32 {
    server(|server| server.writes)
}

fn rewrite(name: &'static str, value: Value) {
    server(|server| server.rewrites.insert(name, value));
}

/// Nothing differs and nothing is written, with and without a refresh, and each preview warns once.
async fn assert_tolerated(stack: &mut Stack, program: &Value, path: &str) {
    let before = writes();
    for refreshes in [false, true, false] {
        if refreshes {
            stack.refresh().await.unwrap();
        }
        stack.messages();
        assert_eq!(stack.preview(program).await, Ok(vec![]), "{program}");
        let messages = stack.messages();
        assert_eq!(messages.iter().filter(|it| it.starts_with(path)).count(), 1, "{program}: {messages:?}");
        stack.up(program).await.unwrap();
    }
    assert_eq!(writes(), before, "{program}");
}

#[tokio::test]
async fn a_value_that_the_server_does_not_take_fails_once() {
    let cases = [
        (
            "size",
            json!(3),
            json!(4),
            "size did not take effect: the server reports 4 where the program says 3",
        ),
        ("note", json!("a"), Value::Null, "note did not take effect: the server reports nothing where"),
        ("color", json!("blue"), json!("red"), "color did not take effect: the server reports red where"),
        ("tags", json!(["a"]), json!(["A"]), "tags[0] did not take effect"),
        ("labels", json!({"a": "1"}), json!({"a": "one"}), "labels.a did not take effect"),
        (
            "parts",
            json!([{"id": "a", "weight": 2}]),
            json!([{"id": "a", "weight": 1}]),
            "parts[0].weight did not",
        ),
        ("kind", json!("fancy"), json!("plain"), "kind did not take effect"),
    ];
    for (name, applied, reported, error) in cases {
        for (exists, sends_outputs_to_check) in [(false, true), (true, true), (true, false)] {
            let mut stack =
                if exists { Stack::of(&json!({"parts": [{"id": "a"}]})).await } else { Stack::new().await };
            stack.sends_outputs_to_check = sends_outputs_to_check;
            rewrite(name, reported.clone());
            // A write-only value that went with it must not be sent again either.
            let mut program = json!({"parts": [{"id": "a"}], "password": "hunter2"});
            program[name] = applied.clone();
            let failure = stack.up(&program).await.unwrap_err();
            assert!(failure.starts_with(error), "{failure}");
            assert_tolerated(&mut stack, &program, name).await;
        }
    }
}

#[tokio::test]
async fn a_removal_that_the_server_ignores_fails_once() {
    let mut stack = Stack::of(&json!({"size": 3})).await;
    rewrite("size", json!(3));
    assert!(
        stack
            .up(&json!({}))
            .await
            .unwrap_err()
            .starts_with("size was not removed: the server still reports 3")
    );
    assert_tolerated(&mut stack, &json!({}), "size").await;
}

async fn with_size_rewritten_to_4() -> (Stack, Value) {
    let (mut stack, program) = (Stack::of(&json!({})).await, json!({"size": 3}));
    rewrite("size", json!(4));
    stack.up(&program).await.unwrap_err();
    stack.up(&program).await.unwrap();
    server(|server| server.rewrites.clear());
    (stack, program)
}

#[tokio::test]
async fn another_value_at_refresh_ends_a_mismatch() {
    for interim in [3, 5] {
        let (mut stack, program) = with_size_rewritten_to_4().await;
        for size in [interim, 4] {
            drift(json!({"size": size}));
            stack.refresh().await.unwrap();
        }
        stack.up(&program).await.unwrap();
        assert_eq!(live("size"), 3);
    }
}

#[tokio::test]
async fn an_edit_ends_a_mismatch_even_if_it_changes_nothing() {
    let (mut stack, program) = with_size_rewritten_to_4().await;
    stack.messages();
    stack.up(&json!({"size": 4})).await.unwrap();
    stack.up(&program).await.unwrap();
    assert_eq!((live("size"), stack.messages()), (json!(3), vec![]));
}

#[tokio::test]
async fn going_back_after_a_failed_verification_undoes_every_write() {
    let before = json!({"password": "first", "tags": ["a"]});
    let mut stack = Stack::of(&before).await;
    rewrite("size", json!(1));
    stack.up(&json!({"password": "second", "tags": ["a", "b"], "size": 2})).await.unwrap_err();
    assert_eq!(stack.preview(&before).await.unwrap(), ["password", "tags"]);
}

#[tokio::test]
async fn an_entry_that_a_failed_update_added_is_the_programs() {
    let mut stack = Stack::of(&json!({"tags": ["a"]})).await;
    server(|server| server.fails_after_writing = true);
    stack.up(&json!({"tags": ["a", "b"]})).await.unwrap_err();
    stack.up(&json!({"tags": ["a"]})).await.unwrap();
    assert_eq!(live("tags"), json!(["a"]));
}

#[tokio::test]
async fn an_update_that_is_harsher_than_its_preview_stops() {
    let mut stack = Stack::of(&json!({"color": "blue"})).await;
    drift(json!({"color": "green"}));
    let failure = stack.up(&json!({"color": "blue", "size": 2})).await.unwrap_err();
    assert!(failure.contains("would pause, which the preview did not show"), "{failure}");
    assert_eq!(writes(), 1);
}

#[tokio::test]
async fn an_update_leaves_drift_that_its_preview_did_not_show_to_the_next() {
    let mut stack = Stack::of(&json!({"color": "blue"})).await;
    drift(json!({"color": "red"}));
    let program = json!({"color": "blue", "size": 2});
    stack.up(&program).await.unwrap();
    assert_eq!((live("color"), live("size")), (json!("red"), json!(2)));
    stack.up(&program).await.unwrap();
    assert_eq!(live("color"), json!("blue"));
}

#[tokio::test(start_paused = true)]
async fn conflicts_are_retried_for_tens_of_seconds_and_no_longer() {
    let mut stack = Stack::of(&json!({})).await;
    server(|server| server.conflicts = 14);
    let start = tokio::time::Instant::now();
    stack.up(&json!({"size": 2})).await.unwrap();
    assert!(start.elapsed().as_secs() > 20 && live("size") == 2);
    server(|server| server.conflicts = u32::MAX);
    assert!(stack.up(&json!({"size": 3})).await.unwrap_err().contains("try again when others have finished"));
}

#[tokio::test]
async fn a_deletion_is_told_what_the_program_owns() {
    let stack = Stack::of(&json!({"tags": ["a"]})).await;
    drift(json!({"tags": ["x", "a"]}));
    stack.destroy().await;
    assert_eq!(server(|server| server.deleted.clone()), Some((json!(["a"]), true)));

    let mut imported = Stack::new().await;
    server(|server| server.object = Some(json!({"name": "theirs", "tags": ["x"]})));
    imported.refresh().await.unwrap();
    imported.destroy().await;
    assert_eq!(server(|server| server.deleted.clone()), Some((json!(["x"]), false)));
}
