//! A read-only client refuses every way to write, before anything is sent.

use crate::server::*;
use vim::types::*;
use vim::{Error, MoRef, RestPath, Settings, Vim};

fn read_only(server: &Server) -> Vim {
    Vim::new(Settings { read_only: true, ..server.settings.clone() })
}

#[tokio::test]
async fn no_kind_of_write_reaches_the_server() {
    let server = Server::start(|_| Answer::Default).await;
    let (vim, storage) = (read_only(&server), MoRef::new("HostStorageSystem", "storage"));
    let url = "https://127.0.0.1:1/".parse().unwrap();
    let attempts = [
        vim.run(DestroyTask::new(&vm("vm-1"))).await,
        vim.call(UnregisterVm::new(&vm("vm-1"))).await,
        // It may be repeated like a read, and yet it acts on a host.
        vim.call(RescanAllHba::new(&storage)).await,
        vim.rest().post("/api/things", &()).await,
        vim.rest().put("/api/things", &()).await,
        vim.rest().patch("/api/things", &()).await,
        vim.rest().delete("/api/things").await,
        vim.rest().delete(RestPath::new("/api/things").read_only()).await,
        vim.rest().session_header().await.map(drop),
        vim.sso().delete("someone").await,
        vim.http().map(drop),
        vim.http_for(&url, None).await.map(drop),
        vim.session_cookie().await.map(drop),
    ];
    for (number, attempt) in attempts.iter().enumerate() {
        assert!(matches!(attempt, Err(Error::ReadOnly(_))), "{number}: {attempt:?}");
    }
    let rest = ["POST", "PUT", "PATCH", "DELETE"].map(|verb| format!("{verb} /api/things"));
    for method in rest.iter().map(String::as_str).chain(["Destroy_Task", "UnregisterVM", "RescanAllHba"]) {
        assert_eq!(server.count(method), 0, "{method}");
    }
    vim.logout().await;
    assert_eq!(server.count("Logout"), 1);
}

#[tokio::test]
async fn it_notes_the_types_that_have_no_bindings() {
    let server = Server::start(|request| {
        let devices =
            r#"<hardware><device xsi:type="VirtualDisk"/><device xsi:type="VirtualHologram"/></hardware>"#;
        match request.method.as_str() {
            "RetrievePropertiesEx" => {
                returns(&object(&vm("vm-1"), &property("config", "VirtualMachineConfigInfo", devices)))
            }
            _ => Answer::Default,
        }
    })
    .await;
    let vim = read_only(&server);
    vim.read::<VirtualMachine>(&vm("vm-1"), &["config"]).await.unwrap();
    assert_eq!(Vec::from_iter(vim.unknown_types()), [(vm("vm-1"), "VirtualHologram".to_owned())]);
}
