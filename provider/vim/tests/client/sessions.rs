use crate::server::*;
use futures_util::future::join_all;
use std::time::Duration;
use vim::types::*;
use vim::{Error, MoRef, Settings, Vim};

fn create_folder() -> CreateFolder {
    CreateFolder::new(&MoRef::of::<Folder>("group-v1")).with_name("web")
}

async fn healthy() -> Server {
    Server::start(|_| Answer::Default).await
}

#[tokio::test]
async fn callers_share_one_session_and_few_connections() {
    let server = healthy().await;
    server.client().logout().await;
    assert_eq!(server.connections(), 0);

    let vim = server.client();
    for _ in 0..2 {
        assert!(join_all((0..100).map(|_| vim.current_time())).await.iter().all(Result::is_ok));
        server.expire_session();
    }
    vim.logout().await;
    assert_eq!(
        [server.count("RetrieveServiceContent"), server.count("Login"), server.count("Logout")],
        [1, 2, 1]
    );
    assert!(server.connections() <= 32, "{}", server.connections());
    assert!(matches!(vim.current_time().await, Err(Error::Closed)));
}

#[tokio::test]
async fn a_wrong_password_is_tried_once() {
    let server = healthy().await;
    let vim = Vim::new(Settings { password: "wrong".into(), ..server.settings.clone() });
    join_all((0..10).map(|_| vim.current_time())).await;
    let error = vim.rest().get::<()>("/api/x").await.unwrap_err().to_string();
    assert!(error.ends_with("check the provider's `user` and `password`"), "{error}");
    assert_eq!((server.count("Login"), server.count("POST /rest/com/vmware/cis/session")), (1, 0));
}

#[tokio::test]
async fn the_version_is_the_newest_that_both_speak() {
    for (offered, used) in
        [("7.0.3.0", Some("7.0.3.0")), ("12.0", Some("9.1.1.0")), ("6.5", Some("6.5")), ("5.5", None)]
    {
        let server = Server::start(move |request| match request.method.as_str() {
            "RetrieveServiceContent" => service_content(offered, "HostAgent"),
            _ => Answer::Default,
        })
        .await;
        assert_eq!(server.client().is_vcenter().await.ok(), used.map(|_| false));
        let login = server.requests("Login").pop();
        assert_eq!(login.as_ref().and_then(|login| between(&login.head, "urn:vim25/", "\"")), used);
    }
}

#[tokio::test]
async fn reads_ride_out_resets_overload_and_silence() {
    let mut server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("CurrentTime", 0) | ("Login", 0) => Answer::Reset,
        ("CurrentTime", 1) => Answer::Http(503, "busy".into()),
        ("CurrentTime", 2) => Answer::Silence,
        _ => Answer::Default,
    })
    .await;
    server.settings.api_timeout = Duration::from_secs(2);
    assert_eq!(server.client().current_time().await.unwrap(), NOW.parse::<vim::Timestamp>().unwrap());
}

#[tokio::test]
async fn a_change_is_repeated_only_when_it_was_refused() {
    let server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("CreateFolder", 0) => Answer::Http(429, String::new()),
        ("CreateFolder", 1) => fault("TaskInProgress", ""),
        ("CreateFolder", 2) => fault("NotAuthenticated", ""),
        ("CreateFolder", 3) => returns_ref("Folder", "group-v2"),
        ("CreateFolder", 4) => Answer::Reset,
        ("CreateFolder", 5) => Answer::Http(504, String::new()),
        ("CreateFolder", _) => Answer::Http(200, "<half".into()),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    assert_eq!(vim.call(create_folder()).await.unwrap().id, "group-v2");
    for sent in 5..=7 {
        assert!(vim.call(create_folder()).await.unwrap_err().is_outcome_unknown());
        assert_eq!(server.count("CreateFolder"), sent);
    }
}

#[tokio::test]
async fn faults_match_through_inheritance_and_say_what_to_change() {
    let server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("CreateFolder", 0) => fault(
            "NoPermission",
            r#"<object type="Folder">group-v1</object><privilegeId>Folder.Create</privilegeId>"#,
        ),
        ("CreateFolder", 1) => fault("RestrictedVersion", ""),
        ("CreateFolder", _) => fault("NoDiskSpace", "<datastore>ds</datastore>"),
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    let fail = async || vim.call(create_folder()).await.unwrap_err();
    assert!(fail().await.to_string().contains("lacks the privilege Folder.Create on Folder group-v1"));
    assert!(fail().await.to_string().contains("free ESXi licence"));
    let error = fail().await;
    assert!(error.is_fault::<FileFault>() && !error.is_fault::<FileNotFound>() && !error.is_not_found());
    assert_eq!(error.to_string(), "It failed (NoDiskSpace)");
}

#[tokio::test]
async fn a_server_that_is_absent_or_not_vsphere_is_named() {
    // Bound but not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let web = Server::start(|_| Answer::Http(200, "<html></html>".into())).await;
    let absent =
        Vim::new(Settings { server: socket.local_addr().unwrap().to_string(), ..web.settings.clone() });
    assert!(matches!(absent.about().await, Err(Error::Unreachable { .. })));
    assert!(absent.about().await.unwrap_err().to_string().contains("`vsphereServer`"));
    let upload = web.client().http().unwrap().put(format!("http://{}", socket.local_addr().unwrap())).send();
    let advice = web.client().http_error(&upload.await.unwrap_err()).to_string();
    assert!(advice.contains("the name that vSphere has for it"), "{advice}");
    assert!(web.client().about().await.unwrap_err().to_string().contains("does not answer like vCenter"));
}

#[tokio::test]
async fn a_persisted_session_is_reused_and_renewed() {
    let (mut server, folder) = (healthy().await, tempfile::tempdir().unwrap());
    server.settings.persist_session = true;
    server.settings.vim_session_path = Some(folder.path().into());
    for (logins, expire) in [(1, false), (1, true), (2, false), (2, false)] {
        let vim = server.client();
        vim.current_time().await.unwrap();
        vim.logout().await;
        assert_eq!((server.count("Login"), server.count("Logout")), (logins, 0));
        if expire {
            server.expire_session();
        }
    }
    let files: Vec<_> =
        folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap()).collect();
    assert_eq!(files.len(), 1);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&files[0]) & 0o777, 0o600);
}

#[tokio::test]
async fn an_idle_session_is_kept_alive() {
    let mut server = healthy().await;
    server.settings.keep_alive = Duration::from_millis(10);
    let vim = server.client();
    vim.about().await.unwrap();
    let pinged = async {
        while server.count("CurrentTime") < 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), pinged).await.unwrap();
}

#[test]
fn servers_and_transfer_urls_are_spelt_in_many_ways() {
    let settings =
        |server: &str| Settings { server: server.into(), allow_unverified_ssl: true, ..Settings::default() };
    for (server, url) in [
        ("vc.example", "https://vc.example/"),
        (" vc.example:8443 ", "https://vc.example:8443/"),
        ("2001:db8::1", "https://[2001:db8::1]/"),
        ("[2001:db8::1]:444", "https://[2001:db8::1]:444/"),
        ("https://vc.example/sdk", "https://vc.example/"),
    ] {
        assert_eq!(settings(server).base_url().unwrap().as_str(), url);
    }
    for bad in ["", "a b", "ftp://vc.example", "https://me:hunter2@vc.example"] {
        assert!(!settings(bad).base_url().unwrap_err().to_string().contains("hunter2"));
    }

    let vim = Vim::new(settings("vc.example:8443"));
    assert_eq!(vim.transfer_url("https://*/nfc/a").unwrap().as_str(), "https://vc.example:8443/nfc/a");
    assert_eq!(vim.transfer_url("https://esx.example/nfc/a").unwrap().as_str(), "https://esx.example/nfc/a");
    assert_eq!(
        vim.datastore_url(Some("/eu/dc"), "a&b", "/iso/50% #1?.iso").unwrap().as_str(),
        "https://vc.example:8443/folder/iso/50%25%20%231%3F.iso?dcPath=eu%2Fdc&dsName=a%26b"
    );
    assert!(vim.datastore_url(None, "ds", "a/../b").is_err());
}
