//! Case 69: a proxy can answer 503, 504 or 404 for a request that vCenter took, or never saw.

use crate::server::*;
use serde_json::{Value as Json, json};
use vim::types::*;
use vim::{Error, MoRef};

const PROXY_STATUSES: [u16; 5] = [404, 500, 502, 503, 504];

fn from_proxy(status: u16) -> Answer {
    Answer::Http(status, "no healthy upstream".into())
}

/// A server whose REST login works only at the newer path, behind a proxy that does not know the older one.
async fn start(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Server {
    Server::start(move |request| match request.method.as_str() {
        "POST /rest/com/vmware/cis/session" => from_proxy(404),
        "POST /api/session" => Answer::Http(201, json!("id").to_string()),
        _ => answer(request),
    })
    .await
}

#[tokio::test]
async fn a_write_that_a_proxy_answers_is_sent_once() {
    for status in PROXY_STATUSES {
        let server = start(move |request| match request.method.as_str() {
            "CreateFolder" | "POST /api/items" | "DELETE /api/items/a" => from_proxy(status),
            _ => Answer::Default,
        })
        .await;
        let vim = server.client();
        let create_folder = CreateFolder::new(&MoRef::of::<Folder>("f")).with_name("web");
        for (method, error) in [
            ("CreateFolder", vim.call(create_folder).await.unwrap_err()),
            ("POST /api/items", vim.rest().post::<Json>("/api/items", &json!({})).await.unwrap_err()),
            ("DELETE /api/items/a", vim.rest().delete("/api/items/a").await.unwrap_err()),
        ] {
            assert!(error.is_outcome_unknown() && !error.is_not_found(), "{method}, {status}: {error}");
            assert_eq!(server.count(method), 1, "{method}, {status}");
        }
    }
}

#[tokio::test]
async fn a_refused_rest_write_and_any_read_are_sent_again() {
    let server = start(|request| match (request.method.as_str(), request.nth) {
        ("POST /api/items", 0) => from_proxy(429),
        ("POST /api/items", 1) => Answer::Http(400, json!({"error_type": "RESOURCE_BUSY"}).to_string()),
        ("GET /api/items", nth @ 0..3) => from_proxy(502 + nth as u16),
        ("POST /api/items" | "GET /api/items", _) => Answer::Http(200, "1".into()),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    assert_eq!(vim.rest().post::<i32>("/api/items", &json!({})).await.unwrap(), 1);
    assert_eq!(vim.rest().get::<i32>("/api/items").await.unwrap(), 1);
    assert_eq!((server.count("POST /api/items"), server.count("GET /api/items")), (3, 4));
}

#[tokio::test]
async fn only_an_error_of_vsphere_proves_absence() {
    for (body, is_proof) in [
        ("", false),
        ("<html>Not Found</html>", false),
        (r#"{"message": "no route"}"#, false),
        (r#"{"type": "not_found"}"#, false),
        (r#"{"error_type": "NOT_FOUND"}"#, true),
        (r#"{"type": "com.vmware.vapi.std.errors.not_found"}"#, true),
    ] {
        let server = start(move |request| match request.method.as_str() {
            "GET /api/items/a" | "RetrievePropertiesEx" => Answer::Http(404, body.into()),
            _ => Answer::Default,
        })
        .await;
        let vim = server.client();
        match vim.rest().try_get::<Json>("/api/items/a").await {
            Ok(None) if is_proof => {}
            Err(Error::Http { status: 404, .. }) if !is_proof => {}
            other => panic!("{body}: {other:?}"),
        }
        assert!(vim.try_read::<VirtualMachine>(&vm("a"), &["name"]).await.is_err(), "{body}");
    }
}

/// Powers a VM off through a proxy that answers the first attempt. Returns whether the outcome is known,
/// and the number of attempts.
async fn power_off(status: u16, reached_vcenter: bool) -> (bool, usize) {
    let operation = std::sync::Mutex::new(String::new());
    let server = start(move |request| match (request.method.as_str(), request.nth) {
        ("PowerOffVM_Task", 0) => {
            *operation.lock().unwrap() = between(&request.body, "<operationID>", "<").unwrap().to_owned();
            from_proxy(status)
        }
        ("PowerOffVM_Task", _) => returns_ref("Task", "t"),
        ("RetrievePropertiesEx", _) if request.body.contains("recentTask") && !reached_vcenter => ok(""),
        ("RetrievePropertiesEx", _) => {
            let id = operation.lock().unwrap();
            let info = format!(
                r#"<task type="Task">t</task><state>success</state><activationId>{id}</activationId>"#
            );
            returns(&object(&MoRef::of::<Task>("t"), &property("info", "TaskInfo", &info)))
        }
        _ => Answer::Default,
    })
    .await;
    let result = server.client().run(PowerOffVmTask::new(&vm("a"))).await;
    assert!(result.as_ref().err().is_none_or(Error::is_outcome_unknown), "{result:?}");
    (result.is_ok(), server.count("PowerOffVM_Task"))
}

#[tokio::test]
async fn a_task_is_started_again_only_once_it_is_proven_absent() {
    let cases = PROXY_STATUSES.map(async |status| {
        let (taken, unseen) = tokio::join!(power_off(status, true), power_off(status, false));
        assert_eq!(taken, (true, 1), "{status}");
        // After the other statuses, vCenter may still be holding the request.
        assert_eq!(unseen, if matches!(status, 502 | 503) { (true, 2) } else { (false, 1) }, "{status}");
    });
    futures_util::future::join_all(cases).await;
}
