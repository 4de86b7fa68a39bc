use crate::server::*;
use serde_json::{Value as Json, json};
use vim::{Error, RestPath};

fn answer(status: u16, body: Json) -> Answer {
    Answer::Http(status, body.to_string())
}

#[tokio::test]
async fn the_session_opens_on_use_is_renewed_and_is_closed() {
    let server = Server::start(|request| match request.method.as_str() {
        "POST /rest/com/vmware/cis/session" => answer(200, json!({"value": format!("id-{}", request.nth)})),
        "GET /rest/tags" if request.head.contains("id-1") => answer(200, json!({"value": ["a"]})),
        "GET /rest/none" => answer(200, json!({"value": null})),
        "GET /rest/tags" => answer(401, json!({})),
        "DELETE /rest/com/vmware/cis/session" => Answer::Http(200, String::new()),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    vim.about().await.unwrap();
    assert_eq!(server.count("POST /rest/com/vmware/cis/session"), 0);
    assert_eq!(vim.rest().get::<Vec<String>>("/rest/tags").await.unwrap(), ["a"]);
    assert!(vim.rest().get::<Vec<String>>("/rest/none").await.unwrap().is_empty());
    vim.logout().await;
    assert!(server.requests("DELETE /rest/com/vmware/cis/session")[0].head.contains("id-1"));
}

#[tokio::test]
async fn paths_errors_and_lost_replies() {
    let server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("POST /api/session", _) => answer(201, json!("id")),
        ("POST /api/find?~action=a%20b", 0) | ("POST /api/items", 0) => Answer::Reset,
        ("POST /api/find?~action=a%20b", _) => answer(200, json!({"value": 1})),
        ("POST /api/items", _) => {
            answer(400, json!({"error_type": "ALREADY_EXISTS", "messages": [{"default_message": "Taken."}]}))
        }
        ("GET /api/old", _) => answer(404, json!({"type": "com.vmware.vapi.std.errors.operation_not_found"})),
        (method, _) if method.contains(' ') => answer(404, json!({"error_type": "NOT_FOUND"})),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    let (rest, items) = (vim.rest(), || RestPath::new("/api/items"));
    assert_eq!(rest.try_get::<Json>(items().segment("urn:a/b %")).await.unwrap(), None);
    assert_eq!(server.count("GET /api/items/urn:a%2Fb%20%25"), 1);
    assert!(rest.try_get::<Json>("/api/old").await.is_err());
    assert!(matches!(rest.delete(items().segment("..")).await, Err(Error::BadRequest(_))));

    let find = RestPath::new("/api/find").query("~action", "a b").read_only();
    assert_eq!(rest.post::<Json>(find, &()).await.unwrap(), json!({"value": 1}));
    assert!(rest.post::<Json>(items(), &json!({})).await.unwrap_err().is_outcome_unknown());
    let taken = rest.post::<Json>(items(), &json!({})).await.unwrap_err();
    assert!(
        matches!(&taken, Error::Rest { kind, message, .. } if kind == "already_exists" && message.ends_with("Taken"))
    );
}
