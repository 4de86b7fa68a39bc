use crate::server::*;
use serde_json::{Value as Json, json};
use vim::MoRef;
use vim::types::*;

#[tokio::test]
async fn the_log_has_every_exchange_and_no_secret() {
    let mut server = Server::start(|request| match request.method.as_str() {
        "CloneVM_Task" => returns_ref("Task", "task-1"),
        "AddLicense" => fault("InvalidLicense", "<reason>SECRET-KEY is not valid</reason>"),
        "RetrievePropertiesEx" => {
            let option =
                r#"<OptionValue><key>guestinfo.userdata</key><value>SECRET-read</value></OptionValue>"#;
            returns(&object(&vm("a"), &property("config.extraConfig", "ArrayOfOptionValue", option)))
        }
        "POST /rest/com/vmware/cis/session" => Answer::Http(200, json!({"value": "SECRET-id"}).to_string()),
        "POST /api/library" => Answer::Http(200, "SECRET-text".into()),
        _ => Answer::Default,
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    server.settings.client_debug = true;
    server.settings.client_debug_path = Some(folder.path().into());
    server.settings.client_debug_path_run = Some("run".into());
    let vim = server.client();

    let property = VAppPropertyInfo::new().with_key(1).with_value("SECRET-vapp");
    let vapp = VmConfigSpec::new()
        .with_property([VAppPropertySpec::new().with_operation("edit").with_info(property)]);
    let option = OptionValue::new().with_key("guestinfo.metadata").with_value("SECRET-extra");
    let customization = CustomizationSpec::new()
        .with_identity(CustomizationSysprepText::new().with_value("SECRET-sysprep"))
        .with_global_ip_settings(CustomizationGlobalIPSettings::new());
    let spec = VirtualMachineCloneSpec::new()
        .with_location(VirtualMachineRelocateSpec::new())
        .with_template(false)
        .with_power_on(false)
        .with_config(VirtualMachineConfigSpec::new().with_extra_config([option]).with_v_app_config(vapp))
        .with_customization(customization);
    let clone = CloneVmTask::new(&vm("a")).with_folder(MoRef::of::<Folder>("f")).with_name("web-1");
    vim.call(clone.with_spec(spec)).await.unwrap();
    vim.call(AddLicense::new(&MoRef::new("LicenseManager", "l")).with_license_key("SECRET-KEY"))
        .await
        .unwrap_err();
    vim.read::<VirtualMachine>(&vm("a"), &["config.extraConfig"]).await.unwrap();
    vim.pbm().await.unwrap_err();
    let library = json!({"name": "isos", "subscription_info": {"password": "SECRET-library"}});
    vim.rest().post::<Json>("/api/library", &library).await.unwrap_err();

    let files = folder.path().join("debug/run").read_dir().unwrap();
    let files: Vec<_> = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(files.len(), 8);
    let log = files.concat();
    for kept in ["web-1", "task-1", "guestinfo.userdata", "is not valid", "isos", "vcSessionCookie"] {
        assert!(log.contains(kept), "{kept} is missing");
    }
    for secret in ["SECRET", PASSWORD, "cookie-0"] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}
