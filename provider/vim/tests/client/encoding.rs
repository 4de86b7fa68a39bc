use crate::server::*;
use vim::types::*;
use vim::{Error, MoRef, Value, View};

/// The `spec` that a reconfigure sends to a server of this version.
async fn sent(version: &'static str, spec: VirtualMachineConfigSpec) -> vim::Result<String> {
    let server = Server::start(move |request| match request.method.as_str() {
        "RetrieveServiceContent" => service_content(version, "VirtualCenter"),
        "ReconfigVM_Task" => returns_ref("Task", "task-1"),
        _ => Answer::Default,
    })
    .await;
    server.client().call(ReconfigVmTask::new(&vm("vm-1")).with_spec(spec)).await?;
    Ok(between(&server.requests("ReconfigVM_Task")[0].body, "<spec>", "</spec>").unwrap().to_owned())
}

#[tokio::test]
async fn fields_go_in_schema_order_with_types_where_needed() {
    let disk = VirtualDisk::new().with_capacity_in_kb(8).with_key(-1);
    let spec = VirtualMachineConfigSpec::new()
        .with_extra_config([OptionValue::new().with_value(5).with_key("k")])
        .with_device_change([VirtualDeviceConfigSpec::new().with_device(disk)])
        .with_memory_mb(2048)
        .with_guest_id(None::<&str>)
        .with_annotation("a<b>&\r\n");
    assert_eq!(
        sent("8.0.3.0", spec).await.unwrap(),
        "<annotation>a&lt;b&gt;&amp;&#13;\n</annotation><memoryMB>2048</memoryMB><deviceChange>\
         <device xsi:type=\"VirtualDisk\"><key>-1</key><capacityInKB>8</capacityInKB></device></deviceChange>\
         <extraConfig><key>k</key><value xsi:type=\"xsd:int\">5</value></extraConfig>"
    );
}

#[tokio::test]
async fn lists_in_untyped_fields_name_their_item_type() {
    let list = Value::List(vec!["a".into()]);
    let spec = VirtualMachineConfigSpec::new()
        .with_extra_config([OptionValue::new().with_key("k").with_value(list)]);
    assert!(
        sent("8.0.3.0", spec).await.unwrap().contains("<value xsi:type=\"ArrayOfString\"><string>a</string>")
    );
}

#[tokio::test]
async fn what_a_server_would_refuse_is_named_before_sending() {
    let spec = VirtualMachineConfigSpec::new;
    let keyless =
        spec().with_device_change([VirtualDeviceConfigSpec::new().with_device(VirtualCdrom::new())]);
    assert!(
        sent("8.0.3.0", keyless).await.unwrap_err().to_string().ends_with("VirtualCdrom.key is required")
    );

    let error = sent("8.0.3.0", spec().with_annotation("bell\u{7}")).await.unwrap_err();
    assert!(matches!(error, Error::ControlCharacter(field) if field.ends_with(".annotation")));

    let recent = spec().with_tools(ToolsConfigInfo::new().with_sync_time_with_host_allowed(true));
    let error = sent("7.0.0.0", recent.clone()).await.unwrap_err().to_string();
    assert!(error.starts_with("ToolsConfigInfo.syncTimeWithHostAllowed needs vSphere 7.0.1.0"), "{error}");
    assert!(sent("7.0.1.0", recent).await.is_ok());
}

#[tokio::test]
async fn unknown_subtypes_and_fields_survive_an_edit_whatever_the_prefixes() {
    let devices = r#"<VirtualDevice xmlns:i="http://www.w3.org/2001/XMLSchema-instance"
        xmlns:s="http://www.w3.org/2001/XMLSchema" i:type="VirtualQubit"><key>7</key>
        <spin i:type="s:string">up &amp; down</spin><lab><host type="HostSystem">h</host></lab></VirtualDevice>"#;
    let reply = object(&vm("vm-1"), &property("config.hardware.device", "ArrayOfVirtualDevice", devices));
    let server = Server::start(move |request| match request.method.as_str() {
        "RetrievePropertiesEx" => returns(&reply),
        _ => Answer::Default,
    })
    .await;
    let read: VirtualMachine = server.client().read(&vm("vm-1"), &["config.hardware.device"]).await.unwrap();
    let device = read.config().unwrap().hardware().unwrap().device().next().unwrap();
    assert_eq!(device.type_name(), "VirtualQubit");

    let edit = VirtualDeviceConfigSpec::new().with_device(device.clone().with_unit_number(3));
    assert_eq!(
        sent("8.0.3.0", VirtualMachineConfigSpec::new().with_device_change([edit])).await.unwrap(),
        "<deviceChange><device xsi:type=\"VirtualQubit\"><key>7</key><unitNumber>3</unitNumber>\
         <spin xsi:type=\"xsd:string\">up &amp; down</spin><lab><host type=\"HostSystem\">h</host></lab>\
         </device></deviceChange>"
    );
}

#[test]
fn views_follow_inheritance() {
    let mut device =
        VirtualDevice::from(VirtualVmxnet3::new().with_key(4000).with_mac_address("00:50:56:00:00:01"));
    assert!(device.is::<VirtualEthernetCard>() && device.downcast::<VirtualDisk>().is_none());
    device.downcast_mut::<VirtualEthernetCard>().unwrap().connectable_mut().set_connected(true);
    assert_eq!(device.connectable().unwrap().connected(), Some(true));
    assert_eq!(device.downcast::<VirtualVmxnet3>().unwrap().key(), Some(4000));
    assert!(MoRef::of::<VirtualApp>("v").is::<ResourcePool>() && !vm("vm-1").is::<Folder>());

    let mut spec = VirtualMachineConfigSpec::new().with_num_cpus(2);
    spec.set_num_cpus(None::<i32>);
    spec.set_extra_config(Vec::<OptionValue>::new());
    assert!(spec.is_empty());
}

#[test]
fn debug_output_hides_secrets() {
    let auth = NamePasswordAuthentication::new().with_username("root").with_password("hunter2");
    let settings = vim::Settings { password: "hunter2".into(), ..Default::default() };
    let text = format!("{auth:?} {settings:?}");
    assert!(text.contains("root") && !text.contains("hunter2"), "{text}");
}
