use crate::server::*;
use serde_json::{Value as Json, json};
use std::cell::RefCell;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use vim::types::*;
use vim::{MoRef, RestPath};

thread_local! {
    /// Each test has a thread of its own, on which its client runs too.
    static EVENTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("vim::") && *metadata.level() == Level::DEBUG
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            line += &format!("{field}={value:?} ").replace('"', "");
        });
        EVENTS.with_borrow_mut(|events| events.push(line));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn requests_retries_and_tasks_are_traced_without_secrets() {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    let server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("PowerOffVM_Task", 0) => fault("TaskInProgress", ""),
        ("PowerOffVM_Task", _) => returns_ref("Task", "t"),
        ("CreateListView", _) => returns_ref("ListView", "session[SECRET-key]1"),
        ("RetrievePropertiesEx", _) => {
            let error = r#"<fault xsi:type="InvalidState"/><localizedMessage>SECRET-task</localizedMessage>"#;
            let info = format!("<state>error</state><error>{error}</error>");
            returns(&object(&MoRef::of::<Task>("t"), &property("info", "TaskInfo", &info)))
        }
        ("POST /rest/com/vmware/cis/session", _) => {
            Answer::Http(200, json!({"value": "SECRET-id"}).to_string())
        }
        ("POST /api/items?key=SECRET-query", _) => Answer::Http(503, "SECRET-reply".into()),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    vim.run(PowerOffVmTask::new(&vm("a"))).await.unwrap_err();
    vim.call(DestroyView::new(&MoRef::new("ListView", "session[SECRET-key]1"))).await.unwrap();
    let items = RestPath::new("/api/items").query("key", "SECRET-query");
    vim.rest().post::<Json>(items, &json!({"name": "SECRET-body"})).await.unwrap_err();

    let log = EVENTS.take().join("\n");
    let power_off = "method=PowerOffVM_Task object=VirtualMachine a";
    for expected in [
        "message=request method=Login object=SessionManager sessionManager outcome=ok duration=",
        &format!("message=request {power_off} outcome=TaskInProgress duration="),
        &format!("message=retrying {power_off} cause=TaskInProgress retry=1 delay=50ms"),
        &format!("message=task started {power_off} task=t"),
        &format!("message=task ended {power_off} task=t outcome=InvalidState duration="),
        "message=request method=POST /api/items outcome=HTTP 503 duration=",
        "message=outcome unknown, not resending method=POST /api/items cause=HTTP 503",
    ] {
        assert!(log.contains(expected), "{expected} is not in {log}");
    }
    for secret in ["SECRET", PASSWORD, "cookie-0"] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}
