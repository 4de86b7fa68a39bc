use crate::server::*;
use futures_util::FutureExt;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use vim::types::*;

fn name_update(kind: &str, id: &str, name: &str) -> Answer {
    update(kind, &vm(id), "name", "xsd:string", name)
}

async fn until_asked(server: &Server, method: &str, times: usize) {
    while server.count(method) < times {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test]
async fn a_first_report_that_may_be_older_than_a_watcher_is_not_given_to_it() {
    let (poll, reads) = (CancellationToken::new(), CancellationToken::new());
    let held = (poll.clone(), reads.clone());
    let server = Server::start(move |request| match (request.method.as_str(), request.nth) {
        ("WaitForUpdatesEx", 0) => Answer::After(held.0.clone(), Box::new(name_update("enter", "a", "old"))),
        ("RetrievePropertiesEx", _) => {
            Answer::After(held.1.clone(), Box::new(returns(&object(&vm("a"), &named("new")))))
        }
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    let [mut early, mut late] = [(); 2].map(|()| vim.watch::<VirtualMachine>(&vm("a"), &["name"]));
    let join_late = async {
        until_asked(&server, "WaitForUpdatesEx", 1).await;
        assert!(late.next().now_or_never().is_none());
        poll.cancel();
    };
    assert_eq!(tokio::join!(early.next(), join_late).0.unwrap().name(), Some("old"));
    reads.cancel();
    assert_eq!(late.next().await.unwrap().name(), Some("new"));
}

#[tokio::test]
async fn the_poll_does_not_wait_for_the_change_of_a_view() {
    let polled = CancellationToken::new();
    let server = Server::start(move |request| match (request.method.as_str(), request.nth) {
        ("WaitForUpdatesEx", 0) => name_update("enter", "a", "A"),
        ("WaitForUpdatesEx", 1) => {
            polled.cancel();
            name_update("enter", "b", "B")
        }
        ("ModifyListView", _) => Answer::After(polled.clone(), Box::new(ok(""))),
        ("RetrievePropertiesEx", _) => Answer::Silence,
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    for (id, name) in [("a", "A"), ("b", "B")] {
        assert_eq!(vim.watch::<VirtualMachine>(&vm(id), &["name"]).next().await.unwrap().name(), Some(name));
    }
    // A view that was waited for would have timed out, and the stream would have been built again.
    assert_eq!((server.count("ModifyListView"), server.count("CreateFilter")), (1, 1));
}
