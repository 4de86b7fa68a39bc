//! Replays what real servers said, from recordings that are kept outside the repository.
//! `make test` runs these ignored tests where the recordings are present.

use crate::server::*;
use serde_json::Value as Json;
use std::path::Path;
use vim::types::*;
use vim::{Error, Item, MoRef, Value};

fn recording(name: &str) -> Vec<Json> {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../../shared/real/vcenter/{name}.jsonl"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Answers each method as recorded. All that was read with `Fetch` comes back in one `RetrievePropertiesEx`.
async fn replay(exchanges: Vec<Json>) -> Server {
    Server::start(move |request| {
        let responses = |method: &str| {
            let matching = exchanges.iter().filter(|exchange| exchange["method"] == method);
            matching
                .map(|exchange| {
                    (exchange["status"].as_u64().unwrap() as u16, exchange["response"].as_str().unwrap())
                })
                .collect::<Vec<_>>()
        };
        match (request.method.as_str(), responses(&request.method).first()) {
            ("RetrievePropertiesEx", _) => {
                let values = responses("Fetch").into_iter().map(|(_, response)| {
                    let value = between(response, "urn:vim25\">", "</FetchResponse>").unwrap();
                    format!("<propSet><name>p</name>{}</propSet>", value.replace("returnval", "val"))
                });
                returns(&object(&vm("a"), &values.collect::<String>()))
            }
            // The recordings have no headers, and so no cookie.
            ("Login", Some((200, response))) if request.nth == 0 => {
                Answer::Bytes(http(200, "set-cookie: vmware_soap_session=stale\r\n", response.as_bytes()))
            }
            ("Login", Some((200, _))) | (_, None) => Answer::Default,
            (_, Some((status, response))) => Answer::Http(*status, (*response).to_owned()),
        }
    })
    .await
}

async fn fetched(name: &str) -> Vec<Value> {
    let exchanges = recording(name);
    let has_value = |exchange: &&Json| {
        exchange["response"].as_str().unwrap().contains("<FetchResponse xmlns=\"urn:vim25\"><returnval")
    };
    let expected = exchanges.iter().filter(has_value).count();
    let vim = replay(exchanges).await.client();
    assert!(vim.is_vcenter().await.unwrap() && vim.api_at_least(8, 0, 2).await.unwrap());
    let filter = PropertyFilterSpec::new()
        .with_prop_set([PropertySpec::new().with_type("VirtualMachine")])
        .with_object_set([ObjectSpec::new().with_obj(vm("a"))]);
    let contents = vim.retrieve(vec![filter]).await.unwrap();
    let values: Vec<_> = contents[0].prop_set().filter_map(|property| property.val().cloned()).collect();
    assert_eq!(values.len(), expected);
    values
}

fn first<T: Item>(values: &[Value]) -> T::Ref<'_> {
    values.iter().find_map(|value| value.items::<T>().next()).unwrap()
}

#[tokio::test]
#[ignore = "needs ../shared/real/vcenter"]
async fn a_virtual_machine() {
    let values = fetched("vm").await;
    let config = first::<VirtualMachineConfigInfo>(&values);
    let hardware = config.hardware().unwrap();
    assert_eq!((hardware.num_cpu(), hardware.memory_mb()), (Some(1), Some(128)));
    assert_eq!(config.create_date().unwrap().to_rfc3339(), "2023-12-12T10:04:43.377282+00:00");
    assert_eq!(config.flags().unwrap().virtual_exec_usage(), None);
    let disk = hardware.device().find_map(|device| device.downcast::<VirtualDisk>()).unwrap();
    assert_eq!(disk.capacity_in_kb(), Some(2_097_152));
    assert!(disk.backing().unwrap().is::<VirtualDeviceFileBackingInfo>());
    assert_eq!(first::<VirtualMachineRuntimeInfo>(&values).power_state(), Some("poweredOn"));

    // Every device goes back out exactly as it came in.
    let server = Server::start(|request| match request.method.as_str() {
        "ReconfigVM_Task" => returns_ref("Task", "t"),
        _ => Answer::Default,
    })
    .await;
    let edits = hardware.device().map(|device| VirtualDeviceConfigSpec::new().with_device(device.clone()));
    let spec = VirtualMachineConfigSpec::new().with_device_change(edits);
    server.client().call(ReconfigVmTask::new(&vm("a")).with_spec(spec)).await.unwrap();
    let sent = between(&server.requests("ReconfigVM_Task")[0].body, "<spec>", "</spec>").unwrap().to_owned();
    let sent = sent.replace("<deviceChange>", "").replace("</deviceChange>", "");
    assert!(recording("vm").iter().any(|exchange| exchange["response"].as_str().unwrap().contains(&sent)));
}

#[tokio::test]
#[ignore = "needs ../shared/real/vcenter"]
async fn guests_hosts_datastores_networks_and_datacenters() {
    let guests = fetched("vm-nics").await;
    assert_eq!(first::<GuestInfo>(&guests).guest_id(), Some("vmwarePhoton64Guest"));

    let host = fetched("host").await;
    let network = first::<HostConfigInfo>(&host).network().unwrap();
    assert_eq!(network.vswitch().next().unwrap().name(), Some("vSwitch0"));
    assert_eq!(network.vnic().next().unwrap().device(), Some("vmk0"));
    assert_eq!(first::<HostRuntimeInfo>(&host).connection_state(), Some("connected"));

    let datastore = fetched("datastore").await;
    assert_eq!(first::<DatastoreSummary>(&datastore).capacity(), Some(386_479_947_776));
    assert_eq!(first::<NetworkSummary>(&fetched("network").await).accessible(), Some(true));
    assert!(fetched("datacenter").await.contains(&Value::from("DataCenter")));
    assert!(first::<MoRef>(&fetched("container-view").await).is::<Datacenter>());
}

#[tokio::test]
#[ignore = "needs ../shared/real/vcenter"]
async fn views_storage_policies_and_a_bad_password() {
    let exchanges = recording("bad-password");
    let too_old = replay(exchanges.clone()).await.client().about().await.unwrap_err();
    assert_eq!(too_old.to_string(), "the server has vSphere 6.0: 7.0 or later is needed");
    assert!(matches!(replay(exchanges[1..].to_vec()).await.client().about().await, Err(Error::Login { .. })));

    let vim = replay(recording("container-view")).await.client();
    let create = CreateContainerView::new(vim.manager(ServiceContent::view_manager).await.unwrap());
    let view =
        vim.call(create.with_container(vim.root_folder().await.unwrap()).with_recursive(true)).await.unwrap();
    assert!(view.is::<ContainerView>());
    vim.call(DestroyView::new(&view)).await.unwrap();

    let server = replay(recording("pbm")).await;
    let vim = server.client();
    let pbm = vim.pbm().await.unwrap();
    let manager = pbm.profile_manager().unwrap();
    let storage = PbmProfileResourceType::new().with_resource_type("STORAGE");
    let ids = vim.call(PbmQueryProfile::new(manager).with_resource_type(storage)).await.unwrap();
    let profiles = vim.call(PbmRetrieveContent::new(manager).with_profile_ids(ids)).await.unwrap();
    assert_eq!((profiles.len(), profiles[0].name()), (4, Some("Virtual SAN Default Storage Policy")));
    assert!(profiles[0].is::<PbmCapabilityProfile>());
    let request = &server.requests("PbmRetrieveContent")[0];
    assert!(request.head.starts_with("POST /pbm/sdk") && request.body.contains("<vcSessionCookie>cookie-1<"));

    let check = PbmCheckCompatibility::new(pbm.placement_solver().unwrap());
    let results = vim.call(check.with_profile(profiles[0].profile_id().cloned())).await.unwrap();
    assert_eq!(results[0].hub().unwrap().hub_id(), Some("datastore-29"));
    assert_eq!(results[0].error().next().unwrap().fault().unwrap().type_name(), "PbmPropertyMismatchFault");
}
